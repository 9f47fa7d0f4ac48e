"""One thread's way through text, which encoding and counting share.

    block -> documents -> added tokens, and the segments between them -> batches of stretches

A stretch is about a word, cut where that cannot change the pieces. Without a Cutter, the whole segment goes through
the pre-tokenizer, and the batches hold its pieces instead. All text must have a Buffer's slack behind it.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.textembed.kernels.added_tokens import AddedTokens, Match
from cython.cimports.textembed.kernels.buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.kernels.cutter import Cutter, Scan
from cython.cimports.textembed.kernels.normalizer import ENDS_SEGMENT, STARTS_SEGMENT
from cython.cimports.textembed.kernels.pretokenizer import Pretokenizer


@cython.cclass
class Walker:
    """A subclass does its work in `visit` and `visit_added`.

    Added tokens that are found in normalized text need a `front`: it normalizes and finds them, before the cutter.
    """

    def __init__(
        self, added: AddedTokens | None, cutter: Cutter | None, front: Pretokenizer | None, pretokenizer: Pretokenizer
    ) -> None:
        self.added, self.cutter, self.front, self.pretokenizer = added, cutter, front, pretokenizer

    def visit(self, batch: cython.pointer[Batch]) -> cython.int:
        return 0

    def visit_added(self, token: uint32_t) -> cython.int:
        return 0

    def leave_text(self) -> cython.int:
        """The text that was visited is about to be overwritten."""
        return 0

    def walk(self, text: Buffer, ends: object, continued: cython.bint) -> cython.int:
        """Go through a Block, without the GIL."""
        held: View = View(ends)
        text_ends = cython.cast(cython.pointer[int64_t], held.data)
        finished: Size = held.size // 8
        start: Size = 0
        index: Size
        with cython.nogil:
            for index in range(finished + 1):
                end: Size = text_ends[index] if index < finished else text.size
                if not start <= end <= text.size:
                    raise ValueError("a document's end lies outside its block")
                place: cython.int = STARTS if index or not continued else 0
                if index < finished or start < end:
                    self.document(text.data + start, end - start, place | ENDS_SEGMENT * (index < finished))
                start = end
        return 0

    def document(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        """`place` says which of the document's ends are here."""
        match = cython.declare(Match)
        start: Size = 0
        while self.added is not None and self.added.find(text, size, start, cython.address(match)):
            if match.start > start:
                self.segment(text + start, match.start - start, place | ENDS_SEGMENT)
            self.added_token(text, cython.address(match))
            start, place = match.end, place & ENDS_SEGMENT | STARTS_SEGMENT
        return self.segment(text + start, size - start, place) if start < size else 0

    def added_token(self, text: Bytes, match: cython.pointer[Match]) -> cython.int:
        return self.visit_added(match.id)

    def segment(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        if self.cutter is None:
            return self._by_pieces(text, size, place)
        return self._by_stretches(text, size, place) if self.front is None else self._through_front(text, size, place)

    def _through_front(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        self.front.split(text, size, place)
        index: Size
        for index in range(self.front.count):
            part = self.front.pieces + index
            if part.added >= 0:
                self.visit_added(part.added)
                continue
            starts: cython.int = STARTS_SEGMENT if index else place & STARTS
            ends: cython.int = ENDS_SEGMENT if index + 1 < self.front.count else place & ENDS_SEGMENT
            self._by_stretches(self.front.text + part.start, part.end - part.start, starts | ends)
        return self.leave_text()

    def _by_stretches(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        place &= self.cutter.places
        # One stretch ends where the next starts, so one array holds both.
        cuts: cython.pointer[Size] = self.starts + 1
        batch = Batch(text, cuts - 1, cuts, 0, place & STARTS, 0)
        scan: Scan = self.cutter.begin(0)
        self.starts[0] = 0
        while scan.at < size:
            batch.count = self.cutter.scan(cython.address(scan), text, min(size, scan.at + BATCH - 2), cuts)
            if scan.at >= size:
                batch.count += self.cutter.finish(cython.address(scan), cuts + batch.count) + 1
                cuts[batch.count - 1] = size
                batch.last_place = place & ENDS_SEGMENT
            if batch.count:
                self.visit(cython.address(batch))
                self.starts[0], batch.first_place = cuts[batch.count - 1], 0
        return 0

    def _by_pieces(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        self.pretokenizer.split(text, size, place)
        batch = Batch(self.pretokenizer.text, cython.address(self.starts[0]), cython.address(self.ends[0]), 0, 0, 0)
        index: Size
        for index in range(self.pretokenizer.count):
            piece = self.pretokenizer.pieces + index
            if piece.added < 0:
                self.starts[batch.count], self.ends[batch.count] = piece.start, piece.end
                batch.count += 1
            if batch.count and (piece.added >= 0 or batch.count == BATCH or index + 1 == self.pretokenizer.count):
                self.visit(cython.address(batch))
                batch.count = 0
            if piece.added >= 0:
                self.visit_added(piece.added)
        return self.leave_text()
