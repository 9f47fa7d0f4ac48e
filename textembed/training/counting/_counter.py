"""One thread's way from documents to counted pieces: no memo and no model, only counts.

    stretch -> +1 in this thread's own table -> when it is pushed out: its pieces, with that count -> the tally

    slot, 32 bytes:  | size: 1 byte | 23 bytes of text, padded with zeros | count |

A stretch has a pair of slots, which is one cache line. The commoner of the two stays in the first, and a new stretch
takes the second. So common words cost neither a lock nor a pre-tokenizer, and the table never grows.
"""

from typing import Any

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textembed.engine.encoding._walker import Stretches, Walker
from cython.cimports.textembed.native._buffers import SLACK, Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import likely, load_bytes, prefetch
from cython.cimports.textembed.native._lexicon import SPREAD, Lexicon, hash_bytes

from textembed.native._buffers import zeroed_pages


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _holds(slot: cython.pointer[Slot], key: cython.pointer[Key]) -> cython.bint:
    return not (slot.words[0] ^ key.words[0]) | (slot.words[1] ^ key.words[1]) | (slot.words[2] ^ key.words[2])


@cython.final
@cython.cclass
class Counter(Walker):
    """Give it blocks with `count`, and `finish` after the last."""

    def __init__(self, tally: Tally, *stages: Any) -> None:
        super().__init__(*stages)
        self.tally, self.waiting = tally, Buffer()
        self.memory = View(zeroed_pages((2 * cython.sizeof(Slot) << PAIR_BITS) + SLACK))
        self.slots = cython.cast(cython.pointer[Slot], self.memory.data)
        for size in range(TOO_LONG):
            memset(self.masks[size].words, 0xFF, 1 + size)

    def count(self, text: Buffer, ends: object, continued: cython.bint) -> None:
        self.walk(text, ends, continued)

    def finish(self) -> None:
        index: Size
        with cython.nogil:
            for index in range(2 << PAIR_BITS):
                self._push_out(self.slots + index)
            self._hand_over()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def visit(self, stretches: cython.pointer[Stretches]) -> cython.int:
        self._prepare(stretches)
        last: Size = stretches.count - 1
        # A stretch at the edge of a segment may have other pieces than it has elsewhere.
        first: Size = stretches.first_place != 0
        stop: Size = stretches.count - (stretches.last_place != 0)
        if first:
            self._note_stretch(stretches, 0, stretches.first_place | (0 if last else stretches.last_place))
        index: Size
        for index in range(first, stop):
            key: cython.pointer[Key] = self.sought + index
            if likely(_holds(key.home, key)):
                key.home.count += 1
            elif key.words[0] == TOO_LONG:
                self._note_stretch(stretches, index, 0)
            else:
                self._count_in_second(key.home, key)
        if first <= stop <= last:
            self._note_stretch(stretches, last, stretches.last_place)
        return 0

    def _prepare(self, stretches: cython.pointer[Stretches]) -> cython.void:
        """Make all the keys, and prefetch their slots."""
        text, starts, ends, slots = stretches.text, stretches.starts, stretches.ends, self.slots
        index: Size
        for index in range(stretches.count):
            size: uint64_t = ends[index] - starts[index]
            source: Bytes = text + starts[index]
            first: uint64_t = TOO_LONG
            second: uint64_t = 0
            third: uint64_t = 0
            if likely(size < TOO_LONG):
                first = (load_bytes(source, 8) << 8 | size) & self.masks[size].words[0]
                second = load_bytes(source + 7, 8) & self.masks[size].words[1]
                third = load_bytes(source + 15, 8) & self.masks[size].words[2]
            hashed: uint64_t = (first ^ (second + 3 * third) * SPREAD) * SPREAD
            home = slots + 2 * (hashed >> (64 - PAIR_BITS))
            prefetch(home)
            key: cython.pointer[Key] = self.sought + index
            key.words[0], key.words[1], key.words[2], key.home = first, second, third, home

    def _count_in_second(self, pair: cython.pointer[Slot], key: cython.pointer[Key]) -> cython.int:
        if not _holds(pair + 1, key):
            self._push_out(pair + 1)
            memcpy(pair[1].words, key.words, cython.sizeof(key.words))
        pair[1].count += 1
        if pair[1].count > pair[0].count:
            pair[0], pair[1] = pair[1], pair[0]
        return 0

    def _push_out(self, slot: cython.pointer[Slot]) -> cython.int:
        if slot.count:
            stored: Bytes = cython.cast(Bytes, slot.words)
            self._note(stored + 1, stored[0], 0, slot.count)
            slot.count = 0
        return 0

    def _note_stretch(self, stretches: cython.pointer[Stretches], index: Size, place: cython.int) -> cython.int:
        return self._note(
            stretches.text + stretches.starts[index], stretches.ends[index] - stretches.starts[index], place, 1
        )

    def _note(self, text: Bytes, size: Size, place: cython.int, weight: int64_t) -> cython.int:
        """Pass on the pieces of a stretch that occurred `weight` times."""
        if self.cutter is None:
            return self._note_piece(text, size, weight)
        self.pretokenizer.split(text, size, place)
        for piece in self.pretokenizer.pieces[: self.pretokenizer.count]:
            self._note_piece(self.pretokenizer.text + piece.start, piece.end - piece.start, weight)
        return 0

    def _note_piece(self, text: Bytes, size: Size, weight: int64_t) -> cython.int:
        self.waiting.append(text, size)
        self.waiting_ends[self.waiting_count] = self.waiting.size
        self.waiting_counts[self.waiting_count] = weight
        self.waiting_count += 1
        # Long pieces must not pile up either.
        return self._hand_over() if self.waiting_count == MOST_WAITING or self.waiting.size >> 20 else 0

    def _hand_over(self) -> cython.int:
        self.tally.add_all(self.waiting.data, self.waiting_ends, self.waiting_counts, self.waiting_count)
        self.waiting.size = self.waiting_count = 0
        return 0


