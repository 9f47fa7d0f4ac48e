"""The one loop that encodes a corpus, and on top of it a stream of ID blocks within a length limit."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from textembed.corpus import Block, Corpus, CorpusLike, Cut, Progress, as_corpus
from textembed.corpus.parts import Part, int64s
from textembed.engine.encoding._encoder import Encoder, UnrepresentableError, allows_special, skips_unknown
from textembed.engine.encoding._shares import encode_shared
from textembed.ids.block import IdBlock
from textembed.support.workers import ordered_map

if TYPE_CHECKING:
    from pathlib import Path

    from textembed.chat.options import ChatOptions
    from textembed.spec import Side
    from textembed.support.files import StrPath
    from textembed.tokenizer import Tokenizer

# A file's index in `Corpus.names`, its documents that end in a block, and its tokens there.
FileCount = tuple[int, int, int]

# Text with no safe cut comes as one block, however long. Its IDs go on in smaller ones, since their printed form or
# their vectors take many times as much room.
MOST_IDS = 1 << 20


class BlockEncoder:
    """A tokenizer with its encoding options. A subclass may replace `encode_part`, and keep the loop."""

    def __init__(
        self, tokenizer: "Tokenizer", allow_special: bool = False, template: bool = True, unknown: str = "token"
    ) -> None:
        self._encoders = (tokenizer._encoders or tokenizer._make_encoders())[allows_special(allow_special)]
        self._template, self._skips = template, skips_unknown(unknown)
        # Whether each block is whole documents and a job in itself, for which other threads may be called in.
        self.shares_blocks = False
        self._typecode: Literal["H", "I"] = "H" if tokenizer.dtype == "uint16" else "I"

    @property
    def description(self) -> dict[str, Any]:
        """What decides the IDs besides the vocabulary and the usual options, for a manifest."""
        return {}

    def open(self, corpus: CorpusLike, exclude: "Iterable[StrPath]" = ()) -> Corpus:
        return as_corpus(corpus, exclude=exclude)

    @property
    def cut(self) -> Cut | None:
        """Finds where a long document may be divided between blocks."""
        return self._encoders.cut

    def encode(self, block: Block) -> IdBlock:
        """Any thread may call this."""
        options = self._template, self._skips
        try:
            if not (found := self.shares_blocks and encode_shared(self._encoders, block.text, block.ends, *options)):
                encoder: Encoder = self._encoders.take()
                found = encoder.encode_block(block.text, block.ends, block.continued, *options)
                self._encoders.give_back(encoder, len(block.text))
        except UnrepresentableError as error:
            raise error.explained(f"{block.locate(error.args[1])}: ") from None
        ids, ends, unknown = found
        encoded = IdBlock(
            memoryview(ids).cast(self._typecode), int64s(ends), continued=block.continued, unfinished=block.unfinished
        )
        encoded.unknown = unknown
        return encoded

    def encode_part(self, part: Part) -> tuple[IdBlock, Block]:
        block = part.block()
        return self.encode(block), block

    def map[Result](
        self, work: Callable[[IdBlock, Block], Result], corpus: Corpus, threads: int | None, progress: Progress | None
    ) -> Iterator[Result]:
        """What `work` makes of each block's IDs and text, in order. It runs on the thread that encoded them."""
        size, total = corpus.rough_size, corpus.size if progress else None
        parts = corpus.parts(self.cut)
        for result, done, _ in self.map_parts(work, parts, size, threads, are_many=size > corpus.settings.block_size):
            if progress:
                progress(done, total)
            yield result

    def map_parts[Result](
        self,
        work: Callable[[IdBlock, Block], Result],
        parts: Iterable[Part],
        size: int,
        threads: int | None,
        *,
        are_many: bool = False,
    ) -> Iterator[tuple[Result, int, int]]:
        """The same for `parts` of about `size` bytes in all. Each result comes with its part's `done` and `skipped`."""

        def encode(part: Part) -> tuple[Result, int, int]:
            return work(*self.encode_part(part)), part.done, part.skipped

        self._encoders.memo.expect(size)
        return ordered_map(encode, parts, threads, are_many=are_many, size_of=lambda part: part.excess)


def count_by_file(encoded: IdBlock, block: Block) -> list[FileCount]:
    counts, start, finished = [], 0, len(encoded.ends)
    for file, documents in block.files():
        if documents:
            end = encoded.ends[documents[-1]] if documents[-1] < finished else len(encoded.ids)
            counts.append((file, min(documents.stop, finished) - documents.start, end - start))
            start = end
    return counts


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
    chat: "ChatOptions | bool | None"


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
    `truncate_side` is the side that loses tokens, by default the model's. With `chat`, documents are conversations,
    and blocks have a `mask` unless `masks` is off.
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
        chat: "ChatOptions | bool | None" = None,
        masks: bool = True,
    ) -> None:
        self._limit = tokenizer._length_limit(template and not chat, max_len, truncate, truncate_side)
        self._encoder = tokenizer._block_encoder(allow_special, template, unknown, chat, masks)
        self._corpus = self._encoder.open(corpus)
        self._threads = threads
        self._progress = progress
        self.counts = IdCounts()

    def __iter__(self) -> Iterator[IdBlock]:
        return (block for block, _ in self.map(lambda block: None))

    def map[Result](self, work: Callable[[IdBlock], Result]) -> Iterator[tuple[IdBlock, Result]]:
        """Each block with the result of `work` on it, which runs on the encoding threads where it can."""
        counts, limit = self.counts, self._limit

        def begin(block: IdBlock, text: Block) -> tuple[IdBlock, Any]:
            # A limit takes the blocks in order, so `work` must wait for it. Meanwhile it needs the documents' places.
            return block, text.locate if limit or (len(block.ids) > MOST_IDS and block.mask is None) else work(block)

        for block, result in self._encoder.map(begin, self._corpus, self._threads, self._progress):
            counts.unknown += block.unknown
            if limit:
                block = limit.apply(block, locate=result)
                counts.truncated = limit.truncated
            counts.documents += len(block.ends)
            counts.tokens += len(block.ids)
            if len(block.ids) > MOST_IDS and block.mask is None:
                yield from ((part, work(part)) for part in block.divided(MOST_IDS))
            else:
                yield block, work(block) if limit else result
        counts.skipped = self._corpus.skipped
