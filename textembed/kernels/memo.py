"""Remember the IDs of each short stretch of text, in a hash table that all threads share without a lock.

    slot, 32 bytes:  | low: 8 bytes of text | high: 7 bytes of text, tag | 15 bytes of IDs | their size |
    tag:             | LONG | place: 3 bits | size of the text: 4 bits |

Up to 15 bytes are their own key. For more, `low` is a hash and `high` has the size. Such a stretch, and one
with many IDs, is SPILLED: the slot points into an arena, at | size of the IDs | IDs | text |.

A slot is written once. A thread claims it by swapping `high` from 0 to BUSY, and publishes it by storing `high`
last. A table that fills up is replaced by an empty one, and lives on until its last user is done.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.textembed.kernels.buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.kernels.intrinsics import (
    ACQUIRE,
    RELAXED,
    RELEASE,
    atomic_add,
    atomic_load,
    atomic_store,
    compare_and_swap,
    likely,
    prefetch,
)
from cython.cimports.textembed.kernels.lexicon import SPREAD, hash_bytes

from textembed.kernels.pages import zeroed_pages

OTHER_SPREAD = cython.declare(cython.const[uint64_t], 0x2545F4914F6CDD1D)
BUSY = cython.declare(cython.const[uint64_t], 1)
SPILLED = cython.declare(cython.const[uint8_t], 0xFF)
# Longer stretches hardly ever come again.
LONGEST = cython.declare(cython.const[Size], 1024)
# At half load, one stretch in 25 finds no free slot within these.
PROBES = cython.declare(cython.const[cython.int], 8)
FEWEST_SLOTS = cython.declare(cython.const[uint64_t], 1 << 12)
MOST_SLOTS = cython.declare(cython.const[uint64_t], 1 << 21)

# For each size, the bits of 16 loaded bytes that belong to the text.
_low_masks = cython.declare(uint64_t[16])
_high_masks = cython.declare(uint64_t[16])
_low_masks = [(1 << 8 * min(size, 8)) - 1 for size in list(range(16))]
_high_masks = [(1 << 8 * max(size - 8, 0)) - 1 for size in list(range(16))]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _key(
    slots: cython.pointer[Slot],
    shift: cython.int,
    text: Bytes,
    size: uint64_t,
    place: uint64_t,
) -> Key:
    low: uint64_t = 0
    high: uint64_t = 0
    if likely(size < 16):
        memcpy(cython.address(low), text, 8)
        memcpy(cython.address(high), text + 8, 8)
        low &= _low_masks[size]
        high = high & _high_masks[size] | size << 56 | place << 60
    else:
        low = hash_bytes(text, min(size, cython.cast(uint64_t, LONGEST)))
        high = LONG | place << 60 | size
    hashed: uint64_t = low * SPREAD ^ high * OTHER_SPREAD
    home = slots + (hashed >> shift)
    prefetch(home)
    return Key(low, high, home)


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
def _search(batch: cython.pointer[Batch], index: Size, size: cython.pointer[uint32_t]) -> cython.pointer[uint8_t]:
    """A stretch's IDs and their size in bytes, or NULL."""
    key = batch.keys + index
    slot = key.home
    while not _holds(slot, key):
        if not atomic_load(cython.address(slot.high), RELAXED) or slot == key.home + PROBES - 1:
            return cython.NULL
        slot += 1
    if slot.size != SPILLED:
        size[0] = slot.size
        return slot.ids
    spill: cython.pointer[uint8_t] = cython.NULL
    memcpy(cython.address(spill), slot.ids, cython.sizeof(spill))
    memcpy(size, spill, 4)
    start: Size = batch.starts[index]
    if key.high & LONG and memcmp(spill + 4 + size[0], batch.text + start, batch.ends[index] - start):
        return cython.NULL
    return spill + 4


