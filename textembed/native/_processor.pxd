cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS_FEATURE(name) __builtin_cpu_supports(name)
    #else
    #define HAS_FEATURE(name) 0
    #endif
    """
    const bint HAS_AVX2 'HAS_FEATURE("avx2")'
    const bint HAS_FMA 'HAS_FEATURE("fma")'
