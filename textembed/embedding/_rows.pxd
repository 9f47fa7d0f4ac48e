cimport cython

from textembed.native._buffers cimport View

@cython.final
cdef class Rows:
    cdef View view
    cdef int precision
    cdef Py_ssize_t count
    cdef Py_ssize_t width
    cdef Py_ssize_t stride

    cdef const float* row(self, Py_ssize_t index, float* scratch) noexcept nogil
