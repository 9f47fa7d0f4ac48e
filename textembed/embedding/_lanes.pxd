cdef extern from * nogil:
    # A vector register of floats; setup.py gives its size for each build. Load it with memcpy, from any address.
    ctypedef float Lanes "__typeof__(float __attribute__((vector_size(VECTOR_BYTES))))"

cdef enum:
    STRIP = 8       # the registers that hold sums: enough to keep the adders busy
