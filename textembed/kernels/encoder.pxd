from libc.stdint cimport int64_t, uint32_t

from textembed.kernels.added_tokens cimport AddedTokens, Match
from textembed.kernels.buffers cimport Buffer, Bytes, Size
from textembed.kernels.cutter cimport Cutter
from textembed.kernels.gaps cimport Gaps
from textembed.kernels.memo cimport BATCH, Batch, Key, Memo, Table
from textembed.kernels.model cimport Model
from textembed.kernels.normalizer cimport STARTS_DOCUMENT, STARTS_SEGMENT
from textembed.kernels.pretokenizer cimport Pretokenizer

cdef enum:
    STARTS = STARTS_DOCUMENT | STARTS_SEGMENT

cdef class Encoder:
    cdef AddedTokens added
    cdef Cutter cutter
    cdef Memo memo
    cdef Table table
    cdef Pretokenizer pretokenizer
    cdef readonly Model model
    cdef int id_size
    cdef bint emits_added
    cdef Buffer before, after
    cdef Buffer text, out, own_out
    cdef Gaps gaps
    cdef Size unknown_as_markup
    # A document's size is what its gaps add to `sizes`, and what `out` gains from `document_start` on.
    cdef int64_t* sizes
    cdef Size document_number, document_start
    cdef Size starts[BATCH + 2]
    cdef Size ends[BATCH]
    cdef Key keys[BATCH]

    cdef Size measure(self, object text, bint template, bint skip_unknown) except -1
    cdef list ids_from(self, Size first)
    cdef int begin(self, Buffer out, int64_t* sizes) except -1
    cdef int document(self, Bytes text, Size size, int place) except -1 nogil
    cdef int added_token(self, Bytes text, Match* match) except -1 nogil
    cdef int segment(self, Bytes text, Size size, int place) except -1 nogil
    cdef int write(self, const uint32_t* ids, Size count) except -1 nogil
    cdef int write_markup(self, const uint32_t* ids, Size count) except -1 nogil
    cdef int _by_stretches(self, Bytes text, Size size, int place) except -1 nogil
    cdef int _by_pieces(self, Bytes text, Size size, int place) except -1 nogil
    cdef Batch _batch(self, Bytes text, Size* ends) noexcept nogil
    cdef int _look_up(self, Batch* batch, int first_place, int last_place) except -1 nogil
    cdef int _fill_gaps(self) except -1 nogil
    cdef Size _count_unknown(self) noexcept nogil
