from libc.stdint cimport uint8_t, uint64_t
cimport cython

from textembed.kernels.buffers cimport View

cdef enum:
    CLASSIFIED_CHARACTERS = 0x20000

cdef extern from *:
    const uint64_t ALL_FAIL "0xFFFF000000000000ULL"
    const uint64_t HIGH_BITS "0x8080808080808080ULL"

cdef struct Scan:
    uint64_t failed
    Py_ssize_t at
    Py_ssize_t previous

@cython.final
cdef class Cutter:
    cdef View classes
    cdef uint64_t class_masks[256]
    cdef uint64_t ascii_masks[128]

    cdef Scan begin(self, Py_ssize_t at) noexcept nogil
    cdef Py_ssize_t scan(self, Scan* scan, const uint8_t* text, Py_ssize_t stop, Py_ssize_t* cuts) noexcept nogil
    cdef Py_ssize_t finish(self, Scan* scan, Py_ssize_t* cuts) noexcept nogil
