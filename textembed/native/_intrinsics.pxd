# Compiler builtins that GCC and Clang share.

from libc.stdint cimport uint64_t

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
