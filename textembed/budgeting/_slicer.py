"""Find where each chunk of a document starts and ends.

A slice of text may encode to other tokens than it had inside its document, so no count is inferred here: every
chunk is encoded as it stands. That usually takes two encodings:

    | a trial, a little too long                 |      its spare IDs show about where the budget runs out
    | the chunk, to the best boundary |    ^ limit
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import cython
from cython.cimports.textembed.native._buffers import Size

from textembed.budgeting._ruler import matching_start
from textembed.budgeting.boundaries import LOOKAHEAD, chunk_ends, overlap_starts
from textembed.budgeting.documents import Document
from textembed.budgeting.markdown import LONGEST_LINE
from textembed.engine.encoding._encoder import UnrepresentableError
from textembed.errors import InputError, lone_surrogate

# The first guess; each chunk then gives the guess for the next.
CHARACTERS_PER_TOKEN = cython.declare(Size, 4)
MOST_CHARACTERS_PER_TOKEN = cython.declare(Size, 16)
# A trial is this much longer than the guess, and must come out this many tokens too long.
TRIAL_FACTOR = cython.declare(cython.double, 1.125)
TRIAL_EXTRA = cython.declare(Size, 16)
SPARE_TOKENS = 2
# If this many ends near the estimated limit do not fit, the limit is found by bisection.
QUICK_TRIES = 4
# Text can be endless and have no tokens, as spaces have none in BERT. So a chunk also ends at about this many
# characters, or this many for each token of its size if that is more.
LONGEST_CHUNK, LONGEST_TOKEN = 1 << 20, 256
# No text has this many tokens, and sums with a larger size might overflow.
ENDLESS = 1 << 48


@cython.final
@cython.cclass
class Slicer:
    """One thread's work. `room` is what the markers leave of the size, and `chunk_type` is the named tuple to give."""

    decode: Any
    unknown_id: Any
    count: Any
    last_ids: Any
    chunk_type: Any
    room: Size
    overlap: Size
    markers: Size
    longest: Size

    def __init__(self, tokenizer: Any, ruler: Any, chunk_type: Any, room: int, overlap: int, markers: Size) -> None:
        self.chunk_type = chunk_type
        self.decode, self.unknown_id = tokenizer._decoder.decode_bytes, tokenizer.unknown_id
        self.count, self.last_ids = ruler.count, ruler.last_ids
        self.room, self.overlap, self.markers = min(room, ENDLESS), min(overlap, ENDLESS), markers
        self.longest = max(LONGEST_CHUNK, self.room * LONGEST_TOKEN)

    def chunks(self, document: Document) -> Iterator[Any]:
        # Text before `done` is in some chunk; from `start` to there it is repeated.
        start: Size = 0
        done: Size = 0
        tokens: Size
        length: Size
        source, line, number, fields = document.provenance
        guess: cython.double = self.room * CHARACTERS_PER_TOKEN
        if document.ends_at(0):
            return
        while True:
            try:
                text, tokens = self.fill(document, start, done, guess)
            except UnrepresentableError as error:
                raise error.explained(f"{document.place}: ") from None
            except UnicodeEncodeError as error:
                at = document.text.index(error.object[error.start])
                raise lone_surrogate("the text", document.text[at], document.origin + at) from None
            if length := len(text):
                done = start + length
                first, before = document.origin + start, start
                # As `_make` does, without a call in Python.
                values = text, first, first + length, tokens + self.markers, number, source, line, fields
                yield tuple.__new__(self.chunk_type, values)
                if document.ends_at(done):
                    return
                guess = self.room * min(cython.cast(cython.double, length) / (tokens or 1), MOST_CHARACTERS_PER_TOKEN)
                start = start + self.repeat_from(text) if self.overlap else done
                line += document.lines_between(before, start)
                # Dropping text copies the rest, so it waits until that is the smaller part.
                if 2 * start >= len(document.text):
                    document.forget(start)
                    start, done = 0, done - start
            elif start < done:
                line += document.lines_between(start, done)
                start = done
            else:
                character = document.text[done]
                raise InputError(
                    f"{document.place}: {character!r}, at character {document.origin + done}, alone takes "
                    f"{self.count(character) + self.markers} tokens; raise the size"
                )

    @cython.cfunc
    def fill(self, document: Document, start: Size, done: Size, guess: cython.double) -> tuple[str, int]:
        """The chunk from `start`, which is what was counted last. It is empty if nothing after `done` fits."""
        tokens: Size
        last: Size
        trial, tokens = self.overfill(document, start, guess)
        text, last = document.text, len(document.text)
        if start + len(trial) == last:
            if tokens <= self.room:
                return trial, tokens
            # The last chunk gets some text, and not only the line break at the document's end.
            last = start + len(trial.rstrip()) - 1
        limit: Size = start + (self.start_of(tokens - self.room, trial) if tokens > self.room else len(trial))
        if found := self.first_fit(text, start, islice(self.ends(document, done, limit, last), QUICK_TRIES)):
            return found
        fitting = bisect_right(range(len(trial)), self.room, done - start + 1, key=self.counter_of(trial))
        return self.first_fit(text, start, self.ends(document, done, start + fitting - 1, last)) or ("", 0)

    def counter_of(self, text: str) -> Any:
        """Counts the tokens of `text` up to an end."""
        return lambda end: self.count(text[:end])

    @cython.cfunc
    def ends(self, document: Document, done: Size, limit: Size, last: Size) -> Iterator[int]:
        """Ends to try, best first. They lie before `last`, where they can."""
        limit = min(limit, last) if last > done else limit
        outline = document.outline_to(limit + 2 * LONGEST_LINE)
        if outline and outline.is_in_fence:
            # Far enough to see its end, if it fits a chunk.
            document.outline_to(limit + self.room * MOST_CHARACTERS_PER_TOKEN + LONGEST_LINE)
        ends = outline and limit > done and outline.chunk_ends(document.text, document.origin, done, limit, self.fits)
        return ends or chunk_ends(document.text, done, limit)

    def fits(self, text: str) -> bool:
        return len(text) <= self.room * MOST_CHARACTERS_PER_TOKEN and bool(self.count(text) <= self.room)

    @cython.cfunc
    def overfill(self, document: Document, start: Size, guess: cython.double) -> tuple[str, int]:
        """Somewhat more text than fits, or else all that is left or that a chunk may hold, with its count."""
        length: Size = cython.cast(Size, guess * TRIAL_FACTOR) + TRIAL_EXTRA
        while True:
            needed: Size = start + length + LOOKAHEAD + 1
            is_rest = needed > len(document.text) and needed > document.reach(needed)
            trial = document.text[start : None if is_rest else start + length]
            tokens: Size = self.count(trial)
            # The last word may be cut short, and so take more tokens than it will.
            if is_rest or tokens > self.room + SPARE_TOKENS or length == self.longest:
                return trial, tokens
            length = min(length + length // 2 + 1, self.longest)

    @cython.cfunc
    def start_of(self, last: Size, text: str) -> Size:
        """About where the `last` IDs of `text`, just counted, start. Decoding them is far cheaper than offsets."""
        ids = self.last_ids(last)
        spelled: str = self.decode(ids, True).decode("utf-8", "ignore")
        unknown = 0 if self.unknown_id is None else ids.count(self.unknown_id)
        if not unknown and text.endswith(spelled):
            return len(text) - len(spelled)
        # Case, accents and spacing may have changed, but seldom the number of other characters.
        return int(matching_start(text, unicodedata.normalize("NFC", spelled), unknown))

    @cython.cfunc
    def first_fit(self, text: Any, start: Size, ends: Iterable[int]) -> tuple[str, int] | None:
        for end in ends:
            if (tokens := self.count(chunk := text[start:end])) <= self.room:
                return chunk, tokens
        return None

    def repeat_from(self, text: str) -> int:
        """Where the next chunk starts in the text of this one, just counted."""
        # One character more may be the space of the first token.
        starts = overlap_starts(text, max(self.start_of(self.overlap, text) - 1, 1, len(text) - self.longest // 2))
        return next((start for start in starts if self.count(text[start:]) <= self.overlap), len(text))
