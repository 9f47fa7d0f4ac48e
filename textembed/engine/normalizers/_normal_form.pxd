from libc.stdint cimport int8_t, uint8_t, uint32_t

from textembed.native._buffers cimport Buffer, View
from textembed.engine.unicode._character_table cimport CharacterTable
from textembed.engine.normalizers._normalizer cimport Normalizer, Step

cpdef enum:
    COMBINING_CLASS = 0xFF
    UNSTABLE = 0x100
    ATTACHES = 0x200
    CODE_BITS = 21

    FIRST_SYLLABLE = 0xAC00
    FIRST_LEAD = 0x1100
    FIRST_VOWEL = 0x1161
    NO_TAIL = 0x11A7
    LEADS = 19
    VOWELS = 21
    TAILS = 28
    SYLLABLES = LEADS * VOWELS * TAILS

cdef struct Component:
    uint32_t code
    uint8_t combining_class
    uint8_t may_compose
    int8_t characters

cdef class NormalForm(Step):
    cdef CharacterTable table
    cdef View compositions
    cdef Buffer components, unsorted

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil
