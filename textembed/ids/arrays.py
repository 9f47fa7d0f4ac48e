"""One long array that lies in several files, and random windows of one."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textembed.errors import InputError, UsageError
from textembed.support.files import unreadable
from textembed.support.inputs import changed, identity, note_input, version

Integers = NDArray[np.integer[Any]]

# Each mapping holds a file open, and a pack may have more shards than a process may open.
_MOST_MAPPED = 128


class OpenedFile:
    """A file as it was when it was opened. One that is `held` open can still be read after it has been replaced."""

    _descriptor: int | None = None

    def __init__(self, path: Path, *, held: bool = True) -> None:
        self.name, self._path = path, path.absolute()
        try:
            with open(path, "rb") as file:
                self.status = os.fstat(file.fileno())
                if held:
                    self._descriptor = os.dup(file.fileno())
        except OSError as error:
            raise unreadable(path, error) from None
        note_input(path, self.status, "mapped")

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if self._descriptor is not None:
            close(self._descriptor)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Its position is shared with other threads and forked processes, so read it by offset."""
        try:
            held = self._descriptor
            with open(self._path if held is None else held, "rb", 0, closefd=held is None) as file:
                self.check(os.fstat(file.fileno()))
                yield file
        except OSError as error:
            raise unreadable(self.name, error) from None

    def check(self, status: os.stat_result | None = None) -> None:
        """Fail if the file has been rewritten, or if `status` is that of another."""
        if status is None and self._descriptor is not None:
            status = os.fstat(self._descriptor)
        if status and (version(status) != version(self.status) or identity(status) != identity(self.status)):
            raise changed(self.name)


class Stored(NamedTuple):
    """`size` values in a file, after `header` bytes."""

    file: OpenedFile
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
        return self._joined([self.piece(index)[first:end] for index, first, end in self.spans(start, stop)])

    def views(self, starts: list[int], stops: list[int]) -> list[Integers]:
        """`view` of several ranges. Each piece is looked up and checked once."""
        pieces: dict[int, Integers] = {}
        found = []
        for start, stop in zip(starts, stops, strict=True):
            index = bisect_right(self.starts, start) - 1
            if index not in pieces:
                pieces[index] = self.piece(index)
            first, fits = self.starts[index], stop <= self.starts[index + 1]
            found.append(pieces[index][start - first : stop - first] if fits else self.view(start, stop))
        return found

    def windows(self, starts: Integers, length: int) -> Integers:
        """A row of `length` values from each of `starts`, which must all leave room for it."""
        if len(self._pieces) == 1:
            values = self.piece(0)
            # Every window of the array, as a view.
            shape, strides = (len(values) - length + 1, length), (values.itemsize,) * 2
            return np.ndarray(shape, self.dtype, values, strides=strides)[starts]
        rows = np.empty((len(starts), length), self.dtype)
        last = None
        # In order, so that each piece is looked up and checked once.
        for start, row in sorted(zip(starts.tolist(), range(len(starts)), strict=True)):
            index = bisect_right(self.starts, start) - 1
            if index != last:
                last, values = index, self.piece(index)
            first, fits = start - self.starts[index], start + length <= self.starts[index + 1]
            rows[row] = values[first : first + length] if fits else self.view(start, start + length)
        return rows

    def _joined(self, arrays: list[Integers]) -> Integers:
        return arrays[0] if len(arrays) == 1 else np.concatenate([np.empty(0, self.dtype), *arrays])

    def _read(self, index: int, start: int, stop: int) -> Integers:
        piece = self._pieces[index]
        if not isinstance(piece, Stored):
            return piece[start:stop]
        values = np.empty(stop - start, piece.dtype)
        room, offset = values.view(np.uint8).data, piece.header + start * piece.dtype.itemsize
        with piece.file.open() as file:
            while room and (count := os.preadv(file.fileno(), [room], offset)):
                room, offset = room[count:], offset + count
            piece.file.check(os.fstat(file.fileno()))
        if room:
            raise changed(piece.file.name)
        return values

    def piece(self, index: int) -> Integers:
        """One of the arrays, memory-mapped."""
        piece = self._pieces[index]
        if not isinstance(piece, Stored):
            return piece
        if not piece.size:
            return np.empty(0, piece.dtype)
        piece.file.check()
        if (mapped := self._mapped.get(index)) is None:
            if len(self._mapped) >= _MOST_MAPPED:
                self._mapped = {}
            with piece.file.open() as file:
                mapped = np.asarray(np.memmap(file, piece.dtype, "r", piece.header, (piece.size,)))
            self._mapped[index] = mapped
        return mapped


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
