"""Bytes per token for each file of a corpus, so that languages can be compared."""

from collections.abc import Iterable
from typing import NamedTuple

from textembed.corpus import Block
from textembed.ids.block import IdBlock
from textembed.ids.stream import count_by_file

# A file's index, with its bytes and its tokens in one block.
Share = tuple[int, int, int]


class FileFit(NamedTuple):
    """`bytes` are those of the file's documents in UTF-8, however the file stores them."""

    file: str
    bytes: int
    tokens: int

    @property
    def bytes_per_token(self) -> float | None:
        return self.bytes / self.tokens if self.tokens else None


def shares_of(encoded: IdBlock, block: Block) -> list[Share]:
    # A block's text is laid out as its IDs are, so the same count serves.
    sizes = count_by_file(IdBlock(memoryview(block.text), block.ends), block)
    counts = count_by_file(encoded, block)
    return [(file, size, tokens) for (file, _, size), (_, _, tokens) in zip(sizes, counts, strict=True)]


def sum_shares(names: list[str], shares: Iterable[Share]) -> list[FileFit]:
    sizes, counts = [0] * len(names), [0] * len(names)
    for file, size, tokens in shares:
        sizes[file] += size
        counts[file] += tokens
    return list(map(FileFit, names, sizes, counts, strict=True))
