"""From the cells of a column of texts, in a Parquet or Arrow file, to parts."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

from textembed.corpus.block import Block, Cut, Origin
from textembed.corpus.formats._records import Records
from textembed.corpus.parts import Part, int64s
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source
from textembed.corpus.sources.spooling import seekable
from textembed.errors import InputError, TextembedError, UsageError
from textembed.support.files import unreadable

ReadTable = Callable[[Source, Settings, Cut | None], Iterator[tuple[Part, int]]]
# Gives the records of the rows from one index to another.
Kept = Callable[[int, int], list[dict[str, Any]]]


class Cells(NamedTuple):
    """Cell `i` has `offsets[i + 1] - offsets[i]` bytes, at `text[starts[i]]`. It is null where `present[i]` is 0."""

    text: memoryview
    starts: memoryview
    offsets: memoryview
    present: memoryview


@contextmanager
def blaming(source: Source) -> Iterator[None]:
    """Whatever goes wrong inside is reported as the file's fault."""
    try:
        yield
    except TextembedError:
        raise
    except MemoryError:
        raise InputError(f"cannot read {source.name}: it is damaged, or a part of it is too large for memory") from None
    except ModuleNotFoundError as error:
        raise UsageError(
            f'reading {source.name} needs {error.name}: in the clone, run pip install ".[parquet]"'
        ) from None
    except LookupError, TypeError, AttributeError:
        raise InputError(f"cannot read {source.name}: its metadata is damaged") from None
    except Exception as error:
        raise unreadable(source.name, error) from None


def from_any_source(read: ReadTable) -> ReadTable:
    """Let a reader that seeks take pipes and compressed files too."""

    def parts(source: Source, settings: Settings, cut: Cut | None) -> Iterator[tuple[Part, int]]:
        with seekable(source) as plain:
            for part, done in read(plain, settings, cut):
                yield part, done if plain is source else done * source.length // plain.length

    return parts


def row_place(source: Source, row: int) -> str:
    return f"{source.name}, row {row}"


def cell_parts(
    cells: Cells, row: int, source: Source, settings: Settings, cut: Cut | None, kept: Kept | None = None
) -> Iterator[Part]:
    """The first cell is that of `row`."""
    text, starts, offsets, present = cells
    size, first = settings.block_size, 0
    while first < len(present):
        # No more rows than bytes, since nulls and empty texts take room too.
        stop = max(min(bisect_right(offsets, offsets[first] + size) - 1, first + size), first + 1)
        some = Cells(text, starts[first:stop], offsets[first : stop + 1], present[first:stop])
        part = _Cells(some, row + first, source, settings, kept and cache(partial(kept, first, stop)))
        if offsets[stop] - offsets[first] > 2 * size:
            from textembed.corpus.long_documents import sliced_if_long

            yield from sliced_if_long(part, cut, settings)
        else:
            yield part
        first = stop


class _Cells(Part):
    def __init__(
        self, cells: Cells, row: int, source: Source, settings: Settings, kept: Callable[[], list[Any]] | None
    ) -> None:
        self.cells = cells
        self.row = row
        self.source = source
        self.settings = settings
        self.kept = kept

    def block(self) -> Block:
        records = Records(self.settings.block_size)
        with blaming(self.source):
            records.add_cells(*self.cells, self.row)
        del self.cells
        origin = Origin(self.source.index, 0, partial(row_place, self.source))
        if kept := self.kept:
            lines = int64s(records.lines)
            origin = origin._replace(record=lambda document: kept()[lines[document] - self.row])
        return self.checked(records, [origin], self._explain)

    def _explain(self, fault: str, row: int, *_: object) -> InputError:
        from textembed.corpus.formats.faults import explain, fix_or_skip

        place = row_place(self.source, row)
        if fault == "not UTF-8":
            return InputError(f"{place}: the text is not valid UTF-8; {fix_or_skip()}")
        return explain(fault, place, b"", 0, 0, self.settings.field)
