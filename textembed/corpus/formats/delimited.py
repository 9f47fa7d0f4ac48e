"""CSV and TSV: a header, and then a document in one column of each row."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from textembed.corpus import limits
from textembed.corpus.block import Block, Cut, Origin
from textembed.corpus.formats._csv_row import Dialect
from textembed.corpus.formats._records import Records, count_newlines
from textembed.corpus.formats.faults import first_invalid, fix_or_skip, missing_field
from textembed.corpus.parts import Part, as_whole_records, int64s
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source
from textembed.corpus.sources.opening import open_text
from textembed.corpus.sources.streams import Stream
from textembed.errors import InputError, option
from textembed.native._buffers import Buffer
from textembed.native._utf8 import is_valid
from textembed.support.files import undecodable

# Spreadsheets write semicolons where the comma is the decimal mark.
_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;"}
# How far to look for proof that a table's quotes are meant as quoting.
_SAMPLE = 1 << 18
_QUOTED_TSV_CELL = rb'(?<![^\t\r\n]) *"(?:[^"]++|"")*+"?'


def csv_parts(source: Source, settings: Settings, cut: Cut | None) -> Iterator[tuple[Part, int]]:
    with open_text(source, settings.encoding) as (stream, stored):
        number, header = next(filter(_may_be_header, enumerate(_lines(stream), 1)), (0, b""))
        if header:
            for part in _Table(source, stream, settings, header, number).parts(number + 1, cut):
                yield part, stored.offset


def _lines(stream: Stream) -> Iterator[bytes]:
    size = 256
    while head := stream.peek(size):
        line = head.splitlines(keepends=True)[0]
        if len(line) > limits.LONGEST_HEADER:
            raise InputError(
                f"{stream.name}: over {limits.LONGEST_HEADER >> 20} MiB is too long for a row of column names"
            )
        if len(line) < size:
            yield stream.read(len(line))
        else:
            size *= 2


def _may_be_header(numbered: tuple[int, bytes]) -> bool:
    number, line = numbered
    return bool(line.strip(b" \r\n,;\t|")) and not (number == 1 and line.startswith(b"sep="))


class _Table:
    def __init__(self, source: Source, stream: Stream, settings: Settings, header: bytes, line: int) -> None:
        self.source = source
        self.stream = stream
        self.settings = settings
        if not is_valid(header):
            raise undecodable(source.place(line), stream.offset - len(header) + first_invalid(header))
        self.delimiter, column, self.names = self._header(header.decode(), source.place(line))
        self.newline = b"\r" if header.endswith(b"\r") else b"\n"
        width, delimiter = len(self.names), self.delimiter.encode()
        # A header typed as `id, text` shows that a space after a delimiter is not part of the cell.
        self.is_spaced = width > 1 and header.count(delimiter + b" ") >= width - 1
        self.dialect = Dialect(delimiter, self.newline, column, width, self.is_spaced, settings.quoting != "none")
        # In a CSV file of one column any line could be a row, and there the standard decides.
        if settings.quoting is None and (width > 1 or source.format == "tsv"):
            sample = Buffer()
            sample.extend(stream.peek(_SAMPLE) + b"\n")
            self.dialect.doubts_quotes = not self.dialect.shows_quoting(sample)
            if self.dialect.doubts_quotes and delimiter == b"\t":
                # A program that quotes cells leaves no quote outside them. Much TSV is written without quoting.
                self.dialect.has_bare_quotes = b'"' in re.sub(_QUOTED_TSV_CELL, b"", sample)
        # With one column, a row that spells its name could as well be a document.
        if width > 1:
            (spelled := Buffer()).extend(header)
            longest = max(len(f'\ufeff" {name} "'.encode()) for name in self.names)
            self.dialect.watch_for_header(spelled, longest, self._is_header)

    def _is_header(self, row: bytes, line: int) -> bool:
        """Files that were joined with `cat` keep their headers, and their byte-order marks."""
        cells, names = (
            [name.strip().casefold() for name in each]
            for each in (self.cells(row.decode("utf-8-sig"), self.delimiter, True), self.names)
        )
        if cells != names and sorted(cells) == sorted(names):
            raise InputError(
                f"{self.source.place(line)}: the header comes again with its columns in another order; "
                "give each table as a file of its own"
            )
        return cells == names

    def cells(self, row: str, delimiter: str, is_spaced: bool) -> list[str]:
        csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_ROW))
        quoting: Any = csv.QUOTE_NONE if self.settings.quoting == "none" else csv.QUOTE_MINIMAL
        lines = io.StringIO(row, newline="")
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced, quoting=quoting))

    def _header(self, line: str, place: str) -> tuple[str, int, list[str]]:
        """The delimiter, the field's column and the names of all."""
        field = self.settings.field
        readings = {
            delimiter: [name.strip() for name in self.cells(line, delimiter, True)]
            for delimiter in _DELIMITERS[self.source.format]
        }
        likeliest = max(readings, key=lambda delimiter: len(readings[delimiter]))
        if self.settings.whole:
            return likeliest, -1, readings[likeliest]
        for spelling in str, str.casefold:
            for delimiter, names in readings.items():
                columns = [column for column, name in enumerate(names) if spelling(name) == spelling(field)]
                if len(columns) > 1:
                    raise InputError(f"{place}: two columns are named {field!r}; rename one")
                if columns:
                    return delimiter, columns[0], names
        raise missing_field(place, field, readings[likeliest], " (the first row must name the columns)")

    def parts(self, line: int, cut: Cut | None) -> Iterator[Part]:
        stream, more = self.stream, True
        while more:
            raw, offset = Buffer(self.settings.block_size), stream.offset
            goal = self.settings.block_size
            while (more := stream.fill(raw, goal)) and not (end := self.dialect.last_row_end(raw)):
                if goal > limits.LONGEST_ROW:
                    raise InputError(
                        f"{self.source.place(line)}: a row is over {limits.LONGEST_ROW >> 20} MiB; "
                        f"use JSONL, or pass {option('quoting', 'none')} if a stray quote has joined many rows"
                    )
                goal = min(2 * goal, limits.LONGEST_ROW + 1)
            if not more:
                raw.extend(b"\n")
                end = len(raw)
            is_long = goal > 2 * self.settings.block_size
            if is_long:
                end = self.dialect.first_row_end(raw)
                more = more or end < len(raw)
            stream.give_back(raw, end)
            part = _Rows(self, raw, offset, line)
            line += count_newlines(raw, 0, end, self.newline)
            if is_long:
                from textembed.corpus.long_documents import sliced_if_long

                yield from sliced_if_long(part, cut, self.settings)
            else:
                yield part


