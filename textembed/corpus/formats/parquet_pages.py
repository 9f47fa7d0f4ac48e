"""A plain column of strings, straight from a Parquet file's pages.

Importing pyarrow takes as long as encoding 30 MB, and it copies each text twice. The numbers that index the structs
here are those of the format's `parquet.thrift`.
"""

import zlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from textembed.corpus.formats._parquet_page import find_cells
from textembed.corpus.formats._thrift import read_struct
from textembed.corpus.formats.cells import Cells
from textembed.corpus.sources.streams import Stream
from textembed.native._buffers import Buffer

_BYTE_ARRAY, _UTF8, _STRING = 6, 0, 1
_REQUIRED, _OPTIONAL = 0, 1
_PLAIN, _PLAIN_DICTIONARY, _RLE, _BIT_PACKED, _RLE_DICTIONARY = _ENCODINGS = 0, 2, 3, 4, 8
_UNCOMPRESSED, _SNAPPY, _GZIP, _ZSTD = _CODECS = 0, 1, 2, 6
_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3
# A page of a few bytes may hold all the rows of its group, and each row takes 17 bytes here.
_MOST_ROWS = 1 << 23


class Chunk(NamedTuple):
    """One column of one row group."""

    rows: int
    start: int
    stored_size: int
    size: int
    codec: int
    has_levels: bool


def plain_chunks(file: IO[bytes], size: int, field: str) -> list[Chunk]:
    """The field's chunks, if the footer shows it to be a column of strings that is stored in the usual ways."""
    if not (footer := _footer(file, size)):
        return []
    name = field.encode()
    namesakes = [element for element in footer[2][1:] if element[4] == name]
    if len(namesakes) != 1 or 8 in footer:
        return []
    kind, repetition, meaning, logical_type = map(namesakes[0].get, (1, 3, 6, 10))
    is_text = kind == _BYTE_ARRAY and meaning in (None, _UTF8) and (not logical_type or _STRING in logical_type)
    if not is_text or repetition not in (_REQUIRED, _OPTIONAL):
        return []
    chunks = []
    for group in footer[4]:
        column = next((column[3] for column in group[1] if column[3][3] == [name] and not column.get(1)), None)
        if not column or column[4] not in _CODECS or not set(column[2]).issubset(_ENCODINGS) or group[3] > _MOST_ROWS:
            return []
        start = min(column.get(11) or column[9], column[9])
        if start + column[7] > size or group[3] < 0:
            raise ValueError("its metadata is damaged")
        chunks.append(Chunk(group[3], start, column[7], column[6], column[4], repetition == _OPTIONAL))
    return chunks


def decoded_sizes(file: IO[bytes], size: int, fields: list[str] | None) -> list[int]:
    """Of these fields, or of all, in each row group. Asked for this, pyarrow aborts on some damaged files."""
    prefixes = tuple(f"{field}.".encode() for field in fields) if fields else b""
    return [
        sum(column[3][6] for column in group[1] if b".".join([*column[3][3], b""]).startswith(prefixes))
        for group in _footer(file, size)[4]
    ]


def _footer(file: IO[bytes], size: int) -> Any:
    file.seek(max(size - 8, 0))
    tail = file.read(8)
    if tail[4:] != b"PAR1" or (footer_size := int.from_bytes(tail[:4], "little")) > size - 8:
        return None
    file.seek(size - 8 - footer_size)
    return read_struct(file.read(footer_size))[0]


def pages(stream: Stream, chunk: Chunk) -> Iterator[Cells]:
    """`stream` is at the chunk's start."""
    dictionary, left = None, chunk.rows
    while left:
        header, page = _next_page(stream, chunk)
        if stream.offset > chunk.stored_size:
            raise ValueError("a page lies outside its column")
        if header[1] == _DICTIONARY_PAGE:
            dictionary = Cells(*find_cells(_inflated(page, header[2], chunk.codec), header[7][1], None, None))
        elif header[1] in (_DATA_PAGE, _DATA_PAGE_V2):
            rows, encoding, levels, values = _data_page(header, page, chunk)
            is_indexed = encoding in (_PLAIN_DICTIONARY, _RLE_DICTIONARY) and dictionary is not None
            if not 0 <= rows <= left or not (is_indexed or encoding == _PLAIN):
                raise ValueError("a page is damaged")
            cells = Cells(
                *find_cells(values, rows, levels if chunk.has_levels else None, dictionary if is_indexed else None)
            )
            # Only the second version states its number of nulls.
            if header[1] == _DATA_PAGE_V2 and header[8][2] != bytes(cells.present).count(0):
                raise ValueError("a page is damaged")
            yield cells
            left -= rows


def _next_page(stream: Stream, chunk: Chunk) -> tuple[Any, memoryview]:
    # A header does not state its own size, and may hold the page's least and greatest texts.
    header, reach = None, 256
    while header is None:
        try:
            header, size = read_struct(head := stream.peek(reach))
        except EOFError:
            if len(head) < reach or reach > chunk.stored_size:
                raise
            reach *= 4
    stream.read(size)
    page = Buffer()
    if not (0 <= header[3] <= chunk.stored_size and 0 <= header[2] <= chunk.size and stream.fill(page, header[3])):
        raise ValueError("a page is damaged")
    if 4 in header and zlib.crc32(page) != header[4] % (1 << 32):
        raise ValueError("a page fails its checksum")
    return header, memoryview(page)


def _data_page(header: Any, page: memoryview, chunk: Chunk) -> tuple[int, int, memoryview, memoryview]:
    """Its rows, the encoding of its values, its levels and its values."""
    if header[1] == _DATA_PAGE_V2:
        layout = header[8]
        start, end, codec = layout[6], layout[6] + layout[5], chunk.codec if layout.get(7, True) else _UNCOMPRESSED
        if not 0 <= start <= end <= len(page):
            raise ValueError("a page is damaged")
        return layout[1], layout[4], page[start:end], _inflated(page[end:], header[2] - end, codec)
    layout, page = header[5], _inflated(page, header[2], chunk.codec)
    if chunk.has_levels and layout[3] != _RLE:
        raise ValueError("its nulls are stored in a way that Parquet has withdrawn; write it again")
    end = 4 + int.from_bytes(page[:4], "little") if chunk.has_levels else 0
    return layout[1], layout[2], page[4:end], page[end:]


def _inflated(stored: memoryview, size: int, codec: int) -> memoryview:
    if codec == _UNCOMPRESSED or not stored:
        if len(stored) != size:
            raise ValueError("a page is damaged")
        return stored
    from cramjam import gzip, snappy, zstd

    inflate = {_SNAPPY: snappy.decompress_raw_into, _GZIP: gzip.decompress_into, _ZSTD: zstd.decompress_into}[codec]
    page = Buffer()
    page.resize(size)
    if inflate(stored, memoryview(page)) != size:
        raise ValueError("a page is damaged")
    return memoryview(page)
