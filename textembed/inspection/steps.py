"""Follow a BPE's merges through a text, one at a time.

bytes:       l   o   w   e   r
joined by:     0   1   3   2        the rank of the merge that removes each boundary
after 1:     low         e   r      the boundaries with a higher rank are left
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import cast

from textembed.engine.models._bpe import BytePairModel
from textembed.errors import InputError, VocabularyError
from textembed.spec import BPE
from textembed.tokenizer import Tokenizer

MOST_BYTES = 1 << 20
NEVER = sys.maxsize


@dataclass(frozen=True)
class MergeStep:
    """`left` and `right`, which were neighbours `count` times, become the token `id`."""

    rank: int
    left: bytes
    right: bytes
    count: int
    id: int
    # Each piece of the text, with the rank that joins each of its bytes to the one before.
    _pieces: list[tuple[bytes, list[int]]] = field(repr=False, compare=False)

    @property
    def before(self) -> list[bytes]:
        return self._split(self.rank)

    @property
    def after(self) -> list[bytes]:
        return self._split(self.rank + 1)

    def _split(self, next_rank: int) -> list[bytes]:
        return [
            piece[start:end]
            for piece, ranks in self._pieces
            for start, end in pairwise(place for place, rank in enumerate(ranks) if rank >= next_rank)
        ]


def merge_steps(tokenizer: Tokenizer, texts: str | Iterable[str]) -> list[MergeStep]:
    """The merges of a byte-level BPE that apply to the texts, in order. On its own corpus, they are its training."""
    if not (isinstance(tokenizer._spec.model, BPE) and tokenizer._spec.is_byte_level):
        raise VocabularyError(f"{tokenizer.name} is not a byte-level BPE, so it has no steps from bytes to tokens")
    tables, text_of = tokenizer._tables, cache(tokenizer.token_bytes)
    pretokenizer = tables.pretokenizer.make(allow_special=False)
    model = cast(BytePairModel, tables.model.make(tables.tokens, allow_special=True))
    pieces = [
        piece
        for text in few_enough([texts] if isinstance(texts, str) else texts)
        for piece in pretokenizer.split_bytes(text.encode())
        if isinstance(piece, bytes)
    ]
    counts: Counter[tuple[int, int, int, int]] = Counter()
    joined_by = {}
    for piece, occurrences in Counter(pieces).items():
        ranks = joined_by[piece] = [NEVER] * (len(piece) + 1)
        for left, right, rank, id, start, end in model.trace(piece)[1]:
            ranks[start + len(text_of(left))] = rank
            # Training counts "aaa" as two pairs, though only one can be merged.
            overlaps = left == right and _stands_at(end, text_of(left), piece, ranks)
            counts[rank, left, right, id] += occurrences * (1 + overlaps)
    shared = [(piece, joined_by[piece]) for piece in pieces]
    return [
        MergeStep(rank, text_of(left), text_of(right), count, id, shared)
        for (rank, left, right, id), count in sorted(counts.items())
    ]


def _stands_at(start: int, token: bytes, piece: bytes, ranks: list[int]) -> bool:
    end = start + len(token)
    return piece.startswith(token, start) and NEVER not in ranks[start + 1 : end] and ranks[end] == NEVER


def few_enough(texts: Iterable[str]) -> Iterator[str]:
    size = 0
    for text in texts:
        if (size := size + len(text.encode())) > MOST_BYTES:
            raise InputError(f"steps are shown for up to {MOST_BYTES >> 20} MiB of text; try a sentence or a page")
        yield text
