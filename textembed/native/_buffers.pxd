from libc.stdint cimport uint8_t
cimport cython

ctypedef const uint8_t* Bytes
ctypedef Py_ssize_t Size

cdef enum:
    SLACK = 64

@cython.final
cdef class Buffer:
    cdef uint8_t* data
    cdef Py_ssize_t size
    cdef Py_ssize_t capacity
    cdef Py_ssize_t exports

    cdef uint8_t* reserve(self, Py_ssize_t more) except NULL nogil
    cdef int append(self, const void* source, Py_ssize_t count) except -1 nogil

@cython.final
cdef class View:
    cdef const uint8_t* data
    cdef Py_ssize_t size
    cdef Py_buffer held
