from libc.stdint cimport uint8_t
cimport cython

from textembed.kernels.added_tokens cimport AddedTokens
from textembed.kernels.buffers cimport Buffer
from textembed.kernels.normalizer cimport Normalizer, Span

ctypedef const Span* Spans

cdef struct Piece:
    Py_ssize_t start
    Py_ssize_t end
    int added

cdef class Stage:
    cdef Stage following
    cdef Buffer output

    cdef int feed(self, const uint8_t* text, const Span* origins, Py_ssize_t start, Py_ssize_t end, int place) except -1 nogil

cdef class Rewriter(Stage):
    cdef uint8_t space[4]
    cdef int space_size
    cdef int prefix_at
    cdef bint is_last
    cdef Buffer text
    cdef Buffer origins

    cdef int feed(self, const uint8_t* text, const Span* origins, Py_ssize_t start, Py_ssize_t end, int place) except -1 nogil

@cython.final
cdef class Pretokenizer:
    # The result of `split`, valid until the next one. Pieces are never empty.
    cdef const uint8_t* text
    cdef Piece* pieces
    cdef Py_ssize_t count
    cdef Span* origins

    cdef Normalizer normalizer
    cdef AddedTokens added
    cdef Stage first
    cdef Rewriter rewriter
    cdef Buffer output

    cdef int split(self, const uint8_t* text, Py_ssize_t size, int place) except -1 nogil
