"""BPE training: merge the commonest pair of neighbouring tokens, everywhere in the counted pieces.

The pieces lie end to end, a cell for each byte, or for each token if they are encoded already. A token's ID stands in
its first and its last cell, so both neighbours are one step away, and nothing moves when two tokens join:

    cells:  | edge | the | ... | the | n | edge | a | n | edge |        a cell: ID << 8 | its piece's count

A pair's position is the first cell of its left token. A merge visits only its own pair's positions, so all merges
together take time in proportion to the bytes, however long a piece is.

Invariants:
- An ID is made once. So it always covers the same number of cells, and its pairs all begin in that merge.
- A cell that stops being a token's first one gets a newer ID, which is how a stale position shows.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint16_t, uint32_t
from cython.cimports.textembed.native._buffers import Buffer, Size, View
from cython.cimports.textembed.native._intrinsics import prefetch, unlikely
from cython.cimports.textembed.training.bpe._counted_pieces import CountedPieces
from cython.cimports.textembed.training.bpe._pair_table import Neighbors, PairCount, PairTable, Range, Slot

from textembed.native._buffers import zeroed_pages

MAX_ID_COUNT = (1 << (32 - WEIGHT_BITS)) - 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def count_neighbor(neighbors: cython.pointer[Neighbors], cell: uint32_t, count: int64_t) -> uint32_t:
    token: uint32_t = cell >> WEIGHT_BITS
    tally: cython.pointer[PairCount] = neighbors.tallies + token
    # Always written, but kept only the first time: no branch.
    neighbors.seen[neighbors.seen_count] = token
    neighbors.seen_count += tally.cursor == 0
    tally.cursor += 1
    tally.count += count
    return token


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def forget(neighbors: cython.pointer[Neighbors]) -> cython.void:
    index: Size
    for index in range(neighbors.seen_count):
        neighbors.tallies[neighbors.seen[index]] = PairCount(0, 0)
    neighbors.seen_count = 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def write_position(
    positions: cython.pointer[uint32_t], tally: cython.pointer[PairCount], position: uint32_t
) -> cython.void:
    cursor: Size = tally.cursor
    positions[cursor] = position
    # The cursor of a pair that is not kept stays at 0, the unused position.
    tally.cursor = cursor + (cursor != 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def prefetch_around(cell: cython.pointer[uint32_t], length: Size) -> cython.void:
    prefetch(cell - 1)
    prefetch(cell + length)


@cython.final
@cython.cclass
class PairMerger:
    """Ask for the `best` pair, `merge` it under an ID of your choice, and repeat."""

    cells: cython.pointer[uint32_t]
    lengths: cython.pointer[uint32_t]  # by ID: the cells that it covers, or 0 while it is unused
    edge: uint32_t
    pairs: PairTable
    heavy_pieces: Buffer
    joins: Buffer
    before: Neighbors
    after: Neighbors
    allocations: list[View]

    def __init__(self, pieces: CountedPieces, byte_ids: list[int] | None, *, id_count: int, floor: int) -> None:
        """All IDs, present and future, are below `id_count`. Pairs that start below `floor` are ignored.

        Pieces that are IDs already have no `byte_ids`.
        """
        if id_count > MAX_ID_COUNT or (byte_ids is None) != (pieces.width > 1):
            raise ValueError("IDs must fit in a cell, and only bytes need to be given theirs")
        if byte_ids is not None and not len(byte_ids) == len({id for id in byte_ids if 0 <= id < id_count}) == 256:
            raise ValueError("each byte needs an ID of its own")
        self.edge = id_count
        # Each byte begins with a position, and is joined to the next at most once, which makes two more.
        self.pairs = PairTable(floor, 3 * pieces.size)
        self.heavy_pieces, self.joins, self.allocations = Buffer(), Buffer(), []
        cell_count = pieces.size + pieces.count + 1
        self.cells = cython.cast(cython.pointer[uint32_t], self.zeros(cell_count * cython.sizeof(uint32_t)))
        self.lengths = cython.cast(cython.pointer[uint32_t], self.zeros((id_count + 1) * cython.sizeof(uint32_t)))
        self.before, self.after = self.no_neighbors(True), self.no_neighbors(False)
        if byte_ids is None:
            self.lay_out_tokens(pieces)
            self.list_token_pairs(cell_count)
            return
        for id in byte_ids:
            self.lengths[id] = 1
        ids: uint32_t[256] = byte_ids
        tallies = cython.cast(cython.pointer[PairCount], self.zeros(BYTE_PAIRS * cython.sizeof(PairCount)))
        self.lay_out(pieces, ids, tallies)
        self.list_byte_pairs(pieces, ids, tallies)

    def best(self) -> tuple[int, int, int] | None:
        """The IDs and the count of the commonest pair, and of several the smallest."""
        slot: cython.pointer[Slot] = self.pairs.best()
        return (slot.pair >> 32, cython.cast(uint32_t, slot.pair), slot.count) if slot else None

    def merge(self, left: uint32_t, right: uint32_t, token: uint32_t) -> None:
        """Replace a pair, from left to right, by a token that is not in use. A pair that is absent changes nothing."""
        slot: Slot = self.pairs.take(left, right)
        if not slot.count:
            return
        if token >= self.edge or self.lengths[token]:
            raise ValueError("a merge needs an unused ID")
        self.lengths[token] = self.lengths[left] + self.lengths[right]
        # Most merges have few positions, and would only wait for them. So those of the likely next one are fetched now.
        following: cython.pointer[Slot] = self.pairs.best()
        upcoming: Range = following.positions if following else Range(0, 0)
        prefetch(self.pairs.positions + upcoming.first)
        prefetch(self.pairs.positions + upcoming.first + min(upcoming.size, AHEAD))
        join_count: Size = self.join(slot, left, right, token)
        index: Size
        for index in range(min(upcoming.size, 2 * AHEAD)):
            prefetch_around(self.cells + self.pairs.positions[upcoming.first + index], 8)
        self.before.tallies[self.edge].count = self.after.tallies[self.edge].count = 0
        # In "abab" the first join finds "a" after it, and the second takes that new pair away again.
        self.pairs.move(cython.address(self.after), right, token)
        self.pairs.move(cython.address(self.before), left, token)
        self.list_new_pairs(join_count)
        # The first merges need megabytes for their joins, and memory peaks at the last.
        if self.joins.capacity > 64 * join_count * cython.cast(Size, cython.sizeof(Join)) + (1 << 20):
            self.joins = Buffer()

    def discard(self, left: uint32_t, right: uint32_t) -> None:
        """Leave a pair as it is, and never offer it again."""
        self.pairs.take(left, right)

    @cython.cfunc
    def zeros(self, size: Size) -> cython.p_void:
        memory: View = View(zeroed_pages(size))
        self.allocations.append(memory)
        return cython.cast(cython.p_void, memory.data)

    @cython.cfunc
    def no_neighbors(self, on_left: cython.bint) -> Neighbors:
        tallies = cython.cast(cython.pointer[PairCount], self.zeros((self.edge + 1) * cython.sizeof(PairCount)))
        seen = cython.cast(cython.pointer[uint32_t], self.zeros((self.edge + 2) * cython.sizeof(uint32_t)))
        return Neighbors(on_left, tallies, seen, 0)

    @cython.cfunc
    def lay_out(
        self, pieces: CountedPieces, ids: cython.pointer[uint32_t], tallies: cython.pointer[PairCount]
    ) -> cython.int:
        """Fill the cells, and tally the pairs of bytes."""
        text: cython.p_const_uchar = pieces.text.data
        start: Size = 0
        piece: Size
        index: Size
        self.cells[0] = self.edge << WEIGHT_BITS
        for piece in range(pieces.count):
            end: Size = pieces.ends[piece]
            count: int64_t = pieces.counts[piece]
            weight: uint32_t = min(count, HEAVY)
            # An edge comes before each piece.
            cells: cython.pointer[uint32_t] = self.cells + piece + 1
            for index in range(start, end - 1):
                tally: cython.pointer[PairCount] = tallies + (text[index] << 8 | text[index + 1])
                cells[index] = ids[text[index]] << WEIGHT_BITS | weight
                tally.count += count
                tally.cursor += 1
            cells[end - 1] = ids[text[end - 1]] << WEIGHT_BITS | weight
            self.end_piece(end + piece + 1, count)
            start = end
        return 0

    @cython.cfunc
    @cython.inline
    def end_piece(self, position: Size, count: int64_t) -> cython.int:
        self.cells[position] = self.edge << WEIGHT_BITS
        heavy: HeavyPiece = HeavyPiece(position, count)
        return self.heavy_pieces.append(cython.address(heavy), cython.sizeof(HeavyPiece)) if count >= HEAVY else 0

    @cython.cfunc
    def lay_out_tokens(self, pieces: CountedPieces) -> cython.int:
        shorts = cython.cast(cython.pointer[uint16_t], pieces.text.data)
        longs = cython.cast(cython.pointer[uint32_t], pieces.text.data)
        piece: Size
        index: Size
        self.cells[0] = self.edge << WEIGHT_BITS
        for piece in range(pieces.count):
            weight: uint32_t = min(pieces.counts[piece], HEAVY)
            for index in range(pieces.ends[piece - 1] if piece else 0, pieces.ends[piece]):
                token: uint32_t = shorts[index] if pieces.width == 2 else longs[index]
                if token >= self.edge:
                    raise ValueError("a piece has an ID that is too high")
                self.cells[index + piece + 1] = token << WEIGHT_BITS | weight
                self.lengths[token] = 1
            self.end_piece(pieces.ends[piece] + piece + 1, pieces.counts[piece])
        return 0

    @cython.cfunc
    def list_token_pairs(self, cell_count: Size) -> cython.int:
        """There are too many pairs for an array of tallies, so sort the cells by token, and take a token at a time."""
        cells = self.cells
        ends = cython.cast(cython.pointer[uint32_t], self.zeros((self.edge + 2) * cython.sizeof(uint32_t)))
        room: View = View(zeroed_pages((cell_count + AHEAD) * cython.sizeof(uint32_t)))
        by_token = cython.cast(cython.pointer[uint32_t], room.data)
        index: Size
        token: uint32_t
        for index in range(cell_count):
            ends[(cells[index] >> WEIGHT_BITS) + 1] += 1
        for token in range(self.edge):
            ends[token + 1] += ends[token]
        for index in range(cell_count):
            token = cells[index] >> WEIGHT_BITS
            by_token[ends[token]] = index
            ends[token] += 1
        for token in range(self.edge):
            start: Size = ends[token - 1] if token else 0
            self.list_pairs_after(token, by_token + start, ends[token] - start)
        return 0

    @cython.cfunc
    def list_pairs_after(self, token: uint32_t, found: cython.pointer[uint32_t], size: Size) -> cython.int:
        """`found` has the positions of the token, and AHEAD more."""
        after = cython.address(self.after)
        rights = cython.cast(cython.pointer[uint32_t], self.joins.reserve(size * cython.sizeof(uint32_t)))
        index: Size
        for index in range(size):
            prefetch(self.cells + found[index + AHEAD])
            count: int64_t = self.cells[found[index]] & HEAVY
            if unlikely(count == HEAVY):
                count = self.heavy_count(found[index])
            rights[index] = count_neighbor(after, self.cells[found[index] + 1], count)
        after.tallies[self.edge].count = 0
        for index in range(after.seen_count):
            self.pairs.add(token, after.seen[index], after.tallies + after.seen[index])
        for index in range(size):
            write_position(self.pairs.positions, after.tallies + rights[index], found[index])
        forget(after)
        return 0

    @cython.cfunc
    def list_byte_pairs(
        self, pieces: CountedPieces, ids: cython.pointer[uint32_t], tallies: cython.pointer[PairCount]
    ) -> cython.int:
        text: cython.p_const_uchar = pieces.text.data
        start: Size = 0
        piece: Size
        index: Size
        for index in range(BYTE_PAIRS):
            self.pairs.add(ids[index >> 8], ids[index & 0xFF], tallies + index)
        positions = self.pairs.positions
        for piece in range(pieces.count):
            for index in range(start, pieces.ends[piece] - 1):
                tally: cython.pointer[PairCount] = tallies + (text[index] << 8 | text[index + 1])
                prefetch(positions + tally.cursor + AHEAD)
                write_position(positions, tally, index + piece + 1)
            start = pieces.ends[piece]
        return 0

    @cython.cfunc
    def join(self, slot: Slot, left: uint32_t, right: uint32_t, token: uint32_t) -> Size:
        """Rewrite the pair's cells, note each join and tally its neighbours. Returns the number of joins."""
        cells: cython.pointer[uint32_t] = self.cells
        positions = self.pairs.positions + slot.positions.first
        size: Size = slot.positions.size
        joins = cython.cast(cython.pointer[Join], self.joins.reserve(size * cython.sizeof(Join)))
        before: Neighbors = self.before
        after: Neighbors = self.after
        middle: Size = self.lengths[left]
        length: Size = self.lengths[token]
        done: Size = 0
        index: Size
        for index in range(min(AHEAD, size)):
            prefetch_around(cells + positions[index], length)
        for index in range(size):
            prefetch_around(cells + positions[min(index + AHEAD, size - 1)], length)
            position: uint32_t = positions[index]
            cell: cython.pointer[uint32_t] = cells + position
            if (cell[0] >> WEIGHT_BITS != left) | (cell[middle] >> WEIGHT_BITS != right):
                continue
            count: int64_t = cell[0] & HEAVY
            cell[0] = cell[middle] = cell[length - 1] = token << WEIGHT_BITS | count
            if unlikely(count == HEAVY):
                count = self.heavy_count(position)
            joins[done].position = position
            joins[done].before = count_neighbor(cython.address(before), cells[position - 1], count)
            joins[done].after = count_neighbor(cython.address(after), cell[length], count)
            done += 1
        self.before, self.after = before, after
        return done

    @cython.cfunc
    @cython.exceptval(check=False)
    def heavy_count(self, position: Size) -> int64_t:
        piece = cython.cast(cython.pointer[HeavyPiece], self.heavy_pieces.data)
        remaining: Size = self.heavy_pieces.size // cython.sizeof(HeavyPiece)
        while remaining > 1:
            half: Size = remaining // 2
            piece += half if piece[half - 1].end <= position else 0
            remaining -= half
        return piece.count

    @cython.cfunc
    @cython.exceptval(check=False)
    def list_new_pairs(self, join_count: Size) -> cython.void:
        """Write the positions of the pairs that the joins made, and clear the tallies."""
        positions = self.pairs.positions
        joins = cython.cast(cython.pointer[Join], self.joins.data)
        index: Size
        for index in range(join_count):
            join: Join = joins[index]
            write_position(positions, self.before.tallies + join.before, join.position - self.lengths[join.before])
            write_position(positions, self.after.tallies + join.after, join.position)
        forget(cython.address(self.before))
        forget(cython.address(self.after))
