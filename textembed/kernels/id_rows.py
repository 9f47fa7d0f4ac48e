"""Rearrange documents of IDs: shorten them, pad them, or shift their ends.

    ids:   | document | document | start of one |        2 or 4 bytes each
    ends:          ends[0]    ends[1]                    int64, in IDs, rising

Every function checks `ends` against `ids` before it uses them.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint16_t, uint32_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textembed.kernels.buffers import Buffer, Bytes, Size, View


@cython.final
@cython.cclass
class Documents:
    """A checked view of IDs and ends. Number `count` is the unfinished document, which may be empty."""

    held: tuple[View, View]
    ids: Bytes
    ends: cython.pointer[cython.const[int64_t]]
    width: Size
    size: Size
    count: Size

    def __init__(self, ids: object, ends: object) -> None:
        numbers: View = View(ids)
        stops: View = View(ends)
        self.held = numbers, stops
        self.width = ids.itemsize
        if self.width not in (2, 4):
            raise ValueError("IDs are 2 or 4 bytes wide")
        self.ids, self.size = numbers.data, numbers.size // self.width
        self.ends, self.count = cython.cast(cython.pointer[cython.const[int64_t]], stops.data), stops.size // 8
        index: Size
        for index in range(self.count + 1):
            if self.length(index) < 0:
                raise ValueError("the ends of documents are out of order")

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def start(self, index: Size) -> int64_t:
        return self.ends[index - 1] if index else 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def length(self, index: Size) -> int64_t:
        return (self.ends[index] if index < self.count else self.size) - self.start(index)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def copy(self, out: Buffer, start: int64_t, count: int64_t) -> cython.int:
        return out.append(self.ids + start * self.width, count * self.width)

    def longest(self, earlier: int64_t) -> int:
        """The most IDs in a document, given that `earlier` ones of the first came in other blocks."""
        most: int64_t = self.length(0) + earlier
        index: Size
        for index in range(1, self.count + 1):
            most = max(most, self.length(index))
        return most

    def truncated(self, limit: int64_t, markers: int64_t, earlier: int64_t) -> tuple[Buffer, Buffer, int]:
        """New IDs and ends, and how many documents were cut. Each keeps its last `markers` IDs."""
        ids: Buffer = Buffer(self.size * self.width)
        ends: Buffer = Buffer(self.count * 8)
        cut: Size = 0
        index: Size
        with cython.nogil:
            for index in range(self.count + 1):
                tail: int64_t = min(markers, self.length(index)) if index < self.count else 0
                body: int64_t = self.length(index) - tail
                self.copy(ids, self.start(index), max(min(body, limit - markers - earlier), 0))
                self.copy(ids, self.start(index) + body, tail)
                if index < self.count:
                    end: int64_t = ids.size // self.width
                    ends.append(cython.address(end), 8)
                    cut += earlier + body + tail > limit
                earlier = 0
        return ids, ends, cut

    def padded(self, columns: int64_t, pad_id: uint32_t) -> tuple[Buffer, Buffer]:
        """A row of `columns` for each finished document, and a mask with 1 for each real ID."""
        if columns < self.longest(0):
            raise ValueError("a document is longer than a row")
        ids: Buffer = Buffer(self.count * columns * self.width)
        mask: Buffer = Buffer(self.count * columns)
        index: Size
        cell: Size
        cells: Size = self.count * columns
        narrow = cython.cast(cython.pointer[uint16_t], ids.data)
        wide = cython.cast(cython.pointer[uint32_t], ids.data)
        with cython.nogil:
            if self.width == 2:
                for cell in range(cells):
                    narrow[cell] = pad_id
            else:
                for cell in range(cells):
                    wide[cell] = pad_id
            memset(mask.data, 0, cells)
            for index in range(self.count):
                row: Size = index * columns
                source = self.ids + self.start(index) * self.width
                memcpy(ids.data + row * self.width, source, self.length(index) * self.width)
                memset(mask.data + row, 1, self.length(index))
        ids.size, mask.size = cells * self.width, cells
        return ids, mask


def shifted(ends: object, amount: int64_t) -> Buffer:
    """The int64 `ends`, each with `amount` added."""
    result: Buffer = Buffer()
    result.extend(ends)
    values = cython.cast(cython.pointer[int64_t], result.data)
    index: Size
    for index in range(result.size // 8):
        values[index] += amount
    return result
