"""An encoder that also notes where each token came from, by the rules of tokenizers 0.23.

    token -> its bytes in the pre-tokenizer's text -> their origins in the document -> characters -> trimmed

`spans` holds a Span of characters for each token of the document; markers have none. A token that has only some of
a character's bytes spans all of it. Unlike there, text that is dropped never shifts the tokens after it.

Its memo is its own, and holds five bytes for each token of a stretch, before trimming:

    | ID: 3 bytes | its first character, counted in the stretch | the character after its last |
"""

import cython
from cython.cimports.cpython.list import PyList_New
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.ref import Py_XINCREF
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textembed.engine.encoding._encoder import Encoder, number, set_item, untrack
from cython.cimports.textembed.engine.encoding._memo import Gap, key_place
from cython.cimports.textembed.engine.encoding._walker import Stretches
from cython.cimports.textembed.engine.models._model import RAW_BYTES, Start
from cython.cimports.textembed.engine.normalizers._normalizer import Span
from cython.cimports.textembed.engine.pretokenizers._added_tokens import Match
from cython.cimports.textembed.engine.pretokenizers._pretokenizer import Piece
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size
from cython.cimports.textembed.native._intrinsics import is_continuation, load_bytes
from cython.cimports.textembed.native._utf8 import count_characters, skip_white_space, skip_white_space_back

