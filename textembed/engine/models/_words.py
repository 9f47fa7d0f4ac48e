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
    """`early` has the early merges and a token for each byte. `breaks` has a flag for each pair of bytes.

    `add` some parts of pieces, `look_up` their words, `spell` each part in turn, and `finish`.
    """

    def __init__(self, early: PieceModel, breaks: object) -> None:
        self.early, self.breaks = early, View(breaks)
        if self.breaks.size != 1 << 16:
            raise ValueError("the table of breaks has the wrong size")
        self.edge_room, self.queue, self.job_room = Buffer(), Buffer(), Buffer()
        # A word that is too long keeps only its size, which no slot has.
        for size in range(KEY_SIZE + 1):
            memset(self.masks[size].parts, 0xFF, 1 + size % KEY_SIZE)
        self._resize(FEWEST_SLOT_BITS)

    def add(self, text: Bytes, start: Size, end: Size) -> cython.int:
        """Queue the words of a part of a piece, which has a Buffer's slack behind it."""
        edges = cython.cast(cython.pointer[uint32_t], self.edge_room.reserve(4 * (end - start + 8)))
        count: Size = self._find_edges(text, start, end, edges)
        words = cython.cast(cython.pointer[Word], self.queue.reserve((count + 1) * cython.sizeof(Word)))
        self.queue.size += (count + 1) * cython.sizeof(Word)
        slots = self.slots
        shift: cython.int = 64 - self.slot_bits
        index: Size
        for index in range(count):
            word = words + index
            word.text, word.start, word.size = text + edges[index], edges[index], edges[index + 1] - edges[index]
            size: uint64_t = min(word.size, cython.cast(uint32_t, KEY_SIZE))
            key, mask = word.key.parts, self.masks[size].parts
            key[0] = (load_bytes(word.text, 8) << 8 | size) & mask[0]
            key[1] = load_bytes(word.text + 7, 8) & mask[1]
            key[2] = load_bytes(word.text + 15, 8) & mask[2]
            key[3] = load_bytes(word.text + 23, 8) & mask[3]
            word.slot = slots + ((key[0] ^ (key[1] + 3 * key[2] + 5 * key[3]) * SPREAD) * SPREAD >> shift)
            prefetch(word.slot)
        # An empty word ends the part. It counts as known.
        words[count].size, words[count].key, words[count].slot = 0, self.empty.key, cython.address(self.empty)
        return 0

    def look_up(self, text: Bytes) -> cython.int:
        """Encode the queued words that are not known, all at once. They lie in `text`."""
        words = cython.cast(cython.pointer[Word], self.queue.data)
        count: Size = self.queue.size // cython.sizeof(Word)
        jobs = cython.cast(cython.pointer[Job], self.job_room.reserve((count + 1) * cython.sizeof(Job)))
        new = cython.cast(cython.pointer[uint32_t], self.edge_room.reserve(4 * count))
        # An empty job comes first, so that every other starts where the one before it ended.
        jobs[0].ids_end = 0
        new_count: Size = 0
        index: Size
        for index in range(count):
            words[index].is_known = _is_known(words + index)
            new[new_count] = index
            new_count += not words[index].is_known
        for index in range(new_count):
            jobs[index + 1] = Job(words[new[index]].text - text, words[new[index]].size, 0, 0)
        self.early.ids.size = self.early.ends.size = 0
        self.next_word, self.last_job, self.new_count = words, jobs, new_count
        return self.early.encode_all(text, jobs + 1, new_count)

    def spell(self, symbols: cython.pointer[Symbol]) -> Size:
        """Write the next part's symbols, and return their number. It needs room for two more than its bytes."""
        ids = cython.cast(cython.pointer[uint32_t], self.early.ids.data)
        ends = cython.cast(cython.pointer[uint32_t], self.early.ends.data)
        word, job, symbol = self.next_word, self.last_job, symbols
        index: Size
        while word.size:
            if word.is_known:
                # Most words have three tokens or fewer, so writing three without asking saves a mispredicted branch.
                slot = word.slot
                for index in range(3):
                    _unpack(symbol + index, slot.tokens[index], word.start)
                for index in range(3, slot.count):
                    _unpack(symbol + index, slot.tokens[index], word.start)
                symbol += slot.count
            else:
                for index in range(job[0].ids_end, job[1].ids_end):
                    symbol.token, symbol.end = ids[index], word.start + ends[index]
                    symbol += 1
                job += 1
            word += 1
        self.next_word, self.last_job = word + 1, job
        return symbol - symbols

    def finish(self) -> cython.int:
        """Remember the new words, which may take the slots of known ones, and empty the queue."""
        words = cython.cast(cython.pointer[Word], self.queue.data)
        jobs = cython.cast(cython.pointer[Job], self.job_room.data)
        new = cython.cast(cython.pointer[uint32_t], self.edge_room.data)
        index: Size
        for index in range(self.new_count):
            self._remember(words + new[index], jobs[index].ids_end, jobs[index + 1].ids_end)
        self.queue.size = 0
        self.misses += self.new_count
        if self.misses >> self.slot_bits and self.slot_bits < MOST_SLOT_BITS:
            with cython.gil:
                self._resize(self.slot_bits + 4)
        return 0

    def word_end(self, text: Bytes, size: Size, at: Size) -> Size:
        """The first break from `at` on, if it is near. Half a word would seldom be known."""
        stop: Size = min(size, at + KEY_SIZE)
        while at < stop and not self.breaks.data[load_bytes(text + at - 1, 2)]:
            at += 1
        return at

    def _find_edges(self, text: Bytes, start: Size, end: Size, edges: cython.pointer[uint32_t]) -> Size:
        """Write where each word starts, and where the last one ends. Returns the number of words."""
        breaks = self.breaks.data
        count: Size = 1
        at: Size = start + 1
        edges[0] = start
        index: Size
        # Four at a time, with those past the end taken back, makes a loop that is seldom mispredicted.
        while at < end:
            for index in range(4):
                edges[count] = at + index
                count += breaks[load_bytes(text + at + index - 1, 2)]
            at += 4
        while count > 1 and edges[count - 1] >= end:
            count -= 1
        edges[count] = end
        return count if start < end else 0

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
