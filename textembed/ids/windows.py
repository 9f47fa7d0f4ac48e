"""Random windows of IDs, as a language model trains on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textembed.errors import InputError, UsageError


def random_starts(tokens: int, count: int, length: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Where `count` windows of `length` start among `tokens` IDs. Every whole window is as likely as any other."""
    if count < 1 or length < 1:
        raise UsageError(f"a batch needs at least 1 window of at least 1 token, not {count} of {length}")
    if tokens < length:
        raise InputError(f"a window needs {length:,} tokens, and there are only {tokens:,}; use a shorter sequence")
    return rng.integers(tokens - length + 1, size=count)


def draw_windows(ids: NDArray[Any], count: int, length: int, rng: np.random.Generator) -> NDArray[Any]:
    """`(count, length)` IDs from a flat array. Only these are read from one that is memory-mapped."""
    return np.asarray(ids[random_starts(len(ids), count, length, rng)[:, None] + np.arange(length)])
