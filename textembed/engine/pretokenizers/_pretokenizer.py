"""From a segment of text to the pieces that the model sees.

    text -> normalizer -> normalized added tokens -> stage -> stage -> ... -> output: | start, end, added | ...

A stage hands each piece on as soon as it has found it, so only the last stage's pieces are stored. They point
into the text of the last `Rewriter`, or else into the normalized text. `origins`, when not NULL, runs beside a text.
`split` stores all the pieces. `stream` hands them to a `Taker` a few thousand at a time, so their number costs nothing.

`place` says which ends of a piece are real. An end that a stage made is; one that is only where the caller cut
a segment is not, and gets no prefix space and no special treatment of trailing whitespace.
"""

import cython
from cython.cimports.libc.stdint import uint8_t
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.textembed.engine.normalizers._normalizer import (
    ENDS_SEGMENT,
    STARTS_DOCUMENT,
    STARTS_SEGMENT,
    Normalizer,
    Span,
)
from cython.cimports.textembed.engine.patterns._scanners import MOST_MATCHES, Scanner
from cython.cimports.textembed.engine.pretokenizers._added_tokens import AddedTokens, Match
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size

# What a splitter is working on. `held` is the piece that may still grow; it ends where the next part begins.
Walk = cython.struct(text=Bytes, origins=Spans, whole=Span, place=cython.int, held=Span, held_matched=cython.bint)

# Each behavior as the neighbours that it joins: bit 2 * a + b is set when part a, a match or not, joins part b.
JOINS = {"Isolated": 0, "Removed": 0, "MergedWithPrevious": 0b0010, "MergedWithNext": 0b0100, "Contiguous": 0b1001}
PREFIX_AT = {"always": STARTS_SEGMENT, "first": STARTS_DOCUMENT, "never": 0}


class Taker:
    def take(self, text: Bytes, pieces: cython.pointer[Piece], count: Size) -> cython.int:
        """The next pieces. They and their text are valid only during the call."""
        return 0


class Stage:
    """This one leaves its pieces as they are."""

    def feed(self, text: Bytes, origins: Spans, start: Size, end: Size, place: cython.int) -> cython.int:
        return hand_on(self, text, origins, start, end, place)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def hand_on(stage: Stage, text: Bytes, origins: Spans, start: Size, end: Size, place: cython.int) -> cython.int:
    if stage.following is None:
        return store(stage, start, end, -1)
    return stage.following.feed(text, origins, start, end, place)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def store(stage: Stage, start: Size, end: Size, added: cython.int) -> cython.int:
    make_room(stage.output, cython.sizeof(Piece))
    cython.cast(cython.pointer[Piece], stage.output.data + stage.output.size)[0] = Piece(start, end, added)
    stage.output.size += cython.sizeof(Piece)
    if stage.output.size == MOST_PIECES * cython.sizeof(Piece):
        cython.cast(Pretokenizer, stage.owner).hand_over()
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def make_room(buffer: Buffer, more: Size) -> cython.int:
    """`Buffer.reserve`, without the call when there is room already."""
    if more > buffer.capacity - buffer.size:
        buffer.reserve(more)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def place_of(part: Span, whole: Span, place: cython.int) -> cython.int:
    if part.start > whole.start:
        place = place & ~STARTS_DOCUMENT | STARTS_SEGMENT
    return place | ENDS_SEGMENT if part.end < whole.end else place


@cython.final
@cython.cclass
class Splitter(Stage):
    """Cuts text into parts, the scanner's matches and what lies between them, and joins or drops them by `behavior`."""

    scanner: Scanner
    joins: cython.int
    removes: cython.bint
    invert: cython.bint

    def __init__(self, scanner: Scanner, behavior: str = "Isolated", invert: bool = False) -> None:
        self.scanner = scanner
        self.joins = JOINS[behavior]
        self.removes = behavior == "Removed"
        self.invert = invert

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: Bytes, origins: Spans, start: Size, end: Size, place: cython.int) -> cython.int:
        walk: Walk = Walk(text, origins, Span(start, end), place, Span(start, start), False)
        found = cython.declare(Span[MOST_MATCHES])
        count: cython.int = MOST_MATCHES
        index: cython.int
        while count == MOST_MATCHES:
            count = self.scanner.scan(text + start, end - start, walk.held.end - start, place, found)
            for index in range(count):
                if start + found[index].start > walk.held.end:
                    self.advance(cython.address(walk), start + found[index].start, self.invert)
                self.advance(cython.address(walk), start + found[index].end, not self.invert)
        if end > walk.held.end:
            self.advance(cython.address(walk), end, self.invert)
        return self.release(cython.address(walk))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def advance(self, walk: cython.pointer[Walk], end: Size, matched: cython.bint) -> cython.int:
        is_joined: cython.bint = self.joins >> (2 * walk.held_matched + matched) & 1
        if not is_joined:
            self.release(walk)
            walk.held.start = walk.held.end
        walk.held.end = end
        walk.held_matched = matched
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def release(self, walk: cython.pointer[Walk]) -> cython.int:
        if walk.held.start == walk.held.end or (self.removes and walk.held_matched):
            return 0
        place: cython.int = place_of(walk.held, walk.whole, walk.place)
        return hand_on(self, walk.text, walk.origins, walk.held.start, walk.held.end, place)


