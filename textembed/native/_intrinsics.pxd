# Compiler builtins that GCC and Clang share, and the bit tricks that several kernels inline.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from * nogil:
    int trailing_zeros "__builtin_ctzll" (uint64_t bits)
    int leading_zeros "__builtin_clzll" (uint64_t bits)
    void prefetch "__builtin_prefetch" (const void* address)
    bint likely(bint condition)
    bint unlikely(bint condition)

    enum:
        RELAXED "__ATOMIC_RELAXED"
        ACQUIRE "__ATOMIC_ACQUIRE"
        RELEASE "__ATOMIC_RELEASE"

    uint64_t atomic_load "__atomic_load_n" (const uint64_t* cell, int order)
    void atomic_store "__atomic_store_n" (uint64_t* cell, uint64_t value, int order)
    uint64_t atomic_add "__atomic_fetch_add" (uint64_t* cell, uint64_t amount, int order)
    bint compare_and_swap "__sync_bool_compare_and_swap" (uint64_t* cell, uint64_t expected, uint64_t value)

# Whether a byte of UTF-8 is 10xxxxxx: the second or a later one of its character.
cdef inline bint is_continuation(uint8_t byte) noexcept nogil:
    return byte & 0xC0 == 0x80

# Up to 8 bytes from any address, as a little-endian number. With a constant size this is one instruction.
cdef inline uint64_t load_bytes(const uint8_t* at, size_t size) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, at, size)
    return word

# From a hash's high 32 bits to a number below `count`, without a division.
cdef inline uint64_t hash_below(uint64_t hashed, uint64_t count) noexcept nogil:
    return (hashed >> 32) * count >> 32

# A mask for `&` and `|`, which choose without a branch where the processor could not predict one.
cdef inline uint32_t all_ones_if(bint condition) noexcept nogil:
    return -<uint32_t>condition
