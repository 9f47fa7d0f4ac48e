"""Average the table's rows over each document's IDs.

    ids:     | 7 7 2 | | 5 1 |        out:  | mean of rows 7, 7, 2 | zeros | mean of rows 5, 1 |
    bounds:  0       3 3     5

Rows are added in float32 a few dozen at a time, and those sums in float64, so a long document loses no precision.
Every size, bound and ID is checked before the loops start.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.embedding._rows import Rows
from cython.cimports.textembed.native._buffers import Buffer, View

SHORT_SUM = cython.declare(cython.Py_ssize_t, 64)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_rows(
    table: Rows,
    ids: cython.pointer[cython.const[uint32_t]],
    count: cython.Py_ssize_t,
    sums: cython.p_float,
    scratch: cython.p_float,
) -> cython.void:
    """Set `sums` to the sum of `count` rows. Four at a time keeps four streams from memory under way."""
    width: cython.Py_ssize_t = table.width
    i: cython.Py_ssize_t
    c: cython.Py_ssize_t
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
    table: Rows,
    ids: cython.pointer[cython.const[uint32_t]],
    count: cython.Py_ssize_t,
    out: cython.p_float,
    totals: cython.p_double,
) -> cython.void:
    """`totals` has room for a row of doubles, and then for four rows of floats."""
    width: cython.Py_ssize_t = table.width
    scratch = cython.cast(cython.p_float, totals + width)
    c: cython.Py_ssize_t
    if count <= SHORT_SUM:
        add_rows(table, ids, count, out, scratch)
        divisor: cython.float = max(count, 1)
        for c in range(width):
            out[c] /= divisor
        return
    memset(totals, 0, 8 * width)
    done: cython.Py_ssize_t = 0
    while done < count:
        add_rows(table, ids + done, min(SHORT_SUM, count - done), out, scratch)
        for c in range(width):
            totals[c] += out[c]
        done += SHORT_SUM
    for c in range(width):
        out[c] = totals[c] / count


def mean_rows(table: Rows, ids: object, bounds: object, out: object) -> None:
    """`ids` is uint32, `bounds` int64, and `out` float32 with a row for each document."""
    id_view: View = View(ids)
    bound_view: View = View(bounds)
    out_view: View = View(out)
    tokens = cython.cast(cython.pointer[cython.const[uint32_t]], id_view.data)
    edges = cython.cast(cython.pointer[cython.const[int64_t]], bound_view.data)
    means = cython.cast(cython.p_float, out_view.data)
    documents: cython.Py_ssize_t = bound_view.size // 8 - 1
    i: cython.Py_ssize_t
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
