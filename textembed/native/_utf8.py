"""Characters of UTF-8 text.

    0xxxxxxx    110xxxxx 10xxxxxx    1110xxxx 10xxxxxx 10xxxxxx    11110xxx 10xxxxxx 10xxxxxx 10xxxxxx

Text is validated where it enters, so nothing is checked here, and every position is at the edge of a character.
Other kernels reach these functions through a pointer: a hot loop deals with ASCII itself.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t
from cython.cimports.textembed.native._buffers import Bytes, Size
from cython.cimports.textembed.native._intrinsics import is_continuation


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
