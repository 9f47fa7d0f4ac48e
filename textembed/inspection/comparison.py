"""Set vocabularies side by side: how they split one text, and which tokens they share."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

from textembed.budgeting.counting import BlockCounts, TokenCounts, count_block, count_tokens, sum_counts
from textembed.corpus import Block, CorpusLike, Progress, as_corpus
from textembed.ids.stream import BlockEncoder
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
) -> list[TokenCounts]:
    """Each vocabulary's `count_tokens`, without markers. From a pipe, each document is held whole."""
    corpus = as_corpus(corpus)
    options["template"] = False
    if corpus.repeatable:
        return [count_tokens(each, corpus, threads=threads, progress=progress, **options) for each in tokenizers]
    encoders = [BlockEncoder(each, **options) for each in tokenizers]

    def count(block: Block) -> list[BlockCounts]:
        return [count_block(each.encode(block), block) for each in encoders]

    blocks = list(corpus.map_blocks(count, cut=None, threads=threads, progress=progress))
    return [sum_counts(corpus.names, (block[row] for block in blocks)) for row in range(len(tokenizers))]


def vocabulary_overlap(tokenizers: Sequence[Tokenizer]) -> list[Overlap]:
    """The overlap of each pair. Tokens are compared by the text that they stand for, so "Ġring" equals "▁ring"."""
    named = [(tokenizer.name, set(tokenizer._decoder.all_token_bytes()) - {b""}) for tokenizer in tokenizers]
    return [
        Overlap(first, second, len(ours & theirs), len(ours), len(theirs))
        for (first, ours), (second, theirs) in combinations(named, 2)
    ]
