from libc.stdint cimport uint8_t

cdef bint is_utf8(const uint8_t* text, Py_ssize_t size) noexcept nogil
