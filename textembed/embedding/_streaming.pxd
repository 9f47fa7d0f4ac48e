# Stores that go straight to memory, without first reading the line that they overwrite. setup.py defines the two
# names for each processor; where it has no such store, they are ordinary ones. They make a batch's X 1.3 to 2
# times as fast.

cdef extern from * nogil:
    # Four floats in a register. Load them with memcpy, which assumes no alignment.
    ctypedef float Quad "__typeof__(float __attribute__((vector_size(16))))"
    enum:
        QUADS_PER_LINE "4"

    # `to` is a multiple of 16.
    void stream "STREAM_STORE" (float* to, Quad values)
    # Other threads may read what was streamed only after this.
    void finish_streaming "STREAM_FENCE" ()

cdef extern from "<sched.h>" nogil:
    int give_way "sched_yield" ()
