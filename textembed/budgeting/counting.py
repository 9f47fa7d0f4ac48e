"""Count tokens, by file or by document, without keeping them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from textembed.corpus.block import Block, Progress
from textembed.corpus.corpus import Corpus, CorpusLike
from textembed.ids.block import IdBlock
from textembed.ids.stream import BlockEncoder, FileCount, count_by_file
from textembed.tokenizer import Tokenizer

if TYPE_CHECKING:
    from textembed.chat.options import ChatOptions

# Each file's index with its tokens in one block, and how many of those are unknown.
BlockCounts = tuple[list[FileCount], int]


class TokenCounts:
    """`files` holds each file's name and its tokens, in reading order. `unknown` of them are the unknown token."""

    def __init__(self, files: list[tuple[str, int]], unknown: int) -> None:
        self.files = files
        self.total = sum(tokens for _, tokens in files)
        self.unknown = unknown

    def __repr__(self) -> str:
        return f"TokenCounts(total={self.total}, unknown={self.unknown}, files=<{len(self.files)}>)"


class DocumentCount(NamedTuple):
    """`line` is where the document or its record starts in `source`. `document` counts skipped records too."""

    tokens: int
    source: str
    line: int
    document: int


def count_tokens(
    tokenizer: Tokenizer,
    corpus: CorpusLike,
    *,
    allow_special: bool = False,
    template: bool = True,
    unknown: Literal["token", "skip"] = "token",
    chat: "ChatOptions | bool | None" = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> TokenCounts:
    """How many IDs `Tokenizer.encode` gives, with the same options, for the documents of each file."""
    encoder = tokenizer._block_encoder(allow_special, template, unknown, chat, masks=False)
    corpus = encoder.open(corpus)
    return sum_counts(corpus.names, encoder.map(count_block, corpus, threads, progress))


def count_documents(
    tokenizer: Tokenizer,
    corpus: CorpusLike,
    *,
    allow_special: bool = False,
    template: bool = True,
    unknown: Literal["token", "skip"] = "token",
    chat: "ChatOptions | bool | None" = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> DocumentCounts:
    """The same for each document, as a stream."""
    encoder = tokenizer._block_encoder(allow_special, template, unknown, chat, masks=False)
    return DocumentCounts(encoder, encoder.open(corpus), threads, progress)


class DocumentCounts:
    """Iterate over it once. `total` and `unknown` count the tokens of the blocks that have been read."""

    def __init__(self, encoder: BlockEncoder, corpus: Corpus, threads: int | None, progress: Progress | None) -> None:
        from textembed.corpus.provenance import Tracer

        self.total = self.unknown = 0
        self._tracer = Tracer(corpus)
        self._blocks = encoder.map(lambda *both: both, self._tracer.corpus, threads, progress)

    def __iter__(self) -> Iterator[DocumentCount]:
        start = 0
        for encoded, block in self._blocks:
            provenances, first = self._tracer.trace(block), self.total
            self.total, self.unknown = self.total + len(encoded.ids), self.unknown + encoded.unknown
            for end, (source, line, number) in zip(encoded.ends, provenances.places(), strict=False):
                yield DocumentCount(first + end - start, source, line, number)
                start = first + end


def count_block(encoded: IdBlock, block: Block) -> BlockCounts:
    return count_by_file(encoded, block), encoded.unknown


def sum_counts(names: list[str], blocks: Iterable[BlockCounts]) -> TokenCounts:
    totals, unknown = [0] * len(names), 0
    for files, unknown_here in blocks:
        unknown += unknown_here
        for file, _, tokens in files:
            totals[file] += tokens
    return TokenCounts(list(zip(names, totals, strict=True)), unknown)
