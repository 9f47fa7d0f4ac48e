"""The BPE model: spell a piece as symbols (bytes, or characters), and merge them.

A long piece is merged a window at a time, so that time is linear and the work stays in cache. That is exact: a list
of tokens is BPE's result if and only if each two neighbours are BPE's result for their own text. So each window starts
a few tokens back. If it begins with the token that stood there, every pair of neighbours has been confirmed by some
window. If not, the window is tried again from twice as far back.

    | tokens so far        t1 t2 t3 |
                           | t1 ...      window      |
"""

from typing import Any

import cython
from cython.cimports.libc.stdint import UINT32_MAX, uint8_t, uint32_t, uint64_t
from cython.cimports.textembed.engine.models._merger import MOST_AT_ONCE, NO_TOKEN, Merger, Merging, Symbol, Traced
from cython.cimports.textembed.engine.models._model import WORTH_FLUSHING, Job, PieceModel
from cython.cimports.textembed.engine.models._words import WordCache
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import all_ones_if, is_continuation

WINDOW = cython.declare(cython.const[Size], 224)
# With a WordCache, a symbol starts out as several bytes.
PHRASE_WINDOW = cython.declare(cython.const[Size], 800)
OVERLAP = cython.declare(cython.const[Size], 3)
# The tokens that stay at hand when the rest are flushed. Published vocabularies go back a few dozen at most.
TAIL = cython.declare(cython.const[Size], 1 << 12)
UNSPELLABLE = cython.declare(cython.const[Size], -1)


@cython.cfunc
@cython.exceptval(check=False)
def _byte_group(byte: uint8_t) -> uint8_t:
    """Which of a Fold's 32 bits stands for this neighbour. A byte that blocks the Fold does so for its whole group.

    Bytes outside ASCII, the usual neighbours, get 24 groups. A space blocks most often, so it has one to itself.
    """
    if byte >= 0x80:
        return byte % 24
    return 24 if byte == ord(" ") else 25 + byte % 7


