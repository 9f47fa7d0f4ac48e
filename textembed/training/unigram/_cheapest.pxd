from libc.stdint cimport int32_t, uint32_t

from textembed.native._buffers cimport View
from textembed.training.pruning._lattice cimport MAX_PIECE_BYTES, Lattice, Piece

cdef class Cheapest(Lattice):
    cdef View held_costs
    cdef const int32_t* costs
    cdef int32_t most_loss
    # By place: the least cost of the text before it, and the first place from it on where a token of the split starts.
    cdef int32_t before[MAX_PIECE_BYTES + 1]
    cdef int32_t next_start[MAX_PIECE_BYTES + 1]

    cdef void split(self, Piece piece, const uint32_t* edges) noexcept nogil
    cdef inline void _find_losses(self, Piece piece, const uint32_t* edges) noexcept nogil
