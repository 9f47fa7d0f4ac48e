from libc.stdint cimport uint8_t, uint32_t

from textembed.native._buffers cimport Buffer, Bytes, Size, View
from textembed.native._lexicon cimport Lexicon

# The bits of a token's flags.
cpdef enum:
    EXISTS = 1
    ADDED = 2
    SPECIAL = 4
    RAW_BYTES = 8
    IN_MODEL = 16

cdef enum:
    # With a sink, a model holds about this many bytes of IDs at most.
    WORTH_FLUSHING = 1 << 18

# A piece, by where it lies in a text; then how many IDs and how much `dropped` the model had when it was done.
cdef struct Job:
    Size start
    Size size
    Size ids_end
    Size dropped

# A token, by its index in `ids`, and where in the piece it starts.
cdef struct Start:
    Size index
    Size position

cdef void narrow(uint8_t* into, const uint32_t* ids, Size count, int id_size) noexcept nogil
cdef int append_ids(Buffer out, const uint32_t* ids, Size count, int id_size) except -1 nogil

cdef class PieceModel:
    cdef Buffer ids
    cdef Buffer ends
    # The Buffer that `flush` appends to, or NULL; and the size of an ID there.
    cdef void* sink
    cdef int sink_id_size
    cdef Size dropped
    cdef Buffer missing
    cdef Buffer starts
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
    cdef int flush(self, Size keep) except -1 nogil
    cdef void rewind(self, Buffer sink, Size size) noexcept nogil
    cdef int emit_unknown(self, Bytes text, Size start, Size end) except -1 nogil
    cdef int note_start(self, Size index, Size position) except -1 nogil
    cdef int drop(self, Bytes text, Size size) except -1 nogil
    cdef bint has_bytes(self, Bytes text, Size size) noexcept nogil
