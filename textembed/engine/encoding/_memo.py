"""The cache of IDs for each short stretch of text: a hash table that all threads share without a lock.

    slot, 32 bytes:  | low: 8 bytes of text | high: 7 bytes of text, tag | 15 bytes of IDs | their size |
    tag:             | LONG | place: 3 bits | size of the text: 4 bits |

Up to 15 bytes are their own key. For more, `low` is a hash and `high` has the size. Such a stretch, and one
with many IDs, is SPILLED: the slot points into an arena (one block of memory, filled from the front), at
| size of the IDs | IDs | text |.

A slot is written once. A thread claims it by swapping `high` from 0 to BUSY, and publishes it by storing `high`
last. A table that fills up is copied to a larger one, and lives on until its last user is done. At the largest size,
the memo starts afresh once many stretches have found no free slot.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.textembed.engine.encoding._walker import Stretches
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import (
    ACQUIRE,
    RELAXED,
    RELEASE,
    atomic_add,
    atomic_load,
    atomic_store,
    compare_and_swap,
    likely,
    load_bytes,
    prefetch,
    unlikely,
)
from cython.cimports.textembed.native._lexicon import SPREAD, hash_bytes

from textembed.native._buffers import zeroed_pages

OTHER_SPREAD = cython.declare(cython.const[uint64_t], 0x2545F4914F6CDD1D)
BUSY = cython.declare(cython.const[uint64_t], 1)
SPILLED = cython.declare(cython.const[uint8_t], 0xFF)
# Longer stretches hardly ever come again.
LONGEST = cython.declare(cython.const[Size], 1024)
# At half load, one stretch in 50 finds no free slot within these.
PROBES = cython.declare(cython.const[cython.int], 8)
FEWEST_SLOTS = cython.declare(cython.const[uint64_t], 1 << 12)
# A smaller table is cheap to replace, so it grows at half load. That makes small batches 10% faster.
MANY_SLOTS = cython.declare(cython.const[uint64_t], 1 << 18)
# Few corpora need more, and fresh memory is costly.
MOST_EXPECTED_SLOTS = cython.declare(cython.const[uint64_t], 1 << 20)
MOST_SLOTS = cython.declare(cython.const[uint64_t], 1 << 21)
ARENA_SIZE = cython.declare(cython.const[uint64_t], 40 << 20)

# For each size, the bits of 16 loaded bytes that belong to the text.
_low_masks = cython.declare(uint64_t[16])
_high_masks = cython.declare(uint64_t[16])
_low_masks = [(1 << 8 * min(size, 8)) - 1 for size in list(range(16))]
_high_masks = [(1 << 8 * max(size - 8, 0)) - 1 for size in list(range(16))]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash(low: uint64_t, high: uint64_t) -> uint64_t:
    return low * SPREAD ^ high * OTHER_SPREAD


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _make_key(
    key: cython.pointer[Key],
    slots: cython.pointer[Slot],
    shift: cython.int,
    text: Bytes,
    size: uint64_t,
    place: uint64_t,
) -> cython.void:
    low: uint64_t
    high: uint64_t
    if likely(size < 16):
        low = load_bytes(text, 8) & _low_masks[size]
        high = load_bytes(text + 8, 8) & _high_masks[size] | size << SIZE_SHIFT | place << PLACE_SHIFT
    else:
        low = hash_bytes(text, min(size, cython.cast(uint64_t, LONGEST)))
        high = LONG | place << PLACE_SHIFT | size
        key.text = text
    home = slots + (_hash(low, high) >> shift)
    prefetch(home)
    key.low, key.high, key.home = low, high, home


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _holds(slot: cython.pointer[Slot], key: cython.pointer[Key]) -> cython.bint:
    return atomic_load(cython.address(slot.high), ACQUIRE) == key.high and slot.low == key.low


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _spill_of(slot: cython.pointer[Slot]) -> Bytes:
    spill: Bytes = cython.NULL
    memcpy(cython.address(spill), slot.ids, cython.sizeof(spill))
    return spill


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _probe(home: cython.pointer[Slot], number: cython.size_t) -> cython.pointer[Slot]:
    """A key's slots lie in one aligned group of PROBES. Its second is in the same cache line as its first."""
    return cython.cast(cython.pointer[Slot], cython.cast(cython.size_t, home) ^ number * cython.sizeof(Slot))


