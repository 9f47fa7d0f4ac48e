"""BPE training: find the commonest pair of neighbouring tokens in counted pieces, and merge it everywhere.

The distinct pieces lie end to end, a cell for each symbol that they began with. A token's ID stands in its
first and its last cell, so both neighbours are one step away and nothing moves when two tokens join:

    cells:   | EDGE | the | .. | the | n | EDGE | a | n | EDGE |      a cell: ID << 8 | its piece's count
    slots:   pair -> its count, and its stretch of `places`           open addressing, at most half full
    places:  | where one pair starts, ascending | another pair ... |  the cell of its left token

A merge visits only its pair's places, so the time is linear in the size of the pieces, however long one is.

Invariants:
- A pair gets all its places at once, when the later of its tokens is made. From then on its count only falls.
  So a place may be stale and a count in the heap too high, and each is checked when it is used.
- A pair that starts below `floor` can never be merged, and is not kept.
- An ID is made once, so it always covers the same number of cells.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset

MAX_CELLS = (1 << 32) - 1
MAX_ID_COUNT = (1 << 24) - 1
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
def pair_beside(token: uint32_t, side: cython.int, neighbor: uint32_t) -> uint64_t:
    return pair_of(neighbor, token) if side == LEFT else pair_of(token, neighbor)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def symbol_at(symbols: cython.p_const_void, width: cython.int, index: cython.Py_ssize_t) -> uint32_t:
    if width == 1:
        return cython.cast(cython.p_uchar, symbols)[index]
    if width == 2:
        return cython.cast(cython.p_ushort, symbols)[index]
    return cython.cast(cython.p_uint, symbols)[index]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def tally(side: cython.pointer[Side], token: uint32_t, count: int64_t) -> cython.void:
    neighbor: cython.pointer[Neighbor] = side.tallies + token
    side.seen[side.seen_count] = token
    side.seen_count += neighbor.cursor == 0
    neighbor.cursor += 1
    neighbor.count += count


@cython.final
@cython.cclass
class PairMerger:
    """Ask for the `best` pair, `merge` it under an ID of your choice, and repeat."""

    cells: cython.pointer[uint32_t]
    lengths: cython.pointer[uint32_t]  # by ID: the cells that it covers, or 0 while it is unused
    edge: uint32_t
    floor: int64_t
    piece_counts: uint32_t[HISTOGRAM_SIZE]  # by count: how many pieces have it
    heavy_pieces: Buffer
    places: Buffer
    joins: Buffer
    sides: Side[2]
    slots: cython.pointer[Slot]
    slot_memory: Buffer
    slot_bits: cython.int
    pair_count: cython.Py_ssize_t
    heap: PairHeap
    fixed_memory: list

    def __init__(
        self, symbols: memoryview, ids: object, ends: object, counts: object, *, id_count: int, min_count: int
    ) -> None:
        """Piece `i` occurs `counts[i]` times and stops at `symbols[ends[i]]`; both are int64.

        A symbol stands for the token `ids[symbol]` (uint32). All IDs, future ones too, are below `id_count`.
        """
        cell_count = len(symbols) + len(ends) + 1
        if cell_count > MAX_CELLS or id_count > MAX_ID_COUNT or symbols.itemsize not in (1, 2, 4):
            raise ValueError("too many symbols or IDs")
        self.edge = id_count
        self.heavy_pieces, self.places, self.joins = Buffer(), Buffer(), Buffer()
        self.heap = PairHeap()
        self.fixed_memory = []
        self.cells = cython.cast(cython.pointer[uint32_t], self.allocate(cell_count, cython.sizeof(uint32_t)))
        self.lengths = cython.cast(cython.pointer[uint32_t], self.zeros(id_count + 1, cython.sizeof(uint32_t)))
        for side in (LEFT, RIGHT):
            self.sides[side].tallies = cython.cast(
                cython.pointer[Neighbor], self.zeros(id_count + 1, cython.sizeof(Neighbor))
            )
            self.sides[side].seen = cython.cast(
                cython.pointer[uint32_t], self.allocate(id_count + 2, cython.sizeof(uint32_t))
            )
        self.resize_slots(16)
        cell_count = self.lay_out(View(symbols), symbols.itemsize, View(ids), View(ends), View(counts))
        self.floor = min(max(min_count, self.lowest_useful_count()), (1 << 63) - 1)
        self.list_first_pairs(cell_count)

    def best(self) -> tuple[int, int] | None:
        """The commonest pair, and of several the smallest; None when none reaches the floor."""
        while self.heap.size:
            top: Candidate = self.heap.items[0]
            count: int64_t = self.find(top.pair).count
            if count == top.count:
                return top.pair >> 32, cython.cast(uint32_t, top.pair)
            if count < self.floor:
                self.heap.pop()
            else:
                top.count = count
                self.heap.replace_top(top)
        return None

    def merge(self, token: uint32_t) -> None:
        """Replace the best pair, from left to right, by a token that is not in use."""
        if self.best() is None or token >= self.edge or self.lengths[token]:
            raise ValueError("a merge needs a pair and an unused ID")
        pair: uint64_t = self.heap.items[0].pair
        left: uint32_t = pair >> 32
        right: uint32_t = cython.cast(uint32_t, pair)
        self.heap.pop()
        self.lengths[token] = self.lengths[left] + self.lengths[right]
        join_count: cython.Py_ssize_t = self.join(left, right, token)
        # In "abab" the first join sees "a" on its right, and the second takes that pair back from the left.
        self.move_counts(RIGHT, right, token)
        self.move_counts(LEFT, left, token)
        self.list_new_pairs(join_count)

    # Setting up

    @cython.cfunc
    def allocate(self, count: cython.Py_ssize_t, width: cython.Py_ssize_t) -> cython.p_void:
        memory: Buffer = Buffer(count * width)
        self.fixed_memory.append(memory)
        return memory.data

    @cython.cfunc
    def zeros(self, count: cython.Py_ssize_t, width: cython.Py_ssize_t) -> cython.p_void:
        return memset(self.allocate(count, width), 0, count * width)

    @cython.cfunc
    def lay_out(self, symbols: View, width: cython.int, ids: View, ends: View, counts: View) -> cython.Py_ssize_t:
        """Fill the cells, count their pairs, and return how many cells are in use."""
        token_of: cython.pointer[uint32_t] = cython.cast(cython.pointer[uint32_t], ids.data)
        symbol_count: cython.Py_ssize_t = ids.size // cython.sizeof(uint32_t)
        start: cython.Py_ssize_t = 0
        size: cython.Py_ssize_t = 1
        piece: cython.Py_ssize_t
        index: cython.Py_ssize_t
        heavy: HeavyPiece
        if ends.size != counts.size:
            raise ValueError("each piece needs an end and a count")
        self.cells[0] = self.edge << WEIGHT_BITS
        for piece in range(ends.size // cython.sizeof(int64_t)):
            end: int64_t = cython.cast(cython.pointer[int64_t], ends.data)[piece]
            count: int64_t = cython.cast(cython.pointer[int64_t], counts.data)[piece]
            if not start <= end <= symbols.size // width or count < 1:
                raise ValueError("pieces must be in order, and occur at least once")
            if end - start > 1:
                for index in range(start, end):
                    symbol: uint32_t = symbol_at(symbols.data, width, index)
                    if symbol >= symbol_count or token_of[symbol] >= self.edge:
                        raise ValueError("a symbol has no ID")
                    self.lengths[token_of[symbol]] = 1
                    self.cells[size] = token_of[symbol] << WEIGHT_BITS | min(count, HEAVY)
                    size += 1
                for index in range(size - (end - start), size - 1):
                    slot: cython.pointer[Slot] = self.find_or_add(self.pair_at(index))
                    slot.count += count
                    slot.size += 1
                self.piece_counts[min(count, HISTOGRAM_SIZE - 1)] += 1
                if count >= HEAVY:
                    heavy.end, heavy.count = size, count
                    self.heavy_pieces.append(cython.address(heavy), cython.sizeof(HeavyPiece))
                self.cells[size] = self.edge << WEIGHT_BITS
                size += 1
            start = end
        return size

    @cython.cfunc
    def lowest_useful_count(self) -> int64_t:
        """A count that every merge reaches: that of the commonest piece but as many as there are IDs.

        A piece holds a pair with at least its count until it is one token, and each piece needs its own ID for that.
        """
        pieces: cython.Py_ssize_t = 0
        count: int64_t
        for count in range(HISTOGRAM_SIZE - 1, 1, -1):
            pieces += self.piece_counts[count]
            if pieces >= self.edge:
                return count
        return 1

    @cython.cfunc
    def list_first_pairs(self, cell_count: cython.Py_ssize_t) -> cython.int:
        index: cython.Py_ssize_t
        for index in range(cython.cast(cython.Py_ssize_t, 1) << self.slot_bits):
            slot: cython.pointer[Slot] = self.slots + index
            if slot.pair != NO_PAIR:
                self.enqueue(slot)
                slot.size = 0
        places: cython.pointer[uint32_t] = cython.cast(cython.pointer[uint32_t], self.places.data)
        index = 1
        while index < cell_count:
            if self.cells[index + 1] >> WEIGHT_BITS == self.edge:
                index += 2
            else:
                slot = self.find(self.pair_at(index))
                places[slot.first + slot.size] = index
                slot.size += 1
                index += 1
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def pair_at(self, place: cython.Py_ssize_t) -> uint64_t:
        """Before any merge."""
        return pair_of(self.cells[place] >> WEIGHT_BITS, self.cells[place + 1] >> WEIGHT_BITS)

    # The three steps of a merge

    @cython.cfunc
    def join(self, left: uint32_t, right: uint32_t, token: uint32_t) -> cython.Py_ssize_t:
        """Rewrite the cells, note each join and tally its neighbours. Returns the number of joins."""
        slot: Slot = self.find(pair_of(left, right))[0]
        places: cython.pointer[uint32_t] = cython.cast(cython.pointer[uint32_t], self.places.data) + slot.first
        joins: cython.pointer[Join] = cython.cast(
            cython.pointer[Join], self.joins.reserve(slot.size * cython.sizeof(Join))
        )
        middle: cython.Py_ssize_t = self.lengths[left]
        length: cython.Py_ssize_t = self.lengths[token]
        done: cython.Py_ssize_t = 0
        index: cython.Py_ssize_t
        for index in range(min(AHEAD, slot.size)):
            prefetch(self.cells + places[index])
        for index in range(slot.size):
            coming: cython.pointer[uint32_t] = self.cells + places[min(index + AHEAD, slot.size - 1)]
            prefetch(coming - 1)
            prefetch(coming + length)
            cell: cython.pointer[uint32_t] = self.cells + places[index]
            if cell[0] >> WEIGHT_BITS != left or cell[middle] >> WEIGHT_BITS != right:
                continue
            count: int64_t = cell[0] & HEAVY
            cell[0] = cell[middle] = cell[length - 1] = token << WEIGHT_BITS | count
            if unlikely(count == HEAVY):
                count = self.heavy_count(places[index])
            joins[done].place = places[index]
            joins[done].neighbors[LEFT] = (cell - 1)[0] >> WEIGHT_BITS
            joins[done].neighbors[RIGHT] = cell[length] >> WEIGHT_BITS
            tally(self.sides + LEFT, joins[done].neighbors[LEFT], count)
            tally(self.sides + RIGHT, joins[done].neighbors[RIGHT], count)
            done += 1
        return done

    @cython.cfunc
    def move_counts(self, side: cython.int, old: uint32_t, token: uint32_t) -> cython.int:
        """The neighbours on one side of `old` are now beside `token`. Point each one's cursor at its new list."""
        seen: cython.pointer[uint32_t] = self.sides[side].seen
        seen_count: cython.Py_ssize_t = self.sides[side].seen_count
        index: cython.Py_ssize_t
        for index in range(seen_count):
            prefetch(self.slots + self.home(pair_beside(old, side, seen[index])))
        for index in range(seen_count):
            neighbor: cython.pointer[Neighbor] = self.sides[side].tallies + seen[index]
            slot: cython.pointer[Slot] = self.find(pair_beside(old, side, seen[index]))
            slot.count -= neighbor.count if slot.pair != NO_PAIR else 0
            if neighbor.count >= self.floor and seen[index] != self.edge:
                slot = self.find_or_add(pair_beside(token, side, seen[index]))
                slot.count, slot.size = neighbor.count, neighbor.cursor
                self.enqueue(slot)
                neighbor.cursor = slot.first
            else:
                neighbor.cursor = 0
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def list_new_pairs(self, join_count: cython.Py_ssize_t) -> cython.void:
        """Write the places of the pairs that are kept, and clear the tallies."""
        places: cython.pointer[uint32_t] = cython.cast(cython.pointer[uint32_t], self.places.data)
        joins: cython.pointer[Join] = cython.cast(cython.pointer[Join], self.joins.data)
        index: cython.Py_ssize_t
        side: cython.int
        for index in range(join_count):
            for side in range(2):
                token: uint32_t = joins[index].neighbors[side]
                neighbor: cython.pointer[Neighbor] = self.sides[side].tallies + token
                places[neighbor.cursor] = joins[index].place - (self.lengths[token] if side == LEFT else 0)
                neighbor.cursor += neighbor.cursor != 0
        for side in range(2):
            for index in range(self.sides[side].seen_count):
                memset(self.sides[side].tallies + self.sides[side].seen[index], 0, cython.sizeof(Neighbor))
            self.sides[side].seen_count = 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def heavy_count(self, place: cython.Py_ssize_t) -> int64_t:
        piece: cython.pointer[HeavyPiece] = cython.cast(cython.pointer[HeavyPiece], self.heavy_pieces.data)
        remaining: cython.Py_ssize_t = self.heavy_pieces.size // cython.sizeof(HeavyPiece)
        while remaining > 1:
            half: cython.Py_ssize_t = remaining // 2
            piece += half if piece[half - 1].end <= place else 0
            remaining -= half
        return piece.count

    # The pairs

    @cython.cfunc
    def enqueue(self, slot: cython.pointer[Slot]) -> cython.int:
        """Make room for a new pair's places, and put it in the heap."""
        candidate: Candidate
        # Place 0 is where the places of pairs that are not kept go.
        slot.first = max(self.places.size // cython.sizeof(uint32_t), 1)
        size: cython.Py_ssize_t = (slot.first + slot.size) * cython.sizeof(uint32_t)
        self.places.reserve(size - self.places.size)
        self.places.size = size
        if slot.count >= self.floor:
            candidate.count, candidate.pair = slot.count, slot.pair
            self.heap.push(candidate)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def home(self, pair: uint64_t) -> cython.size_t:
        return pair * GOLDEN_RATIO >> (64 - self.slot_bits)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def find(self, pair: uint64_t) -> cython.pointer[Slot]:
        """The pair's slot, or the empty one where it belongs."""
        index: cython.size_t = self.home(pair)
        while self.slots[index].pair != pair and self.slots[index].pair != NO_PAIR:
            index = (index + 1) & ((cython.cast(cython.size_t, 1) << self.slot_bits) - 1)
        return self.slots + index

    @cython.cfunc
    @cython.inline
    def find_or_add(self, pair: uint64_t) -> cython.pointer[Slot]:
        slot: cython.pointer[Slot] = self.find(pair)
        if unlikely(slot.pair == NO_PAIR):
            self.pair_count += 1
            if self.pair_count >> (self.slot_bits - 1):
                self.resize_slots(self.slot_bits + 1)
                slot = self.find(pair)
            slot.pair, slot.count, slot.size = pair, 0, 0
        return slot

    @cython.cfunc
    def resize_slots(self, bits: cython.int) -> cython.int:
        old_memory: Buffer = self.slot_memory or Buffer()
        old_slots: cython.pointer[Slot] = self.slots
        index: cython.Py_ssize_t
        memory: Buffer = Buffer()
        memory.resize(cython.sizeof(Slot) << bits)
        self.slots = cython.cast(cython.pointer[Slot], memset(memory.data, 0xFF, memory.size))
        self.slot_memory, self.slot_bits = memory, bits
        for index in range(old_memory.size // cython.sizeof(Slot)):
            if old_slots[index].pair != NO_PAIR:
                self.find(old_slots[index].pair)[0] = old_slots[index]
        return 0
