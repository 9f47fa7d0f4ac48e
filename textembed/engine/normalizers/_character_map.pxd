from libc.stdint cimport uint32_t

from textembed.engine.unicode._character_table cimport CharacterTable
from textembed.engine.normalizers._normalizer cimport Normalizer, Step

cpdef enum:
    REPLACED = 1
    PADDED = 2

cdef class CharacterMap(Step):
    cdef CharacterTable table

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil
