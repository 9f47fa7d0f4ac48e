"""Set vocabularies side by side: how they split one text, and which tokens they share."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

from textembed.budgeting.counting import TokenCounts
from textembed.corpus import Block, CorpusLike, Progress, as_corpus
from textembed.ids.block import IdBlock
from textembed.ids.stream import BlockEncoder
from textembed.inspection.files import Share, shares_of, sum_shares
from textembed.tokenizer import Tokenizer


class AlignedSpan(NamedTuple):
    """The text between two places at which every vocabulary splits, with each vocabulary's IDs for it."""

    text: str
    ids: list[list[int]]


class Overlap(NamedTuple):
    """How many token texts two vocabularies share, out of how many each has."""

    first: str
    second: str
    shared: int
    first_size: int
    second_size: int


class ComparedCounts(TokenCounts):
    """One vocabulary's counts, with the `bytes_per_token` of the corpus, and in `by_file` those of each file."""

    def __init__(self, names: list[str], blocks: list[tuple[list[Share], int]]) -> None:
        self.by_file = sum_shares(names, (share for shares, _ in blocks for share in shares))
        super().__init__([(fit.file, fit.tokens) for fit in self.by_file], sum(unknown for _, unknown in blocks))
        self.bytes_per_token = sum(fit.bytes for fit in self.by_file) / self.total if self.total else None


def align_splits(tokenizers: Sequence[Tokenizer], text: str, **options: Any) -> list[AlignedSpan]:
    """Encode `text` with each vocabulary, without markers, and line the tokens up. The spans join to `text`.

    `options` are `allow_special` and `unknown`, as for `Tokenizer.encode`.
    """
    encodings = [tokenizer.encode_with_offsets(text, template=False, **options) for tokenizer in tokenizers]
    spans = [span for _, offsets in encodings for span in offsets]
    inside = {place for start, end in spans for place in range(start + 1, end)}
    ends = sorted(({end for _, end in spans} - inside) | {len(text)})
    aligned = [
        AlignedSpan(text[start:end], [[] for _ in tokenizers]) for start, end in zip([0, *ends], ends, strict=False)
    ]
    for row, (ids, offsets) in enumerate(encodings):
        column = 0
        for id, (_, end) in zip(ids, offsets, strict=True):
            column = bisect_left(ends, end, column)
            aligned[column].ids[row].append(id)
    return aligned


def compare_counts(
    tokenizers: Sequence[Tokenizer],
    corpus: CorpusLike,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[ComparedCounts]:
    """Each vocabulary's `count_tokens`, without markers. From a pipe, each document is held whole."""
    corpus = as_corpus(corpus)
    options["template"] = False
    encoders = [BlockEncoder(each, **options) for each in tokenizers]
    if corpus.repeatable:
        return [ComparedCounts(corpus.names, list(each.map(_measure, corpus, threads, progress))) for each in encoders]

    def measure_all(block: Block) -> list[tuple[list[Share], int]]:
        return [_measure(each.encode(block), block) for each in encoders]

    blocks = list(corpus.map_blocks(measure_all, cut=None, threads=threads, progress=progress))
    return [ComparedCounts(corpus.names, [block[row] for block in blocks]) for row in range(len(tokenizers))]


def _measure(encoded: IdBlock, block: Block) -> tuple[list[Share], int]:
    return shares_of(encoded, block), encoded.unknown


def vocabulary_overlap(tokenizers: Sequence[Tokenizer]) -> list[Overlap]:
    """The overlap of each pair. Tokens are compared by the text that they stand for, so "Ġring" equals "▁ring"."""
    named = [(tokenizer.name, set(tokenizer._decoder.all_token_bytes()) - {b""}) for tokenizer in tokenizers]
    return [
        Overlap(first, second, len(ours & theirs), len(ours), len(theirs))
        for (first, ours), (second, theirs) in combinations(named, 2)
    ]
