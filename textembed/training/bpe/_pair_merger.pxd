from libc.stdint cimport int64_t, uint32_t

cdef enum:
    WEIGHT_BITS = 8
    # A cell's weight when its piece's count does not fit.
    HEAVY = 255
    BYTE_PAIRS = 0x10000
    # How many positions ahead a loop asks for memory.
    AHEAD = 16

cdef struct HeavyPiece:
    Py_ssize_t end
    int64_t count

cdef struct Join:
    uint32_t position
    uint32_t before
    uint32_t after
