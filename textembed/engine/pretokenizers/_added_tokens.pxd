from libc.stdint cimport uint8_t, uint32_t
cimport cython

from textembed.native._buffers cimport View
from textembed.engine.patterns._scanners cimport Classes

cpdef enum:
    SPECIAL = 1
    LSTRIP = 2
    RSTRIP = 4
    SINGLE_WORD = 8

cdef enum:
    FEW_FIRST_BYTES = 4

cdef struct Match:
    Py_ssize_t start
    Py_ssize_t end
    int id

cdef struct Entry:
    uint32_t start
    uint32_t size
    uint32_t id
    uint32_t flags

@cython.final
cdef class AddedTokens:
    cdef View held_spellings
    cdef View held_entries
    cdef const uint8_t* spellings
    cdef const Entry* entries
    cdef Py_ssize_t count
    cdef Classes words
    cdef bint allow_special
    cdef int first_byte_count
    cdef uint8_t first_bytes[256]
    cdef uint8_t pairs[8192]

    cdef bint find(self, const uint8_t* text, Py_ssize_t size, Py_ssize_t start, Match* match) noexcept nogil
