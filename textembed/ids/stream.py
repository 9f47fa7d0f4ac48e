"""Encode a corpus to a stream of ID blocks, within a length limit, and count what passes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar

from textembed.corpus import Block, CorpusLike, Progress, as_corpus
from textembed.ids.block import IdBlock
from textembed.ids.length_limit import length_limit

if TYPE_CHECKING:
    from pathlib import Path

    from textembed.spec import Side
    from textembed.tokenizer import Tokenizer

Result = TypeVar("Result")

# Text with no safe cut comes as one block, however long. Its IDs go on in smaller ones, since their printed form or
# their vectors take many times as much room.
MOST_IDS = 1 << 20


class EncodeOptions(TypedDict, total=False):
    """The options of `IdStream`."""

    max_len: int | None
    truncate: bool
    truncate_side: "Side | None"
    threads: int | None
    progress: Progress | None
    allow_special: bool
    template: bool
    unknown: Literal["token", "skip"]


class IdCounts:
    """What was encoded. `tokens` leaves out padding; `skipped` counts bad records, and `truncated` documents."""

    documents = tokens = unknown = truncated = skipped = 0
    # Of the array and the files, where IDs were saved.
    shape: tuple[int, ...] = ()
    paths: "tuple[Path, ...]" = ()

    def __repr__(self) -> str:
        names = "documents", "tokens", "unknown", "truncated", "skipped"
        return f"IdCounts({', '.join(f'{name}={getattr(self, name)}' for name in names)})"


class IdStream:
    """The IDs of a corpus, in order. `counts` is complete once they have all been read.

    A document of more than `max_len` IDs is an error; `truncate` cuts it instead, and keeps its markers.
    `truncate_side` is the side that loses tokens, by default the model's.
    """

    def __init__(
        self,
        tokenizer: "Tokenizer",
        corpus: CorpusLike,
        *,
        max_len: int | None = None,
        truncate: bool = False,
        truncate_side: "Side | None" = None,
        threads: int | None = None,
        progress: Progress | None = None,
        allow_special: bool = False,
        template: bool = True,
        unknown: Literal["token", "skip"] = "token",
    ) -> None:
        markers = tokenizer.markers if template else ((), ())
        self._limit = length_limit(tokenizer, max_len, truncate, truncate_side, markers)
        self._encode = partial(tokenizer.encode_block, allow_special=allow_special, template=template, unknown=unknown)
        self._cut = tokenizer.cut(allow_special=allow_special)
        self._corpus = as_corpus(corpus)
        tokenizer.expect(self._corpus.rough_size, allow_special=allow_special)
        self._threads = threads
        self._progress = progress
        self.counts = IdCounts()

    def __iter__(self) -> Iterator[IdBlock]:
        return (block for block, _ in self.map(lambda block: None))

    def map(self, work: Callable[[IdBlock], Result]) -> Iterator[tuple[IdBlock, Result]]:
        """Each block with the result of `work` on it, which runs on the encoding threads where it can."""
        counts, limit = self.counts, self._limit

        def encode(text: Block) -> tuple[IdBlock, int, Any]:
            encoded = self._encode(text)
            block = IdBlock(encoded.ids, encoded.ends, continued=text.continued, unfinished=text.unfinished)
            # A limit takes the blocks in order, so `work` must wait for it. Meanwhile it needs the documents' places.
            return block, encoded.unknown, text.locate if limit or len(block.ids) > MOST_IDS else work(block)

        results = self._corpus.map_blocks(encode, cut=self._cut, threads=self._threads, progress=self._progress)
        for block, unknown, result in results:
            if limit:
                block = limit.apply(block, locate=result)
                counts.truncated = limit.truncated
            counts.documents += len(block.ends)
            counts.tokens += len(block.ids)
            counts.unknown += unknown
            if len(block.ids) > MOST_IDS:
                yield from ((part, work(part)) for part in block.divided(MOST_IDS))
            else:
                yield block, work(block) if limit else result
        counts.skipped = self._corpus.skipped
