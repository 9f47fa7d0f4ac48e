"""A `str` from a lot of UTF-8, made once at its final size and width.

Python's decoder guesses, and widens a copy whenever a character does not fit. Fresh pages then cost more than decoding.
"""

import mmap

import cython
from cython.cimports.cpython.unicode import PyUnicode_CopyCharacters, PyUnicode_DecodeUTF8, PyUnicode_New
from cython.cimports.libc.stdint import uint8_t
from cython.cimports.posix.mman import madvise
from cython.cimports.textembed.native._buffers import Bytes, Size
from cython.cimports.textembed.native._strings import units_of, width_of
from cython.cimports.textembed.native._utf8 import count_characters, step_back
from cython.cimports.textembed.native._utf8_check import is_utf8

SMALLEST = cython.declare(cython.const[Size], 1 << 21)
# Decoded within the processor's cache.
PART = cython.declare(cython.const[Size], 1 << 14)


def as_text(data: Bytes, size: Size, errors: cython.p_const_char) -> str:
    if size < SMALLEST or (widest := _widest(data, size)) < 0x80 or not is_utf8(data, size):
        return PyUnicode_DecodeUTF8(cython.cast(cython.p_char, data), size, cython.cast(cython.p_char, errors))
    count: Size = count_characters(data, size)
    text: str = PyUnicode_New(count, widest)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        start: cython.size_t = cython.cast(cython.size_t, units_of(cython.cast(cython.pointer[PyObject], text)))
        start -= start % mmap.PAGESIZE
        madvise(
            cython.cast(cython.p_void, start),
            count * width_of(cython.cast(cython.pointer[PyObject], text)),
            mmap.MADV_HUGEPAGE,
        )
    done: Size = 0
    written: Size = 0
    while done < size:
        end: Size = size if size - done <= PART else step_back(data, done + PART)
        part: str = PyUnicode_DecodeUTF8(cython.cast(cython.p_char, data + done), end - done, cython.NULL)
        written += PyUnicode_CopyCharacters(text, written, part, 0, len(part))
        done = end
    return text


@cython.cfunc
@cython.exceptval(check=False)
def _widest(data: Bytes, size: Size) -> cython.int:
    """The last code point of the narrowest kind of `str` that holds the text."""
    highest: uint8_t = 0
    at: Size
    for at in range(size):
        highest = max(highest, data[at])
    return 0x7F if highest < 0x80 else 0xFF if highest < 0xC4 else 0xFFFF if highest < 0xF0 else 0x10FFFF
