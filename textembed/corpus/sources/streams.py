"""Read a source as a stream of UTF-8, whatever its compression and encoding."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from textembed.corpus.limits import BLOCK_SIZE
from textembed.corpus.sources import Source
from textembed.corpus.sources.compression import compression_of, decompress
from textembed.errors import InputError, TextembedError
from textembed.native._buffers import Buffer
from textembed.support.files import HEAD_SIZE, encoding_of, undecodable, unreadable

ReadInto = Callable[[memoryview], int]


class Stream:
    """Bytes from a `readinto` function. What was read too soon can be put back."""

    def __init__(self, readinto: ReadInto, name: str, offset: int = 0) -> None:
        self._readinto = readinto
        self._pending: list[memoryview] = []
        self._ended = False
        self.name = name
        # The offset of the next byte.
        self.offset = offset

    @classmethod
    def of_chunks(cls, chunks: Iterator[bytes | memoryview], name: str, offset: int = 0) -> "Stream":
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
            except (TextembedError, MemoryError):
                raise
            # Each decompressor and each remote file system has exceptions of its own.
            except Exception as error:
                raise _damaged(self.name, error) from None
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


@contextmanager
def open_text(source: Source, encoding: str | None) -> Iterator[tuple[Stream, Stream]]:
    """The source's text, and the stream of the file's own bytes, whose offset measures progress."""
    file: Any
    with source.open() as file:
        if source.stop is not None:
            # Only plain UTF-8 is ever split into ranges.
            file.seek(source.start)
            stop = source.stop
            text = stored = Stream(lambda room: file.readinto(room[: stop - file.tell()]), source.name, source.start)
        else:
            stored = Stream(file.readinto, source.name)
            text = _as_text(stored, _head(source, file) or stored.peek(HEAD_SIZE), source.compression, encoding)
        yield text, stored
        source.check_unchanged(file)


def _head(source: Source, file: object) -> bytes | None:
    """The first bytes of a file on a disk. Its own buffer shows them at less cost than `Stream.peek` does."""
    try:
        head = file.peek()[:HEAD_SIZE] if source.size and isinstance(file, io.BufferedReader) else b""
    except OSError as error:
        raise unreadable(source.name, error) from None
    return head if len(head) == HEAD_SIZE else None


def _as_text(stream: Stream, head: bytes, named: str | None, encoding: str | None) -> Stream:
    """The stream starts with `head`. `named` is the compression that the file's extension promises."""
    if compression := compression_of(head) or named:
        if not head:
            raise _damaged(stream.name, EOFError())
        stream = _decompressed(stream, compression)
        head = stream.peek(HEAD_SIZE)
    codec, mark = encoding_of(stream.name, head, encoding)
    if mark:
        stream.read(mark)
    return stream if codec == "utf-8" else Stream.of_chunks(_transcode(stream, codec), stream.name)


def _decompressed(stored: Stream, compression: str) -> Stream:
    if compression == "gz":
        from isal import igzip

        return Stream(cast(Any, igzip).open(stored, "rb").readinto, stored.name)
    return Stream.of_chunks(decompress(stored.read, compression), stored.name)


def _transcode(stream: Stream, codec: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(codec)()
    while True:
        data = stream.read(BLOCK_SIZE)
        try:
            yield decoder.decode(data, not data).encode()
        except UnicodeDecodeError as error:
            raise undecodable(stream.name, stream.offset - len(error.object) + error.start, codec) from None
        if not data:
            return


def _damaged(name: str, error: Exception) -> InputError:
    if isinstance(error, EOFError):
        return InputError(f"{name} is cut off: its compressed data ends too soon; copy or download it again")
    return unreadable(name, error)
