from libc.stdint cimport int64_t, uint64_t
cimport cython

from textembed.native._buffers cimport Buffer

cdef enum:
    # Four children are as large as a cache line.
    ARITY = 4

cdef struct Candidate:
    int64_t count
    uint64_t pair

@cython.final
cdef class PairHeap:
    cdef Buffer memory
    cdef Candidate* items
    cdef Py_ssize_t size

    cdef int push(self, Candidate candidate) except -1 nogil
    cdef void pop(self) noexcept nogil
    cdef void replace_top(self, Candidate candidate) noexcept nogil
