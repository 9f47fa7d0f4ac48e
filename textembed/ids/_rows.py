"""Rearrange documents of IDs: shorten them, pair them, pad them, or shift their ends.

    ids:   | document | document | start of one |        2 or 4 bytes each
    ends:          ends[0]    ends[1]                    int64, in IDs, rising

Every function checks `ends` against `ids` before it uses them.
"""

from __future__ import annotations

import cython
from cython.cimports.libc.stdint import int64_t, uint16_t, uint32_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View

# In a template for pairs, these stand for the two texts.
FIRST_TEXT, SECOND_TEXT = -1, -2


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

    def truncated(self, limit: int64_t, head: int64_t) -> tuple[Buffer, Buffer, int]:
        """New IDs and ends, and how many documents were cut. Each is cut after its first `head` IDs."""
        if not 0 <= head <= limit:
            raise ValueError("more IDs are to be kept than there is room for")
        ids: Buffer = Buffer(self.size * self.width)
        ends: Buffer = Buffer(self.count * 8)
        cut: Size = 0
        index: Size
        with cython.nogil:
            for index in range(self.count):
                front: int64_t = min(self.length(index), head)
                back: int64_t = min(self.length(index), limit) - front
                self.copy(ids, self.start(index), front)
                self.copy(ids, self.ends[index] - back, back)
                end: int64_t = ids.size // self.width
                ends.append(cython.address(end), 8)
                cut += self.length(index) > limit
        return ids, ends, cut

    def paired(
        self, seconds: Documents, template: object, room: int64_t, cut_left: cython.bint
    ) -> tuple[Buffer, Buffer, Buffer, int]:
        """The IDs, ends and uint32 types of each document joined to its second, and how many pairs were cut.

        `template` has two int64 for each item: a marker's ID, FIRST_TEXT or SECOND_TEXT, and then its type.
        The two texts have `room` IDs between them.
        """
        if seconds.count != self.count or seconds.width != self.width or room < 0:
            raise ValueError("these documents do not make pairs")
        view: View = View(template)
        items = cython.cast(cython.pointer[cython.const[int64_t]], view.data)
        first_text: int64_t = FIRST_TEXT
        ids: Buffer = Buffer((self.size + seconds.size) * self.width)
        ends: Buffer = Buffer(self.count * 8)
        types: Buffer = Buffer()
        cut: Size = 0
        index: Size
        item: Size
        with cython.nogil:
            for index in range(self.count):
                first: int64_t = self.length(index)
                second: int64_t = seconds.length(index)
                if first + second > room:
                    cut += 1
                    shorter: int64_t = min(first, second, room // 2)
                    first, second = (room - shorter, shorter) if first > second else (shorter, room - shorter)
                for item in range(view.size // 16):
                    marker: int64_t = items[2 * item]
                    if marker >= 0:
                        ids.append(cython.address(marker), self.width)
                    elif marker == first_text:
                        self.copy(ids, self.ends[index] - first if cut_left else self.start(index), first)
                    else:
                        seconds.copy(ids, seconds.ends[index] - second if cut_left else seconds.start(index), second)
                    while types.size // 4 < ids.size // self.width:
                        types.append(items + 2 * item + 1, 4)
                end: int64_t = ids.size // self.width
                ends.append(cython.address(end), 8)
        return ids, ends, types, cut

    def padded(self, columns: int64_t, pad_id: uint32_t, pad_left: cython.bint) -> tuple[Buffer, Buffer]:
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
                row: Size = index * columns + (columns - self.length(index) if pad_left else 0)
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
