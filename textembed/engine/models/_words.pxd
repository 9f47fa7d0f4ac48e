from libc.stdint cimport uint8_t, uint32_t, uint64_t
cimport cython

from textembed.engine.models._merger cimport Symbol
from textembed.engine.models._model cimport Job, PieceModel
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
    Bytes text
    # In its piece.
    uint32_t start
    uint32_t size
    bint is_known

@cython.final
cdef class WordCache:
    cdef PieceModel early
    cdef View breaks, memory
    cdef Slot* slots
    cdef int slot_bits
    cdef Size misses
    cdef Key masks[KEY_SIZE + 1]
    cdef Slot empty
    cdef Buffer edge_room, queue, job_room
    cdef Size new_count
    # How far `spell` has come.
    cdef Word* next_word
    cdef Job* last_job

    cdef int add(self, Bytes text, Size start, Size end) except -1 nogil
    cdef int look_up(self, Bytes text) except -1 nogil
    cdef Size spell(self, Symbol* symbols) noexcept nogil
    cdef int finish(self) except -1 nogil
    cdef Size word_end(self, Bytes text, Size size, Size at) noexcept nogil
    cdef Size _find_edges(self, Bytes text, Size start, Size end, uint32_t* edges) noexcept nogil
    cdef void _remember(self, Word* word, Size first, Size stop) noexcept nogil
    cdef int _resize(self, int slot_bits) except -1
