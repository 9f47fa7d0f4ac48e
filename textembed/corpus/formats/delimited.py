"""CSV and TSV: a header, and then a document in one column of each row."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain

from textembed.corpus import limits
from textembed.corpus.block import Cut, Origin
from textembed.corpus.formats.faults import first_invalid, fix_or_skip, missing_field
from textembed.corpus.parts import BadRecord, Part
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source
from textembed.corpus.sources.streams import Stream, open_text
from textembed.corpus.texts import string_parts
from textembed.errors import InputError
from textembed.native._utf8 import is_valid
from textembed.support.files import undecodable

# Spreadsheets write semicolons where the comma is the decimal mark.
_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;"}


def csv_parts(source: Source, settings: Settings, cut: Cut | None) -> Iterator[tuple[Part, int]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_CELL))
    with open_text(source, settings.encoding) as (stream, stored):
        table, origin = _Table(source, stream, settings), Origin(source.index, 0, source.place)
        for part in string_parts(table.cells(), cut, settings.block_size, origin, table.lines):
            yield part, stored.offset
        # Last, where it cannot come between the parts of a long cell.
        if table.bad:
            yield table.bad, stored.offset


def _may_be_header(numbered: tuple[int, str]) -> bool:
    number, line = numbered
    return bool(line.strip(" \r\n,;\t|")) and not (number == 1 and line.startswith("sep="))


class _Table:
    def __init__(self, source: Source, stream: Stream, settings: Settings) -> None:
        self.source = source
        self.stream = stream
        self.settings = settings
        self.starts: deque[int] = deque()
        self.bad: BadRecord | None = None
        self.invalid_at: int | None = None

    def lines(self, first: int, count: int) -> Sequence[int]:
        return [self.starts.popleft() for _ in range(count)]

    def cells(self) -> Iterator[str]:
        lines = chain.from_iterable(self._line_batches())
        number, header = next(filter(_may_be_header, enumerate(lines, 1)), (0, ""))
        if not header:
            return
        delimiter, column, width = self._header(header, number)
        # A header typed as `id, text` shows that a space after a delimiter is not part of the cell.
        is_spaced = width > 1 and header.count(f"{delimiter} ") >= width - 1
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
        while True:
            start = number + rows.line_num + 1
            try:
                row = next(rows, None)
            except csv.Error as error:
                # After a stray quote nobody can tell where rows end, so skipping would drop an unknown number.
                raise InputError(
                    f"{self.source.place(start)}: not valid {self.source.format.upper()} ({error}); "
                    'a cell with a quote in it must be "quoted", with its own quotes doubled'
                ) from None
            if row is None:
                return
            if self.invalid_at is not None:
                self._refuse(undecodable(self.source.place(start), self.invalid_at))
            elif not row or (width > 1 and (not any(row) or (len(row) == 1 and row[0].isspace()))):
                continue
            elif len(row) < width or any(row[width:]):
                cause = f"the header has {width} cells and this row {len(row)} (a cell with {delimiter!r} needs quotes)"
                self._refuse(InputError(f"{self.source.place(start)}: {cause}; {fix_or_skip()}"))
            else:
                self.starts.append(start)
                yield row[column]

    def _refuse(self, error: InputError) -> None:
        self.invalid_at = None
        if not self.settings.skip:
            raise error
        self.bad = self.bad or BadRecord(error, 0)
        self.bad.count += 1

    def _header(self, line: str, number: int) -> tuple[str, int, int]:
        """The delimiter, the field's column and the number of columns."""
        place, field = self.source.place(number), self.settings.field
        if self.invalid_at is not None:
            raise undecodable(place, self.invalid_at)
        if len(line) > limits.LONGEST_HEADER:
            raise InputError(f"{place}: over {limits.LONGEST_HEADER >> 20} MiB is too long for a row of column names")
        readings = {
            delimiter: [name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            for delimiter in _DELIMITERS[self.source.format]
        }
        for spelling in str, str.casefold:
            for delimiter, names in readings.items():
                columns = [column for column, name in enumerate(names) if spelling(name) == spelling(field)]
                if len(columns) > 1:
                    raise InputError(f"{place}: two columns are named {field!r}; rename one")
                if columns:
                    return delimiter, columns[0], len(names)
        likeliest = max(readings.values(), key=len)
        raise InputError(f"{missing_field(place, field, likeliest)} (the first row must name the columns)")

    def _line_batches(self) -> Iterator[Iterator[str]]:
        """Python code runs once a block here, not once a line. Invalid bytes become surrogates."""
        stream, size, more = self.stream, self.settings.block_size, True
        while more:
            data = stream.read(size)
            lines, more = data.splitlines(keepends=True), len(data) == size
            if more:
                # It may go on, if only with the LF of a CRLF.
                rest = lines.pop()
                stream.unread(rest)
                data = data[: -len(rest)]
                size = max(self.settings.block_size, min(2 * len(rest), limits.LONGEST_ROW + 1))
                if len(rest) > limits.LONGEST_ROW:
                    raise InputError(f"{self.source.name}: a row is over {limits.LONGEST_ROW >> 20} MiB; use JSONL")
            if is_valid(data):
                yield map(bytes.decode, lines)
            else:
                yield self._suspect_lines(lines, stream.offset - len(data))

    def _suspect_lines(self, lines: list[bytes], offset: int) -> Iterator[str]:
        for line in lines:
            if self.invalid_at is None and not is_valid(line):
                self.invalid_at = offset + first_invalid(line)
            offset += len(line)
            yield line.decode(errors="surrogateescape")
