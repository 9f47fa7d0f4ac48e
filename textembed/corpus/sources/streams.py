"""A stream of bytes, which every reader of a file takes."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from textembed.errors import InputError, TextembedError
from textembed.native._buffers import Buffer
from textembed.support.files import unreadable

if TYPE_CHECKING:
    from textembed.corpus.sources.extents import Extent

ReadInto = Callable[[memoryview], int]


class Stream:
    """Bytes from a `readinto` function. What was read too soon can be put back."""

    can_skip = False

    def __init__(self, readinto: ReadInto, name: str, offset: int = 0) -> None:
        self._readinto = readinto
        self._pending: list[memoryview] = []
        self._ended = False
        self.name = name
        # The offset of the next byte.
        self.offset = offset

    @classmethod
    def of_chunks(cls, chunks: Iterator[bytes | memoryview], name: str, offset: int = 0) -> Stream:
        rest = memoryview(b"")

        def readinto(room: memoryview) -> int:
            nonlocal rest
            while not rest:
                if (chunk := next(chunks, None)) is None:
                    return 0
                rest = memoryview(chunk)
            count = min(len(room), len(rest))
            room[:count], rest = rest[:count], rest[count:]
            return count

        return cls(readinto, name, offset)

    def fill(self, buffer: Buffer, goal: int) -> bool:
        """Read until `buffer` holds `goal` bytes. False if the stream ended first."""
        size = len(buffer)
        if size < goal:
            buffer.resize(goal)
            with memoryview(buffer) as room:
                while size < goal and (count := self.readinto(room[size:])):
                    size += count
            buffer.resize(size)
        return size >= goal

    def readinto(self, room: memoryview) -> int:
        if self._pending:
            pending = self._pending.pop()
            count = min(len(room), len(pending))
            room[:count] = pending[:count]
            if count < len(pending):
                self._pending.append(pending[count:])
        else:
            try:
                count = 0 if self._ended else self._readinto(room)
            except TextembedError, MemoryError:
                raise
            # Each decompressor and each remote file system has exceptions of its own.
            except Exception as error:
                raise damaged(self.name, error) from None
            self._ended = not count
        self.offset += count
        return count

    def read(self, size: int) -> bytes:
        data = Buffer(size)
        self.fill(data, size)
        return bytes(data)

    def unread(self, data: bytes | memoryview) -> None:
        if data:
            self._pending.append(memoryview(data))
            self.offset -= len(data)

    def give_back(self, buffer: Buffer, size: int) -> None:
        """Shorten `buffer` to `size` bytes; the rest will be read again."""
        rest = Buffer(len(buffer) - size)
        rest.extend(memoryview(buffer)[size:])
        self.unread(memoryview(rest))
        buffer.resize(size)

    def peek(self, size: int) -> bytes:
        data = self.read(size)
        self.unread(data)
        return data

    def skip(self, size: int, boundary: Callable[[bytes], int]) -> "Extent | None":
        """Pass over up to `size` bytes without reading them. None if it cannot, or if fewer are left.

        `boundary` is shown the last of them, and says where among those they may end, or gives 0.
        """
        return None


def damaged(name: str, error: Exception) -> InputError:
    if isinstance(error, EOFError):
        return InputError(f"{name} is cut off: its compressed data ends too soon; copy or download it again")
    return unreadable(name, error)
