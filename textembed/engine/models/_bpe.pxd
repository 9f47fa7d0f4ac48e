from libc.stdint cimport uint8_t, uint32_t, uint64_t
cimport cython

from textembed.native._buffers cimport Buffer, Bytes, Size, View
from textembed.engine.models._merger cimport Merger, Merging, Symbol
from textembed.engine.models._model cimport Job, PieceModel
from textembed.engine.models._words cimport WordCache

cdef enum:
    FOLDED_CHARACTERS = 0x10000

# The one or two tokens that a character's bytes merge to. `blocked_` has a bit for each group of bytes beside which
# the result may be another. See _early_merges.py.
cdef struct Fold:
    uint32_t tokens[2]
    uint32_t blocked_before
    uint32_t blocked_after

# Two neighbouring bytes: their merge, and the lowest rank of a merge across them that takes the left (right) alone.
cdef struct BytePair:
    uint32_t rank
    uint32_t token
    uint32_t takes_left
    uint32_t takes_right

@cython.final
cdef class BytePairModel(PieceModel):
    cdef Merger merger
    cdef WordCache words
    cdef bint byte_level, fuse_unknown, ignore_merges
    cdef View prefix, suffix, whole, folds, byte_pairs
    cdef int byte_symbols[256]
    cdef uint8_t byte_groups[256]
    cdef Size symbols_per_byte, window
    cdef Buffer spelling, kept, sources
    # Whether text was dropped from the start, or the end, of the piece that is being spelled.
    cdef bint lost_first, lost_last

    cdef Size merge_range(self, Bytes text, Size size, Size start, Size end) except -2 nogil
    cdef Size trace_whole(self, Bytes text, Size size) except -2 nogil
    cdef Size _encode_together(self, Bytes text, Job* jobs, Size count) except -1 nogil
    cdef Size _encode_phrases(self, Bytes text, Job* jobs, Size count) except -1 nogil
    cdef int _finish_together(self, Job* jobs, Merging* merging, Size count, Size room) except -1 nogil
    cdef inline int _whole_token(self, Bytes text, Size size, uint64_t tag) noexcept nogil
    cdef inline void _emit_symbols(self, Symbol* symbols, Size count) noexcept nogil
    cdef int _encode_windows(self, Bytes text, Size size) except -1 nogil
    cdef int _encode_known(self, Bytes text, Size size) except -1 nogil
    cdef int _place_in_piece(self, Size first) except -1 nogil
    cdef Size _spell(self, Bytes text, Size size, Size start, Size end, Symbol* symbols) except -2 nogil
    cdef Size _spell_bytes(self, Bytes text, Size start, Size end, Symbol* symbols) noexcept nogil
    cdef inline Size _fold(self, Bytes text, Size start, Size end, Size at, Symbol* symbols) noexcept nogil
    cdef Size _spell_units(self, Bytes text, Size size, Size start, Size end, Symbol* symbols) except -2 nogil
    cdef Bytes _spelling(self, Bytes text, Size size, Size start, Size end, Size* length) except NULL nogil
    cdef Size _unit_end(self, Bytes text, Size size, Size start) noexcept nogil
