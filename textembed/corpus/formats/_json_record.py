"""Check one JSON record, and unescape one string field of it.

    input:   {"id": 7, "text": "a\\nb"} \\n SLACK         output:  | earlier text | a \\n b | SLACK
                                scan.at                                            scan.out

The record must end in `scan.record_end`, with SLACK readable bytes after it: a newline in JSONL, or else the END_MARK
that `Divider` writes. No token may hold either, so every loop stops there without looking at a size. The output
needs as much room as the record, plus SLACK.

The grammar is RFC 8259's, plus the NaN and Infinity that Python writes. After a fault, `scan.at` is where it lies;
if that is inside a string value, `scan.string` is where its content starts. UTF-8 is not checked here.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size
from cython.cimports.textembed.native._intrinsics import likely, load_bytes, trailing_zeros
from cython.cimports.textembed.native._utf8 import encode

SPAN = cython.declare(cython.const[cython.int], 64)
# Multiplying by this gathers the low bits of a word's 8 bytes in its top byte.
GATHER = cython.declare(cython.const[uint64_t], 0x0102040810204080)
NOT_HEX = cython.declare(cython.const[uint32_t], 0x10000)
NESTING_LIMIT = MAX_NESTING
OFF_THE_PATH = cython.declare(cython.const[Size], -1)

UNESCAPED = cython.declare(uint8_t[256])
HEX_VALUE = cython.declare(uint32_t[256])
for _byte in range(256):
    HEX_VALUE[_byte] = NOT_HEX
for _digit in "0123456789abcdefABCDEF":
    HEX_VALUE[ord(_digit)] = int(_digit, 16)
for _letter, _meaning in zip('"\\/bfnrt', '"\\/\b\f\n\r\t', strict=True):
    UNESCAPED[ord(_letter)] = ord(_meaning)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def stops_in(at: Bytes) -> uint64_t:
    """A bit for each of the next SPAN bytes: whether it is a quote, a backslash or a control character."""
    flags = cython.declare(uint8_t[64])
    index: cython.int
    for index in range(SPAN):
        # Flipping bit 1 moves the quote, 0x22, to 0x20: right above the control characters.
        flipped: uint8_t = at[index] ^ 0x02
        flags[index] = (flipped <= 0x20) | (at[index] == ord("\\"))
    stops: uint64_t = 0
    for index in range(0, 64, 8):
        stops |= load_bytes(flags + index, 8) * GATHER >> 56 << index
    return stops


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def without_first(stops: uint64_t) -> uint64_t:
    return stops & (stops - 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def without_escape(stops: uint64_t) -> uint64_t:
    """Clear the first stop, a backslash, and the bit after it: an escaped quote or backslash is no stop."""
    first: uint64_t = stops & -stops
    return stops & ~(first * 0b11)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def hex_escape(at: Bytes) -> uint32_t:
    """The value of the \\uXXXX at `at`, or at least NOT_HEX."""
    if at[0] != ord("\\") or at[1] != ord("u"):
        return NOT_HEX
    return HEX_VALUE[at[2]] << 12 | HEX_VALUE[at[3]] << 8 | HEX_VALUE[at[4]] << 4 | HEX_VALUE[at[5]]


def read_string(scan: cython.pointer[Scan], strict: cython.bint) -> Fault:
    """Unescape from `scan.at` to just past the closing quote. `strict` refuses half of a surrogate pair."""
    at: Bytes = scan.at
    out: cython.pointer[uint8_t] = scan.out
    span: Bytes = at
    stops: uint64_t = stops_in(span)
    fault: Fault = MALFORMED
    scan.string = at
    while True:
        # Copy a whole span whatever it holds, and then advance only as far as the next stop.
        memcpy(out, at, SPAN)
        if not stops:
            plain: Size = max(span + SPAN - at, 0)
            out += plain
            at += plain
            span = at
            stops = stops_in(span)
            continue
        out += span + trailing_zeros(stops) - at
        at = span + trailing_zeros(stops)
        if likely(at[0] == ord("\\") and UNESCAPED[at[1]]):
            out[0] = UNESCAPED[at[1]]
            at += 2
            out += 1
            stops = without_escape(stops)
            continue
        if at[0] == ord('"'):
            at += 1
            scan.string = cython.NULL
            fault = SOUND
            break
        code: uint32_t = hex_escape(at)
        if code >= NOT_HEX:
            break
        if 0xD800 <= code < 0xE000:
            second: uint32_t = hex_escape(at + 6)
            if code < 0xDC00 and 0xDC00 <= second < 0xE000:
                code = 0x10000 + ((code - 0xD800) << 10) + (second - 0xDC00)
                at += 6
                stops = without_first(stops)
            elif strict:
                fault = LONE_SURROGATE
                break
        at += 6
        out += encode(code, out)
        stops = without_first(stops)
    scan.at = at
    scan.out = out
    return fault


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_space(byte: uint8_t) -> cython.bint:
    return byte == ord(" ") or byte == ord("\t") or byte == ord("\r") or byte == ord("\n")


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def peek(scan: cython.pointer[Scan]) -> uint8_t:
    """Move to the next byte that is not white space, and return it."""
    while is_space(scan.at[0]) and scan.at[0] != scan.record_end:
        scan.at += 1
    return scan.at[0]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take(scan: cython.pointer[Scan], byte: uint8_t) -> cython.bint:
    found: cython.bint = peek(scan) == byte
    scan.at += found
    return found


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take_word(scan: cython.pointer[Scan], word: cython.p_const_char, size: cython.int) -> cython.bint:
    found: cython.bint = memcmp(scan.at, word, size) == 0
    scan.at += size * found
    return found


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take_digits(scan: cython.pointer[Scan]) -> cython.bint:
    start: Bytes = scan.at
    while ord("0") <= scan.at[0] <= ord("9"):
        scan.at += 1
    return scan.at > start


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def take_scalar(scan: cython.pointer[Scan]) -> cython.bint:
    """Pass a number, or one of the literal words."""
    negative: cython.bint = take_word(scan, "-", 1)
    if take_word(scan, "0", 1) or take_digits(scan):
        if take_word(scan, ".", 1) and not take_digits(scan):
            return False
        if take_word(scan, "e", 1) or take_word(scan, "E", 1):
            scan.at += scan.at[0] == ord("+") or scan.at[0] == ord("-")
            return take_digits(scan)
        return True
    return take_word(scan, "Infinity", 8) or (
        not negative
        and (
            take_word(scan, "null", 4)
            or take_word(scan, "true", 4)
            or take_word(scan, "false", 5)
            or take_word(scan, "NaN", 3)
        )
    )


def read_record(scan: cython.pointer[Scan], field: Bytes, field_size: Size) -> Fault:
    """Read up to the record's end, and leave the field's text before `scan.out`. With no `field`, only check it.

    A dot in the field is part of a key, or leads into an object: `a.b` finds {"a.b": ...} and {"a": {"b": ...}}.
    """
    # For each open object, how much of the field the keys above it have matched.
    matched = cython.declare(Size[MAX_NESTING])
    closers = cython.declare(uint8_t[MAX_NESTING])
    depth: cython.int = 1
    verdict: Fault = FIELD_MISSING if field else SOUND
    fault: Fault
    scan.string = cython.NULL
    # Files that were joined with `cat` keep their byte-order marks.
    take_word(scan, b"\xef\xbb\xbf", 3)
    if peek(scan) == scan.record_end:
        return BLANK
    if not take(scan, ord("{")):
        return NOT_AN_OBJECT
    closers[0] = ord("}")
    matched[0] = 0 if field else OFF_THE_PATH
    just_opened: cython.bint = True
    while depth:
        if take(scan, closers[depth - 1]):
            depth -= 1
            just_opened = False
            continue
        if not just_opened and not take(scan, ord(",")):
            return MALFORMED
        # Keys and other strings are unescaped too, into the room past the text, and then forgotten.
        kept: cython.pointer[uint8_t] = scan.out
        scan.in_field = False
        inner: Size = OFF_THE_PATH
        if closers[depth - 1] == ord("}"):
            if not take(scan, ord('"')) or read_string(scan, False) or not take(scan, ord(":")):
                scan.string = cython.NULL
                return MALFORMED
            outer: Size = matched[depth - 1]
            reach: Size = outer + (scan.out - kept)
            if outer != OFF_THE_PATH and reach <= field_size and memcmp(kept, field + outer, reach - outer) == 0:
                scan.in_field = reach == field_size
                if reach < field_size and field[reach] == ord("."):
                    inner = reach + 1
            scan.out = kept
        first: uint8_t = peek(scan)
        if scan.in_field:
            if verdict != FIELD_MISSING:
                return FIELD_TWICE
            verdict = SOUND if first == ord('"') else FIELD_NOT_TEXT
        just_opened = first == ord("{") or first == ord("[")
        if just_opened:
            if depth == MAX_NESTING:
                return TOO_DEEP
            closers[depth] = ord("}") if first == ord("{") else ord("]")
            matched[depth] = inner
            depth += 1
            scan.at += 1
        elif take(scan, ord('"')):
            fault = read_string(scan, scan.in_field)
            if fault:
                return fault
            if not scan.in_field:
                scan.out = kept
        elif not take_scalar(scan):
            return MALFORMED
    return verdict if peek(scan) == scan.record_end else CROWDED


@cython.cfunc
def start_scan(window: Buffer, out: Buffer) -> Scan:
    """Scan the start of a record, with a mark put in the slack to stop at."""
    window.data[window.size] = END_MARK
    return Scan(at=window.data, out=out.reserve(window.size), string=cython.NULL, in_field=False, record_end=END_MARK)


def first_record_end(head: Buffer, is_all: bool) -> int:
    """Where the JSON object that opens `head` ends, or 0 if there is none. Unless `is_all`, it may break off."""
    scratch: Buffer = Buffer()
    scan: Scan = start_scan(head, scratch)
    fault: Fault = read_record(cython.address(scan), cython.NULL, 0)
    end: Size = scan.at - head.data
    # The longest token that a break can spoil is -Infinity.
    is_cut: cython.bint = not is_all and end + len("-Infinity") > head.size
    return end if fault in (SOUND, CROWDED) or (fault == MALFORMED and is_cut) else 0


def open_string(window: Buffer, field: bytes) -> tuple[int, bool] | None:
    """If the start of a record breaks off inside a string value: where its content starts, and if it is the field."""
    scratch: Buffer = Buffer()
    scan: Scan = start_scan(window, scratch)
    read_record(cython.address(scan), field, len(field))
    return (scan.string - window.data, scan.in_field) if scan.string else None


def unescape(window: Buffer, out: Buffer, strict: cython.bint) -> tuple[int, int]:
    """Append string content to `out`, up to the closing quote or a fault. Returns that offset and the fault."""
    scan: Scan = start_scan(window, out)
    with cython.nogil:
        fault: Fault = read_string(cython.address(scan), strict)
    out.size = scan.out - out.data
    return scan.at - window.data - (fault == SOUND), fault


@cython.final
@cython.cclass
class Divider:
    """Ends each record of a JSON file with END_MARK, so that threads can share them as they do the lines of JSONL.

        [{"a": 1}, {"a": [2, 3]}]   ->    {"a": 1}| {"a": [2, 3]}|
        {"a": 1} {"a": 2}           ->   {"a": 1}| {"a": 2}|

    It follows only strings and brackets. The rest is checked when a record is read.
    """

    depth: Size
    in_array: cython.bint
    in_string: cython.bint
    after_backslash: cython.bint
    has_begun: cython.bint

    @property
    def is_inside(self) -> bool:
        """Whether the array or an object is still open."""
        return self.depth > 0

    def divide(self, chunk: Buffer) -> Buffer:
        """The next bytes of the file, with their marks. `chunk` is overwritten."""
        marked: Buffer = Buffer(chunk.size)
        mark: uint8_t = END_MARK
        at: cython.pointer[uint8_t] = chunk.data
        end: cython.pointer[uint8_t] = at + chunk.size
        copied: cython.pointer[uint8_t] = at
        with cython.nogil:
            while at < end:
                if self.in_string:
                    at = self.pass_string(at, end)
                    continue
                if self.ends_object(at):
                    marked.append(copied, at + 1 - copied)
                    marked.append(cython.address(mark), 1)
                    copied = at + 1
                at += 1
            marked.append(copied, end - copied)
        return marked

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def pass_string(self, at: cython.pointer[uint8_t], end: Bytes) -> cython.pointer[uint8_t]:
        """Move past the closing quote, or else by a span."""
        at += self.after_backslash
        self.after_backslash = False
        size: Size = min(end - at, SPAN)
        stops: uint64_t = stops_in(at)
        while stops and trailing_zeros(stops) < size:
            index: Size = trailing_zeros(stops)
            if at[index] == ord('"'):
                self.in_string = False
                return at + index + 1
            if at[index] == ord("\\"):
                self.after_backslash = index == size - 1
                stops = without_escape(stops)
            else:
                at[index] = 0
                stops = without_first(stops)
        return at + size

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def ends_object(self, at: cython.pointer[uint8_t]) -> cython.bint:
        """Follow a byte outside strings. The array's own punctuation is replaced, and what cannot stand there too."""
        byte: uint8_t = at[0]
        if is_space(byte):
            return False
        if not self.has_begun and byte == ord("["):
            self.in_array = True
            at[0] = ord(" ")
        elif byte == END_MARK or (self.in_array and not self.depth):
            at[0] = 0
            return False
        self.has_begun = True
        if byte == ord('"'):
            self.in_string = True
        elif byte == ord("{") or byte == ord("["):
            self.depth += 1
        elif self.in_array and self.depth == 1:
            if byte == ord(",") or byte == ord("]"):
                self.depth -= byte == ord("]")
                at[0] = END_MARK
        elif self.depth and (byte == ord("}") or byte == ord("]")):
            self.depth -= 1
            return not self.depth
        return False