class Arena:
    def __init__(self) -> None:
        self.memory = View(zeroed_pages(ARENA_SIZE, touched_in_order=True))


class Table:
    def __init__(self, slot_count: uint64_t, arena: Arena) -> None:
        self.slot_count, self.arena = slot_count, arena
        # A hash's top bits are the number of its slot.
        self.shift = 65 - int(slot_count).bit_length()
        # Copies of IDs run past their slot.
        self.memory = View(zeroed_pages((slot_count + 1) * cython.sizeof(Slot)))
        self.slots = cython.cast(cython.pointer[Slot], self.memory.data)

    def prepare(self, stretches: cython.pointer[Stretches], keys: cython.pointer[Key]) -> cython.void:
        """Make all the keys, and prefetch their slots."""
        slots, shift = self.slots, self.shift
        text, starts, ends = stretches.text, stretches.starts, stretches.ends
        last: Size = stretches.count - 1
        place: cython.int = stretches.first_place | (0 if last else stretches.last_place)
        _make_key(keys, slots, shift, text + starts[0], ends[0] - starts[0], place)
        index: Size
        for index in range(1, last):
            _make_key(keys + index, slots, shift, text + starts[index], ends[index] - starts[index], 0)
        if last:
            _make_key(keys + last, slots, shift, text + starts[last], ends[last] - starts[last], stretches.last_place)

    def recall(
        self, keys: cython.pointer[Key], count: Size, out: Buffer, gaps: cython.pointer[Gap], document: Size
    ) -> Size:
        """Append the IDs of each key that is in its first two slots. Leave a Gap for each other, and count those."""
        into = out.reserve(16 * count)
        gap = gaps
        index: Size
        for index in range(count):
            slot = keys[index].home
            is_near: cython.bint = _holds(slot, keys + index)
            if unlikely(not is_near):
                slot = _probe(slot, 1)
                is_near = _holds(slot, keys + index)
            if likely(is_near and slot.size != SPILLED):
                # Copying a fixed 16 bytes is one instruction. The next IDs overwrite what is too much.
                size: uint32_t = slot.size
                memcpy(into, slot.ids, 16)
                into += size
                continue
            prefetch(_spill_of(slot) if is_near else cython.cast(Bytes, _probe(slot, 2)))
            gap.key, gap.at, gap.document = keys[index], into - out.data, document
            is_long: cython.bint = gap.key.high & LONG != 0
            gap.text = gap.key.text if is_long else cython.cast(Bytes, cython.address(gap.key))
            gap.size = key_size(cython.address(gap.key))
            gap += 1
        out.size = into - out.data
        return gap - gaps

    def search(self, gap: cython.pointer[Gap]) -> cython.bint:
        """Point the gap at its IDs, or at NULL if they are not known."""
        gap.ids = cython.NULL
        slot = gap.key.home
        number: cython.int = 0
        while not _holds(slot, cython.address(gap.key)):
            number += 1
            if not atomic_load(cython.address(slot.high), RELAXED) or number == PROBES:
                return False
            slot = _probe(gap.key.home, number)
        if slot.size != SPILLED:
            gap.ids, gap.ids_size = slot.ids, slot.size
            return True
        spill: Bytes = _spill_of(slot)
        size: uint32_t = load_bytes(spill, 4)
        if gap.key.high & LONG and memcmp(spill + 4 + size, gap.text, gap.size):
            return False
        gap.ids, gap.ids_size = spill + 4, size
        return True

    def store(self, gap: cython.pointer[Gap]) -> cython.void:
        """Remember a gap's IDs, if there is room. They have a Buffer's slack behind them."""
        text_size: Size = gap.size if gap.key.high & LONG else 0
        if text_size > LONGEST:
            return
        spill: cython.pointer[uint8_t] = cython.NULL
        if text_size or gap.ids_size > 15:
            size: uint32_t = gap.ids_size
            used: uint64_t = atomic_add(cython.address(self.arena.used), 4 + size + text_size, RELAXED)
            if used + 4 + size + text_size > ARENA_SIZE:
                return
            spill = cython.cast(cython.pointer[uint8_t], self.arena.memory.data) + used
            memcpy(spill, cython.address(size), 4)
            memcpy(spill + 4, gap.ids, size)
            memcpy(spill + 4 + size, gap.text, text_size)
        slot = self._claim(gap.key.home)
        if not slot:
            return
        slot.low = gap.key.low
        if spill:
            memcpy(slot.ids, cython.address(spill), cython.sizeof(spill))
            slot.size = SPILLED
        else:
            memcpy(slot.ids, gap.ids, 15)
            slot.size = gap.ids_size
        atomic_store(cython.address(slot.high), gap.key.high, RELEASE)

    def _claim(self, home: cython.pointer[Slot]) -> cython.pointer[Slot]:
        index: cython.int
        for index in range(PROBES):
            high = cython.address(_probe(home, index).high)
            if not atomic_load(high, RELAXED) and compare_and_swap(high, 0, BUSY):
                return _probe(home, index)
        atomic_add(cython.address(self.refusals), 1, RELAXED)
        return cython.NULL

    def take_over(self, smaller: Table) -> cython.void:
        """Copy a table that may still be in use into this one, which is not yet. Both are walked in order."""
        index: uint64_t
        for index in range(smaller.slot_count):
            old = smaller.slots + index
            if atomic_load(cython.address(old.high), ACQUIRE) > BUSY:
                home = self.slots + (_hash(old.low, old.high) >> self.shift)
                number: cython.int = 0
                while _probe(home, number).high and number < PROBES - 1:
                    number += 1
                _probe(home, number)[0] = old[0]


