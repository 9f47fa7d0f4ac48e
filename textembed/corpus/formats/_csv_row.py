"""Read one row of CSV or TSV, and find where rows end.

    input:   7,"say ""hi"" now",x \\n          output:  | earlier text | say "hi" now |
                                     row.at                                       row.out

A quote opens a quoted cell only at the cell's start, as in Python's csv module. A row ends in LF, CRLF or CR. The input
must end in one of these, with SLACK readable bytes after it, and the output needs as much room as the input.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint64_t
from cython.cimports.libc.string import memchr, memcpy
from cython.cimports.textembed.corpus.formats._json_record import (
    BLANK,
    QUOTED_TEXT,
    SOUND,
    STRAY_QUOTE,
    WRONG_WIDTH,
    Fault,
)
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size

# Bytes that are tested together, in a loop that the compiler vectorises.
SPAN = cython.declare(cython.const[cython.int], 16)


class Dialect:
    """How a table is written. `column` holds the text, or is -1. Lines are counted by `newline`."""

    def __init__(
        self, delimiter: bytes, newline: bytes, column: int, width: int, is_spaced: bool, has_quotes: bool
    ) -> None:
        self.delimiter = delimiter[0]
        self.newline = newline[0]
        self.column = column
        self.width = width
        self.is_spaced = is_spaced
        self.has_quotes = has_quotes
        self.doubts_quotes = self.has_bare_quotes = False
        self.longest_name = -1

    def watch_for_header(self, header: Buffer, longest_name: int, is_header: object) -> None:
        """`is_header(row, line)` will be asked about the few rows that have the header's letters."""
        self.header_letters = sum_of_letters(header.data, header.data + header.size, self.delimiter)
        self.longest_name = longest_name
        self.is_header = is_header

    def first_row_end(self, raw: Buffer) -> int:
        """`raw` must hold a whole row."""
        scratch: Buffer = Buffer(raw.size)
        row: Row = Row(at=raw.data, out=scratch.data)
        read_row(cython.address(row), raw.data + raw.size, self)
        return row.at - raw.data

    def last_row_end(self, raw: Buffer) -> int:
        """Where the last row that is surely whole ends, or 0. Only quotes are looked at, so this is quick."""
        at: Bytes = raw.data
        # A last CR may be half of a CRLF.
        end: Bytes = at + raw.size - (raw.size > 0 and at[raw.size - 1] == ord("\r"))
        boundary: Bytes = at
        with cython.nogil:
            while at < end:
                quote: Bytes = next_quote(at, end) if self.has_quotes else end
                back: Bytes = quote
                while back > at and not is_break((back - 1)[0]):
                    back -= 1
                if back > at:
                    boundary = back
                back = quote
                while self.is_spaced and back > boundary and (back - 1)[0] == ord(" "):
                    back -= 1
                at = quote + 1
                if quote < end and (back == boundary or (back - 1)[0] == self.delimiter):
                    at = closing_quote(at, end) + 1
        return boundary - raw.data

    def shows_quoting(self, raw: Buffer) -> bool:
        """Whether a quoted cell has several lines that could not be rows, which only a CSV writer produces."""
        scratch: Buffer = Buffer(raw.size)
        end: Bytes = raw.data + raw.size
        row: Row = Row(at=raw.data, out=scratch.data)
        while row.at < end:
            start: Bytes = row.at
            fault: Fault = read_row(cython.address(row), end, self)
            if fault == STRAY_QUOTE:
                break
            has_lines: cython.bint = memchr(start, self.newline, row.at - start - 1) != cython.NULL
            if fault == SOUND and has_lines and not reads_as_rows(start, row.at, self):
                return True
        return False


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_break(byte: uint8_t) -> cython.bint:
    return byte == ord("\n") or byte == ord("\r")


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def next_quote(at: Bytes, end: Bytes) -> Bytes:
    quote: Bytes = cython.cast(Bytes, memchr(at, ord('"'), end - at))
    return quote if quote else end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def closing_quote(at: Bytes, end: Bytes) -> Bytes:
    at = next_quote(at, end)
    while at + 1 < end and at[1] == ord('"'):
        at = next_quote(at + 2, end)
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def plain_cell_end(at: Bytes, delimiter: uint8_t) -> Bytes:
    index: cython.int
    while True:
        found: uint8_t = 0
        for index in range(SPAN):
            found |= (at[index] == delimiter) | (at[index] == ord("\n")) | (at[index] == ord("\r"))
        if found:
            break
        at += SPAN
    while at[0] != delimiter and not is_break(at[0]):
        at += 1
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def copy_quoted(row: cython.pointer[Row], at: Bytes, close: Bytes) -> cython.void:
    """Append a quoted cell's content, with one quote for every two."""
    while at < close:
        size: Size = min(next_quote(at, close) + 1, close) - at
        memcpy(row.out, at, size)
        row.out += size
        at += size + 1


