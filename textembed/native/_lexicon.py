"""Numbered byte strings, found by number or by content: a vocabulary's tokens, or a corpus's distinct pieces.

text:    | string 0 | string 1 | ...
starts:  uint32[count + 1], where each begins
slots:   uint64[a power of two]: | tag: 32 bits of the hash | number + 1 |, or 0. Linear probing, at most half full.
"""

import cython
from cython.cimports.libc.stdint import UINT32_MAX, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import load_bytes, prefetch


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _absorb(state: uint64_t, word: uint64_t) -> uint64_t:
    state = (state ^ word) * SPREAD
    return state ^ (state >> 29)


def hash_bytes(text: Bytes, size: Size) -> uint64_t:
    """Reads nothing outside the text: the last load overlaps the one before it."""
    state: uint64_t = size * SPREAD
    at: Size
    if size >= 8:
        for at in range(0, size - 8, 8):
            state = _absorb(state, load_bytes(text + at, 8))
        state = _absorb(state, load_bytes(text + size - 8, 8))
    elif size >= 4:
        state = _absorb(state, load_bytes(text, 4) << 32 | load_bytes(text + size - 4, 4))
    elif size:
        state = _absorb(state, text[0] << 16 | text[size >> 1] << 8 | text[size - 1])
    return state * SPREAD


class Lexicon:
    """Empty and growable, or read-only over the `arrays` of an earlier one."""

    def __init__(self, arrays: tuple | None = None, expected: Size = 0) -> None:  # type: ignore[type-arg]
        if arrays is None:
            self.own_text, self.own_starts, self.own_slots = Buffer(), Buffer(), Buffer()
            self.own_starts.extend(bytes(4))
            self.arrays = self.own_text, self.own_starts, self.own_slots
            self.text = self.own_text.data
            self.starts = cython.cast(cython.pointer[uint32_t], self.own_starts.data)
            self._resize(2 << int(expected).bit_length())
            return
        text: View = View(arrays[0])
        starts: View = View(arrays[1])
        slots: View = View(arrays[2])
        self.arrays = text, starts, slots
        self.text = text.data
        self.starts = cython.cast(cython.pointer[uint32_t], starts.data)
        self.slots = cython.cast(cython.pointer[uint64_t], slots.data)
        self.count = starts.size // 4 - 1
        self.mask = slots.size // 8 - 1

    def find(self, text: Bytes, size: Size) -> cython.int:
        """The string's number, or -1."""
        return self.find_tagged(text, size, hash_bytes(text, size) >> 32)

    def prefetch_slot(self, text: Bytes, size: Size) -> uint64_t:
        """Prefetch a string's slot, and return its tag for `find_tagged`."""
        tag: uint64_t = hash_bytes(text, size) >> 32
        prefetch(self.slots + (tag & self.mask))
        return tag

    def find_tagged(self, text: Bytes, size: Size, tag: uint64_t) -> cython.int:
        at: uint64_t = tag & self.mask
        while self.slots[at]:
            if self.slots[at] >> 32 == tag:
                number: uint32_t = cython.cast(uint32_t, self.slots[at]) - 1
                start: uint32_t = self.starts[number]
                if self.starts[number + 1] - start == size and memcmp(self.text + start, text, size) == 0:
                    return number
            at = (at + 1) & self.mask
        return -1

    def add(self, text: Bytes, size: Size, findable: cython.bint) -> cython.int:
        """Give a string the next number. No findable string may be added twice."""
        if self.own_text.size + size > UINT32_MAX:
            with cython.gil:
                raise OverflowError("the distinct strings exceed 4 GiB")
        self.own_text.append(text, size)
        end: uint32_t = self.own_text.size
        self.own_starts.append(cython.address(end), 4)
        self.text = self.own_text.data
        self.starts = cython.cast(cython.pointer[uint32_t], self.own_starts.data)
        self.count += 1
        self.findable_count += 1 if findable else 0
        if 2 * self.findable_count > self.mask:
            self._resize(2 * (self.mask + 1))
        if findable:
            self._place(hash_bytes(text, size) >> 32 << 32 | self.count)
        return self.count - 1

    def _resize(self, slot_count: Size) -> cython.int:
        # The old slots move behind the new ones, and are dropped once they have been placed again.
        old_size: Size = self.own_slots.size
        self.own_slots.reserve(8 * slot_count)
        slots = cython.cast(cython.pointer[uint64_t], self.own_slots.data)
        memcpy(slots + slot_count, slots, old_size)
        memset(slots, 0, 8 * slot_count)
        self.own_slots.size = 8 * slot_count
        self.slots = slots
        self.mask = slot_count - 1
        at: Size
        for at in range(slot_count, slot_count + old_size // 8):
            if slots[at]:
                self._place(slots[at])
        return 0

    def _place(self, slot: uint64_t) -> cython.void:
        at: uint64_t = slot >> 32 & self.mask
        while self.slots[at]:
            at = (at + 1) & self.mask
        cython.cast(cython.pointer[uint64_t], self.slots)[at] = slot

    def number(self, string: bytes) -> int | None:
        found: cython.int = self.find(string, len(string))
        return None if found < 0 else found

    def __len__(self) -> Size:
        return self.count

    def __getitem__(self, number: Size) -> bytes:
        if not 0 <= number < self.count:
            raise IndexError(number)
        return self.text[self.starts[number] : self.starts[number + 1]]
