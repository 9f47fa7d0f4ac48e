"""Fit whole documents into rows of one length, with as little padding as can be found in linear time."""

import cython
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.native._buffers import Buffer, Size, View

# Knuth's multiplier for a linear congruential generator, whose high bits choose among documents of one length.
NEXT_RANDOM = cython.declare(uint64_t, 6364136223846793005)


@cython.final
@cython.cclass
class Shelves:
    """The documents that wait, on a shelf for each length. Empty documents are left out."""

    memory: Buffer
    # Shelf `n` is `documents[starts[n]:][:counts[n]]`. An empty one has a `shorter` one to look at instead.
    documents: cython.pointer[int64_t]
    starts: cython.pointer[int64_t]
    counts: cython.pointer[int64_t]
    shorter: cython.pointer[int64_t]
    shortest: int64_t
    longest: int64_t
    random: uint64_t

    def __init__(self, lengths: object, seed: uint64_t) -> None:
        view: View = View(lengths)
        sizes, total = cython.cast(cython.pointer[int64_t], view.data), view.size // 8
        at: Size
        for at in range(total):
            if sizes[at] < 0:
                raise ValueError("a length is negative")
            self.longest = max(self.longest, sizes[at])
        shelves: Size = self.longest + 1
        self.memory, self.random, self.shortest = Buffer(8 * (3 * shelves + total)), seed, 1
        self.counts = cython.cast(cython.pointer[int64_t], memset(self.memory.data, 0, 8 * shelves))
        self.starts, self.shorter = self.counts + shelves, self.counts + 2 * shelves
        self.documents = self.counts + 3 * shelves
        for at in range(total):
            self.counts[sizes[at]] += 1
        for at in range(shelves):
            self.starts[at] = self.counts[at] + (self.starts[at - 1] if at else 0)
            self.shorter[at] = at - 1
        for at in range(total):
            self.starts[sizes[at]] -= 1
            self.documents[self.starts[sizes[at]]] = at

    @cython.cfunc
    @cython.exceptval(check=False)
    def longest_within(self, room: int64_t) -> int64_t:
        """The greatest length of at most `room` that is still there, or 0."""
        room = min(room, self.longest)
        found: int64_t = room
        while found > 0 and not self.counts[found]:
            found = self.shorter[found]
        while room > found:
            passed: int64_t = room
            room, self.shorter[passed] = self.shorter[passed], found
        return max(found, 0)

    @cython.cfunc
    @cython.exceptval(check=False)
    def best_fit(self, room: int64_t) -> int64_t:
        """The longest that fits, unless a shorter one leaves a gap that others can fill and it does not."""
        length: int64_t = self.longest_within(room)
        while length:
            # The gap takes at least this many more documents.
            least: int64_t = (room - length + self.longest - 1) // self.longest * self.shortest
            if least <= room - length:
                return length
            length = self.longest_within(room - least)
        return self.longest_within(room)

    @cython.cfunc
    @cython.exceptval(check=False)
    def take(self, length: int64_t) -> int64_t:
        shelf = self.documents + self.starts[length]
        self.random = self.random * NEXT_RANDOM + 1
        chosen: Size = (self.random >> 24) % cython.cast(uint64_t, self.counts[length])
        self.counts[length] -= 1
        document: int64_t = shelf[chosen]
        shelf[chosen] = shelf[self.counts[length]]
        self.longest = self.longest_within(self.longest)
        while self.shortest < self.longest and not self.counts[self.shortest]:
            self.shortest += 1
        return document


def fit_rows(lengths: object, row_length: int64_t, seed: uint64_t) -> tuple[Buffer, Buffer]:
    """The documents' numbers, row after row, and the rows' offsets among them from 0. All three are int64."""
    shelves: Shelves = Shelves(lengths, seed)
    if shelves.longest > row_length:
        raise ValueError("a document is longer than a row")
    order: Buffer = Buffer(View(lengths).size)
    offsets: Buffer = Buffer()
    placed: int64_t = 0
    offsets.append(cython.address(placed), 8)
    while shelves.longest:
        # The longest are the hardest to place, so they go first.
        length: int64_t = shelves.longest
        room: int64_t = row_length
        while length:
            document: int64_t = shelves.take(length)
            order.append(cython.address(document), 8)
            placed, room = placed + 1, room - length
            length = shelves.best_fit(room)
        offsets.append(cython.address(placed), 8)
    return order, offsets
