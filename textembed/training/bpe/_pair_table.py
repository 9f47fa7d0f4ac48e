"""The pairs of neighbouring tokens during BPE training: how often each occurs, where, and which is commonest.

    slots:   left << 32 | right -> its count, and its range of `positions`      open addressing, at most 3/4 full
    positions:  | unused | where one pair starts, ascending | another pair ... |  uint32
    spare:   a merged pair's range, which new pairs use before fresh memory
    heap:    each pair that reaches `cutoff`, under a count that it once had

Invariants:
- A pair is added once, with all its positions. From then on its count only falls, so a position may be stale and a
  count in the heap too high. Each is checked when it is used.
- A pair that starts below `floor` is not kept. Its cursor is 0, so its positions all go to the unused first one.
- The cutoff halves whenever the heap runs empty. So the heap stays small, and most pairs never enter it.
- An empty slot is all zeros; any other has at least one position.
"""

import cython
from cython.cimports.libc.stdint import INT64_MAX, int64_t, uint32_t, uint64_t
from cython.cimports.textembed.native._buffers import Buffer, Size
from cython.cimports.textembed.native._intrinsics import prefetch

from textembed.native._buffers import zeroed_pages

GOLDEN_RATIO = cython.declare(uint64_t, 0x9E37_79B9_7F4A_7C15)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_of(left: uint64_t, right: uint64_t) -> uint64_t:
    return left << 32 | right


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_beside(token: uint32_t, neighbor: uint32_t, on_left: cython.bint) -> uint64_t:
    return pair_of(neighbor, token) if on_left else pair_of(token, neighbor)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def home(table: PairTable, pair: uint64_t) -> uint64_t:
    return pair * GOLDEN_RATIO >> (64 - table.slot_bits)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def find(table: PairTable, pair: uint64_t) -> cython.pointer[Slot]:
    """The pair's slot, or the empty one where it belongs."""
    index: uint64_t = home(table, pair)
    while table.slots[index].pair != pair and table.slots[index].positions.size:
        index = (index + 1) & ((cython.cast(uint64_t, 1) << table.slot_bits) - 1)
    return table.slots + index


