"""From the batches of rows that pyarrow reads, in Parquet and Arrow files, to parts."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

from textembed.corpus.block import Block, Cut, Origin
from textembed.corpus.formats.cells import Cells, blaming, cell_parts, row_place
from textembed.corpus.formats.faults import missing_field
from textembed.corpus.parts import Part, as_whole_records, int64s
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source
from textembed.errors import InputError, option
from textembed.native._buffers import Buffer
from textembed.support.files import unreadable

_OFFSET_TYPES: dict[str, Literal["i", "q"]] = {"string": "i", "binary": "i", "large_string": "q", "large_binary": "q"}


@contextmanager
def open_binary(source: Source) -> Iterator[Any]:
    """The file, for pyarrow."""
    with blaming(source):
        import pyarrow

        with pyarrow.OSFile(source.path) if source.is_local else source.open(seekable=True) as stored:
            yield stored
            source.check_unchanged(stored)


class Columns:
    """What is wanted from a table with this schema."""

    def __init__(self, schema: Any, source: Source, settings: Settings) -> None:
        self.source = source
        self.settings = settings
        self._kept = [path[0] for name in settings.keep for path, _ in _matches(schema, name, into_any=True)]
        self._path = [] if settings.whole else self._text_path(schema)
        # The columns to read; None for all.
        self.wanted = None if settings.whole else list(dict.fromkeys([settings.field, *self._kept]))

    def _text_path(self, schema: Any) -> list[str]:
        name, field = self.source.name, self.settings.field
        found = list(_matches(schema, field))
        if not found:
            raise missing_field(name, field, _names(schema))
        if len(found) > 1:
            raise InputError(f"{name}: two columns are named {field!r}; rename one")
        path, kind = found[0]
        values = kind.value_type if str(kind).startswith("dictionary") else kind
        if str(values).removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
            raise InputError(
                f"{name}: the column {field!r} holds {kind}, not text; choose another with {option('field')}"
            )
        return path

    def text(self, batch: Any) -> Any:
        column = batch.column(self._path[0])
        for name in self._path[1:]:
            # Unlike `field`, this makes a cell null where the struct around it is.
            column = column.flatten()[column.type.get_field_index(name)]
        # A cast imports pyarrow.compute, which takes as long as encoding 20 MB.
        return column if str(column.type) in _OFFSET_TYPES else column.cast("large_binary")

    def parts(self, batch: Any, row: int, cut: Cut | None) -> Iterator[Part]:
        """The parts of a batch that starts at `row`."""
        if self.settings.whole:
            step = max(self.settings.block_size * len(batch) // max(batch.nbytes, 1), 1)
            yield from (_WholeRows(self, batch.slice(at, step), row + at) for at in range(0, len(batch), step))
            return
        if not len(batch):
            return
        column = self.text(batch)
        _, bounds, data = column.buffers()
        offsets = memoryview(bounds).cast("B").cast(_OFFSET_TYPES[str(column.type)])[column.offset :][: len(column) + 1]
        text = memoryview(data or b"").cast("B")
        present = bytes(column.is_valid().to_pylist()) if column.null_count else b"\1" * len(column)
        cells, others = Cells(text, offsets[:-1], offsets, memoryview(present)), list(dict.fromkeys(self._kept))

        def kept(first: int, stop: int) -> list[dict[str, Any]]:
            return self.records(batch.select(others).slice(first, stop - first))

        yield from cell_parts(cells, row, self.source, self.settings, cut, kept if others else None)

    def records(self, batch: Any) -> list[dict[str, Any]]:
        """The rows, as JSON would hold them."""
        has_nulls = not self.settings.whole
        try:
            values = [list(map(_converter(column.type, has_nulls), column.to_pylist())) for column in batch.columns]
        except (ValueError, OverflowError) as error:
            raise unreadable(self.source.name, error) from None
        return [dict(zip(batch.schema.names, row, strict=True)) for row in zip(*values, strict=True)]


class _WholeRows(Part):
    def __init__(self, columns: Columns, batch: Any, row: int) -> None:
        self.columns = columns
        self.batch = batch
        self.row = row

    def block(self) -> Block:
        records = self.columns.records(self.batch)
        origin = Origin(self.columns.source.index, 0, partial(row_place, self.columns.source), records.__getitem__)
        lines = range(self.row, self.row + len(records))
        return as_whole_records(Block(Buffer(), int64s(b""), origins=[origin], lines=lines), records)


def _is_struct(kind: Any) -> bool:
    return str(kind).startswith("struct")


def _matches(fields: Any, name: str, *, into_any: bool = False) -> Iterator[tuple[list[str], Any]]:
    """The path and type of each column that `name` may mean. A dot is part of a name, or leads into a struct."""
    for field in fields:
        leads_in = name.startswith(f"{field.name}.")
        if name == field.name or (leads_in and into_any):
            yield [field.name], field.type
        elif leads_in and _is_struct(field.type):
            for path, kind in _matches(field.type, name[len(field.name) + 1 :]):
                yield [field.name, *path], kind


def _names(fields: Any) -> Iterator[str]:
    for field in fields:
        yield from (f"{field.name}.{name}" for name in _names(field.type)) if _is_struct(field.type) else [field.name]


def _converter(kind: Any, has_nulls: bool) -> Callable[[Any], Any]:
    """Turns what pyarrow gives for a type into a JSON value.

    A struct has the keys of all rows, with nulls for those that a row lacks. Without `has_nulls` they are left out,
    or each call of a tool would gain the arguments of all the others.
    """
    convert = _of_present(kind, has_nulls)
    return lambda value: None if value is None else convert(value)


def _of_present(kind: Any, has_nulls: bool) -> Callable[[Any], Any]:
    # `datasets` stores objects whose keys or types vary as JSON text.
    if getattr(kind, "extension_name", "") == "arrow.json":
        from textembed.corpus.provenance import parse_record

        return lambda text: parse_record(text.encode())
    if _is_struct(kind):
        fields = [(field.name, _converter(field.type, has_nulls)) for field in kind]
        return lambda struct: {
            name: convert(struct[name]) for name, convert in fields if has_nulls or struct[name] is not None
        }
    if hasattr(kind, "item_type"):
        convert = _converter(kind.item_type, has_nulls)
        return lambda pairs: {str(key): convert(item) for key, item in pairs}
    if hasattr(kind, "value_field"):
        convert = _converter(kind.value_type, has_nulls)
        return lambda items: list(map(convert, items))
    return _scalar


def _scalar(value: Any) -> Any:
    if isinstance(value, str | int | list):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
