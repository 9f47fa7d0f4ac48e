"""Rows of float32 to and from decimal text, whatever the locale.

    ring 0.25 -1.5e-3 7          a word, which may hold spaces, and then numbers; spaces or tabs part them

A printed number has the fewest digits that read back as the same float32. Reading never passes a line's end.
"""

import cython
from cython.cimports.libc.math import fabs, isfinite, isnan, pow, signbit
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View

# The highest power of ten that a double holds exactly.
EXACT_POWER = cython.declare(cython.int, 22)
POWERS = cython.declare(cython.double[23], [float(10**exponent) for exponent in range(23)])
# Digits past this mantissa cannot change a float32.
FULL_MANTISSA = cython.declare(uint64_t, 10**18)
# A float32 always keeps 6 digits, and never needs more than 9.
FEWEST_DIGITS = cython.declare(cython.int, 6)
MOST_DIGITS = cython.declare(cython.int, 9)
# A sign, "0.", eleven zeros, nine digits and a separator.
LONGEST_NUMBER = cython.declare(Size, 24)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_blank(byte: uint8_t) -> cython.bint:
    return byte == ord(" ") or byte == ord("\t") or byte == ord("\r") or byte == ord("\n")


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_digit(byte: uint8_t) -> cython.bint:
    return cython.cast(uint8_t, byte - ord("0")) < 10


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip(at: Bytes, end: Bytes, blanks: cython.bint) -> Bytes:
    while at < end and is_blank(at[0]) == blanks:
        at += 1
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_number(at: Bytes, end: Bytes, value: cython.p_float) -> Bytes:
    """Read the field at `at`, which is before `end`. Return its end, or NULL unless it is a finite number."""
    negative: cython.int = at[0] == ord("-")
    at += negative | (at[0] == ord("+"))
    mantissa: uint64_t = 0
    exponent: int64_t = 0
    start: Bytes = at
    while at < end and is_digit(at[0]):
        if mantissa < FULL_MANTISSA:
            mantissa = mantissa * 10 + at[0] - ord("0")
        else:
            exponent += 1
        at += 1
    if at < end and at[0] == ord("."):
        at += 1
        start += 1
        while at < end and is_digit(at[0]):
            if mantissa < FULL_MANTISSA:
                mantissa = mantissa * 10 + at[0] - ord("0")
                exponent -= 1
            at += 1
    if at == start:
        return cython.NULL
    if at + 1 < end and at[0] | 0x20 == ord("e"):
        direction: cython.int = -1 if at[1] == ord("-") else 1
        at += 2 if at[1] == ord("-") or at[1] == ord("+") else 1
        start = at
        written: int64_t = 0
        while at < end and is_digit(at[0]):
            written = min(written * 10 + at[0] - ord("0"), 1 << 30)
            at += 1
        exponent += direction * written
    if at == start or (at < end and not is_blank(at[0])):
        return cython.NULL
    size: cython.double = mantissa
    if -EXACT_POWER <= exponent <= 0:
        size /= POWERS[-exponent]
    elif mantissa:
        size *= pow(10, exponent)
    value[0] = size * (1 - 2 * negative)
    return at if isfinite(value[0]) else cython.NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def read_row(at: Bytes, end: Bytes, words: Buffer, values: Buffer) -> Size:
    """Append a line's word and numbers. Return how many numbers it has, or 0 if other text follows the first."""
    row = cython.cast(cython.p_float, values.reserve(2 * (end - at) + 4))
    word: Bytes = at
    word_end: Bytes = skip(at, end, False)
    at = skip(word_end, end, True)
    count: Size = 0
    while at < end:
        after: Bytes = read_number(at, end, row + count)
        if after:
            count += 1
        elif count:
            return 0
        else:
            word_end = after = skip(at, end, False)
        at = skip(after, end, True)
    words.append(word, word_end - word)
    words.append(b"\n", 1)
    values.size += 4 * count
    return count


def read_rows(text: object, ends: object, first: Size, width: Size) -> tuple[Buffer, Buffer, int]:
    """Read the lines from number `first` on, where `ends` (int64) says that they end. Blank ones are passed over.

    Return their words, each followed by a newline; their numbers; and the first line that has not `width`
    numbers, or -1. Reading stops after that line.
    """
    source: View = View(text)
    end_view: View = View(ends)
    stops = cython.cast(cython.pointer[cython.const[int64_t]], end_view.data)
    words: Buffer = Buffer()
    values: Buffer = Buffer(source.size)
    bad: Size = -1
    line: Size
    with cython.nogil:
        for line in range(max(first, 0), end_view.size // 8):
            start: int64_t = stops[line - 1] if line else 0
            if not 0 <= start <= stops[line] <= source.size:
                raise ValueError("the lines' ends must rise, and stay within the text")
            end: Bytes = source.data + stops[line]
            at: Bytes = skip(source.data + start, end, True)
            if at < end and read_row(at, end, words, values) != width:
                bad = line
                break
    return words, values, bad


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def print_rare_number(value: cython.float, out: cython.pointer[uint8_t]) -> Size:
    """Spelled as Python's `json` and `float` both read it.

    It stands apart because a function with a Python object in it takes the GIL on every call.
    """
    spelled: bytes = b"%.9g" % value
    if not isfinite(value):
        spelled = b"NaN" if isnan(value) else b"Infinity" if value > 0 else b"-Infinity"
    memcpy(out, cython.cast(cython.p_char, spelled), len(spelled))
    return len(spelled)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def print_number(value: cython.float, out: cython.pointer[uint8_t]) -> Size:
    size: cython.double = fabs(value)
    if size != 0 and not 1e-12 < size < 1e6:
        return print_rare_number(value, out)
    decimals: cython.int = 0
    while size and size * POWERS[decimals] < POWERS[FEWEST_DIGITS - 1]:
        decimals += 1
    digits: uint64_t = 0
    precision: cython.int
    for precision in range(FEWEST_DIGITS, MOST_DIGITS + 1):
        digits = cython.cast(int64_t, size * POWERS[decimals] + 0.5)
        if cython.cast(cython.float, digits / POWERS[decimals]) == size or precision == MOST_DIGITS:
            break
        decimals += 1
    while decimals and digits % 10 == 0:
        digits //= 10
        decimals -= 1
    whole: cython.int = 1
    while size >= POWERS[whole]:
        whole += 1
    out[0] = ord("-")
    length: Size = (signbit(value) != 0) + whole + (decimals + 1 if decimals else 0)
    at: cython.pointer[uint8_t] = out + length
    place: cython.int
    for place in range(decimals + whole):
        if place == decimals and decimals:
            at -= 1
            at[0] = ord(".")
        at -= 1
        at[0] = ord("0") + digits % 10
        digits //= 10
    return length


def print_rows(values: object, width: Size, separator: bytes, row_end: bytes) -> bytes:
    """Each `width` float32 values, with the one-byte `separator` between them and `row_end` after them."""
    source: View = View(values)
    ending: View = View(row_end)
    if width < 1 or source.size % (4 * width) or len(separator) != 1:
        raise ValueError("expected whole rows and a separator of one byte")
    numbers = cython.cast(cython.p_const_float, source.data)
    between: uint8_t = separator[0]
    text: Buffer = Buffer(3 * source.size)
    row: Size
    c: Size
    with cython.nogil:
        for row in range(source.size // (4 * width)):
            at: cython.pointer[uint8_t] = text.reserve(width * LONGEST_NUMBER)
            for c in range(width):
                at += print_number(numbers[row * width + c], at)
                at[0] = between
                at += 1
            text.size = at - 1 - text.data
            text.append(ending.data, ending.size)
    return bytes(text)
