from libc.stdint cimport uint32_t, uint64_t
cimport cython

from textembed.native._buffers cimport Buffer, Bytes, Size

cdef extern from *:
    # 2^64 over the golden ratio: multiplying by it spreads every bit upwards.
    const uint64_t SPREAD "0x9E3779B97F4A7C15ULL"

cdef uint64_t hash_bytes(Bytes text, Size size) noexcept nogil

@cython.final
cdef class Lexicon:
    cdef Bytes text
    cdef const uint32_t* starts
    cdef const uint64_t* slots
    cdef Size count
    cdef uint64_t mask, findable_count
    cdef readonly tuple arrays
    cdef Buffer own_text, own_starts, own_slots

    cdef int find(self, Bytes text, Size size) noexcept nogil
    cdef uint64_t prefetch_slot(self, Bytes text, Size size) noexcept nogil
    cdef int find_tagged(self, Bytes text, Size size, uint64_t tag) noexcept nogil
    cdef int add(self, Bytes text, Size size, bint findable) except -1 nogil
    cdef int _resize(self, Size slot_count) except -1 nogil
    cdef void _place(self, uint64_t slot) noexcept nogil
