from libc.stdint cimport uint8_t, uint32_t

from textembed.engine.unicode._character_table cimport CharacterTable
from textembed.engine.normalizers._charsmap cimport Charsmap
from textembed.engine.normalizers._normalizer cimport Normalizer, Step

cdef enum:
    LONGEST_WHOLE_GRAPHEME = 5

cdef class Precompiled(Step):
    cdef Charsmap rules
    cdef CharacterTable graphemes
    cdef uint8_t stays[256]

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil
