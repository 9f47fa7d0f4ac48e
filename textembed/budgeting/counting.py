"""Count tokens, file by file, without keeping them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from textembed.corpus.block import Block, Progress
from textembed.corpus.corpus import CorpusLike
from textembed.ids.block import IdBlock
from textembed.ids.stream import FileCount, count_by_file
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


def count_block(encoded: IdBlock, block: Block) -> BlockCounts:
    return count_by_file(encoded, block), encoded.unknown


def sum_counts(names: list[str], blocks: Iterable[BlockCounts]) -> TokenCounts:
    totals, unknown = [0] * len(names), 0
    for files, unknown_here in blocks:
        unknown += unknown_here
        for file, _, tokens in files:
            totals[file] += tokens
    return TokenCounts(list(zip(names, totals, strict=True)), unknown)
