"""Parquet: a document in one column of each row. Columns that are not wanted are never read."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from textembed.corpus.block import Cut
from textembed.corpus.formats.cells import blaming, cell_parts, from_any_source
from textembed.corpus.formats.parquet_pages import decoded_sizes, pages, plain_chunks
from textembed.corpus.parts import Part
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source
from textembed.corpus.sources.streams import Stream

if TYPE_CHECKING:
    from textembed.corpus.formats.columns import Columns

# Given a row group and its first row, gives its parts in batches, each with its number of rows.
ReadGroup = Callable[[int, int], Iterator[tuple[Iterator[Part], int]]]

# Rows are decoded this many blocks at a time.
_BLOCKS_IN_A_BATCH = 2
_SAMPLE_ROWS, _FEW_ROWS, _MOST_ROWS = 64, 1024, 1 << 16


@from_any_source
def parquet_parts(source: Source, settings: Settings, cut: Cut | None) -> Iterator[tuple[Part, int]]:
    if not settings.whole and not settings.keep:
        file: Any
        with blaming(source), source.open(seekable=True) as file:
            chunks = plain_chunks(file, source.size or 0, settings.field)

            def read_group(group: int, row: int) -> Iterator[tuple[Iterator[Part], int]]:
                file.seek(chunks[group].start)
                for cells in pages(Stream(file.readinto, source.name), chunks[group]):
                    yield cell_parts(cells, row, source, settings, cut), len(cells.present)
                    row += len(cells.present)

            if chunks:
                yield from _in_range(source, [chunk.rows for chunk in chunks], read_group)
                source.check_unchanged(file)
                return
    yield from _through_pyarrow(source, settings, cut)


def _through_pyarrow(source: Source, settings: Settings, cut: Cut | None) -> Iterator[tuple[Part, int]]:
    """For several columns, nested ones and rare encodings."""
    from textembed.corpus.formats.columns import Columns, open_binary

    with open_binary(source) as stored:
        from pyarrow.parquet import ParquetFile

        # With a buffer, a row group is streamed and not read whole.
        file = ParquetFile(stored, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
        columns, metadata = Columns(file.schema_arrow, source, settings), file.metadata
        decoded = decoded_sizes(stored, source.size or 0, columns.wanted)

        def read_group(group: int, row: int) -> Iterator[tuple[Iterator[Part], int]]:
            for batch in file.iter_batches(
                _batch_rows(file, group, decoded[group], columns), [group], columns.wanted, use_threads=False
            ):
                yield columns.parts(batch, row, cut), len(batch)
                row += len(batch)

        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        yield from _in_range(source, sizes, read_group)


def _in_range(source: Source, sizes: list[int], read_group: ReadGroup) -> Iterator[tuple[Part, int]]:
    """The file's bytes are shared out among its rows. A `Source`'s range has the row groups that start in it."""
    size, total, before = source.size or 0, sum(sizes), 0
    for group, rows in enumerate(sizes):
        if rows and (source.stop is None or source.start <= size * before // total < source.stop):
            done = before
            for parts, count in read_group(group, before + 1):
                done += count
                for part in parts:
                    yield part, min(size * done // total, source.start + source.length)
        before += rows


def _batch_rows(file: Any, group: int, size: int, columns: "Columns") -> int:
    metadata, wanted = file.metadata.row_group(group), columns.wanted
    room = _BLOCKS_IN_A_BATCH * columns.settings.block_size
    rows = min(room * metadata.num_rows // max(size, 1), metadata.num_rows, _MOST_ROWS)
    if rows > _FEW_ROWS:
        # A text that repeats is stored once, so the stored size may be far below the real one.
        sample = next(file.iter_batches(_SAMPLE_ROWS, [group], wanted, use_threads=False))
        rows = min(rows, room * _SAMPLE_ROWS // max(sample.nbytes, columns.text(sample).nbytes if wanted else 1))
    return max(rows, 1)