ENTRY_SIZE = cython.declare(cython.const[Size], 5)
LARGEST_ID = cython.declare(cython.const[uint32_t], 0xFFFFFF)
LONGEST_REMEMBERED = cython.declare(cython.const[Size], 255)
# The tuple for a short span near a text's start is made once. That takes as long as all else for its token.
KEPT_STARTS = cython.declare(cython.const[Size], 4096)
KEPT_LENGTHS = cython.declare(cython.const[Size], 16)
_pairs = cython.declare(cython.pointer[PyObject][4096 * 16])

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
    is_ascii: cython.bint
    # The memo's entries for the stretch at hand, the character that it starts at, and whether they will do.
    entries: Buffer
    first_character: Size
    may_remember: cython.bint

    def __init__(self, *parts: object, trims: bool, keeps_prefix: bool, **options: object) -> None:
        super().__init__(*parts, **options)
        self.trims, self.keeps_prefix = trims, keeps_prefix
        self.spans, self.entries, self.model.starts = Buffer(), Buffer(), Buffer()

    def encode_with_offsets(
        self, text: str, template: cython.bint, skip_unknown: cython.bint, place: cython.int = -1
    ) -> tuple[list[int], list[tuple[int, int]]]:
        self.spans.size, self.lacking = 0, ~place
        self.start_cursor = self.end_cursor = Cursor(0, 0)
        self.is_ascii, self.may_remember = isinstance(text, str) and text.isascii(), False
        ids = self.encode(text, template, skip_unknown)
        spans = cython.cast(cython.pointer[Span], self.spans.data)
        opening: Size = self.before.size // 4 if template else 0
        return ids, as_pairs(spans, self.spans.size // cython.sizeof(Span), opening, len(ids))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def document(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        return Encoder.document(self, text, size, place & ~self.lacking)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def added_token(self, text: Bytes, match: cython.pointer[Match]) -> cython.int:
        return self.note(match.id, Span(match.start, match.end), self.added_margins(text, match.start, match.end))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        return self.visit_long(text, size, place) if self.cutter is None else self._by_stretches(text, size, place)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def visit(self, stretches: cython.pointer[Stretches]) -> cython.int:
        self.table.prepare(stretches, self.keys + 0)
        gap = cython.declare(Gap)
        index: Size
        for index in range(stretches.count):
            gap.key, gap.text = self.keys[index], stretches.text + stretches.starts[index]
            gap.size = stretches.ends[index] - stretches.starts[index]
            first: Size = self.characters_before(cython.address(self.start_cursor), gap.text - self.text.data)
            if not self.table.search(cython.address(gap)):
                self.work_out(cython.address(gap), first)
                continue
            entry: Bytes = gap.ids
            while entry < gap.ids + gap.ids_size:
                token: uint32_t = load_bytes(entry, 4) & LARGEST_ID
                self.put(token, first + entry[3], first + entry[4], self.token_margins(token))
                entry += ENTRY_SIZE
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def work_out(self, gap: cython.pointer[Gap], first_character: Size) -> cython.int:
        """Encode a stretch that the memo lacks, and remember it unless it lost text."""
        dropped: Size = self.model.dropped
        self.entries.size, self.first_character = 0, first_character
        self.may_remember = gap.size <= LONGEST_REMEMBERED
        self.visit_long(gap.text, gap.size, key_place(cython.address(gap.key)))
        if self.may_remember and self.model.dropped == dropped:
            gap.ids, gap.ids_size = self.entries.data, self.entries.size
            self.table.store(gap)
        self.may_remember = False
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def visit_long(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        self.pretokenizer.split(text, size, place)
        base: Size = text - self.text.data
        piece: Piece
        for piece in self.pretokenizer.pieces[: self.pretokenizer.count]:
            if piece.added >= 0:
                self.may_remember = False
                margins: Margins = self.added_margins(self.pretokenizer.text, piece.start, piece.end)
                self.note_token(piece.added, base, piece.start, piece.end, margins)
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
            self.note_token(ids[index], base, start, end, self.token_margins(ids[index]))
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def note_token(self, token: uint32_t, base: Size, start: Size, end: Size, margins: Margins) -> cython.int:
        """For a token in the pre-tokenizer's text. Its segment begins at byte `base` of the document."""
        if self.pretokenizer.origins:
            start, end = self.pretokenizer.origins[start].start, self.pretokenizer.origins[end - 1].end
        return self.note(token, Span(base + start, base + end), margins)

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
    def note(self, token: uint32_t, source: Span, margins: Margins) -> cython.int:
        """For a token that came from these bytes of the document."""
        start: Size = self.characters_before(cython.address(self.start_cursor), source.start)
        start -= source.start < self.text.size and is_continuation(self.text.data[source.start])
        end: Size = self.characters_before(cython.address(self.end_cursor), source.end)
        self.may_remember &= token <= LARGEST_ID
        if self.may_remember:
            entry: uint64_t = (end - self.first_character << 8 | start - self.first_character) << 24 | token
            self.entries.append(cython.address(entry), ENTRY_SIZE)
        return self.put(token, start, end, margins)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def put(self, token: uint32_t, start: Size, end: Size, margins: Margins) -> cython.int:
        """Write a token that spans these characters, less its margins."""
        is_first: cython.bint = self.spans.size == 0 or start == 0
        if margins.leading and not (is_first and self.keeps_prefix and margins.leading == 1):
            start = min(start + margins.leading, end)
        if 0 < margins.trailing <= end:
            end = max(end - margins.trailing, start)
        if self.spans.capacity - self.spans.size < cython.cast(Size, cython.sizeof(Span)):
            self.spans.reserve(cython.sizeof(Span))
        if self.out.capacity - self.out.size < self.id_size:
            self.out.reserve(self.id_size)
        cython.cast(cython.pointer[Span], self.spans.data + self.spans.size)[0] = Span(start, end)
        memcpy(self.out.data + self.out.size, cython.address(token), 4)
        self.spans.size += cython.sizeof(Span)
        self.out.size += self.id_size
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def characters_before(self, cursor: cython.pointer[Cursor], position: Size) -> Size:
        if self.is_ascii:
            return position
        if position >= cursor.position:
            cursor.characters += count_characters(self.text.data + cursor.position, position - cursor.position)
        else:
            cursor.characters -= count_characters(self.text.data + position, cursor.position - position)
        cursor.position = position
        return cursor.characters


@cython.cfunc
def as_pairs(spans: cython.pointer[Span], count: Size, opening: Size, total: Size) -> list[tuple[int, int]]:
    """`total` pairs, of which the `count` spans come after the first `opening`. The others are (0, 0)."""
    pairs: list = PyList_New(total)  # type: ignore[type-arg]
    end: object = 0
    last_end: Size = 0
    index: Size
    for index in range(total):
        span: Span = spans[index - opening] if opening <= index < opening + count else Span(0, 0)
        is_kept: cython.bint = span.start < KEPT_STARTS and 0 <= span.end - span.start < KEPT_LENGTHS
        place: Size = (span.end - span.start) * KEPT_STARTS + span.start
        kept = _pairs[place] if is_kept else cython.cast(cython.pointer[PyObject], cython.NULL)
        if not kept:
            start = end if span.start == last_end else number(span.start)  # one int serves two tokens
            end, last_end = number(span.end), span.end
            made: object = start, end
            kept = cython.cast(cython.pointer[PyObject], made)
            # Numbers form no cycle, so the garbage collector need not look at it.
            untrack(kept)
            if is_kept:
                Py_XINCREF(kept)
                _pairs[place] = kept
        Py_XINCREF(kept)
        set_item(pairs, index, kept)
    return pairs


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
