"""Unigram: the split whose tokens' scores have the highest sum, found by dynamic programming.

    best[end] = the last token of the best split of text[:end], where it starts, and that split's score

A character with no token of its own may be unknown, at a score below every token's; neighbouring unknowns
become one. Among equal scores the longer last token stays, as in the references.
"""

from typing import Any

import cython
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t
from cython.cimports.textembed.kernels.buffers import Buffer, View
from cython.cimports.textembed.kernels.model import Model
from cython.cimports.textembed.kernels.trie import WHOLE, Trie

NOT_REACHED = cython.declare(cython.const[int32_t], -2)
# On the way back, `link` is turned round: from where the token starts to where the next one ends.
Step = cython.struct(score=cython.double, link=uint32_t, token=int32_t)


@cython.final
@cython.cclass
class UnigramModel(Model):
    trie: Trie
    scores: View
    unknown_score: cython.double
    single_precision: cython.bint
    steps: Buffer

    def __init__(
        self, *shared: Any, trie: Trie, scores: object, unknown_score: float, single_precision: bool, **options: Any
    ) -> None:
        super().__init__(*shared, **options)
        self.trie = trie
        self.scores = View(scores)
        self.unknown_score = unknown_score
        self.single_precision = single_precision
        self.steps = Buffer()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, text: cython.pointer[cython.const[uint8_t]], size: cython.Py_ssize_t) -> cython.int:
        best = cython.cast(cython.pointer[Step], self.steps.reserve((size + 1) * cython.sizeof(Step)))
        self._search(best, text, size)
        start: cython.Py_ssize_t = size
        end: cython.Py_ssize_t = 0
        while start:
            earlier: cython.Py_ssize_t = best[start].link
            best[start].link = end
            end, start = start, earlier
        while end:
            while (
                best[end].token == self.unknown_id and best[end].link and best[best[end].link].token == self.unknown_id
            ):
                end = best[end].link
            if best[end].token != self.unknown_id:
                self.emit(best[end].token, end)
            elif self.has_bytes(text + start, end - start) and self.find(text + start, end - start) < 0:
                while start < end:
                    self.emit(self.byte_tokens[text[start]], end)
                    start += 1
            else:
                self.emit_unknown(text, start, end)
            start, end = end, best[end].link
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _search(
        self, best: cython.pointer[Step], text: cython.pointer[cython.const[uint8_t]], size: cython.Py_ssize_t
    ) -> cython.void:
        scores = cython.cast(cython.p_double, self.scores.data)
        found = self.trie.found
        index: cython.Py_ssize_t
        best[0].score = 0
        for index in range(1, size + 1):
            best[index].score = -INFINITY
            best[index].token = NOT_REACHED
        start: cython.Py_ssize_t = 0
        while start < size:
            width: cython.Py_ssize_t = 1
            while start + width < size and text[start + width] & 0xC0 == 0x80:
                width += 1
            has_own_token: cython.bint = False
            for index in range(self.trie.prefixes(WHOLE, text + start, size - start)):
                if not self.flags.data[found[index].token] & self.barred:
                    self._offer(best, start, start + found[index].size, found[index].token, scores[found[index].token])
                    has_own_token |= found[index].size == width
            if not has_own_token:
                self._offer(best, start, start + width, self.unknown_id, self.unknown_score)
            start += width

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _offer(
        self,
        best: cython.pointer[Step],
        start: cython.Py_ssize_t,
        end: cython.Py_ssize_t,
        token: int32_t,
        score: cython.double,
    ) -> cython.void:
        score += best[start].score
        if self.single_precision:
            score = cython.cast(cython.float, score)
        if score > best[end].score or best[end].token == NOT_REACHED:
            best[end] = Step(score, start, token)
