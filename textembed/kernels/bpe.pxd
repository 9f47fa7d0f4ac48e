from libc.stdint cimport uint8_t, uint32_t
cimport cython

from textembed.kernels.buffers cimport Buffer, View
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

    cdef Py_ssize_t merge_range(
        self, const uint8_t* text, Py_ssize_t size, Py_ssize_t start, Py_ssize_t end
    ) except -2 nogil
    cdef int _encode_windows(self, const uint8_t* text, Py_ssize_t size) except -1 nogil
    cdef int _encode_known(self, const uint8_t* text, Py_ssize_t size) except -1 nogil
    cdef Py_ssize_t _spell_bytes(self, const uint8_t* text, Py_ssize_t start, Py_ssize_t end) except -2 nogil
    cdef Py_ssize_t _spell_units(
        self, const uint8_t* text, Py_ssize_t size, Py_ssize_t start, Py_ssize_t end
    ) except -2 nogil
    cdef const uint8_t* _spelling(
        self, const uint8_t* text, Py_ssize_t size, Py_ssize_t start, Py_ssize_t end, Py_ssize_t* length
    ) except NULL nogil
    cdef Py_ssize_t _unit_end(self, const uint8_t* text, Py_ssize_t size, Py_ssize_t start) noexcept nogil
