"""BPE's inner loop: merge the neighbours of lowest rank, leftmost first, until none are left.

Merges live in a perfect hash table, so that a look-up has no branch to mispredict:

    seeds[hash(left, right)]:  | 8 bits, one set for each of the bucket's pairs | 8 bits of seed |
    merges[hash(left, right, seed)] is the pair's merge, if it has one

Most pairs with no merge find their bit clear, and look at slot 0, which is in cache, instead of a random one.

Symbols form a linked list between two sentinels. A tournament tree over `rank << 32 | position` holds the next
merge at its root, so n symbols take n log n steps:

    tree:  | - | root | ... minima of two children ... | a leaf per symbol, for it and its right neighbour |

Each merge needs the look-ups of the one before it, so several pieces take turns: a turn ends by starting to fetch
what the piece's next turn will read.
"""

import cython
from cython.cimports.libc.stdint import UINT32_MAX, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.native._buffers import Buffer, Size, View
from cython.cimports.textembed.native._intrinsics import leading_zeros, prefetch, unlikely
from cython.cimports.textembed.native._lexicon import SPREAD


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash(left: uint64_t, right: uint64_t) -> uint64_t:
    return (right << 32 | left) * SPREAD


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _scale(bits: uint64_t, count: uint64_t) -> uint64_t:
    """From the high bits to a number below `count`."""
    return (bits >> 32) * count >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _filter_bit(hashed: uint64_t) -> cython.int:
    return 8 + (hashed >> 32 & 7)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _slot(hashed: uint64_t, seed: uint64_t, count: uint64_t) -> uint64_t:
    return _scale((hashed ^ hashed >> 31) * SPREAD * (2 * seed + 1), count)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fetch(merger: Merger, left: uint32_t, right: uint32_t) -> cython.pointer[cython.const[Merge]]:
    """The one slot that could hold the pair's merge."""
    hashed: uint64_t = _hash(left, right)
    seed: uint64_t = merger.seeds[_scale(hashed, merger.seed_count)]
    merge = merger.merges + _slot(hashed, seed & 0xFF, merger.merge_count & -(seed >> _filter_bit(hashed) & 1))
    prefetch(merge)
    return merge


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _leaf(
    merger: Merger,
    merge: cython.pointer[cython.const[Merge]],
    symbol: cython.pointer[Symbol],
    right: uint32_t,
    position: uint32_t,
) -> uint64_t:
    """The tree's key for a symbol and the token to its right, given their slot."""
    differs: uint32_t = (merge.left ^ symbol.token) | (merge.right ^ right) | (merge.token & merger.barred)
    symbol.makes = merge.token & ~MAKES_SPECIAL
    return cython.cast(uint64_t, merge.rank | -cython.cast(uint32_t, differs != 0)) << 32 | position


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _begin(merger: Merger, run: cython.pointer[Run]) -> cython.void:
    """Link the symbols. Until `_plant`, each leaf holds the address of its slot."""
    symbols = run.symbols - 1
    leaves = run.tree + run.leaves
    symbols[0] = Symbol(NO_TOKEN, 0, 0, 1, 0)
    symbols[run.count + 1].token = NO_TOKEN
    at: uint32_t
    for at in range(1, run.count + 1):
        symbols[at].previous = at - 1
        symbols[at].next = at + 1
        leaves[at] = cython.cast(cython.size_t, _fetch(merger, symbols[at].token, symbols[at + 1].token))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _plant(merger: Merger, run: cython.pointer[Run]) -> uint64_t:
    """Build the tree, and return its root."""
    symbols, tree = run.symbols - 1, run.tree
    leaves: uint64_t = run.leaves
    tree[leaves] = NO_MERGE
    at: uint32_t
    for at in range(1, run.count + 1):
        merge = cython.cast(cython.pointer[Merge], cython.cast(cython.size_t, tree[leaves + at]))
        tree[leaves + at] = _leaf(merger, merge, symbols + at, symbols[at + 1].token, at)
    for at in range(run.count + 1, leaves):
        tree[leaves + at] = NO_MERGE
    for at in range(leaves - 1, 0, -1):
        tree[at] = min(tree[2 * at], tree[2 * at + 1])
    return tree[1]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _join(merger: Merger, run: cython.pointer[Run], left: uint32_t) -> cython.void:
    """Merge a symbol with its right neighbour. Until `_replay`, that one's leaf is stale too."""
    symbols = run.symbols - 1
    token: uint32_t = symbols[left].makes
    right: uint32_t = symbols[left].next
    after: uint32_t = symbols[right].next
    symbols[left].token, symbols[left].end, symbols[left].next = token, symbols[right].end, after
    symbols[after].previous = left
    run.made, run.taken = left, right
    run.with_before = _fetch(merger, symbols[symbols[left].previous].token, token)
    run.with_after = _fetch(merger, token, symbols[after].token)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _replay(merger: Merger, run: cython.pointer[Run]) -> uint64_t:
    """Bring the three leaves that the last merge changed up to date, and return the new root."""
    symbols, tree = run.symbols - 1, run.tree
    made = symbols + run.made
    first: uint64_t = run.leaves + made.previous
    second: uint64_t = run.leaves + run.made
    third: uint64_t = run.leaves + run.taken
    first_key: uint64_t = _leaf(merger, run.with_before, symbols + made.previous, made.token, made.previous)
    second_key: uint64_t = _leaf(merger, run.with_after, made, symbols[made.next].token, run.made)
    third_key: uint64_t = NO_MERGE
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
def _close_up(run: cython.pointer[Run]) -> cython.void:
    symbols = run.symbols - 1
    kept: Size = 0
    at: uint32_t = 1
    while at <= run.count:
        kept += 1
        symbols[kept].token, symbols[kept].end = symbols[at].token, symbols[at].end
        at = symbols[at].next
    run.count = kept