class PairTable:
    def __init__(self, floor: int64_t, most_positions: int) -> None:
        self.floor = max(floor, 1)
        self.cutoff = INT64_MAX
        self.resize(12)
        self.position_memory = View(zeroed_pages((1 + most_positions) * cython.sizeof(uint32_t)))
        self.positions = cython.cast(cython.pointer[uint32_t], self.position_memory.data)
        self.positions_used = 1
        self.heap = PairHeap()

    def best(self) -> cython.pointer[Slot]:
        """The commonest pair, and of several the smallest; NULL when none reaches the floor."""
        while self.heap.size or self.refill_heap():
            # One of the top's children comes next.
            child: Size
            for child in range(1, min(1 + ARITY, self.heap.size)):
                prefetch(self.slots + home(self, self.heap.items[child].pair))
            slot: cython.pointer[Slot] = find(self, self.heap.items[0].pair)
            if slot.count == self.heap.items[0].count:
                return slot
            if slot.count < self.cutoff:
                self.heap.pop()
            else:
                self.heap.replace_top(Candidate(slot.count, slot.pair))
        return cython.NULL

    def refill_heap(self) -> Size:
        """Lower the cutoff until some pairs reach it, or it is the floor. Returns how many do."""
        slots: cython.pointer[Slot] = self.slots
        index: Size
        while not self.heap.size and self.cutoff > self.floor:
            self.cutoff = max(min(self.cutoff, self.highest_count) // 2, self.floor)
            for index in range(cython.cast(Size, 1) << self.slot_bits):
                if slots[index].count >= self.cutoff:
                    self.heap.push(Candidate(slots[index].count, slots[index].pair))
        return self.heap.size

    def take(self, left: uint32_t, right: uint32_t) -> Slot:
        """A pair's slot as it was; its count is now 0. The next `add` may overwrite its positions."""
        slot: cython.pointer[Slot] = find(self, pair_of(left, right))
        taken: Slot = slot[0]
        slot.count = 0
        if taken.count and taken.positions.size > self.spare.size:
            self.spare = taken.positions
        return taken

    def add(self, left: uint32_t, right: uint32_t, tally: cython.pointer[PairCount]) -> cython.int:
        """Keep a new pair if it reaches the floor, and point its cursor at the room for its positions."""
        size: Size = tally.cursor
        tally.cursor = 0
        if tally.count < self.floor:
            return 0
        if size <= self.spare.size:
            tally.cursor = self.spare.first
            self.spare = Range(self.spare.first + size, self.spare.size - size)
        else:
            tally.cursor = self.positions_used
            self.positions_used += size
        if 4 * self.pair_count >= cython.cast(Size, 3) << self.slot_bits:
            with cython.gil:
                self.resize(self.slot_bits + 1)
        self.pair_count += 1
        pair: uint64_t = pair_of(left, right)
        find(self, pair)[0] = Slot(pair, tally.count, Range(tally.cursor, size))
        self.highest_count = max(self.highest_count, tally.count)
        return self.heap.push(Candidate(tally.count, pair)) if tally.count >= self.cutoff else 0

    def move(self, neighbors: cython.pointer[Neighbors], old: uint32_t, new: uint32_t) -> cython.int:
        """The tallied neighbours of `old` are now those of `new`."""
        index: Size
        neighbor: uint32_t
        tally: cython.pointer[PairCount]
        for index in range(neighbors.seen_count):
            neighbor = neighbors.seen[index]
            prefetch(self.slots + home(self, pair_beside(old, neighbor, neighbors.on_left)))
            kept: cython.bint = neighbors.tallies[neighbor].count >= self.floor
            prefetch(self.slots + (home(self, pair_beside(new, neighbor, neighbors.on_left)) if kept else 0))
        for index in range(neighbors.seen_count):
            neighbor = neighbors.seen[index]
            tally = neighbors.tallies + neighbor
            slot: cython.pointer[Slot] = find(self, pair_beside(old, neighbor, neighbors.on_left))
            slot.count -= min(tally.count, slot.count)
            if neighbors.on_left:
                self.add(neighbor, new, tally)
            else:
                self.add(new, neighbor, tally)
        return 0

    def resize(self, bits: cython.int) -> cython.int:
        old_memory: View = self.slot_memory
        old_count: Size = 0 if old_memory is None else cython.cast(Size, 1) << self.slot_bits
        old_slots: cython.pointer[Slot] = self.slots
        self.slot_memory = View(zeroed_pages(cython.sizeof(Slot) << bits))
        self.slots, self.slot_bits = cython.cast(cython.pointer[Slot], self.slot_memory.data), bits
        self.pair_count = 0
        index: Size
        for index in range(old_count):
            if old_slots[index].count >= self.floor:
                find(self, old_slots[index].pair)[0] = old_slots[index]
                self.pair_count += 1
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def precedes(first: Candidate, second: Candidate) -> cython.bint:
    return (first.count > second.count) | ((first.count == second.count) & (first.pair < second.pair))


class PairHeap:
    """The pairs that may merge next, with the highest count on top, then the smallest pair. ARITY children each."""

    def __init__(self) -> None:
        self.memory = Buffer()

    def push(self, candidate: Candidate) -> cython.int:
        self.memory.size = self.size * cython.sizeof(Candidate)
        self.memory.append(cython.address(candidate), cython.sizeof(Candidate))
        self.items = cython.cast(cython.pointer[Candidate], self.memory.data)
        hole: Size = self.size
        self.size += 1
        while hole > 0 and precedes(candidate, self.items[(hole - 1) // ARITY]):
            self.items[hole] = self.items[(hole - 1) // ARITY]
            hole = (hole - 1) // ARITY
        self.items[hole] = candidate
        return 0

    def pop(self) -> cython.void:
        """Remove the top of a heap that is not empty."""
        self.size -= 1
        self.replace_top(self.items[self.size])

    def replace_top(self, candidate: Candidate) -> cython.void:
        hole: Size = 0
        child: Size
        while hole * ARITY + 1 < self.size:
            best: Size = hole * ARITY + 1
            for child in range(best, best + ARITY):
                prefetch(self.items + child * ARITY + 2)
            for child in range(best + 1, min(best + ARITY, self.size)):
                best = child if precedes(self.items[child], self.items[best]) else best
            if not precedes(self.items[best], candidate):
                break
            self.items[hole] = self.items[best]
            hole = best
        self.items[hole] = candidate
