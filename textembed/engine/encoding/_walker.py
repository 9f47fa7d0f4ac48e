"""One thread's way through text, which encoding and counting share.

    block -> documents -> added tokens, and the segments between them -> stretches, many at a time

A stretch is about a word, cut where that cannot change the pieces. Without a Cutter, the whole segment goes through
the pre-tokenizer, and its pieces are visited instead. All text must have a Buffer's slack behind it.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.textembed.engine.cuts._cutter import Cutter, Scan
from cython.cimports.textembed.engine.normalizers._normalizer import ENDS_SEGMENT, STARTS_SEGMENT
from cython.cimports.textembed.engine.pretokenizers._added_tokens import AddedTokens, Match
from cython.cimports.textembed.engine.pretokenizers._pretokenizer import Piece, Pretokenizer, Taker
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View


class Walker(Taker):
    """A subclass does its work in `visit` and `visit_added`.

    Added tokens that are found in normalized text need a `front`: it normalizes and finds them, before the cutter.
    """

    def __init__(
        self, added: AddedTokens | None, cutter: Cutter | None, front: Pretokenizer | None, pretokenizer: Pretokenizer
    ) -> None:
        self.added, self.cutter, self.front, self.pretokenizer = added, cutter, front, pretokenizer

    def visit(self, stretches: cython.pointer[Stretches]) -> cython.int:
        return 0

    def visit_long(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        """A stretch of any length."""
        start: Size = 0
        stretches = Stretches(
            text, cython.address(start), cython.address(size), 1, place & STARTS, place & ENDS_SEGMENT
        )
        return self.visit(cython.address(stretches))

    def visit_added(self, token: uint32_t) -> cython.int:
        return 0

    def leave_text(self) -> cython.int:
        """The text that was visited is about to be overwritten."""
        return 0

    def walk(self, text: Buffer, ends: object, continued: cython.bint) -> cython.int:
        """Go through a Block, without the GIL."""
        held: View = View(ends)
        # While it is viewed, no other thread can move the text by growing its buffer.
        source: View = View(text)
        with cython.nogil:
            text_ends = cython.cast(cython.pointer[int64_t], held.data)
            self.documents(source.data, source.size, text_ends, 0, held.size // 8, continued)
        return 0

    def documents(
        self, text: Bytes, size: Size, ends: cython.pointer[int64_t], first: Size, stop: Size, continued: cython.bint
    ) -> cython.int:
        """A block's documents from `first` to `stop`, and the unfinished one that is left of `size` bytes."""
        start: Size = ends[first - 1] if first else 0
        index: Size
        for index in range(first, stop + 1):
            end: Size = ends[index] if index < stop else size
            if not 0 <= start <= end <= size:
                raise ValueError("a document's end lies outside its block")
            place: cython.int = STARTS if index or not continued else 0
            if index < stop or start < end:
                self.document(text + start, end - start, place | ENDS_SEGMENT * (index < stop))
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
            return self.pretokenizer.stream(text, size, place, self)
        return self._by_stretches(text, size, place) if self.front is None else self._through_front(text, size, place)

    def _through_front(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        self.front.split(text, size, place)
        index: Size
        for index in range(self.front.count):
            segment = self.front.pieces + index
            if segment.added >= 0:
                self.visit_added(segment.added)
                continue
            starts: cython.int = STARTS_SEGMENT if index else place & STARTS
            ends: cython.int = ENDS_SEGMENT if index + 1 < self.front.count else place & ENDS_SEGMENT
            self._by_stretches(self.front.text + segment.start, segment.end - segment.start, starts | ends)
        return self.leave_text()

    def _by_stretches(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        place &= self.cutter.places
        if self.cutter.until_vectors > 0:
            self.cutter.expect(size)
        # One stretch ends where the next starts, so one array holds both.
        cuts: cython.pointer[Size] = self.starts + 1
        stretches = Stretches(text, cuts - 1, cuts, 0, place & STARTS, 0)
        scan: Scan = self.cutter.begin(0)
        self.starts[0] = 0
        while scan.at < size:
            stretches.count = self.cutter.scan(
                cython.address(scan), text, min(size, scan.at + MOST_STRETCHES - 2), cuts
            )
            if scan.at >= size:
                stretches.count += self.cutter.finish(cython.address(scan), cuts + stretches.count) + 1
                cuts[stretches.count - 1] = size
                stretches.last_place = place & ENDS_SEGMENT
            if not stretches.count:
                continue
            end: Size = cuts[stretches.count - 1]
            # Only the first stretch can have begun before this scan.
            if cuts[0] - self.starts[0] > LONGEST_SHORT_STRETCH:
                last_place: cython.int = stretches.last_place if stretches.count == 1 else 0
                self.visit_long(text + self.starts[0], cuts[0] - self.starts[0], stretches.first_place | last_place)
                stretches = Stretches(text, cuts, cuts + 1, stretches.count - 1, 0, stretches.last_place)
            if stretches.count:
                self.visit(cython.address(stretches))
            self.starts[0] = end
            stretches.starts, stretches.ends, stretches.first_place = cuts - 1, cuts, 0
        return 0

    def take(self, text: Bytes, pieces: cython.pointer[Piece], count: Size) -> cython.int:
        """Without a Cutter, pieces are visited in the place of stretches."""
        stretches = Stretches(text, cython.address(self.starts[0]), cython.address(self.ends[0]), 0, 0, 0)
        index: Size
        for index in range(count):
            piece = pieces + index
            is_short: cython.bint = piece.added < 0 and piece.end - piece.start <= LONGEST_SHORT_STRETCH
            if is_short:
                self.starts[stretches.count], self.ends[stretches.count] = piece.start, piece.end
                stretches.count += 1
            if stretches.count and (not is_short or stretches.count == MOST_STRETCHES or index + 1 == count):
                self.visit(cython.address(stretches))
                stretches.count = 0
            if piece.added >= 0:
                self.visit_added(piece.added)
            elif not is_short:
                self.visit_long(text + piece.start, piece.end - piece.start, 0)
        return self.leave_text()
