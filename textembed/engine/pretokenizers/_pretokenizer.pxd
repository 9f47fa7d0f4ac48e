from libc.stdint cimport uint8_t
cimport cython

from textembed.engine.pretokenizers._added_tokens cimport AddedTokens
from textembed.native._buffers cimport Buffer
from textembed.engine.normalizers._normalizer cimport Normalizer, Span

ctypedef const Span* Spans

cdef struct Piece:
    Py_ssize_t start
    Py_ssize_t end
    int added

cdef enum:
    # How many pieces a Taker gets at once, at most.
    MOST_PIECES = 2048

cdef class Taker:
    cdef int take(self, const uint8_t* text, Piece* pieces, Py_ssize_t count) except -1 nogil

cdef class Stage:
    # The Pretokenizer, which outlives its stages.
    cdef void* owner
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
    # The Taker of the call in progress, or NULL.
    cdef void* taker

    cdef int split(self, const uint8_t* text, Py_ssize_t size, int place) except -1 nogil
    cdef int stream(self, const uint8_t* text, Py_ssize_t size, int place, Taker taker) except -1 nogil
    cdef int _run(self, const uint8_t* text, Py_ssize_t size, int place) except -1 nogil
    cdef int hand_over(self) except -1 nogil
