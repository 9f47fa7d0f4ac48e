"""Batches for a language model's training loop."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from textembed.errors import UsageError
from textembed.ids.arrays import random_starts
from textembed.ids.id_file import IdFile
from textembed.support.files import StrPath
from textembed.support.scalars import plain_arguments

InputsAndTargets = tuple[NDArray[np.int64], NDArray[np.int64]]


class BatchSampler(Iterator[InputsAndTargets]):
    """An endless supply of `(x, y)`: random `(batch_size, seq_len)` windows, and the same windows one token on.

    `source` is a `.npy` file of IDs, a pack's folder, or an open `IdFile`; only the windows drawn are read from it.
    Both arrays are int64, as torch's embedding and loss take them. A batch depends only on `seed` and its number,
    so `sampler[n]` gives any one, and a run resumes with `start=n`. Give each process of a job its own seed.
    """

    @plain_arguments
    def __init__(
        self,
        source: StrPath | IdFile,
        batch_size: int,
        seq_len: int,
        *,
        split: str | None = None,
        seed: int = 0,
        start: int = 0,
    ) -> None:
        if seq_len < 1:
            raise UsageError(f"the sequence length must be at least 1, not {seq_len}")
        if isinstance(source, IdFile) and split is not None:
            raise UsageError("this file is open already; choose its split in IdFile.open")
        self.file = source if isinstance(source, IdFile) else IdFile.open(source, split=split or "train")
        self.batch_size, self.seq_len, self.seed = batch_size, seq_len, seed
        #: The number of the batch that comes next.
        self.position = start
        # A file that is too short is refused now, not in the training loop.
        self._starts(start)

    def __getitem__(self, number: int) -> InputsAndTargets:
        windows = self.file.windows(self._starts(number), self.seq_len + 1)
        return windows[:, :-1].astype(np.int64), windows[:, 1:].astype(np.int64)

    def __next__(self) -> InputsAndTargets:
        self.position += 1
        return self[self.position - 1]

    def _starts(self, number: int) -> NDArray[np.int64]:
        if min(self.seed, number) < 0:
            raise UsageError("the seed and a batch's number cannot be negative")
        rng = np.random.default_rng([self.seed, number])
        return random_starts(self.file.tokens, self.batch_size, self.seq_len + 1, rng)
