"""Let many threads read one large local file. The reader only marks out an extent for each of them."""

import os
from collections.abc import Callable
from typing import IO

from textembed.corpus.sources import Source
from textembed.corpus.sources.streams import Stream
from textembed.native._buffers import Buffer
from textembed.support.files import unreadable
from textembed.support.inputs import changed, version

# How much of a block's end is searched for a boundary, in each attempt.
_TAILS = 1 << 13, 1 << 16


class _SharedFile:
    """Stays open for as long as an extent needs it, which may be after the reader has gone on to the next file."""

    descriptor = -1

    def __init__(self, source: Source, file: IO[bytes]) -> None:
        self.source = source
        # Where `readinto` goes on.
        self.offset = source.start
        try:
            self.descriptor = os.dup(file.fileno())
        except OSError as error:
            raise unreadable(source.name, error) from None

    def __del__(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)

    def readinto(self, room: memoryview) -> int:
        stop = self.source.stop
        count = os.preadv(self.descriptor, [room if stop is None else room[: stop - self.offset]], self.offset)
        self.offset += count
        return count


class Extent:
    """Bytes that a stream has skipped."""

    def __init__(self, file: _SharedFile, start: int, size: int) -> None:
        self._file, self.start, self._size = file, start, size

    def __len__(self) -> int:
        return self._size

    def read(self) -> Buffer:
        """Any thread may call this."""
        descriptor, source, size = self._file.descriptor, self._file.source, self._size
        data, done = Buffer(size), 0
        data.resize(size)
        try:
            while done < size and (count := os.preadv(descriptor, [memoryview(data)[done:]], self.start + done)):
                done += count
            # The reader checks this at the file's end, but it may have been there already.
            if done < size or (source.version and version(os.fstat(descriptor)) != source.version):
                raise changed(source.name)
        except OSError as error:
            raise unreadable(source.name, error) from None
        return data


class LocalStream(Stream):
    can_skip = True

    def __init__(self, source: Source, file: IO[bytes]) -> None:
        self._file = _SharedFile(source, file)
        self._stop = source.start + source.length
        super().__init__(self._file.readinto, source.name, source.start)

    def skip(self, size: int, boundary: Callable[[bytes], int]) -> Extent | None:
        start = self.offset
        if start + size > self._stop:
            return None
        for length in _TAILS:
            tail_start = start + max(size - length, 0)
            try:
                tail = os.pread(self._file.descriptor, start + size - tail_start, tail_start)
            except OSError as error:
                raise unreadable(self.name, error) from None
            if tail and (at := boundary(tail)):
                self._pending.clear()
                self._ended = False
                self.offset = self._file.offset = tail_start + at
                return Extent(self._file, start, self.offset - start)
        return None
