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
from itertools import islice
from typing import Any, Literal, NamedTuple

from textembed.budgeting._ruler import Ruler, matching_start
from textembed.budgeting.boundaries import LOOKAHEAD, chunk_ends, overlap_starts
from textembed.budgeting.documents import Document, read_documents
from textembed.budgeting.markdown import LONGEST_LINE
from textembed.corpus.block import Progress
from textembed.corpus.corpus import CorpusLike, as_corpus
from textembed.corpus.provenance import Provenance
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

Keep = Literal["all", "first", "last"]


class Chunk(NamedTuple):
    """`text` is `document[start:end]`, in characters, and encodes to `tokens` IDs.

    Documents count from 0, skipped records too. `line` is that of the chunk's record in `source`, or in a text file
    that of its first character. `fields` are those of the record that were asked for.
    """

    text: str
    start: int
    end: int
    tokens: int
    document: int
    source: str
    line: int
    fields: dict[str, Any]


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
        self._remake = partial(
            Chunker, tokenizer, size, overlap=overlap, allow_special=allow_special, template=template, unknown=unknown
        )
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

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()

    def split(self, text: str) -> list[Chunk]:
        """The chunks of one document. An empty one has none."""
        return list(self._chunks([Document(text, Provenance("<text>", 1, 0, {}))], "all"))

    def split_corpus(
        self,
        corpus: CorpusLike,
        *,
        keep: Keep = "all",
        fields: Iterable[str] = (),
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Chunk]:
        """The chunks of every document, or its first or last one that has text. A long document is never held whole.

        With `keep`, every document gives one chunk, so an empty one gives an empty chunk. `threads` read ahead.
        """
        if keep not in ("all", "first", "last"):
            raise UsageError(f"keep must be 'all', 'first' or 'last', not {keep!r}")
        corpus = as_corpus(corpus)
        self._encoders.memo.expect(corpus.rough_size)
        yield from self._chunks(read_documents(corpus, fields, threads, progress), keep)

    def _chunks(self, documents: Iterable[Document], keep: Keep) -> Iterator[Chunk]:
        encoder = self._encoders.take()
        cutter = _Cutter(self._tokenizer, Ruler(encoder, self._skips), self._room, self._overlap, self._markers)
        for document in documents:
            if keep == "all":
                yield from cutter.chunks(document)
                continue
            source, line, number, fields = document.provenance
            chosen = Chunk("", 0, 0, self._markers, number, source, line, fields)
            for chunk in cutter.chunks(document):
                if not chosen.text or not chunk.text.isspace():
                    chosen = chunk
                if keep == "first" and not chosen.text.isspace():
                    break
            yield chosen
        self._encoders.give_back(encoder)


class _Cutter:
    """One thread's work. `room` is what the markers leave of the size."""

    def __init__(self, tokenizer: Tokenizer, ruler: Ruler, room: int, overlap: int, markers: int) -> None:
        self.decode, self.unknown_id = tokenizer._decoder.decode_bytes, tokenizer.unknown_id
        self.count, self.last_ids = ruler.count, ruler.last_ids
        self.room, self.overlap, self.markers = room, overlap, markers
        self.longest = max(LONGEST_CHUNK, room * LONGEST_TOKEN)

    def chunks(self, document: Document) -> Iterator[Chunk]:
        # Text before `done` is in some chunk; from `start` to there it is repeated.
        start = done = 0
        source, line, number, fields = document.provenance
        guess: float = self.room * CHARACTERS_PER_TOKEN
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
                yield Chunk(text, first, first + length, tokens + self.markers, number, source, line, fields)
                if document.ends_at(done):
                    return
                guess = self.room * min(length / (tokens or 1), MOST_CHARACTERS_PER_TOKEN)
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

    def fill(self, document: Document, start: int, done: int, guess: float) -> tuple[str, int]:
        """The chunk from `start`, which is what was counted last. It is empty if nothing after `done` fits."""
        trial, tokens = self.overfill(document, start, guess)
        text, last = document.text, len(document.text)
        if start + len(trial) == last:
            if tokens <= self.room:
                return trial, tokens
            # The last chunk gets some text, and not only the line break at the document's end.
            last = start + len(trial.rstrip()) - 1
        limit = start + (self.start_of(tokens - self.room, trial) if tokens > self.room else len(trial))
        if found := self.first_fit(text, start, islice(self.ends(document, done, limit, last), QUICK_TRIES)):
            return found
        fitting = bisect_right(range(len(trial)), self.room, done - start + 1, key=lambda end: self.count(trial[:end]))
        return self.first_fit(text, start, self.ends(document, done, start + fitting - 1, last)) or ("", 0)

    def ends(self, document: Document, done: int, limit: int, last: int) -> Iterator[int]:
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

    def overfill(self, document: Document, start: int, guess: float) -> tuple[str, int]:
        """Somewhat more text than fits, or else all that is left or that a chunk may hold, with its count."""
        length = int(guess * TRIAL_FACTOR) + TRIAL_EXTRA
        while True:
            needed = start + length + LOOKAHEAD + 1
            is_rest = needed > len(document.text) and needed > document.reach(needed)
            trial = document.text[start : None if is_rest else start + length]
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
