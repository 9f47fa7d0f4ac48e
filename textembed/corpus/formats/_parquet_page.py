"""Find the strings in a decompressed page of Parquet, without copying them.

    plain values:       | size, 4 bytes | text | size | text | ...
    dictionary values:  | bit width, 1 byte | runs of indices into the dictionary's page |

A null has no value. Where a column may have nulls, its levels are runs of 1 for a value and 0 for a null.
"""

from typing import Any

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View


@cython.final
@cython.cclass
class Runs:
    """Numbers of `width` bits. A run repeats one number, or packs groups of eight, lowest bit first."""

    data: View
    # The next bit to read.
    at: Size
    width: cython.int
    left: uint64_t
    is_packed: cython.bint
    repeated: uint64_t

    def __init__(self, data: object, width: cython.int) -> None:
        if width > 32:
            raise ValueError("a page is damaged")
        self.data = View(data)
        self.width = width

    @cython.cfunc
    def bits(self, count: cython.int) -> uint64_t:
        if self.at + count > 8 * self.data.size:
            raise ValueError("a page is damaged")
        number: uint64_t = 0
        index: Size
        for index in range((self.at + count + 7) // 8 - 1, self.at // 8 - 1, -1):
            number = number << 8 | self.data.data[index]
        number = (number >> self.at % 8) & ((cython.cast(uint64_t, 1) << count) - 1)
        self.at += count
        return number

    @cython.cfunc
    def next(self) -> uint64_t:
        shift: cython.int
        while not self.left:
            head: uint64_t = 0
            for shift in range(0, 35, 7):
                head |= self.bits(7) << shift
                if not self.bits(1):
                    break
            self.is_packed = head & 1
            self.left = 8 * (head >> 1) if self.is_packed else head >> 1
            if not self.is_packed:
                self.repeated = self.bits((self.width + 7) // 8 * 8)
        self.left -= 1
        return self.bits(self.width) if self.is_packed else self.repeated


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def little_endian(at: Bytes) -> int64_t:
    return at[0] | at[1] << 8 | at[2] << 16 | cython.cast(int64_t, at[3]) << 24


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def item(numbers: View, index: Size) -> int64_t:
    return cython.cast(cython.pointer[int64_t], numbers.data)[index]


def find_cells(values: Any, count: Size, levels: object, dictionary: Any) -> tuple[Any, Any, Any, Any]:
    """The fields of `Cells` for `count` rows. If the values are indices, `dictionary` is the cells that they name."""
    page: View = View(values)
    starts: Buffer = Buffer()
    offsets: Buffer = Buffer()
    present: Buffer = Buffer()
    nulls: Runs | None = None if levels is None else Runs(levels, 1)
    indices: Runs | None = None if dictionary is None else Runs(values[1:], page.data[0] if page.size else 0)
    known_starts: View = View(b"" if dictionary is None else dictionary.starts)
    known_offsets: View = View(b"" if dictionary is None else dictionary.offsets)
    known: uint64_t = max(min(known_starts.size, known_offsets.size - 8), 0) // 8
    at: int64_t = 0
    total: int64_t = 0
    offsets.append(cython.address(total), 8)
    for _ in range(count):
        start: int64_t = 0
        has_value: uint8_t = nulls is None or nulls.next() != 0
        if has_value and indices is not None:
            index: uint64_t = indices.next()
            if index >= known:
                raise ValueError("a page is damaged")
            start = item(known_starts, index)
            total += item(known_offsets, index + 1) - item(known_offsets, index)
        elif has_value:
            start = at + 4
            if start > page.size or (at := start + little_endian(page.data + at)) > page.size:
                raise ValueError("a page is damaged")
            total += at - start
        starts.append(cython.address(start), 8)
        offsets.append(cython.address(total), 8)
        present.append(cython.address(has_value), 1)
    text = values if dictionary is None else dictionary.text
    return text, memoryview(starts).cast("q"), memoryview(offsets).cast("q"), memoryview(present)
