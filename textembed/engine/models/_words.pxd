from libc.stdint cimport uint8_t, uint32_t, uint64_t
cimport cython

from textembed.engine.models._merger cimport Symbol
from textembed.engine.models._model cimport PieceModel
from textembed.native._buffers cimport Buffer, Bytes, Size, View

cdef enum:
    KEY_SIZE = 32
    MOST_TOKENS = 7
    END_BITS = 8

cdef struct Key:
    uint64_t parts[4]

cdef struct Slot:
    Key key
    uint32_t count
    uint32_t tokens[MOST_TOKENS]

cdef struct Word:
    Key key
    Slot* slot
    bint is_known

@cython.final
cdef class WordCache:
    cdef PieceModel early
    cdef View breaks, memory
    cdef Slot* slots
    cdef int slot_bits
    cdef Size misses
    cdef Key masks[KEY_SIZE + 1]
    cdef Buffer edge_room, word_room, job_room

    cdef Size spell(self, Bytes text, Size start, Size end, Symbol* symbols) except -1 nogil
    cdef Size _find_edges(self, Bytes text, Size start, Size end, uint32_t* edges) noexcept nogil
    cdef void _make_keys(self, Bytes text, uint32_t* edges, Word* words, Size count) noexcept nogil
    cdef Size _write_symbols(self, uint32_t* edges, Word* words, Size count, Symbol* symbols) noexcept nogil
    cdef void _remember(self, Word* word, Size first, Size stop) noexcept nogil
    cdef int _resize(self, int slot_bits) except -1
