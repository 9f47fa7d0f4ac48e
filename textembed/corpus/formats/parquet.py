"""Parquet: a document in one column of each row. Columns that are not wanted are never read."""

from collections.abc import Iterator
from typing import Any

from textembed.corpus.block import Cut
from textembed.corpus.formats.columns import Columns, open_binary
from textembed.corpus.parts import Part
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source
from textembed.errors import UsageError

# Rows are decoded this many blocks at a time.
_BLOCKS_IN_A_BATCH = 2
_SAMPLE_ROWS, _FEW_ROWS, _MOST_ROWS = 64, 1024, 1 << 16


def parquet_parts(source: Source, settings: Settings, cut: Cut | None) -> Iterator[tuple[Part, int]]:
    if source.size is None or source.compression:
        raise UsageError(f"{source.name}: Parquet is read from its end, so save it as an uncompressed file first")
    with open_binary(source) as stored:
        from pyarrow.parquet import ParquetFile

        # With a buffer, a row group is streamed and not read whole.
        file = ParquetFile(stored, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
        columns = Columns(file.schema_arrow, source, settings)
        row = 1
        for group, (start, stop) in enumerate(_row_group_ranges(file, source)):
            rows = file.metadata.row_group(group).num_rows
            if rows and (source.stop is None or source.start <= start < source.stop):
                first, size = row, _batch_rows(file, group, columns)
                for batch in file.iter_batches(size, [group], columns.wanted, use_threads=False):
                    done = start + (stop - start) * (first + len(batch) - row) // rows
                    for part in columns.parts(batch, first, cut):
                        yield part, min(done, source.start + source.length)
                    first += len(batch)
            row += rows


def _row_group_ranges(file: Any, source: Source) -> list[tuple[int, int]]:
    """The file's bytes, shared out among its row groups by their rows. A `Source`'s range selects groups by these."""
    ranges, rows, size, total = [], 0, source.size or 0, file.metadata.num_rows or 1
    for group in range(file.metadata.num_row_groups):
        before, rows = rows, rows + file.metadata.row_group(group).num_rows
        ranges.append((size * before // total, size * rows // total))
    return ranges


def _batch_rows(file: Any, group: int, columns: Columns) -> int:
    metadata, wanted = file.metadata.row_group(group), columns.wanted
    chunks = map(metadata.column, range(metadata.num_columns))
    prefixes = tuple(f"{name}." for name in wanted) if wanted else ""
    size = sum(chunk.total_uncompressed_size for chunk in chunks if f"{chunk.path_in_schema}.".startswith(prefixes))
    room = _BLOCKS_IN_A_BATCH * columns.settings.block_size
    rows = min(room * metadata.num_rows // max(size, 1), metadata.num_rows, _MOST_ROWS)
    if rows > _FEW_ROWS:
        # A text that repeats is stored once, so the stored size may be far below the real one.
        sample = next(file.iter_batches(_SAMPLE_ROWS, [group], wanted, use_threads=False))
        rows = min(rows, room * _SAMPLE_ROWS // max(sample.nbytes, columns.text(sample).nbytes if wanted else 1))
    return max(rows, 1)
