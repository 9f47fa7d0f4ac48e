from libc.stdint cimport int64_t, uint32_t

from textembed.engine.pretokenizers._added_tokens cimport AddedTokens, Match
from textembed.native._buffers cimport Buffer, Bytes, Size
from textembed.engine.cuts._cutter cimport Cutter
from textembed.engine.normalizers._normalizer cimport STARTS_DOCUMENT, STARTS_SEGMENT
from textembed.engine.pretokenizers._pretokenizer cimport Piece, Pretokenizer, Taker

cdef enum:
    MOST_STRETCHES = 1024
    # A longer stretch, in bytes, is visited alone.
    LONGEST_SHORT_STRETCH = 4096
    STARTS = STARTS_DOCUMENT | STARTS_SEGMENT

# Up to MOST_STRETCHES stretches of one text, which must have a Buffer's slack behind it.
cdef struct Stretches:
    Bytes text
    const Size* starts
    const Size* ends
    Size count
    # The place flags (see _normalizer.pxd) of the first stretch and of the last. Those between them have none.
    int first_place
    int last_place

cdef class Walker(Taker):
    cdef AddedTokens added
    cdef Cutter cutter
    cdef Pretokenizer front, pretokenizer
    cdef Size starts[MOST_STRETCHES + 6]
    cdef Size ends[MOST_STRETCHES]

    cdef int walk(self, Buffer text, object ends, bint continued) except -1
    cdef int documents(self, Bytes text, Size size, int64_t* ends, Size first, Size stop, bint continued) except -1 nogil
    cdef int document(self, Bytes text, Size size, int place) except -1 nogil
    cdef int added_token(self, Bytes text, Match* match) except -1 nogil
    cdef int segment(self, Bytes text, Size size, int place) except -1 nogil
    cdef int visit(self, Stretches* stretches) except -1 nogil
    cdef int visit_long(self, Bytes text, Size size, int place) except -1 nogil
    cdef int visit_added(self, uint32_t token) except -1 nogil
    cdef int leave_text(self) except -1 nogil
    cdef int _through_front(self, Bytes text, Size size, int place) except -1 nogil
    cdef int _by_stretches(self, Bytes text, Size size, int place) except -1 nogil
    cdef int take(self, Bytes text, Piece* pieces, Size count) except -1 nogil
