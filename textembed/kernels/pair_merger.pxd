from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
cimport cython

from textembed.kernels.buffers cimport Buffer, View
from textembed.kernels.intrinsics cimport prefetch, unlikely
from textembed.kernels.pair_heap cimport Candidate, PairHeap

cdef enum:
    WEIGHT_BITS = 8
    # A cell's weight when its piece's count does not fit.
    HEAVY = 255
    # How many places ahead a loop asks for memory.
    AHEAD = 12
    HISTOGRAM_SIZE = 16384
    LEFT = 0
    RIGHT = 1

cdef struct Slot:
    uint64_t pair
    int64_t count
    Py_ssize_t first
    Py_ssize_t size

cdef struct HeavyPiece:
    Py_ssize_t end
    int64_t count

cdef struct Neighbor:
    int64_t count
    Py_ssize_t cursor

cdef struct Join:
    uint32_t place
    uint32_t neighbors[2]

cdef struct Side:
    Neighbor* tallies
    uint32_t* seen
    Py_ssize_t seen_count
