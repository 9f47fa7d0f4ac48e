"""IDs as decimal text: print documents of them, and parse them as people paste them. Also, their text as JSON.

Printing looks up four digits at a time, and stores eight bytes whatever the number's length:

    1169  ->  DIGITS[0] DIGITS[1169]  =  0 0 0 0 1 1 6 9  ->  shift out the zeros, add "0" to each  ->  "1169...."
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import trailing_zeros, unlikely

Id = cython.fused_type(uint16_t, uint32_t)
# Punctuation of up to 8 bytes, stored at a fixed width.
Punctuation = cython.struct(word=uint64_t, size=Size)

ZEROS = cython.declare(cython.const[uint64_t], 0x3030303030303030)
LARGEST_ID = cython.declare(cython.const[uint64_t], 0xFFFFFFFF)
LONGEST_NUMBER = cython.declare(cython.const[Size], 10)
DIGITS = cython.declare(uint32_t[10000])
_number = cython.declare(uint32_t)
for _number in range(10000):
    DIGITS[_number] = _number // 1000 | _number // 100 % 10 << 8 | _number // 10 % 10 << 16 | _number % 10 << 24


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def put_digits(out: cython.pointer[uint8_t], number: uint32_t, trim: cython.bint) -> cython.pointer[uint8_t]:
    """Write a number below 10^8, with its leading zeros unless `trim`."""
    digits: uint64_t = DIGITS[number // 10000] | cython.cast(uint64_t, DIGITS[number % 10000]) << 32
    # The first digit is the lowest byte, so leading zeros are trailing zero bits. The last digit always stays.
    last_digit: uint64_t = cython.cast(uint64_t, 1) << 56
    zero_bits: cython.int = trailing_zeros(digits | last_digit) & ~7 if trim else 0
    digits = (digits | ZEROS) >> zero_bits
    memcpy(out, cython.address(digits), 8)
    return out + 8 - (zero_bits >> 3)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def put_punctuation(out: cython.pointer[uint8_t], punctuation: Punctuation) -> cython.pointer[uint8_t]:
    memcpy(out, cython.address(punctuation.word), 8)
    return out + punctuation.size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def put_ids(
    out: cython.pointer[uint8_t], ids: cython.pointer[Id], count: Size, separator: Punctuation
) -> cython.pointer[uint8_t]:
    index: Size
    for index in range(count):
        number: uint32_t = ids[index]
        if unlikely(number >= 100_000_000):
            out = put_digits(put_digits(out, number // 100_000_000, True), number % 100_000_000, False)
        else:
            out = put_digits(out, number, True)
        out = put_punctuation(out, separator)
    return out - separator.size if count else out


@cython.cfunc
def as_punctuation(text: bytes) -> Punctuation:
    if len(text) > 8:
        raise ValueError("punctuation is at most 8 bytes long")
    return Punctuation(word=int.from_bytes(text, "little"), size=len(text))


def print_documents(ids: object, ends: object, separator: bytes, boundary: bytes) -> Buffer:
    """`separator` goes between two IDs of a document, and `boundary` at each of the int64 `ends`."""
    numbers: View = View(ids)
    stops: View = View(ends)
    width: Size = ids.itemsize
    if width not in (2, 4):
        raise ValueError("IDs are 2 or 4 bytes wide")
    count: Size = numbers.size // width
    documents: Size = stops.size // 8
    between: Punctuation = as_punctuation(separator)
    after: Punctuation = as_punctuation(boundary)
    room: Size = count * (LONGEST_NUMBER * width // 4 + between.size) + documents * after.size
    # Rounded up, so that the memory that one block frees fits the next.
    step: Size = 1 if room < 1 << 17 else 1 << 19
    text: Buffer = Buffer((room // step + 1) * step)
    out: cython.pointer[uint8_t] = text.data
    start: int64_t = 0
    index: Size
    with cython.nogil:
        for index in range(documents + 1):
            end: int64_t = cython.cast(cython.pointer[int64_t], stops.data)[index] if index < documents else count
            if not start <= end <= count:
                with cython.gil:
                    raise ValueError("the ends of documents are out of order")
            if width == 2:
                out = put_ids(out, cython.cast(cython.pointer[uint16_t], numbers.data) + start, end - start, between)
            else:
                out = put_ids(out, cython.cast(cython.pointer[uint32_t], numbers.data) + start, end - start, between)
            if index < documents:
                out = put_punctuation(out, after)
            start = end
    text.size = out - text.data
    return text


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_separator(byte: uint8_t) -> cython.bint:
    return byte == ord(" ") or byte == ord(",") or byte == ord("\t") or byte == ord("\r")


@cython.final
@cython.cclass
class IdParser:
    """Parses a stream, a window at a time. A document is a line, or else each innermost [list], however it wraps."""

    line = cython.declare(int64_t, visibility="readonly")
    depth = cython.declare(int64_t, visibility="readonly")
    # Whether IDs have been read since the last document ended.
    unfinished = cython.declare(cython.bint, visibility="readonly")
    among_lists: cython.bint
    line_has_list: cython.bint
    in_innermost: cython.bint

    def __init__(self) -> None:
        self.line = 1

    def parse(self, window: Buffer, last: cython.bint) -> tuple[Buffer, Buffer, int]:
        """The uint32 IDs, the int64 ends, and the offset of a fault, of a number that may go on, or of the end."""
        ids: Buffer = Buffer(2 * window.size + 4)
        ends: Buffer = Buffer()
        out = cython.cast(cython.pointer[uint32_t], ids.data)
        count: int64_t = 0
        at: cython.pointer[uint8_t] = window.data
        end: cython.pointer[uint8_t] = at + window.size
        end[0] = 0  # in the slack; it stops the scan
        with cython.nogil:
            while True:
                if ord("0") <= at[0] <= ord("9"):
                    after: cython.pointer[uint8_t] = at
                    number: uint64_t = 0
                    while ord("0") <= after[0] <= ord("9"):
                        number = number * 10 + after[0] - ord("0")
                        after += 1
                    # A leading zero is the sign of 1,024 written for one number.
                    if after - at > LONGEST_NUMBER or number > LARGEST_ID or (at[0] == ord("0") and after - at > 1):
                        break
                    if after[0] != ord(" ") and not (last if after == end else self.may_follow_number(after)):
                        break
                    if self.line_has_list and not self.in_innermost:
                        break
                    out[count] = cython.cast(uint32_t, number)
                    count += 1
                    self.unfinished = True
                    at = after + (after[0] == ord(" "))
                elif at[0] == ord("\r") and at[1] != ord("\n"):
                    if at + 1 == end and not last:
                        break
                    self.punctuate(ord("\n"), ends, count)
                    at += 1
                elif is_separator(at[0]):
                    at += 1
                elif at[0] == 0xC2 and at[1] == 0xA0 and at + 1 < end:  # a no-break space, from a web page
                    at += 2
                elif self.punctuate(at[0], ends, count):
                    at += 1
                else:
                    break
            if last and at == end and self.unfinished and not self.depth:
                self.finish(ends, count)
        ids.size = 4 * count
        return ids, ends, at - window.data

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def may_follow_number(self, at: cython.pointer[uint8_t]) -> cython.bint:
        return is_separator(at[0]) or at[0] == ord("\n") or at[0] == ord("]") or at[0] == ord(")") or at[0] == 0xC2

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def punctuate(self, byte: uint8_t, ends: Buffer, count: int64_t) -> cython.int:
        """Act on a newline or a bracket. 0 for another byte, or for a bracket that is out of place."""
        if byte == ord("\n"):
            self.line += 1
            # Among lists, a blank line is only spacing.
            if not self.depth and (self.unfinished or not self.among_lists):
                self.among_lists = False
                self.finish(ends, count)
            self.line_has_list = self.depth > 0
        elif (byte == ord("[") or byte == ord("(")) and not self.unfinished:
            self.depth += 1
            self.among_lists = self.line_has_list = self.in_innermost = True
        elif (byte == ord("]") or byte == ord(")")) and self.depth:
            self.depth -= 1
            if self.in_innermost:
                self.finish(ends, count)
            self.in_innermost = False
        else:
            return 0
        return 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def finish(self, ends: Buffer, count: int64_t) -> cython.int:
        self.unfinished = False
        return ends.append(cython.address(count), 8)


LONGEST_ESCAPE = cython.declare(cython.const[Size], 6)
# For each byte: what stands for it, and in the last of 8 bytes its length. So each byte is one store, with no branch.
WRITTEN = cython.declare(uint8_t[2048])


def _fill_escapes() -> None:
    escapes = {code: b"\\u%04x" % code for code in range(0x20)}
    escapes |= {code: b"\\%c" % letter for code, letter in zip(b'\b\f\n\r\t"\\', b'bfnrt"\\', strict=True)}
    for code in range(256):
        written: bytes = escapes.get(code, bytes([code]))
        memcpy(WRITTEN + 8 * cython.cast(Size, code), cython.cast(cython.p_char, written), len(written))
        WRITTEN[8 * code + 7] = len(written)


_fill_escapes()


def escaped(text: bytes) -> bytes:
    """What `json.dumps(text, ensure_ascii=False)` puts between the quotes. `chunk` gains 20% by it."""
    out: Buffer = Buffer()
    end = out.reserve(LONGEST_ESCAPE * len(text) + 8)
    byte: uint8_t
    for byte in cython.cast(Bytes, text)[: len(text)]:
        memcpy(end, WRITTEN + 8 * byte, 8)
        end += WRITTEN[8 * byte + 7]
    return out.data[: end - out.data]
