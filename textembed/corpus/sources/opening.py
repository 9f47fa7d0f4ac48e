"""Open a source as a stream of UTF-8, whatever its compression and encoding."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from textembed.corpus.limits import BLOCK_SIZE
from textembed.corpus.sources import Source
from textembed.corpus.sources.compression import compression_of, decompress
from textembed.corpus.sources.streams import Stream, damaged
from textembed.errors import InputError
from textembed.support.files import HEAD_SIZE, SAMPLE_SIZE, encoding_of, refuse_binary, undecodable

_TAR_BLOCK = 512


@contextmanager
def open_text(source: Source, encoding: str | None, *, is_large: bool = False) -> Iterator[tuple[Stream, Stream]]:
    """The source's text, and the stream of the file's own bytes, whose offset measures progress.

    The stream of a local file that `is_large` can `skip`, unless it has to be decompressed or transcoded.
    """
    with open_bytes(source, is_large=is_large) as (stream, stored):
        # Only plain UTF-8 is ever split into ranges.
        if source.stop is None:
            if source.content not in ("text", "json"):
                _refuse_what_is_not_text(source, stream, encoding)
            head = stream.read(HEAD_SIZE)
            codec, mark = encoding_of(stream.name, head, encoding)
            stream.unread(head[mark:])
            if codec != "utf-8":
                stream = Stream.of_chunks(_transcode(stream, codec), stream.name)
        yield stream, stored


@contextmanager
def open_bytes(source: Source, *, is_large: bool = False) -> Iterator[tuple[Stream, Stream]]:
    """As `open_text`, with nothing undone but compression."""
    file: Any
    with source.open() as file:
        stored: Stream
        # On macOS, /dev/stdin opens at the offset that standard input has reached.
        if is_large and source.is_local and not file.tell():
            from textembed.corpus.sources.extents import LocalStream

            stored = LocalStream(source, file)
        elif (stop := source.stop) is not None:
            file.seek(source.start)
            stored = Stream(lambda room: file.readinto(room[: stop - file.tell()]), source.name, source.start)
        else:
            stored = Stream(file.readinto, source.name)
        yield _uncompressed(stored, source) if source.stop is None else stored, stored
        source.check_unchanged(file)


def _uncompressed(stored: Stream, source: Source) -> Stream:
    head = stored.peek(HEAD_SIZE)
    # Parquet is often named for the compression inside it, as in `a.parquet.gz`.
    if not (compression := compression_of(head) or source.compression) or head.startswith(b"PAR1"):
        return stored
    if not head:
        raise damaged(source.name, EOFError())
    stream = _decompressed(stored, compression)
    # A web server may compress a file that is compressed already.
    return _decompressed(stream, again) if (again := compression_of(stream.peek(HEAD_SIZE))) else stream


def first_bytes(source: Source) -> bytes:
    """SAMPLE_SIZE of them, decompressed. They also show whether the source `is_compressed`."""
    if source.is_local and not source.compression:
        # For a small file, a file object and a stream would cost several times as much as the reading.
        descriptor = os.open(source.path, os.O_RDONLY)
        try:
            head = os.read(descriptor, SAMPLE_SIZE)
        finally:
            os.close(descriptor)
        if not compression_of(head):
            return head
    elif source.archive and not source.compression:
        with source.archive.open_member(source, seekable=False) as file:
            if not compression_of(head := bytes(file.read(SAMPLE_SIZE))):
                return head
            # To open the file again would be to decompress its archive again.
            (stored := Stream(file.readinto, source.name)).unread(head)
            source.is_compressed = True
            return _uncompressed(stored, source).read(SAMPLE_SIZE)
    with open_bytes(source) as (stream, stored):
        source.is_compressed = stream is not stored
        return stream.read(SAMPLE_SIZE)


def archive_kind(head: bytes) -> str | None:
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return "zip"
    # Only some tars have a magic number. All have the sum of the header's bytes, with spaces for the sum itself.
    if len(head) >= _TAR_BLOCK and 0 in head[:_TAR_BLOCK] and (digits := head[148:156].strip(b" \0")):
        return "tar" if digits.lstrip(b"0") == b"%o" % sum(head[:148] + b" " * 8 + head[156:_TAR_BLOCK]) else None
    return None


def _refuse_what_is_not_text(source: Source, stream: Stream, encoding: str | None) -> None:
    head = stream.peek(SAMPLE_SIZE)
    if source.suffix in (".tar", ".tgz") and not head.strip(b"\0"):
        raise InputError(f"{stream.name} is an empty archive, and holds no files to read")
    if kind := archive_kind(head):
        raise InputError(
            f"{stream.name} is a {kind} archive, and cannot be read from here; save it as NAME.{kind}, and name that"
        )
    refuse_binary(stream.name, head, encoding, is_plain=source.format == "text")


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
