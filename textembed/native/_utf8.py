"""Characters of UTF-8 text.

    0xxxxxxx    110xxxxx 10xxxxxx    1110xxxx 10xxxxxx 10xxxxxx    11110xxx 10xxxxxx 10xxxxxx 10xxxxxx

`is_utf8` validates text where it enters. The rest check nothing, and take every position to be at a character's edge.
Other kernels reach these functions through a pointer: a hot loop deals with ASCII itself.
"""

import cython
from cython.cimports.libc.stdint import int8_t, uint8_t, uint32_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textembed.native._buffers import Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import is_continuation

# Short enough that a stray accent in English text slows little around it.
STRIDE = cython.declare(cython.const[Size], 256)
REACH = cython.declare(cython.const[Size], 3)


def decode(at: Bytes) -> Character:
    """The code point that starts at `at`, and its width in bytes."""
    lead: uint32_t = at[0]
    if lead < 0x80:
        return Character(lead, 1)
    if lead < 0xE0:
        return Character((lead & 0x1F) << 6 | at[1] & 0x3F, 2)
    if lead < 0xF0:
        return Character((lead & 0x0F) << 12 | (at[1] & 0x3F) << 6 | at[2] & 0x3F, 3)
    return Character((lead & 0x07) << 18 | (at[1] & 0x3F) << 12 | (at[2] & 0x3F) << 6 | at[3] & 0x3F, 4)


def encode(code: uint32_t, into: cython.pointer[uint8_t]) -> cython.int:
    """Write a code point, and return its width in bytes."""
    if code < 0x80:
        into[0] = code
        return 1
    width: cython.int = 2 + (code >= 0x800) + (code >= 0x10000)
    index: cython.int
    for index in range(width - 1, 0, -1):
        into[index] = 0x80 | code & 0x3F
        code >>= 6
    leading_ones: uint8_t = 0xFF00 >> width & 0xFF
    into[0] = leading_ones | code
    return width


def step_back(text: Bytes, position: Size) -> Size:
    """Where the character starts that holds the byte before `position`, which is above 0."""
    position -= 1
    while is_continuation(text[position]):
        position -= 1
    return position


def count_characters(text: Bytes, size: Size) -> Size:
    count: Size = 0
    index: Size
    for index in range(size):
        count += not is_continuation(text[index])
    return count


def is_white_space(code: uint32_t) -> cython.bint:
    """Unicode's White_Space."""
    if code < 0x80:
        return code == 0x20 or 0x09 <= code <= 0x0D
    return 0x2000 <= code <= 0x200A or code in (0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


def skip_white_space(text: Bytes, position: Size, end: Size) -> Size:
    """Where the white space at `position` ends, at `end` at the latest."""
    while position < end:
        character: Character = decode(text + position)
        if not is_white_space(character.code):
            break
        position += character.width
    return position


def skip_white_space_back(text: Bytes, position: Size, start: Size) -> Size:
    """Where the white space before `position` starts, at `start` at the earliest."""
    while position > start:
        previous: Size = step_back(text, position)
        if not is_white_space(decode(text + previous).code):
            break
        position = previous
    return position


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_ascii(text: Bytes, size: Size) -> cython.bint:
    seen: uint8_t = 0
    at: Size
    for at in range(size):
        seen |= text[at]
    return seen < 0x80


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def has_fault(text: Bytes, size: Size) -> cython.bint:
    """Judge each of `size` bytes by the REACH bytes before it, with no state and no branch, so that it vectorises.

    A byte must be a continuation exactly when the first byte of a long enough character is that far back. As signed
    numbers the continuations, 0x80 to 0xBF, are the lowest of all, so one comparison tests a range of them.
    """
    faults: uint8_t = 0
    at: Size
    for at in range(size):
        byte: uint8_t = text[at]
        first: uint8_t = text[at - 1]
        signed: int8_t = byte
        expected: uint8_t = (first >= 0xC0) | (text[at - 2] >= 0xE0) | (text[at - 3] >= 0xF0)
        below_a0: uint8_t = signed < -0x60
        below_90: uint8_t = signed < -0x70
        overlong: uint8_t = ((byte & 0xFE) == 0xC0) | ((first == 0xE0) & below_a0) | ((first == 0xF0) & below_90)
        surrogate: uint8_t = (first == 0xED) & (below_a0 ^ 1)
        too_large: uint8_t = (byte >= 0xF5) | ((first == 0xF4) & (below_90 ^ 1))
        faults |= (expected ^ (signed < -0x40)) | overlong | surrogate | too_large
    return faults


def is_utf8(text: Bytes, size: Size) -> cython.bint:
    """The text is taken to have ASCII on both sides, so a character that is cut off at either end is a fault."""
    edge = cython.declare(uint8_t[8])
    rim: Size = min(size, REACH)
    memset(edge, 0, 8)
    memcpy(edge + REACH, text, rim)
    if has_fault(edge + REACH, rim):
        return False
    at: Size = rim
    while at + STRIDE <= size:
        if (text[at - 1] >= 0x80 or not is_ascii(text + at, STRIDE)) and has_fault(text + at, STRIDE):
            return False
        at += STRIDE
    if has_fault(text + at, size - at):
        return False
    memset(edge, 0, 8)
    memcpy(edge + REACH - rim, text + size - rim, rim)
    return not has_fault(edge + REACH, 1)


def is_valid(data: object) -> bool:
    """Whether a contiguous object holds whole, valid UTF-8."""
    view: View = View(data)
    with cython.nogil:
        valid: cython.bint = is_utf8(view.data, view.size)
    return valid
