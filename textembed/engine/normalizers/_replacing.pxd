from libc.stdint cimport uint32_t

from textembed.native._buffers cimport View
from textembed.engine.unicode._character_table cimport CharacterTable
from textembed.engine.normalizers._normalizer cimport Normalizer, Step

cdef class Prepend(Step):
    cdef View prefix

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil

cdef class Strip(Step):
    cdef bint left, right

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil

cdef class ReplaceText(Step):
    cdef View pattern, content

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil

cdef class ReplaceRuns(Step):
    cdef bint any_white_space
    cdef Py_ssize_t shortest
    cdef View content

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil

cdef class ReplaceMatches(Step):
    cdef object find
    cdef View content

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil

cpdef enum:
    REPLACED = 1
    PADDED = 2

cdef class CharacterMap(Step):
    cdef CharacterTable table

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil
