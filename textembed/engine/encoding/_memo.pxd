from libc.stdint cimport uint8_t, uint32_t, uint64_t
cimport cython

from textembed.native._buffers cimport Buffer, Bytes, Size, View
from textembed.engine.encoding._walker cimport Stretches

cdef enum:
    # Where the fields of the tag start in `high`. See the diagram in _memo.py.
    SIZE_SHIFT = 56
    PLACE_SHIFT = 60

cdef extern from *:
    const uint64_t LONG "(1ULL << 63)"

cdef struct Slot:
    uint64_t low
    uint64_t high
    uint8_t ids[15]
    uint8_t size

cdef struct Key:
    uint64_t low
    uint64_t high
    Slot* home
    # Set only for LONG text. Shorter text is spelled out in `low` and `high`.
    Bytes text

cdef inline int key_place(Key* key) noexcept nogil:
    return key.high >> PLACE_SHIFT & 7

# The size of the text is in the tag, or for LONG text in all the bits below the place.
cdef inline Size key_size(Key* key) noexcept nogil:
    return key.high << (64 - PLACE_SHIFT) >> (64 - PLACE_SHIFT + (0 if key.high & LONG else SIZE_SHIFT))

# A stretch whose IDs belong at byte `at` of the output, but were not in the first two slots that were tried.
cdef struct Gap:
    Key key
    Bytes text
    Size size
    Size at
    Size document
    Bytes ids
    Size ids_size
    Size first_job
    Size job_end
    bint is_new

@cython.final
cdef class Arena:
    cdef View memory
    # Threads write `used`, so it is kept off the cache lines of what they read.
    cdef uint8_t before[64]
    cdef uint64_t used
    cdef uint8_t after[64]

@cython.final
cdef class Table:
    cdef View memory
    cdef Slot* slots
    cdef uint64_t slot_count
    cdef int shift
    cdef Arena arena
    cdef uint8_t before[64]
    cdef uint64_t refusals

    cdef void prepare(self, Stretches* stretches, Key* keys) noexcept nogil
    cdef Size recall(self, Key* keys, Size count, Buffer out, Gap* gaps, Size document) except -1 nogil
    cdef bint search(self, Gap* gap) noexcept nogil
    cdef void store(self, Gap* gap) noexcept nogil
    cdef Slot* _claim(self, Slot* home) noexcept nogil
    cdef void take_over(self, Table smaller) noexcept nogil

@cython.final
cdef class Memo:
    cdef Table table

    cdef Table current(self)
    cdef int _grow(self, uint64_t slot_count) except -1
