"""Average a table's rows over documents.

    ids:     | 7 7 2 | | 5 1 |        out:  | mean of rows 7, 7, 2 | zeros | mean of rows 5, 1 |
    bounds:  0       3 3     5

Each vector comes with a weight, which turns it back into the sum of its rows: their count, or the sum's length where
vectors are scaled to length 1. With it, the parts of a document that is spread over blocks can be joined.
"""

import cython
from cython.cimports.libc.math import INFINITY, sqrt
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textembed.embedding._lanes import STRIP, Lanes
from cython.cimports.textembed.embedding._rows import Rows
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View

# This many rows are added in float32, and those sums in float64, so that a long document loses no precision.
SHORT_SUM = cython.declare(Size, 64)
# For each column: a float64 total, and a number of each of the four rows that are added at once.
SCRATCH = cython.declare(Size, 8 + 4 * 4)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_strip(
    start: Bytes, stride: Size, ids: cython.pointer[uint32_t], count: Size, out: cython.p_float
) -> cython.void:
    """Sum some columns of float32 rows, from `start` on. The sums stay in registers until the end."""
    sums = cython.declare(Lanes[STRIP])
    numbers = cython.declare(Lanes)
    i: Size
    lane: Size
    for lane in range(STRIP):
        memset(cython.address(numbers), 0, cython.sizeof(Lanes))
        sums[lane] = numbers
    for i in range(count):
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
    table: Rows, ids: cython.pointer[uint32_t], count: Size, sums: cython.p_float, scratch: cython.p_float
) -> cython.void:
    """Set `sums` to the sum of `count` rows."""
    width: Size = table.width
    strip: Size = STRIP * cython.sizeof(Lanes) // 4
    i: Size
    c: Size
    if table.stride == 4 * width and width >= strip:
        for i in range((width + strip - 1) // strip):
            # The last strip may overlap the one before.
            c = min(i * strip, width - strip)
            add_strip(table.view.data + 4 * c, table.stride, ids, count, sums + c)
        return
    # Half precision, or a narrow table. Four rows at a time keep four streams from memory under way.
    memset(sums, 0, 4 * width)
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
                factors[i] = self.average(tokens + edges[i], edges[i + 1] - edges[i], vectors + i * width, totals)

    def fill_row(self, ids: list[int], most: Size, out: object, row: Size) -> None:
        """The vector of one short document's first `most` IDs, into a row of the float32 `out`."""
        out_view: View = View(out)
        width: Size = self.table.width
        count: Size = min(len(ids), max(most, 0))
        i: Size
        if not 0 <= row < out_view.size // (4 * width):
            raise ValueError("the output has no such row")
        memory: Buffer = Buffer(SCRATCH * width + 4 * count)
        tokens = cython.cast(cython.pointer[uint32_t], memory.data + SCRATCH * width)
        for i in range(count):
            tokens[i] = ids[i]
        vector = cython.cast(cython.p_float, out_view.data) + row * width
        self.average(tokens, count, vector, cython.cast(cython.p_double, memory.data))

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
        self, ids: cython.pointer[uint32_t], count: Size, out: cython.p_float, totals: cython.p_double
    ) -> cython.double:
        """Write one document's vector, and return its weight."""
        width: Size = self.table.width
        scratch = cython.cast(cython.p_float, totals + width)
        c: Size
        count = self.keep_known(ids, count)
        if count <= SHORT_SUM:
            add_rows(self.table, ids, count, out, scratch)
        else:
            memset(totals, 0, 8 * width)
            done: Size = 0
            while done < count:
                add_rows(self.table, ids + done, min(SHORT_SUM, count - done), out, scratch)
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
