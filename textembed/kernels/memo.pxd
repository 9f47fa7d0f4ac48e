from libc.stdint cimport uint8_t, uint32_t, uint64_t
cimport cython

from textembed.kernels.buffers cimport Buffer, Bytes, Size, View

cdef enum:
    BATCH = 1024

cdef extern from *:
    const uint64_t LONG "(1ULL << 63)"

cdef struct Slot:
    uint64_t low
    uint64_t high
    uint8_t ids[15]
    uint8_t size

cdef struct Key:
    uint64_t low
    uint64_t high
    Slot* home

# Up to BATCH stretches of one text, which must have a Buffer's slack behind it.
cdef struct Batch:
    Bytes text
    const Size* starts
    const Size* ends
    Size count
    Key* keys

@cython.final
cdef class Table:
    cdef View memory
    cdef Slot* slots
    cdef uint64_t slot_count
    cdef int shift
    cdef uint8_t* arena
    cdef uint64_t arena_size
    # Threads write what follows, so it is kept off the cache line of what they read.
    cdef uint8_t gap[64]
    cdef uint64_t arena_used
    cdef uint64_t refusals

    cdef void prepare(self, Batch* batch, int first_place, int last_place) noexcept nogil
    cdef Size recall(self, Batch* batch, Size index, Buffer out) except -1 nogil
    cdef void store(self, Batch* batch, Size index, Bytes ids, Size size) noexcept nogil

@cython.final
cdef class Memo:
    cdef Table table

    cdef Table current(self)
