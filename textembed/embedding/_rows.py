"""Read a table's rows as float32, whatever precision they are stored in, and average them over documents.

    | row 0: C numbers of 4 or 2 bytes | row 1 | ... | row V - 1 |

A memory-mapped table may start at any address, so nothing here assumes alignment. Callers check their indices.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint16_t, uint32_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View

FLOAT32 = cython.declare(cython.int, 0)
FLOAT16 = cython.declare(cython.int, 1)
BFLOAT16 = cython.declare(cython.int, 2)
PRECISIONS = {"float32": FLOAT32, "float16": FLOAT16, "bfloat16": BFLOAT16}
# This many rows are added in float32, and those sums in float64, so that a long document loses no precision.
SHORT_SUM = cython.declare(Size, 64)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def from_float16(half: uint32_t) -> cython.float:
    """Move the exponent and fraction into place, and let a multiplication by 2^112 correct the exponent's bias."""
    value: cython.float
    bits: uint32_t = ((half & 0x8000) << 16) | ((half & 0x7FFF) << 13)
    bits |= 0x7F800000 if half & 0x7C00 == 0x7C00 else 0  # infinity and NaN
    memcpy(cython.address(value), cython.address(bits), 4)
    return value * cython.cast(cython.float, 5.192296858534828e33)


class Rows:
    def __init__(self, table: object, width: Size, precision: str) -> None:
        self.view = View(table)
        self.precision = PRECISIONS[precision]
        if width < 1:
            raise ValueError("a row needs at least one number")
        self.width = width
        self.stride = width * (4 if self.precision == FLOAT32 else 2)
        self.count = self.view.size // self.stride

    def row(self, index: Size, scratch: cython.p_float) -> cython.p_const_float:
        """The row where it lies, if it can be used there, else a copy in `scratch`."""
        source: Bytes = self.view.data + index * self.stride
        half: uint16_t = 0
        bits: uint32_t
        c: Size
        width: Size = self.width
        if self.precision == FLOAT32:
            if cython.cast(cython.size_t, source) % 4 == 0:
                return cython.cast(cython.p_const_float, source)
            memcpy(scratch, source, self.stride)
        elif self.precision == FLOAT16:
            for c in range(width):
                memcpy(cython.address(half), source + 2 * c, 2)
                scratch[c] = from_float16(half)
        else:
            for c in range(width):
                memcpy(cython.address(half), source + 2 * c, 2)
                bits = cython.cast(uint32_t, half) << 16
                memcpy(scratch + c, cython.address(bits), 4)
        return scratch


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_rows(
    table: Rows, ids: cython.pointer[cython.const[uint32_t]], count: Size, sums: cython.p_float, scratch: cython.p_float
) -> cython.void:
    """Set `sums` to the sum of `count` rows. Four at a time keeps four streams from memory under way."""
    width: Size = table.width
    i: Size
    c: Size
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


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def average(
    table: Rows, ids: cython.pointer[cython.const[uint32_t]], count: Size, out: cython.p_float, totals: cython.p_double
) -> cython.void:
    """`totals` has room for a row of doubles, and then for four rows of floats."""
    width: Size = table.width
    scratch = cython.cast(cython.p_float, totals + width)
    c: Size
    if count <= SHORT_SUM:
        add_rows(table, ids, count, out, scratch)
        divisor: cython.float = max(count, 1)
        for c in range(width):
            out[c] /= divisor
        return
    memset(totals, 0, 8 * width)
    done: Size = 0
    while done < count:
        add_rows(table, ids + done, min(SHORT_SUM, count - done), out, scratch)
        for c in range(width):
            totals[c] += out[c]
        done += SHORT_SUM
    for c in range(width):
        out[c] = totals[c] / count


def mean_rows(table: Rows, ids: object, bounds: object, out: object) -> None:
    """`ids` is uint32, `bounds` int64, and `out` float32 with a row for each document. All are checked first.

    ids:     | 7 7 2 | | 5 1 |        out:  | mean of rows 7, 7, 2 | zeros | mean of rows 5, 1 |
    bounds:  0       3 3     5
    """
    id_view: View = View(ids)
    bound_view: View = View(bounds)
    out_view: View = View(out)
    tokens = cython.cast(cython.pointer[cython.const[uint32_t]], id_view.data)
    edges = cython.cast(cython.pointer[cython.const[int64_t]], bound_view.data)
    means = cython.cast(cython.p_float, out_view.data)
    documents: Size = bound_view.size // 8 - 1
    i: Size
    if out_view.size != 4 * documents * table.width:
        raise ValueError("the output does not fit the documents")
    for i in range(documents):
        if not 0 <= edges[i] <= edges[i + 1] <= id_view.size // 4:
            raise ValueError("the bounds must rise, and stay within the IDs")
    highest: uint32_t = 0
    for i in range(id_view.size // 4):
        highest = max(highest, tokens[i])
    if highest >= table.count:
        raise IndexError(f"row {highest} is not in a table of {table.count}")
    memory: Buffer = Buffer((8 + 4 * 4) * table.width)
    totals = cython.cast(cython.p_double, memory.data)
    with cython.nogil:
        for i in range(documents):
            average(table, tokens + edges[i], edges[i + 1] - edges[i], means + i * table.width, totals)
