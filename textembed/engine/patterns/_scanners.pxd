from libc.stdint cimport uint8_t, uint16_t
cimport cython

from textembed.native._buffers cimport View
from textembed.engine.normalizers._normalizer cimport Span

cdef enum:
    MOST_MATCHES = 64

# The classes of the "letters" table. A caseless letter is both UPPER and LOWER; others have one class.
cpdef enum:
    UPPER = 1
    LOWER = 2
    MARK = 4
    NUMBER = 8
    SPACE = 16
    NEWLINE = 32
    SYMBOL = 64
    OTHER = 128

cdef enum:
    LETTER = UPPER | LOWER
    WHITESPACE = SPACE | NEWLINE

# The classes of a table of runs.
cpdef enum:
    GAP = 0
    ALONE = 1
    WORD = 2
    NOT_WORD = 4

# The flags of the table for `WordScanner`. Whitespace has none.
cpdef enum:
    VISIBLE = 1
    SPACED = 2
    JOINER = 4
    MODIFIER = 8
    PICTURE = 16
    FLAG_HALF = 32

# Which forms of 's, 't, 're, 've, 'm, 'll and 'd a pattern knows.
cpdef enum:
    NO_CONTRACTIONS = 0
    IN_LOWERCASE = 1
    IN_ANY_CASE = 2

# The low bits of a cell in an automaton's table.
cpdef enum:
    MATCHED = 1
    ASKS = 2
    FLAG_BITS = 2

cpdef enum:
    PAGE_BITS = 8
    PAGE_COUNT = 0x2000

@cython.final
cdef class Classes:
    cdef View table
    cdef const uint16_t* index
    cdef const uint8_t* pages

    cdef int at(self, const uint8_t* text, Py_ssize_t size, Py_ssize_t position) noexcept nogil

cdef class Scanner:
    cdef int scan(self, const uint8_t* text, Py_ssize_t size, Py_ssize_t start, int place, Span* found) except -1 nogil
