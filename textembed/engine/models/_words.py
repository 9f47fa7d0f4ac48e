"""Spare a superword BPE most of its merging, by remembering what the early merges make of each word.

Its pieces are whole phrases, which seldom come again, but their words do. Call the merges that rank before the first
superword early, and break a piece between any two bytes that none of them joins. BPE makes no later merge while an
early one is possible, so it passes through the state in which each word has had its early merges alone:

    piece:   " of the rings"
    words:   " of" " the" " rings"     ->   symbols:  " of" " the" " ring" "s"     from which BPE goes on

    slot, 64 bytes:  | the word's size | 31 bytes of text | count | 7 times: token << 8 | where it ends |

Each thread has its own table, in which a new word replaces the one that had its slot.
"""

import cython
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.engine.models._merger import Symbol
from cython.cimports.textembed.engine.models._model import Job, PieceModel
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import load_bytes, prefetch
from cython.cimports.textembed.native._lexicon import SPREAD

from textembed.native._buffers import zeroed_pages

# The table starts at 64 KiB, so that one line of text does not wait for 16 MiB to be cleared.
FEWEST_SLOT_BITS = cython.declare(cython.const[cython.int], 10)
MOST_SLOT_BITS = cython.declare(cython.const[cython.int], 18)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_known(word: cython.pointer[Word]) -> cython.bint:
    held, sought = word.slot.key.parts, word.key.parts
    return not (held[0] ^ sought[0]) | (held[1] ^ sought[1]) | (held[2] ^ sought[2]) | (held[3] ^ sought[3])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _unpack(symbol: cython.pointer[Symbol], packed: uint32_t, start: uint32_t) -> cython.void:
    symbol.token, symbol.end = packed >> END_BITS, start + packed % (1 << END_BITS)


class WordCache:
    """`early` has the early merges and a token for each byte. `breaks` has a flag for each pair of bytes."""

    def __init__(self, early: PieceModel, breaks: object) -> None:
        self.early, self.breaks = early, View(breaks)
        if self.breaks.size != 1 << 16:
            raise ValueError("the table of breaks has the wrong size")
        self.edge_room, self.word_room, self.job_room = Buffer(), Buffer(), Buffer()
        # A word that is too long keeps only its size, which no slot has.
        for size in range(KEY_SIZE + 1):
            memset(self.masks[size].parts, 0xFF, 1 + size % KEY_SIZE)
        self._resize(FEWEST_SLOT_BITS)

    def spell(self, text: Bytes, start: Size, end: Size, symbols: cython.pointer[Symbol]) -> Size:
        """Write the symbols of some text, which has a Buffer's slack behind it, and return how many there are.

        There must be room for one more symbol than the text has bytes.
        """
        if self.misses >> self.slot_bits and self.slot_bits < MOST_SLOT_BITS:
            with cython.gil:
                self._resize(self.slot_bits + 4)
        edges = cython.cast(cython.pointer[uint32_t], self.edge_room.reserve(4 * (end - start + 2)))
        count: Size = self._find_edges(text, start, end, edges)
        words = cython.cast(cython.pointer[Word], self.word_room.reserve(count * cython.sizeof(Word)))
        self._make_keys(text, edges, words, count)

        jobs = cython.cast(cython.pointer[Job], self.job_room.reserve(count * cython.sizeof(Job)))
        job_count: Size = 0
        index: Size
        for index in range(count):
            words[index].is_known = _is_known(words + index)
            jobs[job_count].start, jobs[job_count].size = edges[index], edges[index + 1] - edges[index]
            job_count += not words[index].is_known
        self.misses += job_count
        self.early.ids.size = self.early.ends.size = 0
        self.early.encode_all(text, jobs, job_count)
        symbol_count: Size = self._write_symbols(edges, words, count, symbols)

        # Only now, since a new word may take the slot of one that was known.
        first: Size = 0
        for index in range(count if job_count else 0):
            if not words[index].is_known:
                self._remember(words + index, first, jobs.ids_end)
                first, jobs = jobs.ids_end, jobs + 1
        return symbol_count

    def _find_edges(self, text: Bytes, start: Size, end: Size, edges: cython.pointer[uint32_t]) -> Size:
        """Write where each word starts, and where the last one ends. Returns the number of words."""
        breaks = self.breaks.data
        count: Size = 1
        at: Size
        edges[0] = start
        for at in range(start + 1, end):
            edges[count] = at
            count += breaks[text[at - 1] << 8 | text[at]]
        edges[count] = end
        return count if start < end else 0

    def _make_keys(
        self, text: Bytes, edges: cython.pointer[uint32_t], words: cython.pointer[Word], count: Size
    ) -> cython.void:
        slots = self.slots
        shift: cython.int = 64 - self.slot_bits
        index: Size
        for index in range(count):
            size: uint64_t = min(edges[index + 1] - edges[index], cython.cast(uint32_t, KEY_SIZE))
            source: Bytes = text + edges[index]
            key, mask = words[index].key.parts, self.masks[size].parts
            key[0] = (load_bytes(source, 8) << 8 | size) & mask[0]
            key[1] = load_bytes(source + 7, 8) & mask[1]
            key[2] = load_bytes(source + 15, 8) & mask[2]
            key[3] = load_bytes(source + 23, 8) & mask[3]
            words[index].slot = slots + ((key[0] ^ (key[1] + 3 * key[2] + 5 * key[3]) * SPREAD) * SPREAD >> shift)
            prefetch(words[index].slot)

    def _write_symbols(
        self, edges: cython.pointer[uint32_t], words: cython.pointer[Word], count: Size, symbols: cython.pointer[Symbol]
    ) -> Size:
        """From its slot if a word is known, and otherwise from what the early model has just found."""
        ids = cython.cast(cython.pointer[uint32_t], self.early.ids.data)
        ends = cython.cast(cython.pointer[uint32_t], self.early.ends.data)
        job = cython.cast(cython.pointer[Job], self.job_room.data)
        symbol = symbols
        taken: Size = 0
        index: Size
        number: Size
        for index in range(count):
            slot = words[index].slot
            if words[index].is_known:
                # Most words have one token or two, so writing two without asking saves a mispredicted branch.
                _unpack(symbol, slot.tokens[0], edges[index])
                _unpack(symbol + 1, slot.tokens[1], edges[index])
                for number in range(2, slot.count):
                    _unpack(symbol + number, slot.tokens[number], edges[index])
                symbol += slot.count
            else:
                for number in range(taken, job.ids_end):
                    symbol.token, symbol.end = ids[number], edges[index] + ends[number]
                    symbol += 1
                taken, job = job.ids_end, job + 1
        return symbol - symbols

    def _remember(self, word: cython.pointer[Word], first: Size, stop: Size) -> cython.void:
        """The word's tokens are the early model's from `first` to `stop`."""
        if word.key.parts[0] == KEY_SIZE or stop - first > MOST_TOKENS:
            return
        ids = cython.cast(cython.pointer[uint32_t], self.early.ids.data)
        ends = cython.cast(cython.pointer[uint32_t], self.early.ends.data)
        word.slot.key, word.slot.count = word.key, stop - first
        index: Size
        for index in range(first, stop):
            word.slot.tokens[index - first] = ids[index] << END_BITS | ends[index]

    def _resize(self, slot_bits: cython.int) -> cython.int:
        self.memory = View(zeroed_pages(cython.sizeof(Slot) << slot_bits))
        self.slots, self.slot_bits, self.misses = cython.cast(cython.pointer[Slot], self.memory.data), slot_bits, 0
        return 0
