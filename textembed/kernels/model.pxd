from libc.stdint cimport uint8_t, uint32_t

from textembed.kernels.buffers cimport Buffer, Bytes, Size, View
from textembed.kernels.lexicon cimport Lexicon

# The bits of a token's flags.
cpdef enum:
    EXISTS = 1
    ADDED = 2
    SPECIAL = 4
    RAW_BYTES = 8
    IN_MODEL = 16

# A piece, by where it lies in a text; then how many IDs and how much `dropped` the model had when it was done.
cdef struct Job:
    Size start
    Size size
    Size ids_end
    Size dropped

cdef class Model:
    cdef Buffer ids
    cdef Buffer ends
    cdef Size dropped
    cdef Buffer missing
    cdef Lexicon tokens
    cdef View flags
    cdef uint8_t barred
    cdef int unknown_id
    cdef bint byte_fallback
    cdef int byte_tokens[256]

    cdef int encode(self, Bytes text, Size size) except -1 nogil
    cdef int encode_all(self, Bytes text, Job* jobs, Size count) except -1 nogil
    cdef int find(self, Bytes text, Size size) noexcept nogil
    cdef int emit(self, uint32_t token, Size end) except -1 nogil
    cdef int emit_unknown(self, Bytes text, Size start, Size end) except -1 nogil
    cdef int drop(self, Bytes text, Size size) except -1 nogil
    cdef bint has_bytes(self, Bytes text, Size size) noexcept nogil
