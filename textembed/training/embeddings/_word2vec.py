"""Skip-gram and CBOW with negative sampling.

All the tokens around a centre share one draw of negatives, which makes a step three small matrix products:

                   centre  negatives
                 +-------+-----------+
    the inputs   |   G   |  G  G  G  |      G = rate * (label - sigmoid(inputs . outputs))
    around it    |   G   |  G  G  G  |      inputs += G outputs;  outputs += G' inputs
                 +-------+-----------+

For CBOW there is one input, the mean of the rows around the centre, and a few centres in a row share a draw.

    inputs, outputs:  `size` rows of `width` Lanes; every row starts on a cache line, and is padded with zeros
    keep:             for each ID, its chance of surviving subsampling, in 2**-32
    deck:             shuffled IDs, each as frequent as it should be among the negatives; dealt in order

An ID of `size` or more is a boundary, which no window crosses. Threads update the tables without locks: a rare
lost update costs less than any lock would. setup.py builds this file once for each vector width.
"""

from typing import Any

import cython
from cython.cimports.libc.math import exp, log1p
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.native._buffers import Buffer, Size, View

ROW_ALIGNMENT = LINE

# What a negative with a given score costs. A positive costs the same as a negative with the opposite score.
_curve = cython.declare(Penalty[CURVE_SIZE])


@cython.cfunc
def _tabulate_curve() -> cython.void:
    step: cython.int
    for step in range(CURVE_SIZE):
        score: cython.double = cython.cast(cython.double, step) / STEPS_PER_UNIT - LARGEST_SCORE
        _curve[step] = Penalty(loss=log1p(exp(score)), slope=1 / (1 + exp(-score)))


