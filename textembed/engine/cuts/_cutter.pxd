from libc.stdint cimport uint8_t, uint64_t
cimport cython

from textembed.native._buffers cimport Bytes, Size, View

cdef enum:
    CLASSIFIED_CHARACTERS = 0x20000

cdef extern from *:
    # `failed` is at least this when all 16 rules fail.
    const uint64_t ALL_FAIL "0xFFFF000000000000ULL"
    const uint64_t HIGH_BITS "0x8080808080808080ULL"

cdef struct Scan:
    uint64_t failed
    Size at
    Size previous

cdef class AsciiScanner:
    cdef Size scan(self, Bytes text, Size* at, Size stop, Size* cuts) noexcept nogil

@cython.final
cdef class Cutter:
    cdef View classes
    cdef int places
    cdef uint64_t class_masks[256]
    cdef uint64_t ascii_masks[128]
    cdef AsciiScanner vectors
    cdef Size until_vectors

    cdef int expect(self, Size size) except -1 nogil
    cdef Scan begin(self, Size at) noexcept nogil
    cdef Size scan(self, Scan* scan, Bytes text, Size stop, Size* cuts) noexcept nogil
    cdef Size finish(self, Scan* scan, Size* cuts) noexcept nogil
