"""Lay Python strings end to end as UTF-8, reading their own storage, so that none is left with a cached copy.

Only gathering them needs the GIL. They are immutable and the batch keeps them alive, so writing runs without it.
"""

from collections.abc import Iterator
from typing import Any

import cython
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.unicode import PyUnicode_GetLength
from cython.cimports.libc.stdint import int64_t, uint8_t, uint16_t, uint32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textembed.native._buffers import Buffer, Size
from cython.cimports.textembed.native._intrinsics import likely
from cython.cimports.textembed.native._utf8 import encode

# What a document costs besides its text, so that a block of empty strings is bounded too.
DOCUMENT_COST = cython.declare(cython.const[Size], 8)
# Characters that are tested for ASCII together, and then narrowed in one vector step.
GROUP = cython.declare(cython.const[Size], 16)
# For each character below U+10000 that has been met: its UTF-8, and in the top byte its width. Looking that up has no
# branch to mispredict, which gains 7% on mixed scripts. Threads that fill an entry at once store the same character.
ENCODED = cython.declare(uint32_t[0x10000])
Unit = cython.fused_type(uint8_t, uint16_t, uint32_t)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def put_units(out: cython.pointer[uint8_t], units: cython.pointer[Unit], count: Size) -> cython.pointer[uint8_t]:
    narrow = cython.declare(uint8_t[16])
    at: Size
    while count:
        size: Size = min(count, GROUP)
        seen: Unit = 0x80
        if size == GROUP:
            seen = 0
            for at in range(GROUP):
                seen |= units[at]
                narrow[at] = cython.cast(uint8_t, units[at])
        if seen < 0x80:
            memcpy(out, narrow, GROUP)
            out += GROUP
        else:
            for at in range(size):
                code: uint32_t = units[at]
                known: uint32_t = ENCODED[code] if code < 0x10000 else 0
                if likely(known):
                    memcpy(out, cython.address(known), 4)
                    out += known >> 24
                elif 0xD800 <= code < 0xE000:
                    return cython.NULL
                else:
                    width: uint32_t = encode(code, out)
                    if code < 0x10000:
                        ENCODED[code] = out[0] | out[1] << 8 | out[2] << 16 | width << 24
                    out += width
        units += size
        count -= size
    return out


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def put_string(out: cython.pointer[uint8_t], text: cython.pointer[PyObject]) -> cython.pointer[uint8_t]:
    """Write a `str`, and return where it ends. NULL if it has a surrogate."""
    units: cython.p_const_void = units_of(text)
    count: Size = length_of(text)
    width: cython.int = width_of(text)
    if is_ascii(text):
        return cython.cast(cython.pointer[uint8_t], memcpy(out, units, count)) + count
    if width == 1:
        return put_units(out, cython.cast(cython.pointer[uint8_t], units), count)
    if width == 2:
        return put_units(out, cython.cast(cython.pointer[uint16_t], units), count)
    return put_units(out, cython.cast(cython.pointer[uint32_t], units), count)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def most_bytes(text: cython.pointer[PyObject]) -> Size:
    return length_of(text) * (1 if is_ascii(text) else min(width_of(text) + 1, 4))


def write_utf8(out: Buffer, string: Any) -> cython.int:
    """Replace the buffer's bytes with those of a `str`."""
    text = cython.cast(cython.pointer[PyObject], string)
    out.size = 0
    end = put_string(out.reserve(most_bytes(text)), text)
    if not end:
        str.encode(string)  # raises, and says where
    out.size = end - out.data
    return 0


@cython.final
@cython.cclass
class StringBatch:
    """The next strings of an iterator, about `goal` characters in all.

    The first item that is longer than `longest`, or is no string, ends the batch and is left in `held`.
    """

    strings: list[str]
    room: Size
    held = cython.declare(list, visibility="readonly")

    def __init__(self, items: object, goal: Size, longest: Size) -> None:
        self.strings = []
        self.held = []
        for item in items:
            length: Size = PyUnicode_GetLength(item) if isinstance(item, str) else -1
            if not 0 <= length <= longest:
                self.held.append(item)
                break
            self.strings.append(item)
            self.room += most_bytes(cython.cast(cython.pointer[PyObject], item))
            goal -= length + DOCUMENT_COST
            if goal <= 0:
                break

    def __len__(self) -> Size:
        return len(self.strings)

    def __iter__(self) -> "Iterator[str]":
        return iter(self.strings.copy())

    def write(self) -> tuple[Buffer, Buffer]:
        """The text, and its int64 ends. They stop short before a string that has a surrogate."""
        count: Size = len(self.strings)
        text: Buffer = Buffer(self.room)
        ends: Buffer = Buffer(count * 8)
        strings: cython.pointer[PyObject] = cython.cast(cython.pointer[PyObject], self.strings)
        out: cython.pointer[uint8_t] = text.data
        index: Size
        with cython.nogil:
            for index in range(count):
                out = put_string(out, item_of(strings, index))
                if out == cython.NULL:
                    break
                text.size = out - text.data
                cython.cast(cython.pointer[int64_t], ends.data)[index] = text.size
                ends.size += 8
        return text, ends