_tabulate_curve()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _penalty(score: cython.float) -> Penalty:
    lowest: cython.float = 0
    highest: cython.float = CURVE_SIZE - 1
    place: cython.float = score * STEPS_PER_UNIT + cython.cast(cython.float, CURVE_SIZE / 2.0)
    # Written so that a NaN, too, ends inside the curve.
    place = place if place > lowest else lowest
    place = place if place < highest else highest
    return _curve[cython.cast(cython.int, place)]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _random(worker: cython.pointer[Worker]) -> uint32_t:
    """The top half of Knuth's 64-bit linear congruential generator."""
    multiplier: uint64_t = 6364136223846793005
    increment: uint64_t = 1442695040888963407
    worker.random = worker.random * multiplier + increment
    return worker.random >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _below(worker: cython.pointer[Worker], limit: uint64_t) -> Size:
    return (_random(worker) * limit) >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fetch(row: Row, width: Size) -> cython.void:
    line: Size
    for line in range(width // LANES_PER_LINE):
        prefetch_for(row + line * LANES_PER_LINE, WRITING)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _score(row: Row, outputs: cython.pointer[Row], width: Size, scores: cython.p_float) -> cython.void:
    """The row's dot product with each of TILE outputs."""
    sums = cython.declare(Lanes[TILE])
    column: Size
    k: Size
    lane: cython.size_t
    for k in range(TILE):
        sums[k] = row[0] * outputs[k][0]
    for column in range(1, width):
        for k in range(TILE):
            sums[k] += row[column] * outputs[k][column]
    for k in range(TILE):
        total: cython.float = 0
        for lane in range(cython.sizeof(Lanes) // cython.sizeof(cython.float)):
            total += cython.cast(cython.p_float, cython.address(sums[k]))[lane]
        scores[k] = total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _update(
    inputs: cython.pointer[Row], count: Size, outputs: cython.pointer[Row], width: Size, gradients: cython.p_float
) -> cython.void:
    """Both products with the (count, TILE) gradients in one pass, a column of Lanes at a time."""
    before = cython.declare(Lanes[TILE])
    after = cython.declare(Lanes[TILE])
    column: Size
    i: Size
    k: Size
    for column in range(width):
        for k in range(TILE):
            before[k] = outputs[k][column]
            after[k] = before[k]
        for i in range(count):
            given: Lanes = inputs[i][column]
            moved: Lanes = given
            for k in range(TILE):
                moved += before[k] * gradients[i * TILE + k]
                after[k] += given * gradients[i * TILE + k]
            inputs[i][column] = moved
        for k in range(TILE):
            outputs[k][column] += after[k] - before[k]  # added, as a negative may be drawn twice


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _average(rows: cython.pointer[Row], count: Size, width: Size, mean: Row, copy: Row) -> cython.void:
    sums = cython.declare(Lanes[LANES_PER_LINE])
    share: cython.float = cython.cast(cython.float, 1) / count
    line: Size
    i: Size
    k: Size
    for line in range(width // LANES_PER_LINE):
        for k in range(LANES_PER_LINE):
            sums[k] = rows[0][line * LANES_PER_LINE + k]
        for i in range(1, count):
            for k in range(LANES_PER_LINE):
                sums[k] += rows[i][line * LANES_PER_LINE + k]
        for k in range(LANES_PER_LINE):
            mean[line * LANES_PER_LINE + k] = sums[k] * share
            copy[line * LANES_PER_LINE + k] = sums[k] * share


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _spread(rows: cython.pointer[Row], count: Size, width: Size, before: Row, after: Row) -> cython.void:
    """Add `after - before` to each of the rows."""
    change = cython.declare(Lanes[LANES_PER_LINE])
    line: Size
    i: Size
    k: Size
    for line in range(width // LANES_PER_LINE):
        for k in range(LANES_PER_LINE):
            change[k] = after[line * LANES_PER_LINE + k] - before[line * LANES_PER_LINE + k]
        for i in range(count):
            part: Row = rows[i] + line * LANES_PER_LINE
            for k in range(LANES_PER_LINE):
                part[k] += change[k]


@cython.cfunc
def _address(views: list[object], source: object, size: Size, alignment: cython.size_t) -> cython.p_void:
    view: View = View(source)
    if view.size != size or cython.cast(cython.size_t, view.data) % alignment:
        raise ValueError("an array has the wrong size or alignment")
    views.append(view)
    return cython.cast(cython.p_void, view.data)


class Word2Vec:
    """Trains two float32 tables in place. Any number of threads may call `train` at once."""

    def __init__(
        self, inputs: Any, outputs: Any, keep: Any, deck: Any, *, window: int, negatives: int, cbow: bool
    ) -> None:
        self.size, self.deck_size = len(keep), len(deck)
        self.window, self.negatives, self.cbow = window, negatives, cbow
        row_bytes: Size = len(inputs[0]) * cython.sizeof(cython.float)
        if (
            not row_bytes
            or row_bytes % LINE
            or not 0 < window < 2**20
            or not 0 < 2 * negatives < self.deck_size < 2**32
        ):
            raise ValueError("the rows, the window or the deck have an impossible size")
        self.width = row_bytes // cython.sizeof(Lanes)
        views: list[object] = []
        self.views = views
        self.inputs = cython.cast(Row, _address(views, inputs, self.size * row_bytes, LINE))
        self.outputs = cython.cast(Row, _address(views, outputs, self.size * row_bytes, LINE))
        self.keep = cython.cast(cython.pointer[uint32_t], _address(views, keep, self.size * 4, 4))
        self.deck = cython.cast(cython.pointer[uint32_t], _address(views, deck, self.deck_size * 4, 4))
        card: Size
        for card in range(self.deck_size):
            if self.deck[card] >= self.size:
                raise ValueError("the deck holds an ID that has no row")

    def train(self, ids: object, rate: cython.float, seed: uint64_t) -> tuple[float, int]:
        """One pass over uint32 IDs. Returns the summed loss, and the number of predictions that it is over."""
        view: View = View(ids)
        count: Size = view.size // cython.sizeof(uint32_t)
        row_bytes: Size = self.width * cython.sizeof(Lanes)
        # | up to a line of padding | blank | mean | moved | pointers to the context's rows | kept IDs |
        scratch: Buffer = Buffer(LINE + 3 * row_bytes + (2 * self.window + 1) * cython.sizeof(Row) + view.size)
        worker = cython.declare(Worker)
        worker.random, worker.rate, worker.loss, worker.predictions = seed, rate, 0, 0
        worker.blank = cython.cast(Row, scratch.data + LINE - cython.cast(cython.size_t, scratch.data) % LINE)
        worker.mean = worker.blank + self.width
        worker.moved = worker.mean + self.width
        worker.context = cython.cast(cython.pointer[Row], worker.moved + self.width)
        memset(worker.blank, 0, row_bytes)
        given: cython.pointer[uint32_t] = cython.cast(cython.pointer[uint32_t], view.data)
        kept: cython.pointer[uint32_t] = cython.cast(cython.pointer[uint32_t], worker.context + 2 * self.window + 1)
        start: Size = 0
        end: Size
        with cython.nogil:
            count = self.subsample(cython.address(worker), given, count, kept)
            for end in range(count + 1):
                if end == count or kept[end] >= self.size:
                    self.train_run(cython.address(worker), kept + start, end - start)
                    start = end + 1
        return worker.loss, worker.predictions

    def subsample(
        self,
        worker: cython.pointer[Worker],
        ids: cython.pointer[cython.const[uint32_t]],
        count: Size,
        kept: cython.pointer[uint32_t],
    ) -> Size:
        survivors: Size = 0
        i: Size
        for i in range(count):
            kept[survivors] = ids[i]
            survivors += ids[i] >= self.size or _random(worker) < self.keep[ids[i]]
        return survivors

    def train_run(
        self, worker: cython.pointer[Worker], ids: cython.pointer[cython.const[uint32_t]], count: Size
    ) -> cython.void:
        """Train on IDs that have no boundary among them."""
        if count < 2:
            return
        centre: Size
        k: Size
        worker.cards = self.deck + _below(worker, self.deck_size - 2 * self.negatives)
        for centre in range(count):
            if not self.cbow or centre % CBOW_CENTRES_PER_DEAL == 0:
                self.deal(worker)
            _fetch(self.outputs + ids[min(centre + 1, count - 1)] * self.width, self.width)
            _fetch(self.inputs + ids[min(centre + self.window + 1, count - 1)] * self.width, self.width)
            # A random reach gives near tokens more weight than far ones.
            reach: Size = 1 + _below(worker, self.window)
            around: Size = 0
            for k in range(max(centre - reach, 0), min(centre + reach + 1, count)):
                worker.context[around] = self.inputs + ids[k] * self.width
                around += k != centre
            if self.cbow:
                self.cbow_step(worker, around, ids[centre])
            else:
                self.skipgram_step(worker, around, ids[centre])

    def deal(self, worker: cython.pointer[Worker]) -> cython.void:
        """Move on to the next negatives, and fetch the rows of those after them."""
        k: Size
        worker.cards += self.negatives
        if worker.cards + 2 * self.negatives > self.deck + self.deck_size:
            worker.cards = self.deck
        for k in range(self.negatives):
            _fetch(self.outputs + worker.cards[self.negatives + k] * self.width, self.width)

    def skipgram_step(self, worker: cython.pointer[Worker], count: Size, target: uint32_t) -> cython.void:
        while count > 0:
            group: Size = min(count, MOST_INPUTS)
            count -= group
            self.predict(worker, worker.context + count, group, target)

    def cbow_step(self, worker: cython.pointer[Worker], count: Size, target: uint32_t) -> cython.void:
        _average(worker.context, count, self.width, worker.mean, worker.moved)
        self.predict(worker, cython.address(worker.moved), 1, target)
        # As in the original word2vec, each row takes the whole change, not its share.
        _spread(worker.context, count, self.width, worker.mean, worker.moved)

    def predict(
        self, worker: cython.pointer[Worker], inputs: cython.pointer[Row], count: Size, target: uint32_t
    ) -> cython.void:
        """Move the inputs towards the target's output and away from the negatives', a tile of outputs at a time."""
        outputs = cython.declare(Row[TILE])
        signs = cython.declare(cython.float[TILE])  # -1 for the target, 1 for a negative, 0 for a blank
        gradients = cython.declare(cython.float[MOST_SCORES])
        loss: cython.float = 0
        tile: Size
        i: Size
        k: Size
        for tile in range(self.negatives // TILE + 1):
            for k in range(TILE):
                card: Size = tile * TILE + k - 1
                if card < 0:
                    outputs[k], signs[k] = self.outputs + target * self.width, -1
                elif card < self.negatives and worker.cards[card] != target:
                    outputs[k], signs[k] = self.outputs + worker.cards[card] * self.width, 1
                else:
                    outputs[k], signs[k] = worker.blank, 0
            for i in range(count):
                _score(inputs[i], outputs, self.width, gradients + i * TILE)
            for i in range(count):
                for k in range(TILE):
                    penalty: Penalty = _penalty(signs[k] * gradients[i * TILE + k])
                    gradients[i * TILE + k] = -signs[k] * worker.rate * penalty.slope
                    loss += signs[k] * signs[k] * penalty.loss
            _update(inputs, count, outputs, self.width, gradients)
        worker.loss += loss
        worker.predictions += count
