"""Just enough of Protocol Buffers to read a SentencePiece model, in less time than importing a library for it takes."""

from collections.abc import Iterator

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_WIDTHS = {_FIXED64: 8, _FIXED32: 4}


def read_fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Each field's number and value: an int for a varint, else its bytes. Raises ValueError on a damaged message."""
    at, end = 0, len(data)
    try:
        while at < end:
            key = data[at]
            key, at = (key, at + 1) if key < 0x80 else _varint(data, at)
            kind = key & 7
            if kind in _WIDTHS:
                size = _WIDTHS[kind]
            elif kind in (_VARINT, _SIZED):
                size = data[at]
                size, at = (size, at + 1) if size < 0x80 else _varint(data, at)
                if kind == _VARINT:
                    yield key >> 3, size
                    continue
            else:
                raise ValueError("an unknown wire type")
            at += size
            if at > end:
                raise ValueError("a field runs past the end")
            yield key >> 3, data[at - size : at]
    except IndexError:
        raise ValueError("a number runs past the end") from None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count in range(10):
        value |= (data[at + count] & 0x7F) << 7 * count
        if data[at + count] < 0x80:
            return value, at + count + 1
    raise ValueError("a number is longer than ten bytes")
