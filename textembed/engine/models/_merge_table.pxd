# BPE's merges, in a perfect hash table, so that a look-up has no branch to mispredict. `_vocabulary_tables` builds it,
# and `_merger` reads it. A pair's hash picks a bucket, whose seed sends each of its pairs to a slot of its own:
#
#     seeds[bucket]:  | filter: 8 bits, one set for each of the bucket's pairs | seed: 8 bits |
#     merges[slot]:   a Merge, or all ones
from libc.stdint cimport uint32_t, uint64_t

from textembed.native._intrinsics cimport hash_below
from textembed.native._lexicon cimport SPREAD

cdef enum:
    # In `Merge.token`, above the ID.
    MAKES_SPECIAL = 1 << 30
    SEED_BITS = 8
    SEED_COUNT = 1 << SEED_BITS

cdef struct Merge:
    uint32_t left
    uint32_t right
    uint32_t rank
    uint32_t token

cdef inline uint64_t hash_pair(uint64_t left, uint64_t right) noexcept nogil:
    return (right << 32 | left) * SPREAD

# Which bit of its bucket's entry a pair sets.
cdef inline int filter_bit(uint64_t hashed) noexcept nogil:
    return SEED_BITS + (hashed >> 32 & 7)

# A pair's bit in a filter of `size` bytes.
cdef inline uint64_t bridge_bit(uint64_t left, uint64_t right, uint64_t size) noexcept nogil:
    return hash_below(hash_pair(left, right), 8 * size)

# Each seed gives another odd multiplier, and so another hash function.
cdef inline uint64_t slot_for(uint64_t hashed, uint64_t seed, uint64_t slot_count) noexcept nogil:
    return hash_below((hashed ^ hashed >> 31) * SPREAD * (2 * seed + 1), slot_count)
