from libc.stdint cimport uint16_t, uint32_t, uint64_t
cimport cython

from textembed.engine.models._merge_table cimport Merge
from textembed.native._buffers cimport Buffer, Size, View

cdef enum:
    NO_TOKEN = 0x7FFFFFFF
    MOST_AT_ONCE = 32
    # Finding the next merge in a longer group would take longer than a tree does.
    LONGEST_GROUP = 64

cdef extern from *:
    const uint64_t NO_MERGE "0xFFFFFFFF00000000ULL"

cdef struct Symbol:
    uint32_t token
    uint32_t end
    uint32_t previous
    uint32_t next
    # The token that it makes with its right neighbour, if they merge.
    uint32_t makes

# One piece's symbols while they merge. There is a free Symbol on either side of them.
cdef struct Merging:
    Symbol* symbols
    Size count
    uint64_t* tree
    uint64_t leaves
    # The last merge's two symbols, and the slots for its result with each neighbour.
    uint32_t made
    uint32_t taken
    const Merge* with_before
    const Merge* with_after

# Symbols that bridges link: the first, and the last but one.
cdef struct Group:
    uint32_t first
    uint32_t last
    # As in a Merging.
    uint32_t made
    const Merge* with_before
    const Merge* with_after

# A merge that was made, and the bytes of the piece that its result covers.
cdef struct Traced:
    Merge merge
    uint32_t start
    uint32_t end

@cython.final
cdef class Merger:
    cdef View held_seeds, held_merges, bridges
    cdef const uint16_t* seeds
    cdef const Merge* merges
    cdef uint64_t seed_count, merge_count
    cdef uint32_t barred
    cdef Buffer symbol_room, work_room
    cdef bint tracing
    cdef Buffer history

    cdef Symbol* reserve(self, Size count) except NULL nogil
    cdef Size merge(self, Size count) except -1 nogil
    cdef int merge_all(self, Merging* pieces, Size count) except -1 nogil
    cdef int _merge_groups(self, Merging* pieces, Size count) except -1 nogil
    cdef Size _find_groups(self, Symbol* symbols, uint32_t size, uint64_t* keys, Group* groups) noexcept nogil
    cdef int _record(self, Symbol* symbols, uint32_t left, uint32_t rank) except -1 nogil
