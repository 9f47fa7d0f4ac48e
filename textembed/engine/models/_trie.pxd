from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
cimport cython

from textembed.native._buffers cimport Buffer, Bytes, Size, View

cdef enum:
    WHOLE = 1
    CONTINUING = 2
    FIRST_NODE = 3

cdef struct Node:
    uint32_t parent
    uint32_t character
    int32_t token
    uint32_t children

cdef struct Prefix:
    uint32_t size
    uint32_t token

@cython.final
cdef class Trie:
    cdef View held
    cdef const Node* nodes
    cdef uint64_t capacity
    cdef Buffer room
    cdef Prefix* found

    cdef Size prefixes(self, uint32_t root, Bytes text, Size size) noexcept nogil
