"""Counts for a corpus's statistics: how often each ID occurs, and how many words and characters a text has.

    Histogram.counts:  | int64 for ID 0 | for ID 1 | ... | for ID size - 1 |

An ID past the end is refused before it is counted.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint16_t, uint32_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.native._buffers import Buffer, Size, View
from cython.cimports.textembed.native._intrinsics import is_continuation

# Sums of this many bytes fit a byte, which lets the compiler add 16 at a time.
STRIDE = cython.declare(Size, 240)

Id = cython.fused_type(uint16_t, uint32_t)


@cython.final
@cython.cclass
class Histogram:
    """How often each of `size` IDs has been added. One instance per thread."""

    counts = cython.declare(Buffer, visibility="readonly")
    size: Size

    def __init__(self, size: Size) -> None:
        self.size = size
        self.counts = Buffer()
        self.counts.resize(size * cython.sizeof(int64_t))
        memset(self.counts.data, 0, self.counts.size)

    def add(self, ids: object) -> None:
        """Count a memoryview of uint16 or uint32 IDs."""
        view: View = View(ids)
        counts = cython.cast(cython.pointer[int64_t], self.counts.data)
        is_narrow: cython.bint = ids.itemsize == 2
        fits: cython.bint
        with cython.nogil:
            if is_narrow:
                fits = count_ids(cython.cast(cython.pointer[uint16_t], view.data), view.size // 2, counts, self.size)
            else:
                fits = count_ids(cython.cast(cython.pointer[uint32_t], view.data), view.size // 4, counts, self.size)
        if not fits:
            raise ValueError("an ID lies past the end of the histogram")

    def absorb(self, other: Histogram) -> None:
        counts = cython.cast(cython.pointer[int64_t], self.counts.data)
        more = cython.cast(cython.pointer[int64_t], other.counts.data)
        id: Size
        for id in range(min(self.size, other.size)):
            counts[id] += more[id]

    def distinct(self) -> Size:
        """How many IDs have occurred."""
        found: Size = 0
        for count in cython.cast(cython.pointer[int64_t], self.counts.data)[: self.size]:
            found += count > 0
        return found

    def reaching(self, least: int64_t) -> list[int]:
        """The IDs that have occurred at least this often."""
        counts = cython.cast(cython.pointer[int64_t], self.counts.data)
        id: Size
        found = []
        for id in range(self.size):
            if counts[id] >= least:
                found.append(id)
        return found


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def count_ids(ids: cython.pointer[Id], length: Size, counts: cython.pointer[int64_t], size: Size) -> cython.bint:
    at: Size
    for at in range(length):
        if ids[at] >= size:
            return False
        counts[ids[at]] += 1
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_space(byte: uint8_t) -> uint8_t:
    """ASCII whitespace: a space, or tab to carriage return."""
    return (byte == ord(" ")) | (cython.cast(uint8_t, byte - ord("\t")) <= ord("\r") - ord("\t"))


def count_words(text: object, ends: object) -> tuple[int, int]:
    """The words (runs without ASCII whitespace) and the characters of UTF-8 documents that end at int64 `ends`."""
    view: View = View(text)
    bounds: View = View(ends)
    data = view.data
    end = cython.cast(cython.pointer[cython.const[int64_t]], bounds.data)
    if view.size == 0:
        return 0, 0
    words: Size = not is_space(data[0])
    characters: Size = 1
    start: Size = 1
    at: Size
    previous: int64_t = 0
    with cython.nogil:
        while start < view.size:
            new_words: uint8_t = 0
            new_characters: uint8_t = 0
            for at in range(start, min(start + STRIDE, view.size)):
                new_words += is_space(data[at - 1]) & (is_space(data[at]) ^ 1)
                new_characters += not is_continuation(data[at])
            words += new_words
            characters += new_characters
            start += STRIDE
        # Two documents that touch looked like one word.
        for at in range(bounds.size // 8):
            if previous < end[at] < view.size:
                previous = end[at]
                words += not (is_space(data[previous - 1]) | is_space(data[previous]))
    return words, characters
