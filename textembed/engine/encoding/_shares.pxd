from libc.stdint cimport int64_t, uint64_t
cimport cython

from textembed.engine.encoding._encoder cimport Encoder
from textembed.native._buffers cimport Buffer, Size, View

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef enum:
    NOT_ON_OFFER
    OFFERED
    TAKEN

@cython.final
cdef class Share:
    cdef uint64_t state
    cdef bint has_helper
    cdef Encoder encoder
    cdef View text, ends
    cdef Buffer id_ends
    cdef Size first, stop, unknown
    cdef object error

    cdef int offer(self, Buffer out, bint template) except -1
    cdef int encode_if_offered(self) except -1 nogil
    cdef void wait(self) noexcept nogil