class Memo:
    """The table in use. It starts small, since a line of text should not wait for megabytes to be cleared."""

    def __init__(self) -> None:
        self.table = Table(FEWEST_SLOTS, Arena())

    def expect(self, text_size: int) -> None:
        """Make room for the stretches of this much text, which saves copying them from table to table."""
        self._grow(min(1 << (text_size // 96).bit_length(), MOST_EXPECTED_SLOTS))

    def current(self) -> Table:
        slot_count: uint64_t = self.table.slot_count
        refusals: uint64_t = atomic_load(cython.address(self.table.refusals), RELAXED)
        if refusals > MOST_SLOTS // 2 or atomic_load(cython.address(self.table.arena.used), RELAXED) > 2 * ARENA_SIZE:
            self.table = Table(slot_count, Arena())
        elif refusals > slot_count // (512 if slot_count < MANY_SLOTS else 32):
            self._grow(min(4 * slot_count, MOST_EXPECTED_SLOTS if slot_count < MOST_EXPECTED_SLOTS else MOST_SLOTS))
        return self.table

    def _grow(self, slot_count: uint64_t) -> cython.int:
        # Other threads go on meanwhile, and may replace `self.table`. The copied slots point into the arena of
        # `smaller`, and must not outlive it.
        smaller: Table = self.table
        if slot_count > smaller.slot_count:
            # So that the others do not start to grow it too.
            atomic_store(cython.address(smaller.refusals), 0, RELAXED)
            larger: Table = Table(slot_count, smaller.arena)
            with cython.nogil:
                larger.take_over(smaller)
            if self.table is smaller:
                self.table = larger
        return 0
