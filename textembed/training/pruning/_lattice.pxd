from libc.stdint cimport int32_t, int64_t, uint32_t

from textembed.native._buffers cimport Buffer, Bytes, Size, View
from textembed.engine.models._trie cimport Trie

cpdef enum:
    # The weight of one occurrence, so that parts of one are whole numbers too.
    OCCURRENCE = 16
    MAX_PIECE_BYTES = 4096
    MAX_TOKEN_BYTES = 255

cdef enum:
    # The weight of a piece's stand-in for unseen text. It was tuned on held-out text, where 8 to 15 do about as well.
    UNSEEN = 14

cdef struct Piece:
    int64_t weight
    int32_t edge_count
    int32_t length

# A character of the piece at hand.
cdef struct Place:
    # The edge that a split takes from here.
    uint32_t edge
    # How much more the piece would cost without that edge. It is read only where the piece's split has a token start.
    int32_t loss
    # What the text from here on costs.
    int32_t rest

cdef class Lattice:
    cdef Buffer pieces, edges
    cdef Size piece_count, token_count
    cdef Place places[MAX_PIECE_BYTES + 1]

    cdef int _add(self, Bytes text, Size size, int64_t count, Trie trie, Bytes lengths, const int64_t* counts) except -1 nogil
    cdef int _add_piece(self, Piece piece) except -1 nogil
    cdef void split(self, Piece piece, const uint32_t* edges) noexcept nogil
