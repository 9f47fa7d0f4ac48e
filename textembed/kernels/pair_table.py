"""The pairs of neighbouring tokens during BPE training: how often each occurs, where, and which is commonest.

    slots:   left << 32 | right -> its count, and its stretch of `places`      open addressing, at most half full
    places:  | unused | where one pair starts, ascending | another pair ... |  uint32
    heap:    each pair, under a count that it once had

Invariants:
- A pair is added once, with all its places. From then on its count only falls, so a place may be stale and a count
  in the heap too high. Each is checked when it is used.
- A pair that starts below `floor` is not kept. Its cursor is 0, so its places all go to the unused first one.
- An empty slot has the count 0.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t

NO_PAIR = cython.declare(uint64_t, 0xFFFF_FFFF_FFFF_FFFF)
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
    while table.slots[index].pair != pair and table.slots[index].pair != NO_PAIR:
        index = (index + 1) & ((cython.cast(uint64_t, 1) << table.slot_bits) - 1)
    return table.slots + index


@cython.final
@cython.cclass
class PairTable:
    def __init__(self, floor: int64_t) -> None:
        self.floor = max(floor, 1)
        self.slot_memory = Buffer()
        self.resize(12)
        self.places = Buffer()
        self.places.resize(PLACE_SIZE)
        self.heap = PairHeap()

    def best(self) -> cython.pointer[Slot]:
        """The commonest pair, and of several the smallest; NULL when none reaches the floor."""
        while self.heap.size:
            slot: cython.pointer[Slot] = find(self, self.heap.items[0].pair)
            if slot.count == self.heap.items[0].count:
                return slot
            if slot.count < self.floor:
                self.heap.pop()
            else:
                self.heap.replace_top(Candidate(slot.count, slot.pair))
        return cython.NULL

    def take(self, left: uint32_t, right: uint32_t) -> Slot:
        """A pair's slot as it was; its count is now 0."""
        slot: cython.pointer[Slot] = find(self, pair_of(left, right))
        taken: Slot = slot[0]
        slot.count = 0
        return taken

    def add(self, left: uint32_t, right: uint32_t, tally: cython.pointer[Tally]) -> cython.int:
        """Keep a new pair if it reaches the floor, and point its cursor at the room for its places."""
        size: cython.Py_ssize_t = tally.cursor
        tally.cursor = 0
        if tally.count < self.floor:
            return 0
        tally.cursor = self.places.size // PLACE_SIZE
        self.places.reserve(size * PLACE_SIZE)
        self.places.size += size * PLACE_SIZE
        self.pair_count += 1
        if self.pair_count >> (self.slot_bits - 1):
            with cython.gil:
                self.resize(self.slot_bits + 1)
        pair: uint64_t = pair_of(left, right)
        find(self, pair)[0] = Slot(pair, tally.count, tally.cursor, size)
        return self.heap.push(Candidate(tally.count, pair))

    def move(self, neighbors: cython.pointer[Neighbors], old: uint32_t, new: uint32_t) -> cython.int:
        """The tallied neighbours of `old` are now those of `new`."""
        index: cython.Py_ssize_t
        neighbor: uint32_t
        tally: cython.pointer[Tally]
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
        old_memory: Buffer = self.slot_memory
        old_slots: cython.pointer[Slot] = self.slots
        size: cython.Py_ssize_t = cython.sizeof(Slot) << bits
        self.slot_memory = Buffer(size)
        self.slots, self.slot_bits = cython.cast(cython.pointer[Slot], self.slot_memory.data), bits
        self.slot_memory.size = size
        index: cython.size_t
        for index in range(size // cython.sizeof(Slot)):
            self.slots[index] = Slot(NO_PAIR, 0, 0, 0)
        for index in range(old_memory.size // cython.sizeof(Slot)):
            if old_slots[index].count:
                find(self, old_slots[index].pair)[0] = old_slots[index]
        return 0
