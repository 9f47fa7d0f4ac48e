"""One vector for each document: the mean of its tokens' rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from textembed.embedding._rows import mean_rows
from textembed.embedding.embedded import TILE_NUMBERS
from textembed.embedding.inputs import GivenIds, Ids
from textembed.embedding.model import Model
from textembed.embedding.tables import Floats, kernel_rows
from textembed.errors import UsageError
from textembed.ids.stream import IdStream
from textembed.support.workers import ordered_map

# IDs, the bounds of some documents in them, and whether the last of these goes on.
_Runs = tuple[Ids, NDArray[np.int64], bool]


class Pooled:
    """Iterate once for the `(B, C)` means, some rows at a time. A document with no tokens gives zeros.

    `shape` and `counts` are complete once they have all been read.
    """

    def __init__(self, model: Model, stream: IdStream | GivenIds, threads: int | None) -> None:
        self.model = model
        self.counts = stream.counts
        self._stream = stream
        self._threads = threads
        self._started = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.counts.documents, self.model.dim

    def __iter__(self) -> Iterator[Floats]:
        if self._started:
            raise UsageError("a stream of means can be read only once; call pool_stream again, or pool for an array")
        self._started = True
        # The sum and the length so far of a document that is spread over blocks.
        total, length = np.zeros(self.model.dim), 0
        for means, lengths, unfinished in ordered_map(self._average, self._runs(), self._threads):
            finished = len(means) - unfinished
            if finished and length:
                means[0] = (total + means[0] * lengths[0]) / (length + lengths[0])
                total, length = np.zeros_like(total), 0
            if unfinished:
                total, length = total + means[-1] * lengths[-1], length + lengths[-1]
            if finished:
                yield means[:finished]

    def _runs(self) -> Iterator[_Runs]:
        """A block of short documents would make a huge block of means, so it is divided."""
        step = max(TILE_NUMBERS // self.model.dim, 1)
        for block in self._stream:
            ids = np.asarray(block.ids)
            self.model.check_rows(ids)
            bounds = np.concatenate([[0], block.ends, [len(ids)] * block.unfinished], dtype=np.int64, casting="unsafe")
            for first in range(0, len(bounds) - 1, step):
                yield ids, bounds[first : first + step + 1], block.unfinished and first + step >= len(bounds) - 1

    def _average(self, runs: _Runs) -> tuple[Floats, NDArray[np.int64], bool]:
        ids, bounds, unfinished = runs
        means = np.empty((len(bounds) - 1, self.model.dim), np.float32)
        mean_rows(
            kernel_rows(self.model.stored), ids[bounds[0] : bounds[-1]].astype(np.uint32), bounds - bounds[0], means
        )
        return means, np.diff(bounds), unfinished
