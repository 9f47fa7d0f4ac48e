from libc.stdint cimport int64_t, uint32_t
cimport cython

from textembed.native._buffers cimport Buffer, Bytes, Size
from textembed.native._lexicon cimport Lexicon

cdef enum:
    # How many pieces lie between asking for memory and using it.
    AHEAD = 8
    WINDOW = 32

@cython.final
cdef class Tally:
    cdef readonly Lexicon pieces
    cdef readonly Buffer counts
    cdef cython.pymutex adding

    cdef int add_all(self, Bytes text, const int64_t* ends, const int64_t* counts, Size count) except -1 nogil
    cdef int _add(self, Bytes text, Size size, int64_t count) except -1 nogil
    cdef Size _guess(self, uint32_t tag) noexcept nogil
