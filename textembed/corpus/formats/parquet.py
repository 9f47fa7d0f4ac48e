"""Parquet: a document in one column of each row. Other columns are never read."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from textembed.corpus.block import Block, Cut, Origin
from textembed.corpus.formats._records import Records
from textembed.corpus.formats.faults import explain, fix_or_skip, missing_field
from textembed.corpus.long_documents import checked_slices, slices
from textembed.corpus.parts import Part, int64s
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source
from textembed.corpus.sources.remote import is_url
from textembed.corpus.sources.streams import Stream
from textembed.errors import InputError, TextembedError, UsageError, option
from textembed.support.files import unreadable

# Rows are decoded this many blocks at a time.
_BLOCKS_IN_A_BATCH = 2
_SAMPLE_ROWS, _FEW_ROWS, _MOST_ROWS = 64, 1024, 1 << 16
_OFFSET_TYPES: dict[str, Literal["i", "q"]] = {"string": "i", "binary": "i", "large_string": "q", "large_binary": "q"}


class CellsPart(Part):
    def __init__(
        self, cells: tuple[memoryview, memoryview, bytes], origin: Origin, row: int, settings: Settings
    ) -> None:
        self.cells = cells
        self.origin = origin
        self.row = row
        self.settings = settings

    def block(self) -> Block:
        records = Records(self.settings.block_size)
        records.add_cells(*self.cells, self.row)
        del self.cells
        if records.faults:
            fault, row, *_ = records.first_fault
            place = self.origin.place(row)
            error = explain(fault, place, b"", 0, 0, self.settings.field)
            if fault == "not UTF-8":
                error = InputError(f"{place}: the text is not valid UTF-8; {fix_or_skip()}")
            self.refuse(error, records.faults)
        return Block(records.text, int64s(records.ends), origins=[self.origin], lines=int64s(records.lines))


def parquet_parts(source: Source, settings: Settings, cut: Cut | None) -> Iterator[tuple[Part, int]]:
    origin = Origin(source.index, 0, lambda row: f"{source.name}, row {row}")
    with open_parquet(source) as file:
        _check_column(file.schema_arrow, source.name, settings.field)
        row = 1
        for group, (start, stop) in enumerate(row_group_ranges(file, source)):
            rows = file.metadata.row_group(group).num_rows
            if source.stop is None or source.start <= start < source.stop:
                first = row
                for column in _columns(file, group, settings):
                    done = start + (stop - start) * (first + len(column) - row) // rows
                    for part in _parts_of(column, origin, first, settings, cut):
                        yield part, min(done, source.start + source.length)
                    first += len(column)
            row += rows


def row_group_ranges(file: Any, source: Source) -> list[tuple[int, int]]:
    """The file's bytes, shared out among its row groups by their rows. A `Source`'s range selects groups by these."""
    ranges, rows, size, total = [], 0, source.size or 0, file.metadata.num_rows or 1
    for group in range(file.metadata.num_row_groups):
        before, rows = rows, rows + file.metadata.row_group(group).num_rows
        ranges.append((size * before // total, size * rows // total))
    return ranges


@contextmanager
def open_parquet(source: Source) -> Iterator[Any]:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise UsageError('reading Parquet needs pyarrow: in the clone, run pip install ".[parquet]"') from None
    if source.size is None or source.compression:
        raise UsageError(f"{source.name}: Parquet is read from its end, so save it as an uncompressed file first")
    try:
        with source.open(seekable=True) if is_url(source.path) else pyarrow.OSFile(source.path) as stored:
            # With a buffer, a row group is streamed and not read whole.
            yield ParquetFile(stored, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
            source.check_unchanged(stored)
    except (TextembedError, MemoryError):
        raise
    except Exception as error:
        raise unreadable(source.name, error) from None


def _check_column(schema: Any, name: str, field: str) -> None:
    if field not in schema.names:
        raise missing_field(name, field, schema.names)
    if schema.names.count(field) > 1:
        raise InputError(f"{name}: two columns are named {field!r}; rename one")
    kind = schema.field(field).type
    values = kind.value_type if str(kind).startswith("dictionary") else kind
    if str(values).removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
        raise InputError(f"{name}: the column {field!r} holds {kind}, not text; choose another with {option('field')}")


def _batch_rows(file: Any, group: int, settings: Settings) -> int:
    metadata = file.metadata.row_group(group)
    chunks = map(metadata.column, range(metadata.num_columns))
    size = sum(chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema == settings.field)
    room = _BLOCKS_IN_A_BATCH * settings.block_size
    rows = min(room * metadata.num_rows // max(size, 1), metadata.num_rows, _MOST_ROWS)
    if rows > _FEW_ROWS:
        # A text that repeats is stored once, so the stored size may be far below the real one.
        sample = next(file.iter_batches(_SAMPLE_ROWS, [group], [settings.field], use_threads=False))
        rows = min(rows, room * _SAMPLE_ROWS // max(_plain(sample.column(0)).nbytes, 1))
    return max(rows, 1)


def _columns(file: Any, group: int, settings: Settings) -> Iterator[Any]:
    for batch in file.iter_batches(_batch_rows(file, group, settings), [group], [settings.field], use_threads=False):
        yield _plain(batch.column(settings.field))


def _plain(column: Any) -> Any:
    # A cast imports pyarrow.compute, which takes as long as encoding 20 MB.
    return column if str(column.type) in _OFFSET_TYPES else column.cast("large_binary")


def _parts_of(column: Any, origin: Origin, row: int, settings: Settings, cut: Cut | None) -> Iterator[Part]:
    _, bounds, data = column.buffers()
    offsets = memoryview(bounds).cast(_OFFSET_TYPES[str(column.type)])[column.offset : column.offset + len(column) + 1]
    text = memoryview(data or b"").cast("B")
    present = bytes(column.is_valid().to_pylist()) if column.null_count else b"\1" * len(column)
    size, first = settings.block_size, 0
    while first < len(column):
        stop = max(bisect_right(offsets, offsets[first] + size) - 1, first + 1)
        cells = text[offsets[first] : offsets[stop]]
        if cut and len(cells) > 2 * size:
            stream = Stream.of_chunks(iter([cells]), origin.place(row + first))
            yield from (checked_slices if settings.skip else slices)(stream, cut, size, origin, row + first)
        else:
            yield CellsPart((text, offsets[first : stop + 1], present[first:stop]), origin, row + first, settings)
        first = stop
