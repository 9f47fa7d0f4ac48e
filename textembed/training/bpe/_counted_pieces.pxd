from libc.stdint cimport int64_t
cimport cython

from textembed.native._buffers cimport View

cdef enum:
    HISTOGRAM_SIZE = 16384

@cython.final
cdef class CountedPieces:
    cdef View text
    cdef View ends_view
    cdef View counts_view
    cdef const int64_t* ends
    cdef const int64_t* counts
    cdef Py_ssize_t count
    cdef int width
