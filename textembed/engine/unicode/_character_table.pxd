from libc.stdint cimport uint8_t, uint16_t, uint32_t
cimport cython

from textembed.native._buffers cimport View

cpdef enum:
    BLOCK_BITS = 8
    BLOCK_SIZE = 1 << BLOCK_BITS
    BLOCK_COUNT = 0x110000 >> BLOCK_BITS
    TEXT_SHIFT = 12

cdef struct Entry:
    uint32_t value
    uint32_t code
    Py_ssize_t width

@cython.final
cdef class CharacterTable:
    cdef View view
    cdef const uint16_t* blocks
    cdef const uint32_t* values
    cdef const uint8_t* texts

    cdef uint32_t get(self, uint32_t code) noexcept nogil
    cdef Entry read(self, const uint8_t* at) noexcept nogil
    cdef Py_ssize_t find(self, const uint8_t* text, Py_ssize_t position, Py_ssize_t end, uint32_t bits) noexcept nogil
