"""BPE's inner loop: merge the neighbours of lowest rank, leftmost first, until none are left.

Symbols form a linked list between two sentinels. A tournament tree over `rank << 32 | position` holds the next
merge at its root, so n symbols take n log n steps:

    tree:  | - | root | ... minima of two children ... | a leaf per symbol, for it and its right neighbour |

Each merge has to wait for two look-ups in the merge table, which seldom is in the processor's cache. So several pieces
take turns, and a turn ends by prefetching what the piece's next turn will read.
"""

import cython
from cython.cimports.libc.stdint import uint16_t, uint32_t, uint64_t
from cython.cimports.textembed.engine.models._merge_table import (
    MAKES_SPECIAL,
    SEED_COUNT,
    Merge,
    filter_bit,
    hash_pair,
    slot_for,
)
from cython.cimports.textembed.native._buffers import Buffer, Size, View
from cython.cimports.textembed.native._intrinsics import all_ones_if, hash_below, leading_zeros, prefetch, unlikely


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _prefetch_slot(merger: Merger, left: uint32_t, right: uint32_t) -> cython.pointer[cython.const[Merge]]:
    """The one slot that could hold the pair's merge."""
    hashed: uint64_t = hash_pair(left, right)
    seed: uint64_t = merger.seeds[hash_below(hashed, merger.seed_count)]
    # Most pairs with no merge fail the filter. They look at slot 0, which is in cache, instead of a random one.
    may_merge: cython.bint = seed >> filter_bit(hashed) & 1
    merge = merger.merges + slot_for(hashed, seed % SEED_COUNT, merger.merge_count & all_ones_if(may_merge))
    prefetch(merge)
    return merge


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _leaf_key(
    merger: Merger,
    merge: cython.pointer[cython.const[Merge]],
    symbol: cython.pointer[Symbol],
    right: uint32_t,
    position: uint32_t,
) -> uint64_t:
    """The tree's key for a symbol and the token to its right, given their slot. At least NO_MERGE if they have none."""
    differs: uint32_t = (merge.left ^ symbol.token) | (merge.right ^ right) | (merge.token & merger.barred)
    symbol.makes = merge.token & ~MAKES_SPECIAL
    return cython.cast(uint64_t, merge.rank | all_ones_if(differs != 0)) << 32 | position


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _link(merger: Merger, piece: cython.pointer[Merging]) -> cython.void:
    """Link the symbols. Until `_build_tree`, each leaf holds the address of its slot."""
    symbols = piece.symbols - 1
    leaves = piece.tree + piece.leaves
    symbols[0] = Symbol(NO_TOKEN, 0, 0, 1, 0)
    symbols[piece.count + 1].token = NO_TOKEN
    at: uint32_t
    for at in range(1, piece.count + 1):
        symbols[at].previous = at - 1
        symbols[at].next = at + 1
        leaves[at] = cython.cast(cython.size_t, _prefetch_slot(merger, symbols[at].token, symbols[at + 1].token))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _build_tree(merger: Merger, piece: cython.pointer[Merging]) -> uint64_t:
    """Build the tree, and return its root."""
    symbols, tree = piece.symbols - 1, piece.tree
    leaves: uint64_t = piece.leaves
    tree[leaves] = NO_MERGE
    at: uint32_t
    for at in range(1, piece.count + 1):
        merge = cython.cast(cython.pointer[Merge], cython.cast(cython.size_t, tree[leaves + at]))
        tree[leaves + at] = _leaf_key(merger, merge, symbols + at, symbols[at + 1].token, at)
    for at in range(piece.count + 1, leaves):
        tree[leaves + at] = NO_MERGE
    for at in range(leaves - 1, 0, -1):
        tree[at] = min(tree[2 * at], tree[2 * at + 1])
    return tree[1]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _join(merger: Merger, piece: cython.pointer[Merging], left: uint32_t) -> cython.void:
    """Merge a symbol with its right neighbour. Until `_update_tree`, that one's leaf is stale too."""
    symbols = piece.symbols - 1
    token: uint32_t = symbols[left].makes
    right: uint32_t = symbols[left].next
    after: uint32_t = symbols[right].next
    symbols[left].token, symbols[left].end, symbols[left].next = token, symbols[right].end, after
    symbols[after].previous = left
    piece.made, piece.taken = left, right
    piece.with_before = _prefetch_slot(merger, symbols[symbols[left].previous].token, token)
    piece.with_after = _prefetch_slot(merger, token, symbols[after].token)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _update_tree(merger: Merger, piece: cython.pointer[Merging]) -> uint64_t:
    """Bring the three leaves that the last merge changed up to date, and return the new root."""
    symbols, tree = piece.symbols - 1, piece.tree
    made = symbols + piece.made
    first: uint64_t = piece.leaves + made.previous
    second: uint64_t = piece.leaves + piece.made
    third: uint64_t = piece.leaves + piece.taken
    first_key: uint64_t = _leaf_key(merger, piece.with_before, symbols + made.previous, made.token, made.previous)
    second_key: uint64_t = _leaf_key(merger, piece.with_after, made, symbols[made.next].token, piece.made)
    third_key: uint64_t = NO_MERGE
    # Climb from all three at once. A node's sibling is at `node ^ 1`, and its parent at `node >> 1`.
    while second > 1:
        tree[first], tree[second], tree[third] = first_key, second_key, third_key
        first_key = min(first_key, tree[first ^ 1])
        second_key = min(second_key, tree[second ^ 1])
        third_key = min(third_key, tree[third ^ 1])
        first, second, third = first >> 1, second >> 1, third >> 1
    return second_key


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compact(piece: cython.pointer[Merging]) -> cython.void:
    """Move the symbols that are left to the front of their array."""
    symbols = piece.symbols - 1
    kept: Size = 0
    at: uint32_t = 1
    while at <= piece.count:
        kept += 1
        symbols[kept].token, symbols[kept].end = symbols[at].token, symbols[at].end
        at = symbols[at].next
    piece.count = kept


