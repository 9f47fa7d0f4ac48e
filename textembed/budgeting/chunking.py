"""Cut documents into chunks that fit a token budget.

A slice of text may encode to other tokens than it had inside its document, so no count is inferred here: every
chunk is encoded as it stands. That usually takes two encodings:

    | a trial, a little too long                 |      its spare IDs show about where the budget runs out
    | the chunk, to the best boundary |    ^ limit
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Literal, NamedTuple

from textembed.budgeting.boundaries import LOOKAHEAD, chunk_ends, overlap_starts
from textembed.corpus.block import Progress
from textembed.corpus.corpus import Corpus, CorpusLike, as_corpus
from textembed.errors import InputError, UsageError
from textembed.tokenizer import Tokenizer

# The first guess; each chunk then gives the guess for the next.
CHARACTERS_PER_TOKEN = 4
MOST_CHARACTERS_PER_TOKEN = 16
SPARE_TOKENS = 2
# If this many ends near the estimated limit do not fit, the limit is found by bisection.
QUICK_TRIES = 4


class Chunk(NamedTuple):
    """`text` is `document[start:end]`, in characters, and encodes to `tokens` IDs. Documents count from 0."""

    text: str
    start: int
    end: int
    tokens: int
    document: int


class Chunker:
    """Cuts text into chunks of at most `size` tokens, markers included, at the best boundary that there is.

    Without `overlap` a document's chunks join to it exactly; with it, each repeats up to that many tokens of the
    one before. The other options are those of `Tokenizer.encode`.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        size: int,
        *,
        overlap: int = 0,
        allow_special: bool = False,
        template: bool = True,
        unknown: Literal["token", "skip"] = "token",
    ) -> None:
        self._encode = partial(tokenizer.encode, allow_special=allow_special, template=False, unknown=unknown)
        self._decode = tokenizer.decode_bytes
        self._unknown_id = tokenizer.unknown_id
        self._markers = sum(map(len, tokenizer.markers)) if template else 0
        self._room = size - self._markers
        self._overlap = overlap
        beside = f" beside the {self._markers} markers" if self._markers else ""
        if self._room < 1:
            raise UsageError(f"a size of {size} leaves no room for text{beside}")
        if not 0 <= overlap < self._room:
            raise UsageError(
                f"the overlap must be from 0 to {self._room - 1} at a size of {size}{beside}, not {overlap}"
            )

    def split(self, text: str) -> list[Chunk]:
        """The chunks of one document. An empty one has none."""
        return list(self._chunks(_Window([text]), 0))

    def split_corpus(
        self, corpus: CorpusLike, *, keep: Literal["all", "first", "last"] = "all", progress: Progress | None = None
    ) -> Iterator[Chunk]:
        """The chunks of every document, or its first or last one. A long document is never held whole.

        With `keep`, every document gives one chunk, so an empty one gives an empty chunk.
        """
        for number, parts in groupby(_document_parts(as_corpus(corpus), progress), key=itemgetter(0)):
            chunks = self._chunks(_Window(map(itemgetter(1), parts)), number)
            if keep == "all":
                yield from chunks
            else:
                kept = Chunk("", 0, 0, self._markers, number)
                for chunk in islice(chunks, 1 if keep == "first" else None):
                    kept = chunk
                yield kept

    def _chunks(self, window: "_Window", document: int) -> Iterator[Chunk]:
        # Text before `done` is in some chunk; from `start` to there it is repeated.
        start = done = 0
        guess = self._room * CHARACTERS_PER_TOKEN
        while window.reach(done + 1) > done:
            if found := self._fill(window, start, done, guess):
                done, ids = found
                text = window.text[start:done]
                yield Chunk(text, window.origin + start, window.origin + done, len(ids) + self._markers, document)
                guess = self._room * len(text) // max(len(ids), len(text) // MOST_CHARACTERS_PER_TOKEN, 1)
                start += self._repeat_from(text, ids) if self._overlap else len(text)
                forgotten = window.forget(start)
                start, done = start - forgotten, done - forgotten
            elif start < done:
                start = done
            else:
                character = window.text[done]
                raise InputError(
                    f"document {document + 1}: {character!r}, at character {window.origin + done}, alone takes "
                    f"{len(self._encode(character)) + self._markers} tokens; raise the size"
                )

    def _fill(self, window: "_Window", start: int, done: int, guess: int) -> tuple[int, list[int]] | None:
        """The end and the IDs of the chunk from `start`, or None if nothing after `done` fits."""
        trial, ids = self._overfill(window, start, guess)
        if len(ids) <= self._room:
            return start + len(trial), ids
        text = window.text
        limit = start + self._start_of(ids[self._room :], trial)
        if found := self._first_fit(text, start, islice(chunk_ends(text, done, limit), QUICK_TRIES)):
            return found
        limit = bisect_right(range(start + len(trial)), self._room, done + 1, key=partial(self._count, text, start)) - 1
        return self._first_fit(text, start, chunk_ends(text, done, limit))

    def _overfill(self, window: "_Window", start: int, guess: int) -> tuple[str, list[int]]:
        """Somewhat more text than fits, or else all that is left, with its IDs."""
        length = guess + guess // 8 + SPARE_TOKENS * MOST_CHARACTERS_PER_TOKEN // 2
        while True:
            known = window.reach(start + length + LOOKAHEAD + 1)
            is_rest = known <= start + length + LOOKAHEAD
            trial = window.text[start : known if is_rest else start + length]
            ids = self._encode(trial)
            # The last word may be cut short, and so take more tokens than it will.
            if is_rest or len(ids) > self._room + SPARE_TOKENS:
                return trial, ids
            length += length // 2 + 1

    def _start_of(self, last_ids: list[int], text: str) -> int:
        """About where the last few IDs of `text` start. Decoding them is far cheaper than tracking offsets."""
        spelled = self._decode(last_ids, skip_special=True).decode("utf-8", "ignore")
        start = len(text)
        unknown = last_ids.count(self._unknown_id) if self._unknown_id is not None else 0
        if not unknown and text.endswith(spelled):
            return start - len(spelled)
        # Case, accents and spacing may have changed, but seldom the number of other characters.
        missing = unknown + len("".join(unicodedata.normalize("NFC", spelled).split()))
        while missing and (part := text[max(start - missing, 0) : start]):
            start -= len(part)
            missing -= len("".join(part.split()))
        return start

    def _first_fit(self, text: str, start: int, ends: Iterable[int]) -> tuple[int, list[int]] | None:
        for end in ends:
            if len(ids := self._encode(text[start:end])) <= self._room:
                return end, ids
        return None

    def _count(self, text: str, start: int, end: int) -> int:
        return len(self._encode(text[start:end]))

    def _repeat_from(self, text: str, ids: list[int]) -> int:
        """Where in a chunk's text the next chunk starts."""
        # One character more may be the space of the first token.
        earliest = max(self._start_of(ids[-self._overlap :], text) - 1, 1)
        starts = overlap_starts(text, earliest)
        return next((start for start in starts if self._count(text, start, len(text)) <= self._overlap), len(text))


