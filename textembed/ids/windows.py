"""Random windows of IDs, as a language model trains on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from textembed.errors import InputError, UsageError

Ids = NDArray[Any]


class Windows:
    """All the runs of `length` IDs that lie within one of the flat arrays. Only those that are drawn are read."""

    def __init__(self, arrays: Sequence[Ids], length: int) -> None:
        if length < 1:
            raise UsageError(f"a window needs at least 1 ID, not {length}")
        self._views = [sliding_window_view(ids, length) for ids in arrays if len(ids) >= length]
        if not self._views:
            longest = max(map(len, arrays), default=0)
            raise InputError(f"a window needs {length:,} IDs, and there are only {longest:,}; use a shorter sequence")
        self._starts = np.cumsum([0, *map(len, self._views)])

    def draw(self, count: int, rng: np.random.Generator) -> Ids:
        """`(count, length)` IDs. Every window is as likely as any other."""
        if count < 1:
            raise UsageError(f"a batch needs at least 1 window, not {count}")
        picks = rng.integers(self._starts[-1], size=count)
        if len(self._views) == 1:
            return self._views[0][picks]
        owners = np.searchsorted(self._starts, picks, side="right") - 1
        places = picks - self._starts[owners]
        return np.array([self._views[at][place] for at, place in zip(owners.tolist(), places.tolist(), strict=True)])
