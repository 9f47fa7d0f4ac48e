from libc.stdint cimport int64_t, uint32_t

cdef extern from "<immintrin.h>" nogil:
    ctypedef struct Vector "__m256i":
        pass
    Vector load "_mm256_loadu_si256" (const Vector* source)
    void store "_mm256_storeu_si256" (Vector* target, Vector value)
    Vector repeat_byte "_mm256_set1_epi8" (char value)
    Vector repeat_size "_mm256_set1_epi64x" (int64_t value)
    Vector add_sizes "_mm256_add_epi64" (Vector left, Vector right)
    Vector subtract "_mm256_sub_epi8" (Vector left, Vector right)
    Vector either "_mm256_or_si256" (Vector left, Vector right)
    Vector both "_mm256_and_si256" (Vector left, Vector right)
    Vector differing "_mm256_xor_si256" (Vector left, Vector right)
    Vector equal "_mm256_cmpeq_epi8" (Vector left, Vector right)
    uint32_t top_bits "_mm256_movemask_epi8" (Vector value)
    # For each byte, 0 if its top bit is set, else the entry of a 16-byte table that its low four bits name.
    Vector look_up "_mm256_shuffle_epi8" (Vector table, Vector indices)
    Vector pick_halves "_mm256_permute2x128_si256" (Vector first, Vector second, int choice)
    # In each half: the 16 bytes from `start` on, of `low` followed by `high`.
    Vector window "_mm256_alignr_epi8" (Vector high, Vector low, int start)
    int count_bits "__builtin_popcount" (uint32_t bits)
