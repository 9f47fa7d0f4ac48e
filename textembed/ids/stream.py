"""Encode a corpus to a stream of ID blocks, within a length limit, and count what passes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, TypedDict, TypeVar

from textembed.corpus import Block, CorpusLike, Progress, as_corpus
from textembed.corpus.parts import int64s
from textembed.errors import InputError, UsageError
from textembed.ids.block import IdBlock, as_ids

if TYPE_CHECKING:
    from pathlib import Path

    from textembed.tokenizer import Tokenizer

Result = TypeVar("Result")


class EncodeOptions(TypedDict, total=False):
    """The options of `IdStream`."""

    max_len: int | None
    truncate: bool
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


class LengthLimit:
    """Refuses or cuts documents of more than `max_len` IDs. It must be given the blocks in order."""

    def __init__(self, max_len: int, truncate: bool, markers: tuple[Sequence[int], Sequence[int]] = ((), ())) -> None:
        least = len(markers[0]) + len(markers[1]) + 1
        if max_len < least:
            raise UsageError(f"--max-len {max_len} leaves no room for text; it must be at least {least}")
        self.max_len = min(max_len, 1 << 62)
        self.truncate = truncate
        self.truncated = 0
        self._closing = len(markers[1])
        self._earlier = 0

    def apply(self, block: IdBlock, locate: Callable[[int], str]) -> IdBlock:
        """`locate` names the block's n-th document."""
        from textembed.kernels.id_rows import Documents

        earlier, self._earlier = self._earlier, block.carried(self._earlier)
        documents = Documents(block.ids, block.ends)
        if self.truncate:
            ids, ends, cut = documents.truncated(self.max_len, self._closing, earlier)
            self.truncated += cut
            kept = as_ids(ids, block.ids.itemsize)
            return IdBlock(kept, int64s(ends), continued=block.continued, unfinished=block.unfinished)
        if documents.longest(earlier) > self.max_len:
            for index, (segment, ends_here) in enumerate(block.segments()):
                if (length := len(segment) + (0 if index else earlier)) > self.max_len:
                    raise InputError(
                        f"{locate(index)} has {'' if ends_here else 'at least '}{length:,} tokens, "
                        f"more than --max-len {self.max_len}; pass --truncate to cut it"
                    )
        return block


class IdStream:
    """The IDs of a corpus, in order. `counts` is complete once they have all been read.

    A document of more than `max_len` IDs is an error; `truncate` cuts it instead, and keeps its markers.
    """

    def __init__(
        self,
        tokenizer: "Tokenizer",
        corpus: CorpusLike,
        *,
        max_len: int | None = None,
        truncate: bool = False,
        threads: int | None = None,
        progress: Progress | None = None,
        allow_special: bool = False,
        template: bool = True,
        unknown: Literal["token", "skip"] = "token",
    ) -> None:
        if truncate and max_len is None:
            raise UsageError("--truncate needs --max-len, the length to cut documents to")
        markers = tokenizer.markers if template else ((), ())
        self._limit = None if max_len is None else LengthLimit(max_len, truncate, markers)
        self._encode = partial(tokenizer.encode_block, allow_special=allow_special, template=template, unknown=unknown)
        self._cut = tokenizer.cut(allow_special=allow_special)
        self._corpus = as_corpus(corpus)
        tokenizer.expect(self._corpus.rough_size, allow_special=allow_special)
        self._threads = threads
        self._progress = progress
        self.counts = IdCounts()

    def __iter__(self) -> Iterator[IdBlock]:
        return (block for block, _ in self.map(id))

    def map(self, work: Callable[[IdBlock], Result]) -> Iterator[tuple[IdBlock, Result]]:
        """Each block with the result of `work` on it, which runs on the encoding threads where it can."""
        counts, limit = self.counts, self._limit

        def encode(text: Block) -> tuple[IdBlock, int, Callable[[int], str], list[Result]]:
            encoded = self._encode(text)
            block = IdBlock(encoded.ids, encoded.ends, continued=text.continued, unfinished=text.unfinished)
            # Only a limit needs places, and they keep the text's memory from being used again.
            return (block, encoded.unknown, text.locate, []) if limit else (block, encoded.unknown, str, [work(block)])

        results = self._corpus.map_blocks(encode, cut=self._cut, threads=self._threads, progress=self._progress)
        for block, unknown, locate, done in results:
            if limit:
                block = limit.apply(block, locate)
                counts.truncated = limit.truncated
            counts.documents += len(block.ends)
            counts.tokens += len(block.ids)
            counts.unknown += unknown
            yield block, done[0] if done else work(block)
        counts.skipped = self._corpus.skipped
