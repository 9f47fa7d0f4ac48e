from libc.stdint cimport uint8_t, uint32_t
cimport cython

from textembed.kernels.buffers cimport Buffer, Bytes, Size, View
from textembed.kernels.merger cimport Merger, Symbol
from textembed.kernels.model cimport Model

cdef enum:
    FOLDED_CHARACTERS = 0x10000

# What BPE makes of one character's bytes, unless a byte beside it interferes.
cdef struct Fold:
    uint32_t tokens[2]
    uint32_t blocked_before
    uint32_t blocked_after

@cython.final
cdef class BytePairModel(Model):
    cdef Merger merger
    cdef bint byte_level, fuse_unknown, ignore_merges
    cdef View prefix, suffix, whole, folds
    cdef int byte_symbols[256]
    cdef uint8_t neighbour_bits[256]
    cdef Buffer spelling, kept

    cdef Size merge_range(
        self, Bytes text, Size size, Size start, Size end
    ) except -2 nogil
    cdef int _encode_windows(self, Bytes text, Size size) except -1 nogil
    cdef int _encode_known(self, Bytes text, Size size) except -1 nogil
    cdef Size _spell_bytes(self, Bytes text, Size start, Size end) except -2 nogil
    cdef Size _spell_units(
        self, Bytes text, Size size, Size start, Size end
    ) except -2 nogil
    cdef Bytes _spelling(
        self, Bytes text, Size size, Size start, Size end, Size* length
    ) except NULL nogil
    cdef Size _unit_end(self, Bytes text, Size size, Size start) noexcept nogil
