from libc.stdint cimport uint8_t, uint64_t
cimport cython

from textembed.corpus.formats._json_record cimport Fault
from textembed.native._buffers cimport Bytes

cdef struct Row:
    Bytes at
    uint8_t* out

@cython.final
cdef class Dialect:
    cdef uint8_t delimiter
    cdef uint8_t newline
    cdef Py_ssize_t column
    cdef Py_ssize_t width
    cdef bint is_spaced
    cdef bint has_quotes
    cdef public bint doubts_quotes
    cdef public bint has_bare_quotes
    cdef Py_ssize_t longest_name
    cdef uint64_t header_letters
    cdef object is_header

cdef Fault read_row(Row* row, Bytes end, Dialect dialect) noexcept nogil
cdef bint may_be_header(Bytes at, Bytes end, Py_ssize_t text_size, Dialect dialect) noexcept nogil
cdef bint reads_as_rows(Bytes at, Bytes end, Dialect dialect) noexcept nogil