class _Window:
    """The part of a document that is at hand. `origin` characters before it are forgotten."""

    def __init__(self, parts: Iterable[str]) -> None:
        self.parts = iter(parts)
        self.text = ""
        self.origin = 0

    def reach(self, end: int) -> int:
        """Read on to `end`. Returns it, or the document's end if that comes first."""
        if end <= len(self.text):
            return end
        held, length = [self.text], len(self.text)
        while length < end and (part := next(self.parts, None)) is not None:
            held.append(part)
            length += len(part)
        self.text = "".join(held)
        return min(end, length)

    def forget(self, end: int) -> int:
        """Drop the text before `end` once that is most of it, and return how much was dropped."""
        if end < len(self.text) // 2:
            return 0
        self.text = self.text[end:]
        self.origin += end
        return end


def _document_parts(corpus: Corpus, progress: Progress | None) -> Iterator[tuple[int, str]]:
    """The corpus's text in order, each part with its document's number."""
    number = 0
    for block in corpus.map_blocks(lambda block: block, cut=_last_character, threads=1, progress=progress):
        yield from enumerate(block.texts(), number)
        number += len(block.ends)


def _last_character(text: memoryview) -> int:
    return next((at for at in reversed(range(len(text))) if text[at] & 0xC0 != 0x80), 0)
