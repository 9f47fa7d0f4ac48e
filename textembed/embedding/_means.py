"""Average a table's rows over documents.

    ids:     | 7 7 2 | | 5 1 |        out:  | mean of rows 7, 7, 2 | zeros | mean of rows 5, 1 |
    bounds:  0       3 3     5

Each vector comes with a weight, which turns it back into the sum of its rows: their count, or the sum's length where
vectors are scaled to length 1. With it, the parts of a document that is spread over blocks can be joined.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, sqrt
from cython.cimports.libc.stdint import int64_t, uint16_t, uint32_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textembed.embedding._lanes import STRIP, Lanes
from cython.cimports.textembed.embedding._rows import Rows
from cython.cimports.textembed.engine.encoding._encoder import Encoder
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import prefetch

# This many rows are added in float32, and those sums in float64, so that a long document loses no precision.
SHORT_SUM = cython.declare(Size, 64)
# This many rows are added at a time, while as many after them are fetched: the rows of rare tokens are in no cache.
GROUP = cython.declare(cython.const[Size], 16)
CACHE_LINE = cython.declare(cython.const[Size], 64)
# For each column: a float64 total, and a number of each of the four rows that are added at once.
SCRATCH = cython.declare(Size, 8 + 4 * 4)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_strip(
    start: Bytes,
    stride: Size,
    ids: cython.pointer[uint32_t],
    count: Size,
    upcoming: cython.pointer[uint32_t],
    out: cython.p_float,
) -> cython.void:
    """Add some columns of float32 rows, from `start` on, to `out`, and fetch those of as many `upcoming` rows."""
    sums = cython.declare(Lanes[STRIP])
    numbers = cython.declare(Lanes)
    i: Size
    lane: Size
    line: Size
    lines: Size = STRIP * cython.sizeof(Lanes) // CACHE_LINE
    for lane in range(STRIP):
        memcpy(cython.address(numbers), out + lane * cython.sizeof(Lanes) // 4, cython.sizeof(Lanes))
        sums[lane] = numbers
    for i in range(count):
        for line in range(lines):
            prefetch(start + upcoming[i] * stride + line * CACHE_LINE)
        row: Bytes = start + ids[i] * stride
        for lane in range(STRIP):
            memcpy(cython.address(numbers), row + lane * cython.sizeof(Lanes), cython.sizeof(Lanes))
            sums[lane] += numbers
    for lane in range(STRIP):
        numbers = sums[lane]
        memcpy(out + lane * cython.sizeof(Lanes) // 4, cython.address(numbers), cython.sizeof(Lanes))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_rows(
    table: Rows,
    ids: cython.pointer[uint32_t],
    count: Size,
    readable: Size,
    sums: cython.p_float,
    scratch: cython.p_float,
) -> cython.void:
    """Set `sums` to the sum of `count` rows. Up to `readable`, the IDs after theirs tell which rows come next."""
    width: Size = table.width
    strip: Size = STRIP * cython.sizeof(Lanes) // 4
    i: Size
    c: Size
    memset(sums, 0, 4 * width)
    if table.stride == 4 * width and width >= strip:
        # Where strips do not fill the width, the last overlaps the one before, so it has sums of its own.
        rest: Size = width % strip
        memset(scratch, 0, 4 * strip if rest else 0)
        done: Size = 0
        while done < count:
            size: Size = min(GROUP, count - done)
            upcoming = ids + min(done + size, readable - size)
            for i in range(width // strip):
                add_strip(table.view.data + 4 * i * strip, table.stride, ids + done, size, upcoming, sums + i * strip)
            if rest:
                add_strip(table.view.data + 4 * (width - strip), table.stride, ids + done, size, upcoming, scratch)
            done += size
        memcpy(sums + width - rest, scratch + strip - rest, 4 * rest)
        return
    # Half precision, or a narrow table. Four rows at a time keep four streams from memory under way.
    for i in range(0, count - count % 4, 4):
        first: cython.p_const_float = table.row(ids[i], scratch)
        second: cython.p_const_float = table.row(ids[i + 1], scratch + width)
        third: cython.p_const_float = table.row(ids[i + 2], scratch + 2 * width)
        fourth: cython.p_const_float = table.row(ids[i + 3], scratch + 3 * width)
        for c in range(width):
            sums[c] += (first[c] + second[c]) + (third[c] + fourth[c])
    for i in range(count - count % 4, count):
        first = table.row(ids[i], scratch)
        for c in range(width):
            sums[c] += first[c]


@cython.final
@cython.cclass
class Means:
    """`left_out` is an ID that does not count, or -1. With `normalize`, a vector has length 1, or else is zero.

    An ID that has no row raises IndexError, with the ID. Any thread may call the methods.
    """

    table: Rows
    left_out: int64_t
    normalize: cython.bint

    def __init__(self, table: Rows, left_out: int64_t, normalize: cython.bint) -> None:
        self.table, self.left_out, self.normalize = table, left_out, normalize

    def fill(self, ids: object, bounds: object, out: object, weights: object) -> None:
        """`ids` is uint32, and is overwritten; `bounds` is int64. `out` is float32, and `weights` float64."""
        id_view: View = View(ids)
        bound_view: View = View(bounds)
        out_view: View = View(out)
        weight_view: View = View(weights)
        tokens = cython.cast(cython.pointer[uint32_t], id_view.data)
        edges = cython.cast(cython.pointer[cython.const[int64_t]], bound_view.data)
        vectors = cython.cast(cython.p_float, out_view.data)
        factors = cython.cast(cython.p_double, weight_view.data)
        documents: Size = bound_view.size // 8 - 1
        width: Size = self.table.width
        i: Size
        if out_view.size != 4 * documents * width or weight_view.size != 8 * documents:
            raise ValueError("the output does not fit the documents")
        for i in range(documents):
            if not 0 <= edges[i] <= edges[i + 1] <= id_view.size // 4:
                raise ValueError("the bounds must rise, and stay within the IDs")
        memory: Buffer = Buffer(SCRATCH * width)
        totals = cython.cast(cython.p_double, memory.data)
        with cython.nogil:
            for i in range(documents):
                count, readable = edges[i + 1] - edges[i], edges[documents] - edges[i]
                factors[i] = self.average(tokens + edges[i], count, readable, vectors + i * width, totals)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def keep_known(self, ids: cython.pointer[uint32_t], count: Size) -> Size:
        """Move the IDs that count to the front, and say how many they are."""
        kept: Size = 0
        i: Size
        for i in range(count):
            if ids[i] != self.left_out:
                if ids[i] >= self.table.count:
                    with cython.gil:
                        raise IndexError(ids[i])
                ids[kept] = ids[i]
                kept += 1
        return kept

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def average(
        self, ids: cython.pointer[uint32_t], count: Size, readable: Size, out: cython.p_float, totals: cython.p_double
    ) -> cython.double:
        """Write one document's vector, and return its weight."""
        width: Size = self.table.width
        scratch = cython.cast(cython.p_float, totals + width)
        c: Size
        count = self.keep_known(ids, count)
        if count <= SHORT_SUM:
            add_rows(self.table, ids, count, readable, out, scratch)
        else:
            memset(totals, 0, 8 * width)
            done: Size = 0
            while done < count:
                add_rows(self.table, ids + done, min(SHORT_SUM, count - done), readable - done, out, scratch)
                for c in range(width):
                    totals[c] += out[c]
                done += SHORT_SUM
            for c in range(width):
                out[c] = totals[c]
        weight: cython.double = count
        if self.normalize:
            squares: cython.double = 0
            for c in range(width):
                squares += cython.cast(cython.double, out[c]) * out[c]
            weight = sqrt(squares)
        if not 0 < weight < INFINITY:
            memset(out, 0, 4 * width)
            return 0
        divisor: cython.float = weight
        for c in range(width):
            out[c] /= divisor
        return weight


