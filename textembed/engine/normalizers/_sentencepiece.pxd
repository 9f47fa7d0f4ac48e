from libc.stdint cimport uint32_t

from textembed.engine.pretokenizers._added_tokens cimport AddedTokens
from textembed.native._buffers cimport View
from textembed.engine.normalizers._charsmap cimport Charsmap
from textembed.engine.normalizers._normalizer cimport Normalizer, Step

cdef class SentencePiece(Step):
    cdef Charsmap rules
    cdef AddedTokens protected
    cdef View entangled
    cdef bint add_dummy_prefix, remove_extra_spaces

    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil
