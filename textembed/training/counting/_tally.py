"""A corpus's distinct pieces, and how often each occurs. Threads share one, and add many pieces at a time."""

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import prefetch
from cython.cimports.textembed.native._lexicon import Lexicon, hash_bytes


@cython.final
@cython.cclass
class Tally:
    """`counts` has an int64 for each of `pieces`."""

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
                    self._add(text + start, ends[due] - start, counts[due])
        return 0

    def _guess(self, tag: uint32_t) -> Size:
        """The number of the piece with this hash, if it is in the first slot that `find` tries."""
        slot: uint64_t = self.pieces.slots[tag & self.pieces.mask]
        return cython.cast(uint32_t, slot) - 1 if slot else 0

    def _add(self, text: Bytes, size: Size, count: int64_t) -> cython.int:
        number: cython.int = self.pieces.find(text, size)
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
