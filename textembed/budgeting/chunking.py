"""Cut documents into chunks that fit a token budget.

A slice of text may encode to other tokens than it had inside its document, so no count is inferred here: every
chunk is encoded as it stands. That usually takes two encodings:

    | a trial, a little too long                 |      its spare IDs show about where the budget runs out
    | the chunk, to the best boundary |    ^ limit
"""

import unicodedata
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Literal, NamedTuple

from textembed.budgeting._ruler import Ruler, matching_start
from textembed.budgeting.boundaries import LOOKAHEAD, chunk_ends, overlap_starts
from textembed.corpus.block import Progress
from textembed.corpus.corpus import Corpus, CorpusLike, as_corpus
from textembed.corpus.long_documents import character_start
from textembed.engine.encoding._encoder import UnrepresentableError, allows_special, skips_unknown
from textembed.engine.encoding.encoders import Encoders
from textembed.errors import InputError, UsageError, lone_surrogate
from textembed.support.scalars import plain_arguments
from textembed.tokenizer import Tokenizer

# The first guess; each chunk then gives the guess for the next.
CHARACTERS_PER_TOKEN = 4
MOST_CHARACTERS_PER_TOKEN = 16
# A trial is this much longer than the guess, and must come out this many tokens too long.
TRIAL_FACTOR, TRIAL_EXTRA = 1.125, 16
SPARE_TOKENS = 2
# If this many ends near the estimated limit do not fit, the limit is found by bisection.
QUICK_TRIES = 4
# Text can be endless and have no tokens, as spaces have none in BERT. So a chunk also ends at about this many
# characters, or this many for each token of its size if that is more.
LONGEST_CHUNK, LONGEST_TOKEN = 1 << 20, 256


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

    @plain_arguments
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
        self._tokenizer = tokenizer
        self._encoders = Encoders(tokenizer._tables, allow_special=allows_special(allow_special))
        self._skips = skips_unknown(unknown)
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
        return list(chain.from_iterable(self._documents([[text]], None)))

    def split_corpus(
        self,
        corpus: CorpusLike,
        *,
        keep: Literal["all", "first", "last"] = "all",
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Chunk]:
        """The chunks of every document, or its first or last one. A long document is never held whole.

        With `keep`, every document gives one chunk, so an empty one gives an empty chunk. `threads` read ahead.
        """
        if keep not in ("all", "first", "last"):
            raise UsageError(f"keep must be 'all', 'first' or 'last', not {keep!r}")
        corpus = as_corpus(corpus)
        self._encoders.memo.expect(corpus.rough_size)
        documents = (
            map(itemgetter(1), parts) for _, parts in groupby(_document_parts(corpus, threads, progress), itemgetter(0))
        )
        for number, chunks in enumerate(self._documents(documents, 1 if keep == "first" else None)):
            if keep == "all":
                yield from chunks
            else:
                yield from deque(chunks, 1) or [Chunk("", 0, 0, self._markers, number)]

    def _documents(self, documents: Iterable[Iterable[str]], most: int | None) -> Iterator[Iterator[Chunk]]:
        """The chunks of each document, which comes in parts, up to `most` of them."""
        encoder = self._encoders.take()
        cutter = _Cutter(self._tokenizer, Ruler(encoder, self._skips), self._room, self._overlap, self._markers)
        for number, parts in enumerate(documents):
            yield islice(cutter.chunks(_Window(parts), number), most)
        self._encoders.give_back(encoder)


