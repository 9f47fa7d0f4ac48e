"""Turn raw bytes into documents: whole files, separated ones, JSONL records, or the cells of a column.

    text:   | a document | a document | ...
    ends:   int64, where each document ends in `text`
    lines:  int64, the line (or row) on which each starts

A bad record adds nothing to these. It is counted in `faults`, and the first one is described in `first_fault`.
In a separator, a newline also matches CRLF.
"""

from typing import Any

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.libc.string import memchr
from cython.cimports.textembed.corpus.formats._json_record import (
    BLANK,
    FIELD_MISSING,
    FIELD_NOT_TEXT,
    FIELD_TWICE,
    LONE_SURROGATE,
    MALFORMED,
    NOT_AN_OBJECT,
    NOT_UTF8,
    SOUND,
    TOO_DEEP,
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
}
# Room for ends and lines is reserved this many bytes at a time.
RESERVED_AT_ONCE = cython.declare(cython.const[Size], 1024)
Match = cython.struct(start=Bytes, end=Bytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def newlines_in(at: Bytes, end: Bytes) -> int64_t:
    total: int64_t = 0
    index: Size
    while at < end:
        # Few enough for a count in one byte, which vectorises best.
        size: Size = min(end - at, 240)
        found: uint8_t = 0
        for index in range(size):
            found += at[index] == ord("\n")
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


def count_newlines(raw: Buffer, start: Size, end: Size) -> int:
    check_range(raw, start, end)
    return newlines_in(raw.data + start, raw.data + end)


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


@cython.final
@cython.cclass
class Records:
    """Documents, gathered from ranges of raw bytes."""

    text = cython.declare(Buffer, visibility="readonly")
    ends = cython.declare(Buffer, visibility="readonly")
    lines = cython.declare(Buffer, visibility="readonly")
    faults = cython.declare(Size, visibility="readonly")
    # The fault's name, the record's line, its bytes, its offset in the raw buffer, and the fault's offset in it.
    first_fault = cython.declare(tuple, visibility="readonly")

    def __init__(self, capacity: Size) -> None:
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
        self.faults += 1
        if self.faults == 1:
            with cython.gil:
                self.first_fault = FAULT_NAMES[fault], line, start[: end - start], start - raw, at - start
        return 0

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
                line += 1 if by_line else newlines_in(at, match.end)
                at = match.end

    def add_json(self, raw: Buffer, start: Size, end: Size, line: int64_t, field: bytes) -> None:
        """Every line, the last too, must end in a newline. Blank ones hold no record."""
        check_range(raw, start, end)
        if start < end and raw.data[end - 1] != ord("\n"):
            raise ValueError("the last record has no newline")
        at: Bytes = raw.data + start
        key: Bytes = field
        key_size: Size = len(field)
        scan = cython.declare(Scan)
        self.text.reserve(end - start)
        with cython.nogil:
            valid: cython.bint = is_utf8(at, end - start)
            while at < raw.data + end:
                scan.at = at
                scan.out = self.text.data + self.text.size
                fault: Fault = read_record(cython.address(scan), key, key_size)
                stop: Bytes = scan.at
                if stop[0] != ord("\n"):
                    stop = cython.cast(Bytes, memchr(stop, ord("\n"), raw.data + end - stop))
                if not valid and not is_utf8(at, stop - at):
                    fault = NOT_UTF8
                if fault == SOUND:
                    self.text.size = scan.out - self.text.data
                    self.finish(line)
                elif fault != BLANK:
                    self.refuse(fault, line, raw.data, at, stop, scan.at)
                at = stop + 1
                line += 1

    def add_cells(self, data: object, offsets: "Any", present: object, row: int64_t) -> None:
        """Arrow's layout: cell `i` is `data[offsets[i]:offsets[i + 1]]`, or null where byte `i` of `present` is 0."""
        cells: View = View(data)
        flags: View = View(present)
        bounds: Buffer = Buffer((flags.size + 1) * 8)
        starts = cython.cast(cython.pointer[int64_t], bounds.data)
        index: Size
        for index in range(flags.size + 1):
            starts[index] = offsets[index]
            if not (starts[index - 1] if index else 0) <= starts[index] <= cells.size:
                raise ValueError("a cell is not inside the data")
        with cython.nogil:
            for index in range(flags.size):
                at: Bytes = cells.data + starts[index]
                if flags.data[index]:
                    self.add(cells.data, at, cells.data + starts[index + 1], row + index, False)
                else:
                    self.refuse(FIELD_NOT_TEXT, row + index, cells.data, at, at, at)