class Rewriter(Stage):
    """Writes each space as the character `space`, and puts one before a piece that begins with none, by `scheme`."""

    def __init__(self, space: str, scheme: str) -> None:
        if len(space) != 1:
            raise ValueError("a space is written as one character")
        spelling: bytes = space.encode()
        self.space_size = len(spelling)
        memcpy(self.space, cython.cast(cython.p_char, spelling), self.space_size)
        self.prefix_at = PREFIX_AT[scheme]
        self.text = Buffer()
        self.origins = Buffer()

    def feed(self, text: Bytes, origins: Spans, start: Size, end: Size, place: cython.int) -> cython.int:
        if not self.is_last or not self.output.size:
            self.text.size = self.origins.size = 0
        has_space: cython.bint = text[start] == ord(" ") or (
            end - start >= self.space_size and memcmp(text + start, self.space, self.space_size) == 0
        )
        prefix_size: Size = self.space_size if place & self.prefix_at and not has_space else 0
        first: Size = self.text.size
        write_text(self, text, start, end, prefix_size)
        if origins:
            write_origins(self, text, origins, start, end, prefix_size)
            origins = cython.cast(Spans, self.origins.data)
        return hand_on(self, self.text.data, origins, first, self.text.size, place)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def write_text(rewriter: Rewriter, text: Bytes, start: Size, end: Size, prefix_size: Size) -> cython.int:
    width: Size = rewriter.space_size
    make_room(rewriter.text, prefix_size + (end - start) * width)
    target: cython.pointer[uint8_t] = rewriter.text.data + rewriter.text.size
    memcpy(target, rewriter.space, 4)
    target += prefix_size
    position: Size
    for position in range(start, end):
        if text[position] == ord(" "):
            memcpy(target, rewriter.space, 4)
            target += width
        else:
            target[0] = text[position]
            target += 1
    rewriter.text.size = target - rewriter.text.data
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def write_origins(
    rewriter: Rewriter, text: Bytes, origins: Spans, start: Size, end: Size, prefix_size: Size
) -> cython.int:
    """A prefix comes from the piece's first character."""
    position: Size
    for position in range(start, end):
        copies: Size = rewriter.space_size if text[position] == ord(" ") else 1
        for _ in range(copies + prefix_size if position == start else copies):
            rewriter.origins.append(origins + position, cython.sizeof(Span))
    return 0


class Pretokenizer:
    """It keeps its working memory between calls, so each thread needs its own. It has origins if its normalizer has."""

    def __init__(self, normalizer: Normalizer | None, added: AddedTokens | None, stages: list[Stage]) -> None:
        self.normalizer = normalizer
        self.added = added
        self.output = Buffer()
        stage: Stage
        for stage in reversed(stages or [Stage()]):
            stage.owner, stage.output = cython.cast(cython.p_void, self), self.output
            stage.following = self.first
            self.first = stage
            if self.rewriter is None and isinstance(stage, Rewriter):
                self.rewriter = stage
                self.rewriter.is_last = True

    def split(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        self.taker = cython.NULL
        return self._run(text, size, place)

    def stream(self, text: Bytes, size: Size, place: cython.int, taker: Taker) -> cython.int:
        self.taker = cython.cast(cython.p_void, taker)
        self._run(text, size, place)
        return self.hand_over()

    def hand_over(self) -> cython.int:
        if self.taker:
            text: Bytes = self.text if self.rewriter is None else self.rewriter.text.data
            count: Size = cython.cast(cython.size_t, self.output.size) // cython.sizeof(Piece)
            cython.cast(Taker, self.taker).take(text, cython.cast(cython.pointer[Piece], self.output.data), count)
            self.output.size = 0
        return 0

    def _run(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        origins: Spans = cython.NULL
        if self.normalizer is not None:
            self.normalizer.apply(text, size, place)
            text, size, origins = self.normalizer.text, self.normalizer.size, self.normalizer.origins
        self.text, self.output.size = text, 0
        if self.rewriter is not None:
            self.rewriter.text.size = self.rewriter.origins.size = 0
        if self.added is not None:
            split_around_added(self, self.added, text, origins, size, place)
        elif size > 0:
            self.first.feed(text, origins, 0, size, place)
        if self.rewriter is not None:
            text = self.rewriter.text.data
            if origins:
                origins = cython.cast(Spans, self.rewriter.origins.data)
        self.text = text
        self.origins = cython.cast(cython.pointer[Span], origins)
        self.pieces = cython.cast(cython.pointer[Piece], self.output.data)
        self.count = cython.cast(cython.size_t, self.output.size) // cython.sizeof(Piece)
        return 0

    def split_bytes(
        self, text: bytes, place: cython.int = STARTS_DOCUMENT | STARTS_SEGMENT | ENDS_SEGMENT
    ) -> list[bytes | int]:
        """The pieces of `text`: the bytes of each, or the ID of an added token."""
        self.split(text, len(text), place)
        return [
            piece.added if piece.added >= 0 else self.text[piece.start : piece.end]
            for piece in self.pieces[: self.count]
        ]


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def split_around_added(
    owner: Pretokenizer, added: AddedTokens, text: Bytes, origins: Spans, size: Size, place: cython.int
) -> cython.int:
    match: Match = Match(0, 0, 0)
    while match.end < size:
        start: Size = match.end
        if not added.find(text, size, start, cython.address(match)):
            match = Match(size, size, -1)
        if start < match.start:
            owner.first.feed(
                text, origins, start, match.start, place_of(Span(start, match.start), Span(0, size), place)
            )
        if match.id >= 0:
            store_added(owner, text, origins, match)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def store_added(owner: Pretokenizer, text: Bytes, origins: Spans, match: Match) -> cython.int:
    if owner.rewriter is None:
        return store(owner.first, match.start, match.end, match.id)
    size: Size = match.end - match.start
    owner.rewriter.text.append(text + match.start, size)
    if origins:
        owner.rewriter.origins.append(origins + match.start, size * cython.sizeof(Span))
    return store(owner.first, owner.rewriter.text.size - size, owner.rewriter.text.size, match.id)
