"""Turn raw bytes into documents: whole files, separated ones, JSON records, CSV rows, or the cells of a column.

    text:   | a document | a document | ...
    ends:   int64, where each document ends in `text`
    lines:  int64, the line (or row) on which each starts

A bad record adds nothing to these. It is noted in `skips`, and the first one is described in `first_fault`. After a
`fatal_fault` nobody can tell where records end, so skipping would drop an unknown number, and reading stops.
In a separator, a newline also matches CRLF.
"""

from typing import Any

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.libc.string import memchr
from cython.cimports.textembed.corpus.formats._csv_row import Dialect, Row, may_be_header, read_row, reads_as_rows
from cython.cimports.textembed.corpus.formats._json_record import (
    BLANK,
    CROWDED,
    FIELD_MISSING,
    FIELD_NOT_TEXT,
    FIELD_TWICE,
    JOINED_ROWS,
    LONE_SURROGATE,
    MALFORMED,
    NOT_AN_OBJECT,
    NOT_UTF8,
    QUOTED_TEXT,
    SOUND,
    STRAY_QUOTE,
    TOO_DEEP,
    WRONG_WIDTH,
    Fault,
    Scan,
    read_record,
)
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._utf8 import is_utf8

FAULT_NAMES = {
    NOT_UTF8: "not UTF-8",
    MALFORMED: "malformed",
    NOT_AN_OBJECT: "not an object",
    TOO_DEEP: "too deep",
    FIELD_MISSING: "missing",
    FIELD_TWICE: "twice",
    FIELD_NOT_TEXT: "not text",
    LONE_SURROGATE: "surrogate",
    CROWDED: "crowded",
    WRONG_WIDTH: "width",
    STRAY_QUOTE: "stray quote",
    JOINED_ROWS: "joined rows",
    QUOTED_TEXT: "quoted text",
}
# Room for ends and lines is reserved this many bytes at a time.
RESERVED_AT_ONCE = cython.declare(cython.const[Size], 1024)
# For fewer bytes, handing over the GIL would take longer than the work.
WORTH_THE_GIL = cython.declare(cython.const[Size], 1 << 16)
Match = cython.struct(start=Bytes, end=Bytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def newlines_in(at: Bytes, end: Bytes, newline: uint8_t) -> int64_t:
    total: int64_t = 0
    index: Size
    while at < end:
        # Few enough for a count in one byte, which vectorises best.
        size: Size = min(end - at, 240)
        found: uint8_t = 0
        for index in range(size):
            found += at[index] == newline
        total += found
        at += size
    return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def next_separator(start: Bytes, end: Bytes, separator: Bytes, size: Size) -> Match:
    """The first separator in the text, or an empty match at its end."""
    at: Bytes = start
    while True:
        at = cython.cast(Bytes, memchr(at, separator[0], end - at))
        if at == cython.NULL:
            return Match(start=end, end=end)
        after: Bytes = at + 1
        matched: Size = 1
        while matched < size and after < end:
            after += separator[matched] == ord("\n") and after[0] == ord("\r") and after + 1 < end
            if after[0] != separator[matched]:
                break
            after += 1
            matched += 1
        if matched == size:
            return Match(start=at - (at[0] == ord("\n") and at > start and (at - 1)[0] == ord("\r")), end=after)
        at += 1


@cython.cfunc
def check_range(raw: Buffer, start: Size, end: Size) -> cython.int:
    if not 0 <= start <= end <= raw.size:
        raise ValueError("the range is not inside the buffer")
    return 0


def count_newlines(raw: Buffer, start: Size, end: Size, newline: bytes = b"\n") -> int:
    check_range(raw, start, end)
    byte: uint8_t = newline[0]
    if end - start < WORTH_THE_GIL:
        return newlines_in(raw.data + start, raw.data + end, byte)
    with cython.nogil:
        count: int64_t = newlines_in(raw.data + start, raw.data + end, byte)
    return count


def first_separator(raw: Buffer, separator: bytes) -> tuple[int, int] | None:
    """Where the first separator starts and ends."""
    match: Match = next_separator(raw.data, raw.data + raw.size, separator, len(separator))
    return (match.start - raw.data, match.end - raw.data) if match.start < match.end else None


def last_boundary(raw: Buffer, start: Size, separator: bytes) -> int:
    """Where the last separator after `start` ends, else `start`."""
    check_range(raw, start, raw.size)
    at: Bytes = raw.data + raw.size
    if len(separator) == 1:
        byte: uint8_t = separator[0]
        while at > raw.data + start and (at - 1)[0] != byte:
            at -= 1
        return at - raw.data
    # A longer one may overlap itself, so only a search from the left finds the same ones as the split.
    at = raw.data + start
    while True:
        match: Match = next_separator(at, raw.data + raw.size, separator, len(separator))
        if match.start == match.end:
            return at - raw.data
        at = match.end


@cython.cfunc
def describe(fault: Fault, line: int64_t, raw: Bytes, start: Bytes, end: Bytes, at: Bytes) -> tuple[Any, ...]:
    return FAULT_NAMES[fault], line, start[: end - start], start - raw, at - start


@cython.final
@cython.cclass
class Records:
    """Documents, gathered from ranges of raw bytes."""

    text = cython.declare(Buffer, visibility="readonly")
    ends = cython.declare(Buffer, visibility="readonly")
    lines = cython.declare(Buffer, visibility="readonly")
    # int64: for each bad record, how many documents came before it.
    skips = cython.declare(Buffer, visibility="readonly")
    # int64: where each document's record starts and ends in the raw bytes, if `with_spans`.
    spans = cython.declare(Buffer, visibility="readonly")
    with_spans: cython.bint
    # The fault's name, the record's line, its bytes, its offset in the raw buffer, and the fault's offset in it.
    first_fault = cython.declare(tuple, visibility="readonly")
    fatal_fault = cython.declare(tuple, visibility="readonly")

    def __init__(self, capacity: Size, with_spans: cython.bint = False) -> None:
        self.skips = Buffer()
        self.spans = Buffer()
        self.with_spans = with_spans
        self.text = Buffer(capacity)
        self.ends = Buffer()
        self.lines = Buffer()

    def __len__(self) -> Size:
        return self.ends.size // 8

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def finish(self, line: int64_t) -> cython.int:
        size: Size = self.ends.size
        if size % RESERVED_AT_ONCE == 0:
            self.ends.reserve(RESERVED_AT_ONCE)
            self.lines.reserve(RESERVED_AT_ONCE)
        cython.cast(cython.pointer[int64_t], self.ends.data + size)[0] = self.text.size
        cython.cast(cython.pointer[int64_t], self.lines.data + size)[0] = line
        self.ends.size = self.lines.size = size + 8
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def refuse(self, fault: Fault, line: int64_t, raw: Bytes, start: Bytes, end: Bytes, at: Bytes) -> cython.int:
        if not self.skips.size:
            with cython.gil:
                self.first_fault = describe(fault, line, raw, start, end, at)
        documents: int64_t = self.ends.size // 8
        return self.skips.append(cython.address(documents), 8)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def finish_record(self, line: int64_t, start: int64_t, end: int64_t) -> cython.int:
        if self.with_spans:
            self.spans.append(cython.address(start), 8)
            self.spans.append(cython.address(end), 8)
        return self.finish(line)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add(self, raw: Bytes, start: Bytes, end: Bytes, line: int64_t, valid: cython.bint) -> cython.int:
        if not valid and not is_utf8(start, end - start):
            return self.refuse(NOT_UTF8, line, raw, start, end, start)
        self.text.append(start, end - start)
        return self.finish(line)

    def add_whole(self, raw: Buffer, start: Size, end: Size) -> None:
        check_range(raw, start, end)
        if end - start < WORTH_THE_GIL:
            self.add(raw.data, raw.data + start, raw.data + end, 1, False)
            return
        with cython.nogil:
            self.add(raw.data, raw.data + start, raw.data + end, 1, False)

    def add_separated(self, raw: Buffer, start: Size, end: Size, line: int64_t, separator: bytes) -> None:
        """A separator ends the document before it, so none follows the last one."""
        check_range(raw, start, end)
        at: Bytes = raw.data + start
        mark: Bytes = separator
        size: Size = len(separator)
        by_line: cython.bint = separator == b"\n"
        with cython.nogil:
            valid: cython.bint = is_utf8(at, end - start)
            while at < raw.data + end:
                match: Match = next_separator(at, raw.data + end, mark, size)
                self.add(raw.data, at, match.start, line, valid)
                line += 1 if by_line else newlines_in(at, match.end, ord("\n"))
                at = match.end

    def add_json(self, raw: Buffer, start: Size, end: Size, line: int64_t, field: bytes | None, mark: bytes) -> None:
        """Every record, the last too, must end in `mark`. Blank ones are none. With no `field`, each is taken whole."""
        check_range(raw, start, end)
        scan = cython.declare(Scan)
        scan.record_end = mark[0]
        if start < end and raw.data[end - 1] != scan.record_end:
            raise ValueError("the last record has no end")
        by_line: cython.bint = scan.record_end == ord("\n")
        at: Bytes = raw.data + start
        key: Bytes = cython.NULL
        key_size: Size = 0
        if field is not None:
            key, key_size = field, len(field)
        self.text.reserve(end - start)
        with cython.nogil:
            valid: cython.bint = is_utf8(at, end - start)
            while at < raw.data + end:
                while not by_line and (at[0] == ord(" ") or at[0] == ord("\r") or at[0] == ord("\n")):
                    line += at[0] == ord("\n")
                    at += 1
                scan.at = at
                scan.out = self.text.data + self.text.size
                fault: Fault = read_record(cython.address(scan), key, key_size)
                stop: Bytes = scan.at
                if stop[0] != scan.record_end:
                    stop = cython.cast(Bytes, memchr(stop, scan.record_end, raw.data + end - stop))
                if not by_line and (fault in (MALFORMED, CROWDED) or at[0] == 0):
                    with cython.gil:
                        self.fatal_fault = describe(MALFORMED, line, raw.data, at, stop, scan.at)
                    break
                if not valid and not is_utf8(at, stop - at):
                    fault = NOT_UTF8
                if fault == SOUND:
                    opening: Bytes = at
                    while opening[0] != ord("{"):
                        opening += 1
                    self.text.size = scan.out - self.text.data
                    if not key:
                        self.text.append(opening, stop - opening)
                    self.finish_record(line, opening - raw.data, stop - raw.data)
                elif fault != BLANK:
                    self.refuse(fault, line, raw.data, at, stop, scan.at)
                line += 1 if by_line else newlines_in(at, stop, ord("\n"))
                at = stop + 1

    def add_rows(self, raw: Buffer, line: int64_t, dialect: Dialect) -> None:
        """Whole rows of CSV. The last too must end in a line break."""
        at: Bytes = raw.data
        end: Bytes = at + raw.size
        row = cython.declare(Row)
        self.text.reserve(raw.size)
        with cython.nogil:
            valid: cython.bint = is_utf8(at, raw.size)
            while at < end:
                row.at = at
                row.out = self.text.data + self.text.size
                fault: Fault = read_row(cython.address(row), end, dialect)
                lines: int64_t = newlines_in(at, row.at, dialect.newline)
                if lines > 1 and fault != STRAY_QUOTE and dialect.doubts_quotes and reads_as_rows(at, row.at, dialect):
                    fault = JOINED_ROWS
                if fault in (STRAY_QUOTE, JOINED_ROWS, QUOTED_TEXT):
                    with cython.gil:
                        self.fatal_fault = describe(fault, line, raw.data, at, row.at, row.at)
                    break
                if not valid and not is_utf8(at, row.at - at):
                    fault = NOT_UTF8
                if fault == SOUND and may_be_header(at, row.at, row.out - self.text.data - self.text.size, dialect):
                    with cython.gil:
                        fault = BLANK if dialect.is_header(at[: row.at - at], line) else SOUND
                if fault == SOUND:
                    self.text.size = row.out - self.text.data
                    self.finish_record(line, at - raw.data, row.at - raw.data)
                elif fault != BLANK:
                    self.refuse(fault, line, raw.data, at, row.at, row.at)
                line += lines
                at = row.at

    def add_cells(self, data: object, starts: "Any", offsets: "Any", present: object, row: int64_t) -> None:
        """The fields of `Cells`, and the row of the first."""
        cells: View = View(data)
        flags: View = View(present)
        room: Buffer = Buffer(flags.size * 16)
        spans = cython.cast(cython.pointer[int64_t], room.data)
        index: Size
        for index in range(flags.size):
            start: int64_t = starts[index]
            size: int64_t = offsets[index + 1] - offsets[index]
            if not (0 <= start <= cells.size and 0 <= size <= cells.size - start):
                raise ValueError("a cell is not inside the data")
            spans[2 * index], spans[2 * index + 1] = start, start + size
        with cython.nogil:
            for index in range(flags.size):
                at: Bytes = cells.data + spans[2 * index]
                if flags.data[index]:
                    self.add(cells.data, at, cells.data + spans[2 * index + 1], row + index, False)
                else:
                    self.refuse(FIELD_NOT_TEXT, row + index, cells.data, at, at, at)
