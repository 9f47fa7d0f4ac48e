"""Recognise and undo compression. Each library is imported only for input that needs it."""

from collections.abc import Callable, Iterator
from typing import Any

_MAGIC_NUMBERS = {b"\x1f\x8b\x08": "gz", b"\xfd7z": "xz", b"(\xb5/": "zst"}
_READ_SIZE = 1 << 17
# Small enough that the allocator reuses it, and that it is still in the cache when it is copied.
_CHUNK_SIZE = 1 << 16


def compression_of(head: bytes) -> str | None:
    """By the magic number, for a pipe or a file whose name does not tell."""
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        return "bz2"
    # A skippable frame, which pzstd starts with.
    if head[1:4] == b"*M\x18" and head[0] & 0xF0 == 0x50:
        return "zst"
    return _MAGIC_NUMBERS.get(head[:3])


def decompress(read: Callable[[int], bytes], compression: str) -> Iterator[bytes]:
    """The content of one or more bz2, xz or zst streams, joined.

    `bz2.open` and `lzma.open` would take a damaged later stream for trailing rubbish, and drop it without a word.
    """
    stream = _decompressor(compression)
    while True:
        data = b""
        if stream.eof:
            data = stream.unused_data
            # Zeros may pad a file to the size of a block.
            while not (data := data.lstrip(b"\0")):
                if not (data := read(_READ_SIZE)):
                    return
            stream = _decompressor(compression)
        elif stream.needs_input and not (data := read(_READ_SIZE)):
            raise EOFError
        yield stream.decompress(data, _CHUNK_SIZE)


def _decompressor(compression: str) -> Any:
    if compression == "bz2":
        import bz2

        return bz2.BZ2Decompressor()
    if compression == "xz":
        import lzma

        return lzma.LZMADecompressor()
    from compression import zstd

    # Corpora are often compressed with `zstd --long=31`, which the default window refuses.
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31})
