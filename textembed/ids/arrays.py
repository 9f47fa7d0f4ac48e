"""One long array that lies in several files."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textembed.errors import InputError
from textembed.files import unreadable

Integers = NDArray[np.integer[Any]]

# Each mapping holds a file open, and a pack may have more shards than a process may open.
_MOST_MAPPED = 128


class Stored(NamedTuple):
    """`size` values in a file, after `header` bytes."""

    path: Path
    header: int
    size: int
    dtype: np.dtype[Any]


class Chain:
    """Arrays, stored or in memory, read as if they were joined."""

    def __init__(self, pieces: Sequence[Stored | Integers], dtype: np.dtype[Any]) -> None:
        self._pieces = pieces
        self._mapped: dict[int, Integers] = {}
        self.starts = [0, *accumulate(piece.size for piece in pieces)]
        self.dtype = dtype

    def __len__(self) -> int:
        return self.starts[-1]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_mapped": {}}

    def spans(self, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """Each piece that has some of `start:stop`: its index, and the range within it."""
        index = bisect_right(self.starts, start) - 1
        while start < stop:
            first, end = self.starts[index], min(stop, self.starts[index + 1])
            if end > start:
                yield index, start - first, end - first
            start, index = end, index + 1

    def read(self, start: int, stop: int) -> Integers:
        """A copy, read without mapping, so that a pass over a large file stays small in memory."""
        return self._joined([self._read(*span) for span in self.spans(start, stop)])

    def view(self, start: int, stop: int) -> Integers:
        """Memory-mapped, unless the range lies in several pieces."""
        return self._joined([self._map(index)[first:end] for index, first, end in self.spans(start, stop)])

    def windows(self, starts: Integers, length: int) -> Integers:
        """A row of `length` values from each of `starts`, which must all leave room for it."""
        if len(self._pieces) == 1:
            values = self._map(0)
            # Every window of the array, as a view.
            shape, strides = (len(values) - length + 1, length), (values.itemsize,) * 2
            return np.ndarray(shape, self.dtype, values, strides=strides)[starts]
        rows = np.empty((len(starts), length), self.dtype)
        for row, start in enumerate(starts.tolist()):
            index = bisect_right(self.starts, start) - 1
            first, fits = start - self.starts[index], start + length <= self.starts[index + 1]
            rows[row] = self._map(index)[first : first + length] if fits else self.view(start, start + length)
        return rows

    def _joined(self, arrays: list[Integers]) -> Integers:
        return arrays[0] if len(arrays) == 1 else np.concatenate([np.empty(0, self.dtype), *arrays])

    def _read(self, index: int, start: int, stop: int) -> Integers:
        piece = self._pieces[index]
        if not isinstance(piece, Stored):
            return piece[start:stop]
        try:
            values = np.fromfile(
                piece.path, piece.dtype, stop - start, offset=piece.header + start * piece.dtype.itemsize
            )
        except OSError as error:
            raise unreadable(piece.path, error) from None
        if len(values) < stop - start:
            raise InputError(f"{piece.path} became shorter while it was being read")
        return values

    def _map(self, index: int) -> Integers:
        piece = self._pieces[index]
        if not isinstance(piece, Stored):
            return piece
        if (mapped := self._mapped.get(index)) is None:
            if len(self._mapped) >= _MOST_MAPPED:
                self._mapped = {}
            try:
                mapped = np.asarray(np.memmap(piece.path, piece.dtype, "r", piece.header, (piece.size,)))
            except (OSError, ValueError) as error:
                raise unreadable(piece.path, error) from None
            self._mapped[index] = mapped
        return mapped