@cython.final
@cython.cclass
class Table:
    def __init__(self, slot_count: uint64_t) -> None:
        self.slot_count = slot_count
        self.shift = 65 - int(slot_count).bit_length()
        self.arena_size = 16 * slot_count
        # Probes run past the last slot rather than wrap round, and copies past the last spill.
        slots_size: Size = (slot_count + PROBES) * cython.sizeof(Slot)
        self.memory = View(zeroed_pages(slots_size + self.arena_size + 16))
        self.slots = cython.cast(cython.pointer[Slot], self.memory.data)
        self.arena = cython.cast(cython.pointer[uint8_t], self.memory.data) + slots_size

    def prepare(self, batch: cython.pointer[Batch], first_place: cython.int, last_place: cython.int) -> cython.void:
        """Make all the keys, and start to fetch their slots. The places are those of the first and last stretch."""
        slots, shift = self.slots, self.shift
        text, starts, ends, keys = batch.text, batch.starts, batch.ends, batch.keys
        last: Size = batch.count - 1
        keys[0] = _key(slots, shift, text + starts[0], ends[0] - starts[0], first_place | (0 if last else last_place))
        index: Size
        for index in range(1, last):
            keys[index] = _key(slots, shift, text + starts[index], ends[index] - starts[index], 0)
        if last:
            keys[last] = _key(slots, shift, text + starts[last], ends[last] - starts[last], last_place)

    def recall(self, batch: cython.pointer[Batch], index: Size, out: Buffer) -> Size:
        """Append the IDs of the stretches from `index` on. Returns the index of the first that is not known."""
        count: Size = batch.count
        keys = batch.keys
        into = out.reserve(16 * (count - index))
        size: uint32_t = 0
        while index < count:
            slot = keys[index].home
            if likely(_holds(slot, keys + index) and slot.size != SPILLED):
                size = slot.size
                memcpy(into, slot.ids, 16)
            else:
                ids = _search(batch, index, cython.address(size))
                if ids == cython.NULL:
                    break
                if size <= 15:
                    memcpy(into, ids, 16)
                else:
                    out.size = into - out.data
                    into = out.reserve(size + 16 * (count - index))
                    memcpy(into, ids, size)
            into += size
            index += 1
        out.size = into - out.data
        return index

    def store(
        self,
        batch: cython.pointer[Batch],
        index: Size,
        ids: Bytes,
        size: Size,
    ) -> cython.void:
        """Remember a stretch's IDs, if there is room. `ids` has a Buffer's slack behind it."""
        key = batch.keys + index
        text_size: Size = batch.ends[index] - batch.starts[index] if key.high & LONG else 0
        if text_size > LONGEST:
            return
        spill: cython.pointer[uint8_t] = cython.NULL
        if text_size or size > 15:
            used: uint64_t = atomic_add(cython.address(self.arena_used), 4 + size + text_size, RELAXED)
            if used + 4 + size + text_size > self.arena_size:
                atomic_add(cython.address(self.refusals), 1, RELAXED)
                return
            spill = self.arena + used
            stored_size: uint32_t = size
            memcpy(spill, cython.address(stored_size), 4)
            memcpy(spill + 4, ids, size)
            memcpy(spill + 4 + size, batch.text + batch.starts[index], text_size)
        slot = key.home
        while atomic_load(cython.address(slot.high), RELAXED) or not compare_and_swap(
            cython.address(slot.high), 0, BUSY
        ):
            slot += 1
            if slot == key.home + PROBES:
                atomic_add(cython.address(self.refusals), 1, RELAXED)
                return
        slot.low = key.low
        if spill:
            memcpy(slot.ids, cython.address(spill), cython.sizeof(spill))
            slot.size = SPILLED
        else:
            memcpy(slot.ids, ids, 15)
            slot.size = size
        atomic_store(cython.address(slot.high), key.high, RELEASE)


@cython.final
@cython.cclass
class Memo:
    """The table in use. It starts small, since a line of text should not wait for megabytes to be cleared."""

    def __init__(self) -> None:
        self.table = Table(FEWEST_SLOTS)

    def expect(self, text_size: int) -> None:
        """Make room for the stretches of this much text, which saves learning them anew in table after table."""
        slot_count: uint64_t = min(1 << (text_size // 96).bit_length(), MOST_SLOTS)
        if slot_count > self.table.slot_count:
            self.table = Table(slot_count)

    def current(self) -> Table:
        if atomic_load(cython.address(self.table.refusals), RELAXED) > self.table.slot_count // 128:
            self.table = Table(min(8 * self.table.slot_count, MOST_SLOTS))
        return self.table
