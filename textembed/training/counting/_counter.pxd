from libc.stdint cimport int64_t, uint32_t, uint64_t
cimport cython

from textembed.native._buffers cimport Buffer, Bytes, Size, View
from textembed.native._lexicon cimport Lexicon
from textembed.engine.encoding._walker cimport MOST_STRETCHES, Stretches, Walker

cdef enum:
    # The size of the shortest stretch that does not fit a slot.
    TOO_LONG = 24
    PAIR_BITS = 15
    # Pieces that wait for the tally: enough that its lock is seldom taken, few enough to stay in the cache.
    MOST_WAITING = 4096

cdef struct Slot:
    uint64_t words[3]
    int64_t count

cdef struct Key:
    uint64_t words[3]
    Slot* home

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
    cdef int _add(self, Bytes text, Size size, uint32_t tag, int64_t count) except -1 nogil
    cdef Size _guess(self, uint32_t tag) noexcept nogil

@cython.final
cdef class Counter(Walker):
    cdef Tally tally
    cdef View memory
    cdef Slot* slots
    # For each size, the bits of the loaded words that belong to the text.
    cdef Slot masks[TOO_LONG]
    cdef Key sought[MOST_STRETCHES]
    cdef Buffer waiting
    cdef int64_t waiting_ends[MOST_WAITING]
    cdef int64_t waiting_counts[MOST_WAITING]
    cdef Size waiting_count

    cdef void _prepare(self, Stretches* stretches) noexcept nogil
    cdef int _count_in_second(self, Slot* pair, Key* key) except -1 nogil
    cdef int _push_out(self, Slot* slot) except -1 nogil
    cdef int _note_stretch(self, Stretches* stretches, Size index, int place) except -1 nogil
    cdef int _note(self, Bytes text, Size size, int place, int64_t weight) except -1 nogil
    cdef int _note_piece(self, Bytes text, Size size, int64_t weight) except -1 nogil
    cdef int _hand_over(self) except -1 nogil
