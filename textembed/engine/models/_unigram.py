"""Unigram: the split whose tokens' scores have the highest sum, found by dynamic programming.

    best[end] = the last token of the best split of text[:end], where it starts, and that split's score

A character with no token of its own may be unknown, at a score below every token's; neighbouring unknowns
become one. Among equal scores the longer last token stays, as in the references. A long piece is searched in
sections, which end where no token crosses. The score is carried on, since rounding decides near ties.
Where tokens cross everywhere, as in DNA, `best` slides along, and only the lengths of its tokens are kept.
"""

from typing import Any

import cython
from cython.cimports.cpython.pyport import PY_SSIZE_T_MAX
from cython.cimports.libc.math import fabs
from cython.cimports.libc.stdint import UINT16_MAX, int32_t, uint16_t, uint32_t
from cython.cimports.libc.string import memmove
from cython.cimports.textembed.engine.models._model import WORTH_FLUSHING, PieceModel
from cython.cimports.textembed.engine.models._trie import WHOLE, Prefix, Trie
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import is_continuation

SHORTEST_SECTION = cython.declare(cython.const[cython.int], 1024)
WINDOW = cython.declare(cython.const[Size], 1 << 16)
NOT_REACHED = cython.declare(cython.const[int32_t], -2)
# In single precision, sentencepiece starts again from zero once a sum is beyond this.
LARGEST_SUM = cython.declare(cython.const[cython.double], 100000.0)
# The best split that ends at one position. `link` is where its last token starts; once reversed, where the next ends.
Ending = cython.struct(score=cython.double, link=uint32_t, token=int32_t)


