from libc.stdint cimport uint8_t, uint32_t

from textembed.engine.unicode._character_table cimport CharacterTable

cpdef enum:
    KIND = 0xF
    OTHER = 0
    CONTROL = 1
    EXTEND = 2
    SPACING_MARK = 3
    PREPEND = 4
    REGIONAL_INDICATOR = 5
    LEAD = 6
    VOWEL = 7
    TAIL = 8
    OPEN_SYLLABLE = 9
    CLOSED_SYLLABLE = 10

    PICTOGRAPH = 0x10
    CONSONANT = 0x20
    LINKER = 0x40
    CONJUNCT_EXTEND = 0x80

    ZERO_WIDTH_JOINER = 0x200D

cdef Py_ssize_t grapheme_end(CharacterTable table, const uint8_t* text, Py_ssize_t position, Py_ssize_t end) noexcept nogil
cdef bint stands_apart(CharacterTable table, uint32_t code) noexcept nogil
