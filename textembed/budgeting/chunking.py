"""Cut documents into chunks that fit a token budget.

A slice of text may encode to other tokens than it had inside its document, so no count is inferred here: every
chunk is encoded as it stands.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby, islice
from itertools import count as steps
from operator import itemgetter
from typing import Literal, NamedTuple

from textembed.budgeting.boundaries import LOOKAHEAD, chunk_ends, overlap_starts
from textembed.corpus.block import Progress
from textembed.corpus.corpus import Corpus, CorpusLike, as_corpus
from textembed.errors import InputError, UsageError
from textembed.tokenizer import Tokenizer

# The first guess; each chunk then gives the guess for the next.
CHARACTERS_PER_TOKEN = 4
SPARE_CHARACTERS = 24
# After this many probes the text's density has proved uneven, and doubling and halving take over.
TRUSTED_STEPS = 5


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
        self._decode = tokenizer.decode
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
            end, tokens = self._end(window, start, done, guess)
            if end > done:
                yield Chunk(window.text[start:end], window.origin + start, window.origin + end, tokens, document)
                density = (end - start) / max(tokens - self._markers, 1)
                guess = int(min(density, 4 * CHARACTERS_PER_TOKEN) * self._room) + 1
                start, done = self._repeat_from(window.text, start, end, density), end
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

    def _end(self, window: "_Window", start: int, done: int, guess: int) -> tuple[int, int]:
        """Where the chunk from `start` ends, and its tokens. An end up to `done` means that nothing new fits."""
        # Encoding a little too much, and decoding what is spare, usually shows at once where the budget runs out.
        trial_end = window.reach(start + guess + guess // 4 + SPARE_CHARACTERS)
        trial = window.text[start:trial_end]
        ids = self._encode(trial)
        counts = {len(trial): len(ids)}

        def count(length: int) -> int:
            if length not in counts:
                counts[length] = len(self._encode(window.text[start : start + length]))
            return counts[length]

        def best_end(limit: int) -> tuple[int, int] | None:
            known = window.reach(limit + 2 * LOOKAHEAD)
            ends = chunk_ends(window.text, done, limit) if done < limit < known else ()
            for end in chain([known], ends) if known < limit + 2 * LOOKAHEAD else ends:
                if (tokens := count(end - start)) <= self._room:
                    return end, tokens + self._markers
            return None

        spare = self._decode(ids[self._room :]).lstrip("\ufffd") if len(ids) > self._room else ""
        if spare and trial.endswith(spare) and (found := best_end(trial_end - len(spare))):
            return found
        length = _longest(count, self._room, len(trial), lambda length: window.reach(start + length) - start)
        return best_end(start + length) or (done, 0)

    def _repeat_from(self, text: str, start: int, end: int, density: float) -> int:
        """Where the chunk after `text[start:end]` starts."""
        if not self._overlap:
            return end

        def count(length: int) -> int:
            return len(self._encode(text[end - length : end]))

        longest = _longest(count, self._overlap, int(density * self._overlap) + 1, partial(min, end - start - 1))
        return next((at for at in overlap_starts(text, end - longest, end) if count(end - at) <= self._overlap), end)


def _longest(count: Callable[[int], int], budget: int, guess: int, clip: Callable[[int], int]) -> int:
    """A length whose count fits the budget and either fills it or cannot grow. `clip` cuts a length to the text's.

    Counts grow about in proportion to length, so interpolation takes three or four probes.
    """
    low = low_count = 0
    high = high_count = None
    probe = guess
    for step in steps():
        probe = clip(probe)
        if probe <= low:
            break
        tokens = count(probe)
        if tokens <= budget:
            low, low_count = probe, tokens
        else:
            high, high_count = probe, tokens
        if low_count == budget or low + 1 == high:
            break
        if high is None or high_count is None:
            estimate = int(low * (budget + 0.5) / max(low_count, 1)) + 1
            probe = min(estimate, 2 * low + budget) if step < TRUSTED_STEPS else 2 * low
        elif step >= TRUSTED_STEPS and step % 2:
            probe = (low + high) // 2
        else:
            share = (budget + 0.5 - low_count) / (high_count - low_count)
            probe = min(max(low + int(share * (high - low)), low + 1), high - 1)
    return low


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
