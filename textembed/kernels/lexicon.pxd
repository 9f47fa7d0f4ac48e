from libc.stdint cimport uint8_t, uint32_t, uint64_t
cimport cython

from textembed.kernels.buffers cimport Buffer

cdef extern from *:
    # 2^64 over the golden ratio: multiplying by it spreads every bit upwards.
    const uint64_t SPREAD "0x9E3779B97F4A7C15ULL"

cdef uint64_t hash_bytes(const uint8_t* text, Py_ssize_t size) noexcept nogil

@cython.final
cdef class Lexicon:
    cdef const uint8_t* text
    cdef const uint32_t* starts
    cdef const uint64_t* slots
    cdef Py_ssize_t count
    cdef uint64_t mask
    cdef readonly tuple arrays
    cdef Buffer own_text, own_starts, own_slots

    cdef int find(self, const uint8_t* text, Py_ssize_t size) noexcept nogil
    cdef int add(self, const uint8_t* text, Py_ssize_t size, bint findable) except -1 nogil
    cdef int _resize(self, Py_ssize_t slot_count) except -1 nogil
    cdef void _place(self, uint64_t slot) noexcept nogil