@cython.final
@cython.cclass
class UnigramModel(PieceModel):
    trie: Trie
    scores: View
    unknown_score: cython.double
    single_precision: cython.bint
    endings: Buffer
    lengths: Buffer
    # How far `_search` goes at once, and how far the tokens that it has seen reach.
    window: Size
    frontier: Size
    # The end of the last token that was emitted. Any text from there to the token at hand is unknown.
    emitted: Size

    def __init__(
        self, *shared: Any, trie: Trie, scores: object, unknown_score: float, single_precision: bool, **options: Any
    ) -> None:
        super().__init__(*shared, **options)
        self.trie = trie
        self.scores = View(scores)
        self.single_precision = single_precision
        self.unknown_score = self._rounded(unknown_score)
        self.endings, self.lengths = Buffer(cython.sizeof(Ending)), Buffer()
        self.window = WINDOW if trie.room.capacity // cython.sizeof(Prefix) <= UINT16_MAX else PY_SSIZE_T_MAX

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, text: Bytes, size: Size) -> cython.int:
        cython.cast(cython.pointer[Ending], self.endings.data).score = 0
        self.emitted = 0
        base: Size = 0
        while base < size:
            length: Size = self._search(text + base, size - base, 0)
            if length < self.frontier:
                base = self._encode_long_section(text, size, base, length)
                continue
            best = cython.cast(cython.pointer[Ending], self.endings.data)
            start: Size = 0
            end: Size = _reverse_links(best, length)
            while end:
                if best[end].token != self.unknown_id:
                    self._emit_unknown_up_to(text, base + start)
                    self.emitted = base + end
                    self.emit(best[end].token, self.emitted)
                start, end = end, best[end].link
            best[0].score = best[length].score
            base += length
            self._make_room()
        return self._emit_unknown_up_to(text, size)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _encode_long_section(self, text: Bytes, size: Size, base: Size, length: Size) -> Size:
        """Finish the section at `base`, of which `length` bytes have been searched, and return where it ends."""
        self.lengths.size = 0
        self.lengths.reserve(2 * (size - base))
        end: Size = base + length
        ahead: Size = self._slide(length)
        while ahead:
            length = self._search(text + end, size - end, ahead)
            ahead = self._slide(length)
            end += length
        # Go back through the best split, and gather its lengths at the end of the same array.
        lengths = cython.cast(cython.pointer[uint16_t], self.lengths.data)
        first: Size = end - base
        at: Size = end - base
        while at:
            first -= 1
            lengths[first] = lengths[at - 1]
            at -= lengths[first]
        at = base
        while at < end:
            length = lengths[first]
            for prefix in self.trie.found[: self.trie.prefixes(WHOLE, text + at, length)]:
                is_known: cython.bint = prefix.token != cython.cast(uint32_t, self.unknown_id)
                if prefix.size == length and is_known and not self.flags.data[prefix.token] & self.barred:
                    self._emit_unknown_up_to(text, at)
                    self.emitted = at + length
                    self.emit(prefix.token, self.emitted)
                    self._make_room()
            first += 1
            at += length
        return end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _slide(self, length: Size) -> Size:
        """Move `best` on by `length` bytes, and return how far tokens reach from there."""
        best = cython.cast(cython.pointer[Ending], self.endings.data)
        lengths = cython.cast(cython.pointer[uint16_t], self.lengths.reserve(2 * length))
        self.lengths.size += 2 * length
        index: Size
        for index in range(1, length + 1):
            lengths[index - 1] = index - best[index].link
        ahead: Size = self.frontier - length
        memmove(best, best + length, (ahead + 1) * cython.sizeof(Ending))
        for index in range(1, ahead + 1):
            # This may wrap round, and the subtraction above then wraps back.
            best[index].link -= length
        return ahead

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _make_room(self) -> cython.int:
        return self.flush(0) if self.ids.size > WORTH_FLUSHING and self.sink != cython.NULL else 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _emit_unknown_up_to(self, text: Bytes, end: Size) -> cython.int:
        start: Size = self.emitted
        if start == end:
            return 0
        # tokenizers gives no bytes for unknown text that spells a token, such as "<unk>". sentencepiece does.
        spells_token: cython.bint = not self.single_precision and self.find(text + start, end - start) >= 0
        if spells_token or not self.has_bytes(text + start, end - start):
            return self.emit_unknown(text, start, end)
        at: Size
        for at in range(start, end):
            self.emit(self.byte_tokens[text[at]], end)
            self._make_room()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _search(self, text: Bytes, size: Size, frontier: Size) -> Size:
        """Fill in `best`, which is begun up to `frontier`, for one section or window of text. Returns its length."""
        scores = cython.cast(cython.p_double, self.scores.data)
        found = self.trie.found
        start: Size = 0
        stop: Size = min(size, self.window)
        while start < stop and (start < SHORTEST_SECTION or start < frontier):
            width: Size = 1
            while start + width < size and is_continuation(text[start + width]):
                width += 1
            count: Size = self.trie.prefixes(WHOLE, text + start, size - start)
            reach: Size = start + (found[count - 1].size if count else width)
            room: Size = (reach + 1) * cython.sizeof(Ending)
            if room > self.endings.capacity:
                self.endings.reserve(room)
            best = cython.cast(cython.pointer[Ending], self.endings.data)
            while frontier < reach:
                frontier += 1
                best[frontier] = Ending(0, 0, NOT_REACHED)
            if self.single_precision and fabs(best[start].score) > LARGEST_SUM:
                index: Size
                for index in range(frontier, start - 1, -1):
                    best[index].score = self._rounded(best[index].score - best[start].score)
            has_own_token: cython.bint = False
            for prefix in found[:count]:
                if not self.flags.data[prefix.token] & self.barred:
                    self._offer(best, start, start + prefix.size, prefix.token, scores[prefix.token])
                    has_own_token |= prefix.size == width
            if not has_own_token:
                self._offer(best, start, start + width, self.unknown_id, self.unknown_score)
            start += width
        self.frontier = frontier
        return start

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _offer(
        self, best: cython.pointer[Ending], start: Size, end: Size, token: int32_t, score: cython.double
    ) -> cython.void:
        score = self._rounded(score + best[start].score)
        if score > best[end].score or best[end].token == NOT_REACHED:
            best[end] = Ending(score, start, token)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _rounded(self, score: cython.double) -> cython.double:
        return cython.cast(cython.float, score) if self.single_precision else score


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _reverse_links(best: cython.pointer[Ending], start: Size) -> Size:
    """Follow the links back from the end of the section, and return where the first token ends."""
    end: Size = 0
    while start:
        earlier: Size = best[start].link
        best[start].link = end
        end, start = start, earlier
    return end
