"""Reuse the memory of results that nobody holds any more. Fresh pages cost more than filling them with X."""

import math
import weakref
from collections import deque

import numpy as np
from numpy.typing import NDArray

from textembed.embedding.tables import Floats

# Below this many numbers, the allocator reuses memory by itself.
_SMALLEST = 1 << 16
# NumPy's large arrays start just after a page does. Were X a little further into its page than they are, the
# processor would take each load from them for a recent store to X, and run at half speed.
_PAGE = 4096


class Recycler:
    """Keeps one spare block: in `x = embed(batch)`, the last X but one is free by the time of each call."""

    def __init__(self) -> None:
        self._spares: deque[NDArray[np.uint8]] = deque(maxlen=1)

    def __reduce__(self) -> tuple[type["Recycler"], tuple[()]]:
        return Recycler, ()

    def empty(self, shape: tuple[int, ...]) -> Floats:
        """Like `numpy.empty`. The memory comes back here once the array and every view of it are gone."""
        count = math.prod(shape)
        if count < _SMALLEST:
            return np.empty(shape, np.float32)
        size = 4 * count + _PAGE
        try:
            block = self._spares.pop()
        except IndexError:
            block = None
        if block is None or not size <= len(block) <= 2 * size:
            block = np.empty(size, np.uint8)
        # Through a memoryview, `flat` rather than `block` becomes the base that all views keep alive.
        flat = np.frombuffer(block.data, np.float32, count, -block.ctypes.data % _PAGE)
        weakref.finalize(flat, _hand_back, weakref.ref(self), block).atexit = False
        return flat.reshape(shape)


def _hand_back(owner: weakref.ref[Recycler], block: NDArray[np.uint8]) -> None:
    if (recycler := owner()) is not None:
        recycler._spares.append(block)
