from libc.stdint cimport uint8_t, uint32_t
cimport cython

from textembed.native._buffers cimport View

cdef enum:
    LONGEST_KEY = 256

cdef struct Rule:
    Py_ssize_t key_size
    const uint8_t* content
    Py_ssize_t size

@cython.final
cdef class Charsmap:
    cdef View view
    cdef const uint32_t* units
    cdef uint32_t unit_count
    cdef uint32_t root
    cdef const uint8_t* contents
    cdef Py_ssize_t contents_size

    cdef Rule match(self, const uint8_t* text, Py_ssize_t size, bint longest) noexcept nogil
    cdef uint32_t unit_for(self, uint32_t node, uint8_t byte) noexcept nogil