class _Cutter:
    """One thread's work. `room` is what the markers leave of the size."""

    def __init__(self, tokenizer: Tokenizer, ruler: Ruler, room: int, overlap: int, markers: int) -> None:
        self.decode, self.unknown_id = tokenizer._decoder.decode_bytes, tokenizer.unknown_id
        self.count, self.last_ids = ruler.count, ruler.last_ids
        self.room, self.overlap, self.markers = room, overlap, markers
        self.longest = max(LONGEST_CHUNK, room * LONGEST_TOKEN)

    def chunks(self, window: "_Window", document: int) -> Iterator[Chunk]:
        # Text before `done` is in some chunk; from `start` to there it is repeated.
        start = done = 0
        guess: float = self.room * CHARACTERS_PER_TOKEN
        while done < len(window.text) or window.reach(done + 1) > done:
            try:
                text, tokens = self.fill(window, start, done, guess)
            except UnrepresentableError as error:
                raise error.explained(f"document {document + 1}: ") from None
            except UnicodeEncodeError as error:
                at = window.text.index(error.object[error.start])
                raise lone_surrogate("the text", window.text[at], window.origin + at) from None
            if length := len(text):
                done = start + length
                yield Chunk(text, window.origin + start, window.origin + done, tokens + self.markers, document)
                guess = self.room * min(length / (tokens or 1), MOST_CHARACTERS_PER_TOKEN)
                start = start + self.repeat_from(text) if self.overlap else done
                # Dropping text copies the rest, so it waits until that is the smaller part.
                if 2 * start >= len(window.text):
                    window.forget(start)
                    start, done = 0, done - start
            elif start < done:
                start = done
            else:
                character = window.text[done]
                raise InputError(
                    f"document {document + 1}: {character!r}, at character {window.origin + done}, alone takes "
                    f"{self.count(character) + self.markers} tokens; raise the size"
                )

    def fill(self, window: "_Window", start: int, done: int, guess: float) -> tuple[str, int]:
        """The chunk from `start`, which is what was counted last. It is empty if nothing after `done` fits."""
        trial, tokens = self.overfill(window, start, guess)
        text = window.text
        if tokens <= self.room and start + len(trial) == len(text):
            return trial, tokens
        limit = start + (self.start_of(tokens - self.room, trial) if tokens > self.room else len(trial))
        if found := self.first_fit(text, start, islice(chunk_ends(text, done, limit), QUICK_TRIES)):
            return found
        fitting = bisect_right(range(len(trial)), self.room, done - start + 1, key=lambda end: self.count(trial[:end]))
        return self.first_fit(text, start, chunk_ends(text, done, start + fitting - 1)) or ("", 0)

    def overfill(self, window: "_Window", start: int, guess: float) -> tuple[str, int]:
        """Somewhat more text than fits, or else all that is left or that a chunk may hold, with its count."""
        length = int(guess * TRIAL_FACTOR) + TRIAL_EXTRA
        while True:
            needed = start + length + LOOKAHEAD + 1
            is_rest = needed > len(window.text) and needed > window.reach(needed)
            trial = window.text[start : None if is_rest else start + length]
            tokens = self.count(trial)
            # The last word may be cut short, and so take more tokens than it will.
            if is_rest or tokens > self.room + SPARE_TOKENS or length == self.longest:
                return trial, tokens
            length = min(length + length // 2 + 1, self.longest)

    def start_of(self, last: int, text: str) -> int:
        """About where the `last` IDs of `text`, just counted, start. Decoding them is far cheaper than offsets."""
        ids = self.last_ids(last)
        spelled = self.decode(ids, True).decode("utf-8", "ignore")
        unknown = 0 if self.unknown_id is None else ids.count(self.unknown_id)
        if not unknown and text.endswith(spelled):
            return len(text) - len(spelled)
        # Case, accents and spacing may have changed, but seldom the number of other characters.
        return int(matching_start(text, unicodedata.normalize("NFC", spelled), unknown))

    def first_fit(self, text: str, start: int, ends: Iterable[int]) -> tuple[str, int] | None:
        for end in ends:
            if (tokens := self.count(chunk := text[start:end])) <= self.room:
                return chunk, tokens
        return None

    def repeat_from(self, text: str) -> int:
        """Where the next chunk starts in the text of this one, just counted."""
        # One character more may be the space of the first token.
        starts = overlap_starts(text, max(self.start_of(self.overlap, text) - 1, 1, len(text) - self.longest // 2))
        return next((start for start in starts if self.count(text[start:]) <= self.overlap), len(text))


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

    def forget(self, end: int) -> None:
        self.text = self.text[end:]
        self.origin += end


def _document_parts(corpus: Corpus, threads: int | None, progress: Progress | None) -> Iterator[tuple[int, str]]:
    """The corpus's text in order, each part with its document's number."""
    number = 0
    for block in corpus.map_blocks(lambda block: block, cut=_last_character, threads=threads, progress=progress):
        yield from enumerate(block.texts(), number)
        number += len(block.ends)


def _last_character(text: memoryview) -> int:
    return character_start(text, len(text) - 1) if text else 0
