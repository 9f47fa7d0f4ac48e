"""BPE's inner loop: merge the neighbours of lowest rank, leftmost first, until none are left.

Symbols form a linked list between two sentinels. A tournament tree over `rank << 32 | position` holds the next
merge at its root, so n symbols take n log n steps:

    tree:  | - | root | ... minima of two children ... | a leaf per symbol, for it and its right neighbour |

Each merge has to wait for two look-ups in the merge table, which seldom is in the processor's cache. So several pieces
take turns, and a turn ends by prefetching what the piece's next turn will read.

A phrase that comes from a WordCache has many symbols and few merges left. A token can only ever cover two neighbours
if they are a *bridge*, so each group that bridges link merges alone, and is too short to need a tree:

    " of"-" the"   " ring"   "s"   " in"-" the"-" end"
"""

import cython
from cython.cimports.libc.stdint import uint16_t, uint32_t, uint64_t
from cython.cimports.textembed.engine.models._merge_table import (
    MAKES_SPECIAL,
    SEED_COUNT,
    Merge,
    bridge_bit,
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


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _lowest_key(keys: cython.pointer[uint64_t], first: uint32_t, last: uint32_t) -> uint64_t:
    # Most groups have four pairs or fewer, and reading one twice costs less than asking.
    lowest: uint64_t = min(keys[first], keys[min(first + 1, last)], keys[min(first + 2, last)], keys[last])
    at: uint32_t
    for at in range(first + 3, last):
        lowest = min(lowest, keys[at])
    return lowest


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _drop_taken(piece: cython.pointer[Merging]) -> cython.void:
    """As `_compact`, where symbols that were taken are marked. Few are, so this beats following the links."""
    symbols = piece.symbols
    kept: Size = 0
    at: Size
    for at in range(piece.count):
        token: uint32_t = symbols[at].token
        symbols[kept].token, symbols[kept].end = token, symbols[at].end
        kept += token != NO_TOKEN
    piece.count = kept


class Merger:
    """One thread's merge loop over the arrays of `index_merges`. While `tracing`, it notes each merge in `history`.

    With `bridges`, pieces must have had their early merges, and lie end to end.
    """

    def __init__(self, seeds: object, merges: object, bridges: object, *, allow_special: bool) -> None:
        self.held_seeds, self.held_merges, self.bridges = View(seeds), View(merges), View(bridges)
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
        if self.bridges.size and count and not self.tracing and self._merge_groups(pieces, count):
            return 0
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

    def _merge_groups(self, pieces: cython.pointer[Merging], count: Size) -> cython.int:
        """Returns 0, having merged nothing, if some group is too long."""
        index: Size
        for index in range(count):
            symbols = pieces[index].symbols - 1
            symbols[0].token = symbols[pieces[index].count + 1].token = NO_TOKEN
        # Nothing merges with a sentinel, so all the pieces can be taken for one.
        whole: Merging = pieces[0]
        symbols = whole.symbols - 1
        size: uint32_t = pieces[count - 1].symbols + pieces[count - 1].count - symbols
        keys = cython.cast(cython.pointer[uint64_t], self.work_room.reserve((size + 1) * (8 + cython.sizeof(Group))))
        groups = cython.cast(cython.pointer[Group], keys + size + 1)
        active_count: Size = self._find_groups(symbols, size, keys, groups)
        if active_count < 0:
            return 0

        while active_count:
            turns: Size = active_count
            active_count = 0
            for index in range(turns):
                first, last = groups[index].first, groups[index].last
                lowest: uint64_t = _lowest_key(keys, first, last)
                group = groups + active_count
                group.first, group.last, group.made = first, last, cython.cast(uint32_t, lowest)
                active_count += lowest < NO_MERGE
            for index in range(active_count):
                _join(self, cython.address(whole), groups[index].made)
                groups[index].with_before, groups[index].with_after = whole.with_before, whole.with_after
                keys[whole.taken], symbols[whole.taken].token = NO_MERGE, NO_TOKEN
            for index in range(active_count):
                group = groups + index
                made = symbols + group.made
                before: uint32_t = made.previous
                keys[before] = _leaf_key(self, group.with_before, symbols + before, made.token, before)
                keys[group.made] = _leaf_key(self, group.with_after, made, symbols[made.next].token, group.made)

        for index in range(count):
            _drop_taken(pieces + index)
        return 1

    def _find_groups(
        self,
        symbols: cython.pointer[Symbol],
        size: uint32_t,
        keys: cython.pointer[uint64_t],
        groups: cython.pointer[Group],
    ) -> Size:
        """Link the symbols, and give each bridge its key. Returns the number of groups, or -1 if one is too long."""
        bridges, bridges_size = self.bridges.data, self.bridges.size
        count: Size = 0
        at: uint32_t
        for at in range(1, size + 1):
            symbols[at].previous, symbols[at].next = at - 1, at + 1
            bit: uint64_t = bridge_bit(symbols[at].token, symbols[at + 1].token, bridges_size)
            groups[count].made = at
            count += bridges[bit >> 3] >> (bit & 7) & 1

        group_count: Size = 0
        first: uint32_t = 0
        last: uint32_t = NO_TOKEN
        longest: uint32_t = 0
        index: Size
        for index in range(count):
            at = groups[index].made
            groups[index].with_after = _prefetch_slot(self, symbols[at].token, symbols[at + 1].token)
        for index in range(count):
            at = groups[index].made
            keys[at] = _leaf_key(self, groups[index].with_after, symbols + at, symbols[at + 1].token, at)
            starts_group: cython.bint = at != last + 1
            group_count += starts_group
            first += at - first & all_ones_if(starts_group)
            groups[group_count - 1].first = first
            groups[group_count - 1].last = last = at
            longest = max(longest, last - first)
        return group_count if longest < LONGEST_GROUP else -1

    def _record(self, symbols: cython.pointer[Symbol], left: uint32_t, rank: uint32_t) -> cython.int:
        right = symbols + symbols[left].next
        merge: Merge = Merge(symbols[left].token, right.token, rank, symbols[left].makes)
        step = Traced(merge, symbols[symbols[left].previous].end, right.end)
        return self.history.append(cython.address(step), cython.sizeof(Traced))