class _Rows(Part):
    def __init__(self, table: _Table, raw: Buffer, offset: int, line: int) -> None:
        self.table = table
        self.raw = raw
        self.offset = offset
        self.line = line

    def block(self) -> Block:
        table, settings = self.table, self.table.settings
        raw, self.raw = self.raw, Buffer()
        needs_records = settings.whole or bool(settings.keep)
        records = Records(max(len(raw), settings.block_size), needs_records)
        records.add_rows(raw, self.line, table.dialect)
        spans = int64s(records.spans)

        def record(document: int) -> dict[str, str]:
            row = str(memoryview(raw)[spans[2 * document] : spans[2 * document + 1]], "utf-8")
            return dict(zip(table.names, table.cells(row, table.delimiter, table.is_spaced), strict=False))

        origin = Origin(table.source.index, 0, table.source.place, record if needs_records else None)
        block = self.checked(records, [origin], self._explain)
        return as_whole_records(block, map(record, range(len(records)))) if settings.whole else block

    def _explain(self, fault: str, line: int, row: bytes, position: int, _: int) -> InputError:
        table, as_text = self.table, f"{option('quoting', 'none')} if its quotes are text"
        place = table.source.place(line)
        if fault == "not UTF-8":
            return undecodable(place, self.offset + position + first_invalid(row))
        if fault == "stray quote":
            return InputError(
                f"{place}: not valid {table.source.format.upper()}, in which a cell that starts with a quote ends "
                f"with one and has its own quotes doubled; fix the file, or pass {as_text}"
            )
        if fault == "joined rows":
            return InputError(
                f"{place}: a quote joins {len(row.splitlines())} lines that could each be a row; "
                f"pass {as_text}, or {option('quoting', 'standard')} if they are one row"
            )
        if fault == "quoted text":
            return InputError(
                f"{place}: this cell is in quotes, but other cells have quotes as text; "
                f"pass {option('quoting', 'none')} to keep them, or {option('quoting', 'standard')} to take them off"
            )
        cells = len(table.cells(row.decode(), table.delimiter, table.is_spaced))
        may_be_joined = cells < len(table.names) and b'"' in row and table.settings.quoting != "none"
        cause = f"pass {as_text}" if may_be_joined else f"a cell with {table.delimiter!r} needs quotes"
        return InputError(
            f"{place}: the header has {len(table.names)} cells and this row {cells} ({cause}); {fix_or_skip()}"
        )
