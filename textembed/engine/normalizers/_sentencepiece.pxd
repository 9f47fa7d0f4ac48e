from libc.stdint cimport uint32_t

from textembed.kernels.added_tokens cimport AddedTokens
from textembed.kernels.buffers cimport View
from textembed.kernels.charsmap cimport Charsmap
from textembed.kernels.normalizer cimport Normalizer, Step

cdef class SentencePiece(Step):
    cdef Charsmap rules
    cdef AddedTokens protected
    cdef View entangled
    cdef bint add_dummy_prefix, remove_extra_spaces

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil
