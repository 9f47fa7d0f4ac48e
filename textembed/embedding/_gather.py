"""Look rows up, scale them, add positions and normalize, in one pass that writes each number of X once.

    ids (B, T)       out (B, T, C)
    |  2  0 -1 |     | table[2] + positions[0] | table[0] + positions[1] | zeros                   |
    |  1  2  2 |     | table[1] + positions[0] | table[2] + positions[1] | table[2] + positions[2] |

A negative ID is padding. The constructor checks every size and ID, so the loops need not.
The work is cut into strips. Any number of threads may call `run`; each claims strips until none is left, and
returns when all are finished.
"""

import cython
from cython.cimports.libc.math import sqrt
from cython.cimports.libc.stdint import int32_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textembed.embedding._rows import Rows
from cython.cimports.textembed.embedding._streaming import QUADS_PER_LINE, Quad, finish_streaming, give_way, stream
from cython.cimports.textembed.native._buffers import Buffer, View
from cython.cimports.textembed.native._intrinsics import ACQUIRE, RELAXED, RELEASE, atomic_add, atomic_load, prefetch

# A strip is this many positions of this many documents, so that its rows of P are read from memory once.
STRIP_POSITIONS = cython.declare(cython.Py_ssize_t, 32)
STRIP_DOCUMENTS = cython.declare(cython.Py_ssize_t, 4)
# An output of this many bytes would only push the table's rows out of the cache, so it is streamed past it.
STREAMED_SIZE = cython.declare(cython.Py_ssize_t, 1 << 22)
# How many tokens ahead a row is asked for.
LOOKAHEAD = cython.declare(cython.Py_ssize_t, 2)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def mean_power(row: cython.p_const_float, width: cython.Py_ssize_t, squared: cython.bint) -> cython.double:
    """The mean of a row or of its squares. Separate lanes let the compiler vectorise the sum."""
    lanes: cython.float[16]
    memset(lanes, 0, cython.sizeof(lanes))
    whole: cython.Py_ssize_t = width - width % 16
    c: cython.Py_ssize_t
    lane: cython.Py_ssize_t
    for c in range(0, whole, 16):
        for lane in range(16):
            lanes[lane] += row[c + lane] * row[c + lane] if squared else row[c + lane]
    total: cython.double = 0
    for c in range(whole, width):
        total += row[c] * row[c] if squared else row[c]
    for lane in range(16):
        total += lanes[lane]
    return total / width


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def normalize(
    row: cython.p_float, width: cython.Py_ssize_t, norm: cython.p_const_float, epsilon: cython.double
) -> cython.void:
    """LayerNorm in place. `norm` is three rows: one to add first, the gain, and the bias."""
    c: cython.Py_ssize_t
    for c in range(width):
        row[c] += norm[c]
    mean: cython.float = mean_power(row, width, False)
    for c in range(width):
        row[c] -= mean
    scale: cython.float = 1 / sqrt(mean_power(row, width, True) + epsilon)
    for c in range(width):
        row[c] = row[c] * scale * norm[width + c] + norm[2 * width + c]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def stream_quad(
    out: cython.p_float, first: cython.p_const_float, second: cython.p_const_float, at: cython.Py_ssize_t
) -> cython.void:
    total: Quad
    added: Quad
    memcpy(cython.address(total), first + at, 16)
    if second:
        memcpy(cython.address(added), second + at, 16)
        total += added
    stream(out + at, total)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def stream_sum(
    out: cython.p_float,
    first: cython.p_const_float,
    second: cython.p_const_float,
    width: cython.Py_ssize_t,
    coming: cython.pointer[cython.const[uint8_t]],
    number_size: cython.Py_ssize_t,
) -> cython.void:
    """Write a row, plus `second` if there is one, past the cache, and meanwhile fetch the `coming` row.

    `width` is a multiple of 4.
    """
    lines: cython.Py_ssize_t = width // 4 // QUADS_PER_LINE
    line: cython.Py_ssize_t
    quad: cython.Py_ssize_t
    for line in range(lines):
        prefetch(coming + line * QUADS_PER_LINE * 4 * number_size)
        for quad in range(QUADS_PER_LINE):
            stream_quad(out, first, second, 4 * (line * QUADS_PER_LINE + quad))
    for quad in range(lines * QUADS_PER_LINE, width // 4):
        stream_quad(out, first, second, 4 * quad)


@cython.cfunc
def indices(view: View, cells: cython.Py_ssize_t, limit: cython.Py_ssize_t) -> cython.pointer[cython.const[int32_t]]:
    """The view as `cells` numbers below `limit`."""
    values = cython.cast(cython.pointer[cython.const[int32_t]], view.data)
    if view.size != 4 * cells:
        raise ValueError("the indices and the output differ in shape")
    highest: int32_t = -1
    i: cython.Py_ssize_t
    for i in range(cells):
        highest = max(highest, values[i])
    if highest >= limit:
        raise IndexError(f"row {highest} is not in a table of {limit}")
    return values


@cython.final
@cython.cclass
class Gather:
    """`ids` is int32 and `out` float32. The row of `positions` to add is the ID's column, or is given by `places`."""

    table: Rows
    positions: Rows
    views: list[View]
    ids: cython.pointer[cython.const[int32_t]]
    places: cython.pointer[cython.const[int32_t]]
    norm: cython.p_const_float
    epsilon: cython.double
    scale: cython.float
    out: cython.p_float
    documents: cython.Py_ssize_t
    length: cython.Py_ssize_t
    is_streamed: cython.bint
    claimed: uint64_t
    finished: uint64_t

    def __init__(
        self,
        table: Rows,
        ids: object,
        length: cython.Py_ssize_t,
        out: object,
        positions: Rows | None = None,
        places: object = None,
        scale: cython.float = 1,
        norm: object = None,
        epsilon: cython.double = 0,
    ) -> None:
        self.table, self.positions, self.length, self.epsilon = table, positions, length, epsilon
        self.scale = scale
        self.views = []
        output: View = self.hold(out)
        self.out = cython.cast(cython.p_float, output.data)
        self.documents = output.size // (4 * table.width * length) if length > 0 else 0
        is_aligned: cython.bint = cython.cast(cython.size_t, self.out) % 16 == 0 and table.width % 4 == 0
        self.is_streamed = is_aligned and output.size >= STREAMED_SIZE
        self.ids = indices(self.hold(ids), self.documents * length, table.count)
        if positions is not None:
            if positions.width != table.width or (places is None and positions.count < length):
                raise ValueError("the positions do not fit the table and the IDs")
            if places is not None:
                self.places = indices(self.hold(places), self.documents * length, positions.count)
        if norm is not None:
            weights: View = self.hold(norm)
            if weights.size != 3 * 4 * table.width:
                raise ValueError("the norm does not fit the table")
            self.norm = cython.cast(cython.p_const_float, weights.data)

    @cython.cfunc
    def hold(self, source: object) -> View:
        self.views.append(View(source))
        return self.views[len(self.views) - 1]

    def run(self) -> None:
        memory: Buffer = Buffer(2 * 4 * self.table.width)
        scratch = cython.cast(cython.p_float, memory.data)
        across: cython.Py_ssize_t = (self.length + STRIP_POSITIONS - 1) // STRIP_POSITIONS
        down: cython.Py_ssize_t = (self.documents + STRIP_DOCUMENTS - 1) // STRIP_DOCUMENTS
        mine: uint64_t = 0
        strip: cython.Py_ssize_t
        b: cython.Py_ssize_t
        t: cython.Py_ssize_t
        with cython.nogil:
            while (strip := self.claim()) < across * down:
                top: cython.Py_ssize_t = strip // across * STRIP_DOCUMENTS
                left: cython.Py_ssize_t = strip % across * STRIP_POSITIONS
                for b in range(top, min(top + STRIP_DOCUMENTS, self.documents)):
                    for t in range(left, min(left + STRIP_POSITIONS, self.length)):
                        self.fill(b * self.length + t, t, scratch)
                mine += 1
            finish_streaming()
            atomic_add(cython.address(self.finished), mine, RELEASE)
            # The others have at most a strip to go, which is over sooner than a sleeping thread would be woken.
            while atomic_load(cython.address(self.finished), ACQUIRE) < cython.cast(uint64_t, across * down):
                give_way()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def claim(self) -> cython.Py_ssize_t:
        return atomic_add(cython.address(self.claimed), 1, RELAXED)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def fill(self, cell: cython.Py_ssize_t, column: cython.Py_ssize_t, scratch: cython.p_float) -> cython.void:
        """`scratch` is room for a token's row and a position's. A row that nothing is added to keeps its every bit."""
        width: cython.Py_ssize_t = self.table.width
        out: cython.p_float = self.out + cell * width
        place: cython.Py_ssize_t = self.places[cell] if self.places else column
        c: cython.Py_ssize_t
        if self.ids[cell] < 0 or place < 0:
            memset(out, 0, 4 * width)
            return
        token: cython.p_const_float = self.table.row(self.ids[cell], scratch)
        if self.scale != 1:
            for c in range(width):
                scratch[c] = token[c] * self.scale
            token = scratch
        position: cython.p_const_float = cython.NULL
        if self.positions is not None:
            position = self.positions.row(place, scratch + width)
        if self.norm:
            for c in range(width):
                scratch[c] = token[c] + position[c] if position else token[c]
            normalize(scratch, width, self.norm, self.epsilon)
            token, position = scratch, cython.NULL
        if self.is_streamed:
            coming: int32_t = max(self.ids[min(cell + LOOKAHEAD, self.documents * self.length - 1)], 0)
            stride: cython.Py_ssize_t = self.table.stride
            stream_sum(out, token, position, width, self.table.view.data + coming * stride, stride // width)
        elif position:
            for c in range(width):
                out[c] = token[c] + position[c]
        else:
            memcpy(out, token, 4 * width)
