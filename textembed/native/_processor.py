"""What the processor can do."""


def runs_avx2() -> bool:
    """Whether it has all that the AVX2 builds use."""
    return bool(HAS_AVX2 and HAS_FMA)
