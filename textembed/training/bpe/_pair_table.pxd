from libc.stdint cimport int64_t, uint32_t, uint64_t
cimport cython

from textembed.native._buffers cimport Buffer, View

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

cdef struct Range:
    Py_ssize_t first
    Py_ssize_t size

cdef struct Slot:
    uint64_t pair
    int64_t count
    Range positions

# A new pair's count. `cursor` counts its positions; once the table has seen it, it says where the next one goes.
cdef struct PairCount:
    int64_t count
    Py_ssize_t cursor

# The neighbours on one side of a merge's joins: tallies by ID, and the IDs whose tally is in use.
cdef struct Neighbors:
    bint on_left
    PairCount* tallies
    uint32_t* seen
    Py_ssize_t seen_count

@cython.final
cdef class PairTable:
    cdef int64_t floor, cutoff, highest_count
    cdef Slot* slots
    cdef View slot_memory
    cdef int slot_bits
    cdef Py_ssize_t pair_count
    cdef uint32_t* positions
    cdef View position_memory
    cdef Py_ssize_t positions_used
    cdef Range spare
    cdef PairHeap heap

    cdef Slot* best(self) except? NULL nogil
    cdef Py_ssize_t refill_heap(self) except -1 nogil
    cdef Slot take(self, uint32_t left, uint32_t right) noexcept nogil
    cdef int add(self, uint32_t left, uint32_t right, PairCount* tally) except -1 nogil
    cdef int move(self, Neighbors* neighbors, uint32_t old, uint32_t new) except -1 nogil
    cdef int resize(self, int bits) except -1
