"""Set vocabularies side by side: how they split one text, and which tokens they share."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

from textembed.budgeting.counting import TokenCounts, count_block, count_tokens, sum_counts
from textembed.corpus import CorpusLike, Progress, as_corpus
from textembed.inspection.tokens import token_texts
from textembed.tokenizer import Tokenizer


class Stretch(NamedTuple):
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


def align_splits(tokenizers: Sequence[Tokenizer], text: str, **options: Any) -> list[Stretch]:
    """Encode `text` with each vocabulary, without markers, and line the tokens up. The stretches join to `text`.

    `options` are `allow_special` and `unknown`, as for `Tokenizer.encode`.
    """
    encodings = [tokenizer.encode_with_offsets(text, template=False, **options) for tokenizer in tokenizers]
    spans = [span for _, offsets in encodings for span in offsets]
    inside = {place for start, end in spans for place in range(start + 1, end)}
    ends = sorted(({end for _, end in spans} - inside) | {len(text)})
    stretches = [
        Stretch(text[start:end], [[] for _ in tokenizers]) for start, end in zip([0, *ends], ends, strict=False)
    ]
    for row, (ids, offsets) in enumerate(encodings):
        column = 0
        for id, (_, end) in zip(ids, offsets, strict=True):
            column = bisect_left(ends, end, column)
            stretches[column].ids[row].append(id)
    return stretches


def compare_counts(
    tokenizers: Sequence[Tokenizer], corpus: CorpusLike, *, progress: Progress | None = None, **options: Any
) -> list[TokenCounts]:
    """Each vocabulary's `count_tokens`, without markers. A corpus that can be read only once is held in memory."""
    corpus = as_corpus(corpus)
    if corpus.repeatable:
        return [count_tokens(each, corpus, template=False, progress=progress, **options) for each in tokenizers]
    blocks = list(corpus.map_blocks(lambda block: block, cut=None, progress=progress))
    options.pop("threads", None)
    return [
        sum_counts(corpus.names, (count_block(each, block, template=False, **options) for block in blocks))
        for each in tokenizers
    ]


def vocabulary_overlap(tokenizers: Sequence[Tokenizer]) -> list[Overlap]:
    """The overlap of each pair. Tokens are compared by the text that they stand for, so "Ġring" equals "▁ring"."""
    named = [(tokenizer.name, set(token_texts(tokenizer).values())) for tokenizer in tokenizers]
    return [
        Overlap(first, second, len(ours & theirs), len(ours), len(theirs))
        for (first, ours), (second, theirs) in combinations(named, 2)
    ]
