"""Encode a stretch of any length, with little memory besides its text and its IDs.

Its pieces go to the model a few thousand at a time, and the model's IDs go straight to the output. A normalizer can
make text eleven times as long, so where the vocabulary allows it, the text is also taken a window at a time. A window
ends inside a word, whose halves are joined again before the model sees it:

    windows:  | one two thr | ee four |
    pieces:     one  two  three  four
"""

from collections.abc import Callable

import cython
from cython.cimports.textembed.engine.models._model import WORTH_FLUSHING, Job, PieceModel
from cython.cimports.textembed.engine.normalizers._normalizer import ENDS_SEGMENT
from cython.cimports.textembed.engine.pretokenizers._pretokenizer import MOST_PIECES, Piece, Pretokenizer, Taker
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size

WINDOW = cython.declare(cython.const[Size], 1 << 17)
# The bytes in which a window's end is looked for.
SAMPLE = cython.declare(cython.const[Size], 256)


@cython.final
@cython.cclass
class LongStretches(Taker):
    """Without a `pretokenizer`, a stretch is one piece. `find_break` gives a window's end in some bytes, or 0."""

    def __init__(
        self, pretokenizer: Pretokenizer | None, model: PieceModel, find_break: Callable[[bytes], int] | None
    ) -> None:
        self.pretokenizer, self.model, self.find_break = pretokenizer, model, find_break
        self.jobs, self.held = Buffer(), Buffer()

    def encode(self, text: Bytes, size: Size, place: cython.int, out: Buffer) -> cython.int:
        # Untouched room costs nothing, but growing step by step leaves holes in the heap.
        out.reserve(size * self.model.sink_id_size)
        self.model.sink = cython.cast(cython.p_void, out)
        self.held.size = 0
        self.held.reserve(0 if self.find_break is None else size)
        start: Size = 0
        if self.pretokenizer is None:
            piece = Piece(0, size, -1)
            self._encode_pieces(text, cython.address(piece), 1)
            start = size
        while start < size:
            end: Size = self._window_end(text, start, size)
            self.continues, self.holds = start > 0, end < size
            # Only the first window has the stretch's start, and only the last its end.
            window_place: cython.int = place & (0 if start else ~ENDS_SEGMENT) | place & ENDS_SEGMENT * (end == size)
            self.pretokenizer.stream(text + start, end - start, window_place, self)
            start = end
        self._encode_held()
        self.model.sink = cython.NULL
        return 0

    def _window_end(self, text: Bytes, start: Size, size: Size) -> Size:
        end: Size = start + WINDOW
        while self.find_break is not None and end + SAMPLE < size:
            with cython.gil:
                found: Size = self.find_break(text[end : end + SAMPLE])
            if found:
                return end + found
            end += WINDOW
        return size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def take(self, text: Bytes, pieces: cython.pointer[Piece], count: Size) -> cython.int:
        if count and self.continues:
            self.held.append(text + pieces.start, pieces.end - pieces.start)
            pieces, count, self.continues = pieces + 1, count - 1, False
        if count:
            self._encode_held()
            self._encode_pieces(text, pieces, count - self.holds)
            if self.holds:
                self.held.append(text + pieces[count - 1].start, pieces[count - 1].end - pieces[count - 1].start)
        return 0

    def _encode_held(self) -> cython.int:
        piece = Piece(0, self.held.size, -1)
        self._encode_pieces(self.held.data, cython.address(piece), self.held.size > 0)
        self.held.size = 0
        return 0

    def _encode_pieces(self, text: Bytes, pieces: cython.pointer[Piece], count: Size) -> cython.int:
        jobs = cython.cast(cython.pointer[Job], self.jobs.reserve(MOST_PIECES * cython.sizeof(Job)))
        self.model.ids.size = self.model.ends.size = 0
        start: Size = 0
        index: Size
        for index in range(count):
            jobs[index] = Job(pieces[index].start, pieces[index].end - pieces[index].start, 0, 0)
            if index + 1 == count or pieces[index].end - pieces[start].start > WORTH_FLUSHING:
                self.model.encode_all(text, jobs + start, index + 1 - start)
                self.model.flush(0)
                start = index + 1
        return 0
