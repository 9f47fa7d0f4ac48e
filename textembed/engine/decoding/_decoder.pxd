from libc.stdint cimport uint8_t, uint32_t
cimport cython

from textembed.native._buffers cimport Buffer, View

cdef enum:
    INLINE = 15
    LONG = 16
    SKIPPABLE = 17
    MISSING = 18
    CHUNK = 2048

cdef struct Slot:
    uint32_t start
    uint32_t size
    uint8_t unused[7]
    uint8_t length

@cython.final
cdef class Joiner:
    cdef View held_slots
    cdef View held_pool
    cdef const Slot* slots
    cdef uint32_t count
    cdef object opening
    cdef dict openings
    cdef Buffer spare

    cdef Buffer _join(self, object ids, bint skip_special, int* state)
    cdef int _add_array(self, Buffer out, object ids, bint skip_special, int* state) except -1
    cdef int _add(self, Buffer out, const uint32_t* ids, Py_ssize_t count, bint skip_special, int* state) except -1
    cdef Py_ssize_t _copy(self, Buffer out, const uint32_t* ids, Py_ssize_t count, bint skip_special) except -1 nogil