class Tally:
    """A corpus's distinct `pieces`, with an int64 in `counts` for each. Threads share one, and add many at a time."""

    def __init__(self) -> None:
        self.pieces, self.counts = Lexicon(), Buffer()

    def add(self, text: object, ends: object, counts: object) -> None:
        """Add pieces that were counted elsewhere, given by their text and their int64 ends and counts."""
        held_text: View = View(text)
        held_ends: View = View(ends)
        held_counts: View = View(counts)
        stops = cython.cast(cython.pointer[int64_t], held_ends.data)
        count: Size = min(held_ends.size, held_counts.size) // 8
        index: Size
        for index in range(count):
            if not (stops[index - 1] if index else 0) <= stops[index] <= held_text.size:
                raise ValueError("a piece lies outside its text")
        self.add_all(held_text.data, stops, cython.cast(cython.pointer[int64_t], held_counts.data), count)

    def add_all(
        self,
        text: Bytes,
        ends: cython.pointer[cython.const[int64_t]],
        counts: cython.pointer[cython.const[int64_t]],
        count: Size,
    ) -> cython.int:
        """A piece's slot, its start and its text each lead to the next, so each is fetched ahead in its turn."""
        tags: uint32_t[WINDOW]
        index: Size
        with self.adding:
            for index in range(count + 3 * AHEAD):
                if index < count:
                    start: Size = ends[index - 1] if index else 0
                    tags[index % WINDOW] = hash_bytes(text + start, ends[index] - start) >> 32
                    prefetch(self.pieces.slots + (tags[index % WINDOW] & self.pieces.mask))
                if 2 * AHEAD <= index < count:
                    number: Size = self._guess(tags[(index - AHEAD) % WINDOW])
                    prefetch(self.pieces.starts + number)
                    prefetch(self.counts.data + 8 * number)
                    prefetch(self.pieces.text + self.pieces.starts[self._guess(tags[(index - 2 * AHEAD) % WINDOW])])
                due: Size = index - 3 * AHEAD
                if due >= 0:
                    start = ends[due - 1] if due else 0
                    self._add(text + start, ends[due] - start, tags[due % WINDOW], counts[due])
        return 0

    def _guess(self, tag: uint32_t) -> Size:
        """The number of the piece with this hash, if it is in the first slot that `find` tries."""
        slot: uint64_t = self.pieces.slots[tag & self.pieces.mask]
        return cython.cast(uint32_t, slot) - 1 if slot else 0

    def _add(self, text: Bytes, size: Size, tag: uint32_t, count: int64_t) -> cython.int:
        number: cython.int = self.pieces.find_tagged(text, size, tag)
        if number >= 0:
            cython.cast(cython.pointer[int64_t], self.counts.data)[number] += count
            return 0
        self.pieces.add(text, size, True)
        return self.counts.append(cython.address(count), 8)

    def ends(self) -> Buffer:
        """Where each piece ends in the lexicon's text, as int64."""
        ends: Buffer = Buffer()
        ends.resize(8 * self.pieces.count)
        index: Size
        for index in range(self.pieces.count):
            cython.cast(cython.pointer[int64_t], ends.data)[index] = self.pieces.starts[index + 1]
        return ends