class BytePairModel(PieceModel):
    """The last four only save time: the tokens that merge to themselves, the Folds, the BytePairs and the cache."""

    def __init__(
        self,
        *shared: Any,
        merger: Merger,
        byte_level: bool,
        fuse_unknown: bool,
        ignore_merges: bool,
        prefix: str,
        suffix: str,
        whole: object = b"",
        folds: object = b"",
        byte_pairs: object = b"",
        words: WordCache | None = None,
        **options: Any,
    ) -> None:
        super().__init__(*shared, **options)
        self.merger, self.words = merger, words
        self.byte_level, self.fuse_unknown, self.ignore_merges = byte_level, fuse_unknown, ignore_merges
        self.prefix, self.suffix = View(prefix.encode("latin-1")), View(suffix.encode("latin-1"))
        self.whole, self.folds, self.byte_pairs = View(whole), View(folds), View(byte_pairs)
        self.symbols_per_byte = 1 + self.prefix.size + self.suffix.size
        self.window = WINDOW if words is None else PHRASE_WINDOW
        self.spelling, self.kept, self.sources = Buffer(), Buffer(), Buffer()
        byte: uint8_t
        value: cython.int
        for value in range(256):
            byte = value
            self.byte_symbols[byte] = self.find(cython.address(byte), 1)
            self.byte_groups[byte] = _byte_group(byte)

    def encode(self, text: Bytes, size: Size) -> cython.int:
        token: cython.int = self._whole_token(text, size, self.tokens.prefetch_slot(text, size))
        if token >= 0:
            return self.emit(token, size)
        return 0 if self._encode_windows(text, size) else self._encode_known(text, size)

    def encode_all(self, text: Bytes, jobs: cython.pointer[Job], count: Size) -> cython.int:
        while count:
            done: Size = min(count, MOST_AT_ONCE)
            if self.words is None:
                done = self._encode_together(text, jobs, done)
            else:
                done = self._encode_phrases(text, jobs, done)
            if not done:
                done = 1 + PieceModel.encode_all(self, text, jobs, 1)
            jobs += done
            count -= done
        return 0

    def _encode_together(self, text: Bytes, jobs: cython.pointer[Job], count: Size) -> Size:
        """Stops at the first piece that is long or has text with no token, and returns how many came before it."""
        tags = cython.declare(uint64_t[MOST_AT_ONCE])
        merging = cython.declare(Merging[MOST_AT_ONCE])
        room: Size = 0
        index: Size
        for index in range(count):
            if jobs[index].size > WINDOW:
                count = index
                break
            tags[index] = self.tokens.prefetch_slot(text + jobs[index].start, jobs[index].size)
            room += jobs[index].size * self.symbols_per_byte + 2
        symbols = self.merger.reserve(room)
        for index in range(count):
            piece = text + jobs[index].start
            size: Size = jobs[index].size
            token: cython.int = self._whole_token(piece, size, tags[index])
            symbols[0].token, symbols[0].end = token, size
            length: Size = 1 if token >= 0 else self._spell(piece, size, 0, size, symbols)
            if length == UNSPELLABLE:
                count = index
                break
            merging[index].symbols, merging[index].count = symbols, length
            symbols += length + 2
        self._finish_together(jobs, cython.address(merging[0]), count, room)
        return count

    def _encode_phrases(self, text: Bytes, jobs: cython.pointer[Job], count: Size) -> Size:
        """Like `_encode_together`, with the words of all the pieces looked up at once."""
        merging = cython.declare(Merging[MOST_AT_ONCE])
        room: Size = 0
        index: Size
        for index in range(count):
            if jobs[index].size > self.window:
                count = index
                break
            self.words.add(text + jobs[index].start, 0, jobs[index].size)
            room += jobs[index].size + 2
        self.words.look_up(text)
        symbols = self.merger.reserve(room)
        for index in range(count):
            merging[index].symbols, merging[index].count = symbols, self.words.spell(symbols)
            symbols += merging[index].count + 2
        self.words.finish()
        self._finish_together(jobs, cython.address(merging[0]), count, room)
        return count

    def _finish_together(
        self, jobs: cython.pointer[Job], merging: cython.pointer[Merging], count: Size, room: Size
    ) -> cython.int:
        self.merger.merge_all(merging, count)
        self.ids.reserve(4 * room)
        self.ends.reserve(4 * room)
        index: Size
        for index in range(count):
            self._emit_symbols(merging[index].symbols, merging[index].count)
            jobs[index].ids_end, jobs[index].dropped = self.ids.size // 4, self.dropped
        return 0

    def _whole_token(self, text: Bytes, size: Size, tag: uint64_t) -> cython.int:
        """The one token that the piece becomes, where that is known without merging; or -1."""
        token: cython.int = self.tokens.find_tagged(text, size, tag)
        if token < 0 or self.flags.data[token] & self.barred:
            return -1
        return token if self.ignore_merges or (self.whole.size and self.whole.data[token]) else -1

    def _emit_symbols(self, symbols: cython.pointer[Symbol], count: Size) -> cython.void:
        """The caller has reserved room."""
        ids = cython.cast(cython.pointer[uint32_t], self.ids.data + self.ids.size)
        ends = cython.cast(cython.pointer[uint32_t], self.ends.data + self.ends.size)
        index: Size
        for index in range(count):
            ids[index], ends[index] = symbols[index].token, symbols[index].end
        self.ids.size = self.ends.size = self.ids.size + 4 * count

    def _encode_windows(self, text: Bytes, size: Size) -> cython.int:
        """Returns 0, having emitted nothing, if some of the text has no token."""
        flushes: cython.bint = self.sink != cython.NULL and size > WORTH_FLUSHING
        has_flushed: cython.bint = False
        sink_size: Size = 0
        if flushes:
            self.flush(0)
            sink_size = cython.cast(Buffer, self.sink).size
        first: Size = self.ids.size // 4
        overlap: Size = OVERLAP
        done: Size = 0
        while done < size:
            ids = cython.cast(cython.pointer[uint32_t], self.ids.data)
            ends = cython.cast(cython.pointer[uint32_t], self.ends.data)
            kept: Size = max(first, self.ids.size // 4 - overlap)
            while kept > first and not self.byte_level and is_continuation(text[ends[kept - 1]]):
                kept -= 1
            if has_flushed and not kept:
                # The window would start among tokens that are gone. Begin again, and hold them all.
                self.rewind(cython.cast(Buffer, self.sink), sink_size)
                done, flushes, has_flushed = 0, False, False
                continue
            start: Size = ends[kept - 1] if kept > first else 0
            end: Size = self._unit_end(text, size, min(size, done + max(self.window, done - start)) - 1)
            if self.words is not None:
                end = self.words.word_end(text, size, end)
            count: Size = self.merge_range(text, size, start, end)
            if count == UNSPELLABLE:
                if has_flushed:
                    self.rewind(cython.cast(Buffer, self.sink), sink_size)
                self.ids.size = self.ends.size = 4 * first
                return 0
            symbols = self.merger.reserve(0)
            if kept > first and (symbols[0].token != ids[kept] or symbols[0].end != ends[kept]):
                overlap *= 2
                continue
            self.ids.size = self.ends.size = 4 * kept
            self.ids.reserve(4 * count)
            self.ends.reserve(4 * count)
            self._emit_symbols(symbols, count)
            done, overlap = end, OVERLAP
            if flushes and self.ids.size > WORTH_FLUSHING:
                self.flush(TAIL)
                has_flushed = True
        return 1

    def _encode_known(self, text: Bytes, size: Size) -> cython.int:
        """Drop what has no token. What stood on either side may then merge, as it does in `tokenizers`."""
        first: Size = self.ids.size // 4
        # For offsets: where in the piece each kept byte stood.
        sources: cython.pointer[uint32_t] = cython.NULL
        if self.starts is not None:
            sources = cython.cast(cython.pointer[uint32_t], self.sources.reserve(4 * size))
        kept = self.kept.reserve(size)
        count: Size = 0
        start: Size = 0
        lost_first: cython.bint = False
        is_lost: cython.bint = False
        while start < size:
            end: Size = self._unit_end(text, size, start)
            symbols = self.merger.reserve((end - start) * self.symbols_per_byte)
            is_lost = self._spell_units(text, size, start, end, symbols) == UNSPELLABLE
            if is_lost:
                self.drop(text + start, end - start)
                lost_first |= start == 0
                start = end
            while start < end:
                kept[count] = text[start]
                if sources:
                    sources[count] = start
                count += 1
                start += 1
        # A character that was inside the piece is still spelled as one, with the prefix and without the suffix.
        self.lost_first, self.lost_last = lost_first, is_lost
        try:
            if count:
                self._encode_windows(kept, count)
        finally:
            self.lost_first = self.lost_last = False
        return self._place_in_piece(first) if sources else 0

    def _place_in_piece(self, first: Size) -> cython.int:
        """Turn the tokens' places in the kept text, from token `first` on, into places in the piece."""
        sources = cython.cast(cython.pointer[uint32_t], self.sources.data)
        ends = cython.cast(cython.pointer[uint32_t], self.ends.data)
        start: Size = 0
        index: Size
        for index in range(first, self.ends.size // 4):
            if ends[index] > start:
                self.note_start(index, sources[start])
            start = ends[index]
            ends[index] = sources[start - 1] + 1
        return 0

    def merge_range(self, text: Bytes, size: Size, start: Size, end: Size) -> Size:
        """Leave the tokens of a part of a piece in the merger, and return their number."""
        count: Size = self._spell(
            text, size, start, end, self.merger.reserve((end - start + 1) * self.symbols_per_byte)
        )
        return count if count == UNSPELLABLE else self.merger.merge(count)

    def _spell(self, text: Bytes, size: Size, start: Size, end: Size, symbols: cython.pointer[Symbol]) -> Size:
        count: Size = UNSPELLABLE
        if self.words is not None and not self.merger.tracing:
            self.words.add(text, start, end)
            self.words.look_up(text)
            count = self.words.spell(symbols)
            self.words.finish()
            return count
        if self.folds.size and not self.merger.tracing:
            count = self._spell_bytes(text, start, end, symbols)
        return self._spell_units(text, size, start, end, symbols) if count == UNSPELLABLE else count

    def _spell_bytes(self, text: Bytes, start: Size, end: Size, symbols: cython.pointer[Symbol]) -> Size:
        """A symbol per byte, with the early merges done. `rival` is the lowest rank that could take either byte."""
        pairs = cython.cast(cython.pointer[BytePair], self.byte_pairs.data)
        count: Size = 0
        lacking: cython.int = 0
        rival: uint32_t = UINT32_MAX
        is_taken: cython.bint = False
        at: Size = start
        while at < end:
            if 0xC0 <= text[at] < 0xF0 and not is_taken:  # a character of two or three bytes
                folded: Size = self._fold(text, start, end, at, symbols + count)
                if folded:
                    count += folded
                    at = symbols[count - 1].end
                    rival = pairs[text[at - 1] << 8 | text[min(at, end - 1)]].takes_right
                    continue
            # Near the end the last byte is read again, and its result is ignored.
            second: uint8_t = text[min(at + 1, end - 1)]
            pair = pairs + (text[at] << 8 | second)
            rival = min(rival, pairs[second << 8 | text[min(at + 2, end - 1)]].takes_left | all_ones_if(at + 2 >= end))
            merges: cython.bint = (pair.rank < rival) & (at + 1 < end)
            single: cython.int = self.byte_symbols[text[at]]
            lacking |= single
            at += 1
            # The pair's token if they merge, else the byte's, with no branch. The symbol of a byte that the last pair
            # took is written too, and then written over.
            symbols[count].token = single ^ (single ^ pair.token) & all_ones_if(merges)
            symbols[count].end = at + merges
            count += not is_taken
            is_taken, rival = merges, pair.takes_right
        return UNSPELLABLE if lacking < 0 else count

    def _fold(self, text: Bytes, start: Size, end: Size, at: Size, symbols: cython.pointer[Symbol]) -> Size:
        """Write the symbols of the character at `at` if its Fold holds here, and return how many there are."""
        stop: Size = at + 2 + (text[at] >= 0xE0)
        if stop > end:
            return 0
        character: uint32_t = (text[at] & 0x1F) << 6 | text[at + 1] & 0x3F
        fold = cython.cast(cython.pointer[Fold], self.folds.data)
        fold += character << 6 | text[at + 2] & 0x3F if text[at] >= 0xE0 else character
        blocked: uint32_t = fold.tokens[0] == NO_TOKEN
        blocked |= fold.blocked_before >> self.byte_groups[text[at - 1]] if at > start else 0
        blocked |= fold.blocked_after >> self.byte_groups[text[stop]] if stop < end else 0
        if blocked & 1:
            return 0
        symbols[0] = Symbol(fold.tokens[0], stop, 0, 0, 0)
        if fold.tokens[1] == NO_TOKEN:
            return 1
        symbols[0].end = at + self.tokens.starts[fold.tokens[0] + 1] - self.tokens.starts[fold.tokens[0]]
        symbols[1] = Symbol(fold.tokens[1], stop, 0, 0, 0)
        return 2

    def _spell_units(self, text: Bytes, size: Size, start: Size, end: Size, symbols: cython.pointer[Symbol]) -> Size:
        """A symbol per character (or byte): its own token, else its bytes' tokens, else the unknown token."""
        count: Size = 0
        after_unknown: cython.bint = False
        length: Size = 0
        while start < end:
            stop: Size = self._unit_end(text, size, start)
            spelling = self._spelling(text, size, start, stop, cython.address(length))
            token: cython.int = self.byte_symbols[spelling[0]] if length == 1 else self.find(spelling, length)
            is_unknown: cython.bint = token < 0 and not self.has_bytes(spelling, length)
            if is_unknown and self.unknown_id < 0:
                return UNSPELLABLE
            if token < 0 and not is_unknown:
                index: Size
                for index in range(length):
                    symbols[count] = Symbol(self.byte_tokens[spelling[index]], min(start + index + 1, stop), 0, 0, 0)
                    count += 1
            else:
                count -= is_unknown and after_unknown and self.fuse_unknown
                symbols[count] = Symbol(self.unknown_id if is_unknown else token, stop, 0, 0, 0)
                count += 1
            start, after_unknown = stop, is_unknown
        return count

    def _spelling(self, text: Bytes, size: Size, start: Size, end: Size, length: cython.pointer[Size]) -> Bytes:
        """A character with the prefix that marks a piece's inside, and the suffix that marks its end."""
        length[0] = end - start
        if not self.prefix.size and not self.suffix.size:
            return text + start
        self.spelling.size = 0
        self.spelling.append(self.prefix.data, self.prefix.size if start or self.lost_first else 0)
        self.spelling.append(text + start, end - start)
        self.spelling.append(self.suffix.data, self.suffix.size if end == size and not self.lost_last else 0)
        length[0] = self.spelling.size
        return self.spelling.data

    def _unit_end(self, text: Bytes, size: Size, start: Size) -> Size:
        start += 1
        while not self.byte_level and start < size and is_continuation(text[start]):
            start += 1
        return start

    def trace_whole(self, text: Bytes, size: Size) -> Size:
        """Like `merge_range`, with no shortcut, and with every step in the merger's history."""
        self.merger.tracing, self.merger.history.size = True, 0
        count: Size = self.merge_range(text, size, 0, size)
        self.merger.tracing = False
        return count

    def trace(self, piece: bytes) -> tuple[list[int], list[tuple[int, int, int, int, int, int]]]:
        """The piece's tokens, and the merges that led there: (left, right, rank, token, start, end) each."""
        count: Size = self.trace_whole(piece, len(piece))
        symbols = self.merger.reserve(0)
        steps = cython.cast(cython.pointer[Traced], self.merger.history.data)
        return [symbols[index].token for index in range(count)], [
            (step.merge.left, step.merge.right, step.merge.rank, step.merge.token, step.start, step.end)
            for step in steps[: self.merger.history.size // cython.sizeof(Traced)]
        ]