def read_row(row: cython.pointer[Row], end: Bytes, dialect: Dialect) -> Fault:
    """Read up to the next row, and leave the column's text before `row.out`."""
    at: Bytes = row.at
    is_empty: cython.bint = is_break(at[0])
    cells: Size = 0
    # The cells up to the last that holds something. Spreadsheets add empty ones, and rows of them.
    filled: Size = 0
    sound: Fault = SOUND
    while True:
        while dialect.is_spaced and at[0] == ord(" "):
            at += 1
        start: Bytes = at
        if dialect.has_quotes and at[0] == ord('"'):
            at = closing_quote(at + 1, end) + 1
            if at >= end or (at[0] != dialect.delimiter and not is_break(at[0])):
                row.at = min(at, end)
                return STRAY_QUOTE
            if cells == dialect.column:
                copy_quoted(row, start + 1, at - 1)
                sound = QUOTED_TEXT if dialect.has_bare_quotes else SOUND
            start += 2
        else:
            at = plain_cell_end(at, dialect.delimiter)
            if cells == dialect.column:
                memcpy(row.out, start, at - start)
                row.out += at - start
        cells += 1
        if at > start:
            filled = cells
        if at[0] != dialect.delimiter:
            break
        at += 1
    while cells == 1 and start < at and (start[0] == ord(" ") or start[0] == ord("\t")):
        start += 1
    row.at = at + 1 + (at[0] == ord("\r") and at + 1 < end and at[1] == ord("\n"))
    if is_empty or (dialect.width > 1 and (not filled or (cells == 1 and start == at))):
        return BLANK
    return WRONG_WIDTH if cells < dialect.width or filled > dialect.width else sound


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def sum_of_letters(at: Bytes, end: Bytes, delimiter: uint8_t) -> uint64_t:
    """A hash of the ASCII letters and digits that ignores their order and case."""
    total: uint64_t = 0
    while at < end:
        letter: uint64_t = at[0] | 0x20
        if ord("0") <= at[0] < 0x80 and at[0] != delimiter:
            total += letter * letter * letter * letter * letter
        at += 1
    return total


def may_be_header(at: Bytes, end: Bytes, text_size: Size, dialect: Dialect) -> cython.bint:
    return text_size <= dialect.longest_name and sum_of_letters(at, end, dialect.delimiter) == dialect.header_letters


def reads_as_rows(at: Bytes, end: Bytes, dialect: Dialect) -> cython.bint:
    """Whether each line of a row would be a whole row itself, if its quotes were text.

    Text seldom has just the right number of tabs on each line. Commas prove less, so there a doubled quote speaks
    against it, and so does a comma with a space after it, as in prose.
    """
    cells: Size = 1
    start: Bytes = at
    is_prose_mark: cython.bint = dialect.delimiter != ord("\t") and not dialect.is_spaced
    while at < end:
        if is_break(at[0]):
            if at > start and cells != dialect.width:
                return False
            cells, start = 1, at + 1
        elif at[0] == dialect.delimiter:
            cells += 1
            if is_prose_mark and at[1] == ord(" "):
                return False
        elif at[0] == ord('"') and at[1] == ord('"') and (dialect.delimiter != ord("\t") or dialect.width == 1):
            return False
        at += 1
    return True