class Merger:
    """One thread's merge loop over the arrays of `index_merges`. While `tracing`, it notes each merge in `history`."""

    def __init__(self, seeds: object, merges: object, *, allow_special: bool) -> None:
        self.held_seeds, self.held_merges = View(seeds), View(merges)
        self.seeds = cython.cast(cython.pointer[uint16_t], self.held_seeds.data)
        self.merges = cython.cast(cython.pointer[Merge], self.held_merges.data)
        self.seed_count = self.held_seeds.size // 2
        self.merge_count = self.held_merges.size // cython.sizeof(Merge)
        self.barred = 0 if allow_special else MAKES_SPECIAL
        self.symbol_room, self.work_room, self.history = Buffer(), Buffer(), Buffer()

    def reserve(self, count: Size) -> cython.pointer[Symbol]:
        """Room for `count` symbols, of which the caller sets `token` and `end`."""
        return cython.cast(cython.pointer[Symbol], self.symbol_room.reserve((count + 2) * cython.sizeof(Symbol))) + 1

    def merge(self, count: Size) -> Size:
        """Merge the reserved symbols in place, and return how many are left."""
        piece = cython.declare(Merging)
        piece.symbols, piece.count = self.reserve(0), count
        self.merge_all(cython.address(piece), 1)
        return piece.count

    def merge_all(self, pieces: cython.pointer[Merging], count: Size) -> cython.int:
        """Merge up to MOST_AT_ONCE pieces in place. The caller sets `symbols` and `count`; merging lowers `count`."""
        active = cython.declare(cython.pointer[Merging][MOST_AT_ONCE])
        active_count: Size = 0
        nodes: Size = 0
        index: Size
        for index in range(count):
            piece = pieces + index
            # The lowest power of two that is above the number of symbols.
            piece.leaves = cython.cast(uint64_t, 2) << (63 - leading_zeros(piece.count | 1))
            nodes += 2 * piece.leaves
            active[active_count] = piece
            active_count += piece.count > 1
        tree = cython.cast(cython.pointer[uint64_t], self.work_room.reserve(8 * nodes))
        for piece in active[:active_count]:
            piece.tree = tree
            tree += 2 * piece.leaves
            _link(self, piece)

        is_first_turn: cython.bint = True
        while active_count:
            count, active_count = active_count, 0
            for index in range(count):
                piece = active[index]
                root: uint64_t = _build_tree(self, piece) if is_first_turn else _update_tree(self, piece)
                if root >= NO_MERGE:
                    _compact(piece)
                    continue
                if unlikely(self.tracing):
                    self._record(piece.symbols - 1, cython.cast(uint32_t, root), root >> 32)
                _join(self, piece, cython.cast(uint32_t, root))
                active[active_count] = piece
                active_count += 1
            is_first_turn = False
        return 0

    def _record(self, symbols: cython.pointer[Symbol], left: uint32_t, rank: uint32_t) -> cython.int:
        right = symbols + symbols[left].next
        merge: Merge = Merge(symbols[left].token, right.token, rank, symbols[left].makes)
        step = Traced(merge, symbols[symbols[left].previous].end, right.end)
        return self.history.append(cython.address(step), cython.sizeof(Traced))