@cython.final
@cython.cclass
class ShortTexts:
    """Pools a few short texts, from end to end. Calls in Python and a list of IDs would add a third to the time.

    Only the first `max_characters` of a text and `max_length` of its IDs count. `encoders` is a Pool.
    """

    means: Means
    take: Any
    give_back: Any
    max_characters: Size
    max_length: Size
    empty: Any
    float32: Any
    # Scratch, and then the IDs. Threads can share it, because it is used only between calls that may release the GIL.
    memory: Buffer

    def __init__(self, means: Means, encoders: Any, max_characters: Size, max_length: Size) -> None:
        self.means, self.take, self.give_back = means, encoders.take, encoders.give_back
        self.max_characters, self.max_length = max_characters, max(max_length, 0)
        self.empty, self.float32, self.memory = np.empty, np.dtype(np.float32), Buffer()

    def pool(self, texts: Any) -> Any:
        count: Size = len(texts)
        width: Size = self.means.table.width
        vectors = self.empty((count, width), self.float32)
        out: View = View(vectors)
        encoder: Encoder = self.take()
        row: Size
        for row in range(count):
            text = texts[row]
            if len(text) > self.max_characters:
                text = text[: self.max_characters]
            size: Size = min(encoder.measure(text, False, True), self.max_length)
            self.average(encoder, size, cython.cast(cython.p_float, out.data) + row * width)
        self.give_back(encoder)
        return vectors

    @cython.cfunc
    def average(self, encoder: Encoder, count: Size, out: cython.p_float) -> cython.int:
        """Of the first `count` IDs that `encoder` holds."""
        table: Rows = self.means.table
        totals = cython.cast(cython.p_double, self.memory.reserve(SCRATCH * table.width + 4 * count))
        ids = cython.cast(cython.pointer[uint32_t], self.memory.data + SCRATCH * table.width)
        shorts = cython.cast(cython.pointer[uint16_t], encoder.own_out.data)
        longs = cython.cast(cython.pointer[uint32_t], encoder.own_out.data)
        i: Size
        for i in range(count):
            ids[i] = shorts[i] if encoder.id_size == 2 else longs[i]
        self.means.average(ids, count, count, out, totals)
        return 0
