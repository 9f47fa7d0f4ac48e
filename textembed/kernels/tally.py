"""Count distinct pieces with the encoder itself: a model that numbers each new piece, and a count per number."""

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.kernels.buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.kernels.intrinsics import (
    RELAXED,
    RELEASE,
    atomic_load,
    atomic_store,
    compare_and_swap,
    prefetch,
)
from cython.cimports.textembed.kernels.lexicon import Lexicon, hash_bytes
from cython.cimports.textembed.kernels.model import Model

# After this many tries, the holder of the lock has probably lost its core.
SPINS = cython.declare(cython.const[cython.int], 4096)


@cython.final
@cython.cclass
class Tally:
    """Pieces and their int64 counts. Threads share one."""

    pieces = cython.declare(Lexicon, visibility="readonly")
    counts = cython.declare(Buffer, visibility="readonly")
    # A spin lock: it is taken for every new piece, and a mutex would cost more than the work under it.
    numbering: uint64_t
    counting: cython.pymutex

    def __init__(self) -> None:
        self.pieces, self.counts = Lexicon(), Buffer()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _number(self, text: Bytes, size: Size) -> cython.int:
        prefetch(self.pieces.slots + (hash_bytes(text, size) >> 32 & self.pieces.mask))
        self._lock()
        try:
            number: cython.int = self.pieces.find(text, size)
            return number if number >= 0 else self.pieces.add(text, size, True)
        finally:
            atomic_store(cython.address(self.numbering), 0, RELEASE)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _lock(self) -> cython.void:
        tries: cython.int = 0
        while atomic_load(cython.address(self.numbering), RELAXED) or not compare_and_swap(
            cython.address(self.numbering), 0, 1
        ):
            tries += 1
            if tries % SPINS == 0:
                sched_yield()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _make_counts(self, piece_count: Size) -> cython.int:
        more: Size = max(0, 8 * piece_count - self.counts.size)
        memset(self.counts.reserve(more), 0, more)
        self.counts.size += more
        return 0

    def count(self, numbers: Buffer) -> None:
        """Count the uint32 numbers that a NumberingModel of this tally gave."""
        first = cython.cast(cython.pointer[uint32_t], numbers.data)
        with cython.nogil:
            self._lock()
            piece_count: Size = self.pieces.count
            atomic_store(cython.address(self.numbering), 0, RELEASE)
            with self.counting:
                self._make_counts(piece_count)
                counts = cython.cast(cython.pointer[int64_t], self.counts.data)
                for number in first[: numbers.size // 4]:
                    counts[number] += 1

    def add(self, text: object, ends: object, counts: object) -> None:
        """Add pieces that were counted elsewhere, given by their text and their int64 ends and counts."""
        held_text: View = View(text)
        held_ends: View = View(ends)
        held_counts: View = View(counts)
        start: int64_t = 0
        index: Size
        for index in range(min(held_ends.size, held_counts.size) // 8):
            end: int64_t = cython.cast(cython.pointer[int64_t], held_ends.data)[index]
            if not start <= end <= held_text.size:
                raise ValueError("a piece lies outside its text")
            number: cython.int = self._number(held_text.data + start, end - start)
            self._make_counts(self.pieces.count)
            totals = cython.cast(cython.pointer[int64_t], self.counts.data)
            totals[number] += cython.cast(cython.pointer[int64_t], held_counts.data)[index]
            start = end

    def ends(self) -> Buffer:
        """Where each piece ends in the lexicon's text, as int64."""
        ends: Buffer = Buffer()
        ends.resize(8 * self.pieces.count)
        index: Size
        for index in range(self.pieces.count):
            cython.cast(cython.pointer[int64_t], ends.data)[index] = self.pieces.starts[index + 1]
        return ends


@cython.final
@cython.cclass
class NumberingModel(Model):
    tally: Tally

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally.pieces, b"", allow_special=True)
        self.tally = tally

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, text: Bytes, size: Size) -> cython.int:
        return self.emit(self.tally._number(text, size), size)