@cython.final
@cython.cclass
class Merger:
    """One thread's merge loop over the arrays of `index_merges`. While `tracing`, it appends Steps to `history`."""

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
        run = cython.declare(Run)
        run.symbols, run.count = self.reserve(0), count
        self.merge_all(cython.address(run), 1)
        return run.count

    def merge_all(self, runs: cython.pointer[Run], count: Size) -> cython.int:
        """Merge up to MOST_RUNS runs in place. The caller sets `symbols` and `count`, which is then what is left."""
        active = cython.declare(cython.pointer[Run][MOST_RUNS])
        active_count: Size = 0
        nodes: Size = 0
        index: Size
        for index in range(count):
            run = runs + index
            run.leaves = cython.cast(uint64_t, 2) << (63 - leading_zeros(run.count | 1))
            nodes += 2 * run.leaves
            active[active_count] = run
            active_count += run.count > 1
        tree = cython.cast(cython.pointer[uint64_t], self.work_room.reserve(8 * nodes))
        for run in active[:active_count]:
            run.tree = tree
            tree += 2 * run.leaves
            _begin(self, run)

        is_first_turn: cython.bint = True
        while active_count:
            count, active_count = active_count, 0
            for index in range(count):
                run = active[index]
                root: uint64_t = _plant(self, run) if is_first_turn else _replay(self, run)
                if root >= NO_MERGE:
                    _close_up(run)
                    continue
                if unlikely(self.tracing):
                    self._record(run.symbols - 1, cython.cast(uint32_t, root), root >> 32)
                _join(self, run, cython.cast(uint32_t, root))
                active[active_count] = run
                active_count += 1
            is_first_turn = False
        return 0

    def _record(self, symbols: cython.pointer[Symbol], left: uint32_t, rank: uint32_t) -> cython.int:
        right = symbols + symbols[left].next
        merge: Merge = Merge(symbols[left].token, right.token, rank, symbols[left].makes)
        step = Step(merge, symbols[symbols[left].previous].end, right.end)
        return self.history.append(cython.address(step), cython.sizeof(Step))


def index_merges(listed: Buffer) -> tuple[Buffer, Buffer]:
    """The seeds and merges of a perfect hash table. Of two Merges for one pair, the later counts."""
    count: Size = listed.size // cython.sizeof(Merge)
    # With spare slots and about two pairs to a seed, a few tries place a bucket.
    slot_count: Size = count + count // 4 + 8
    seeds: Buffer = Buffer()
    merges: Buffer = Buffer()
    while True:
        seeds.resize(2 * (slot_count * 2 // 5))
        merges.resize(slot_count * cython.sizeof(Merge))
        if _place_all(cython.cast(cython.pointer[Merge], listed.data), count, seeds, merges):
            return seeds, merges
        slot_count += slot_count // 4


@cython.cfunc
def _place_all(listed: cython.pointer[Merge], count: Size, seeds: Buffer, merges: Buffer) -> cython.bint:
    bucket_count: uint32_t = seeds.size // 2
    room: Buffer = Buffer(4 * (count + 2 * bucket_count))
    memset(room.data, 0, 8 * bucket_count)
    # A bucket is a chain: `firsts` and `nexts` hold an index + 1, or 0 at its end.
    firsts = cython.cast(cython.pointer[uint32_t], room.data)
    sizes = firsts + bucket_count
    nexts = sizes + bucket_count
    largest: uint32_t = 0
    index: Size
    bucket: uint32_t
    for index in range(count - 1, -1, -1):
        bucket = _scale(_hash(listed[index].left, listed[index].right), bucket_count)
        link: uint32_t = firsts[bucket]
        while link and (listed[link - 1].left != listed[index].left or listed[link - 1].right != listed[index].right):
            link = nexts[link - 1]
        if not link:
            nexts[index] = firsts[bucket]
            firsts[bucket] = index + 1
            sizes[bucket] += 1
            largest = max(largest, sizes[bucket])

    memset(seeds.data, 0, seeds.size)
    memset(merges.data, 0xFF, merges.size)
    size: uint32_t
    for size in range(largest, 0, -1):
        for bucket in range(bucket_count):
            if sizes[bucket] == size:
                seed: cython.int = _place_bucket(listed, firsts[bucket], nexts, merges)
                if seed < 0:
                    return False
                cython.cast(cython.pointer[uint16_t], seeds.data)[bucket] = seed
    return True


@cython.cfunc
@cython.exceptval(check=False)
def _place_bucket(
    listed: cython.pointer[Merge], first: uint32_t, nexts: cython.pointer[uint32_t], merges: Buffer
) -> cython.int:
    """Find a seed that sends the whole chain to free slots, and put it there. Returns it with its bits, or -1."""
    slots = cython.cast(cython.pointer[Merge], merges.data)
    slot_count: uint64_t = merges.size // cython.sizeof(Merge)
    seed: cython.int
    for seed in range(256):
        link: uint32_t = first
        bits: cython.int = 0
        while link:
            hashed: uint64_t = _hash(listed[link - 1].left, listed[link - 1].right)
            bits |= 1 << _filter_bit(hashed)
            slot = slots + _slot(hashed, seed, slot_count)
            if slot.left != UINT32_MAX:
                break
            slot[0] = listed[link - 1]
            link = nexts[link - 1]
        if not link:
            return bits | seed
        placed: uint32_t = first
        while placed != link:
            slot = slots + _slot(_hash(listed[placed - 1].left, listed[placed - 1].right), seed, slot_count)
            slot.left = UINT32_MAX
            placed = nexts[placed - 1]
    return -1
