"""An encoder that also notes where each token came from, by the rules of tokenizers 0.23.

    token -> its bytes in the pre-tokenizer's text -> their origins in the document -> characters -> trimmed

`spans` holds a Span of characters for each token of the document; markers have none. A token that has only some of
a character's bytes spans all of it. Unlike there, text that is dropped never shifts the tokens after it.
No memo is used, since it knows IDs only.
"""

from typing import Any

import cython
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.textembed.engine.encoding._encoder import Encoder
from cython.cimports.textembed.engine.models._model import RAW_BYTES, Start
from cython.cimports.textembed.engine.normalizers._normalizer import Span
from cython.cimports.textembed.engine.pretokenizers._added_tokens import Match
from cython.cimports.textembed.engine.pretokenizers._pretokenizer import Piece
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size
from cython.cimports.textembed.native._intrinsics import is_continuation
from cython.cimports.textembed.native._utf8 import count_characters, skip_white_space, skip_white_space_back

# A byte of the document, and how many characters begin before it.
Cursor = cython.struct(position=Size, characters=Size)
# How many characters of whitespace a token has at each end.
Margins = cython.struct(leading=Size, trailing=Size)


@cython.final
@cython.cclass
class OffsetEncoder(Encoder):
    """With `trims`, a token's offsets leave out its outer spaces, but with `keeps_prefix` not the first one's one."""

    spans: Buffer
    # Starts and ends each move forward, nearly always; one cursor for both would go to and fro.
    start_cursor: Cursor
    end_cursor: Cursor
    trims: cython.bint
    keeps_prefix: cython.bint
    # The ends of a document that the text lacks, because it was divided at safe cuts.
    lacking: cython.int

    def __init__(self, *parts: object, trims: bool, keeps_prefix: bool, **options: object) -> None:
        super().__init__(*parts, **options)
        self.trims, self.keeps_prefix = trims, keeps_prefix
        self.spans, self.model.starts = Buffer(), Buffer()

    def encode_with_offsets(
        self, text: str, template: cython.bint, skip_unknown: cython.bint, place: cython.int = -1
    ) -> tuple[list[int], list[tuple[int, int]]]:
        self.spans.size, self.lacking = 0, ~place
        self.start_cursor = self.end_cursor = Cursor(0, 0)
        ids = self.encode(text, template, skip_unknown)
        offsets: list[tuple[Any, Any]] = [(0, 0)] * (template * self.before.size // 4)
        span: Span
        end: object = 0
        last_end: Size = 0
        for span in cython.cast(cython.pointer[Span], self.spans.data)[: self.spans.size // cython.sizeof(Span)]:
            start = end if span.start == last_end else span.start  # one number object serves two tokens
            end = last_end = span.end
            offsets.append((start, end))
        offsets += [(0, 0)] * (template * self.after.size // 4)
        return ids, offsets

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def document(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        return Encoder.document(self, text, size, place & ~self.lacking)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def added_token(self, text: Bytes, match: cython.pointer[Match]) -> cython.int:
        self.visit_added(match.id)
        return self.note(Span(match.start, match.end), self.added_margins(text, match.start, match.end))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        self.pretokenizer.split(text, size, place)
        base: Size = text - self.text.data
        piece: Piece
        for piece in self.pretokenizer.pieces[: self.pretokenizer.count]:
            if piece.added >= 0:
                self.visit_added(piece.added)
                margins: Margins = self.added_margins(self.pretokenizer.text, piece.start, piece.end)
                self.note_token(base, piece.start, piece.end, margins)
            else:
                self.encode_piece(base, piece)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode_piece(self, base: Size, piece: Piece) -> cython.int:
        self.model.ids.size = self.model.ends.size = self.model.starts.size = 0
        self.model.encode(self.pretokenizer.text + piece.start, piece.end - piece.start)
        ids = cython.cast(cython.pointer[uint32_t], self.model.ids.data)
        self.write(ids, self.model.ids.size // 4)
        ends = cython.cast(cython.pointer[uint32_t], self.model.ends.data)
        noted = cython.cast(cython.pointer[Start], self.model.starts.data)
        noted_end = noted + self.model.starts.size // cython.sizeof(Start)
        start: Size = piece.start
        end: Size = piece.start
        index: Size
        for index in range(self.model.ends.size // 4):
            # The byte tokens that spell unknown text may all end where it does. Each then spans all of it.
            if piece.start + ends[index] > end:
                start, end = end, piece.start + ends[index]
            if noted < noted_end and noted.index == index:
                start = piece.start + noted.position
                noted += 1
            self.note_token(base, start, end, self.token_margins(ids[index]))
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def note_token(self, base: Size, start: Size, end: Size, margins: Margins) -> cython.int:
        """For a token in the pre-tokenizer's text. Its segment begins at byte `base` of the document."""
        if self.pretokenizer.origins:
            start, end = self.pretokenizer.origins[start].start, self.pretokenizer.origins[end - 1].end
        return self.note(Span(base + start, base + end), margins)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def added_margins(self, text: Bytes, start: Size, end: Size) -> Margins:
        """An added token counts with the whitespace that it has stripped."""
        return margins_of(text + start, end - start) if self.trims else Margins(0, 0)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def token_margins(self, token: uint32_t) -> Margins:
        if not self.trims:
            return Margins(0, 0)
        spelling: Bytes = self.model.tokens.text + self.model.tokens.starts[token]
        size: Size = self.model.tokens.starts[token + 1] - self.model.tokens.starts[token]
        return (
            byte_margins_of(spelling, size) if self.model.flags.data[token] & RAW_BYTES else margins_of(spelling, size)
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def note(self, source: Span, margins: Margins) -> cython.int:
        text: Bytes = self.text.data
        start: Size = move(cython.address(self.start_cursor), text, source.start)
        start -= source.start < self.text.size and is_continuation(text[source.start])
        end: Size = move(cython.address(self.end_cursor), text, source.end)
        is_first: cython.bint = self.spans.size == 0 or start == 0
        if margins.leading and not (is_first and self.keeps_prefix and margins.leading == 1):
            start = min(start + margins.leading, end)
        if 0 < margins.trailing <= end:
            end = max(end - margins.trailing, start)
        cython.cast(cython.pointer[Span], self.spans.reserve(cython.sizeof(Span)))[0] = Span(start, end)
        self.spans.size += cython.sizeof(Span)
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def move(cursor: cython.pointer[Cursor], text: Bytes, position: Size) -> Size:
    if position >= cursor.position:
        cursor.characters += count_characters(text + cursor.position, position - cursor.position)
    else:
        cursor.characters -= count_characters(text + position, cursor.position - position)
    cursor.position = position
    return cursor.characters


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def margins_of(text: Bytes, size: Size) -> Margins:
    first: Size = skip_white_space(text, 0, size)
    last: Size = skip_white_space_back(text, size, 0)
    return Margins(count_characters(text, first), count_characters(text + last, size - last))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def byte_margins_of(text: Bytes, size: Size) -> Margins:
    """In a byte-level token, only the space counts as whitespace."""
    margins: Margins = Margins(0, 0)
    while margins.leading < size and text[margins.leading] == ord(" "):
        margins.leading += 1
    while margins.trailing < size and text[size - 1 - margins.trailing] == ord(" "):
        margins.trailing += 1
    return margins
