"""Learn BPE merges from counted pieces, in the order of `tokenizers`' BpeTrainer.

    "low" ×5, "lower" ×2  ->  l + o = lo (7)   lo + w = low (7)   e + r = er (2)   low + er = lower (2)

The highest count wins, and then the smallest pair of IDs. Overlapping pairs count, and join from left to right.
"""

import sys
from collections.abc import Callable
from dataclasses import replace

from textembed.corpus.block import Progress
from textembed.engine.unicode import standins
from textembed.spec import BPE
from textembed.training.bpe._counted_pieces import CountedPieces
from textembed.training.bpe._new_tokens import add_tokens
from textembed.training.bpe._pair_merger import PairMerger

# The bytes of the distinct pieces, per token and per occurrence of the last pair merged: about 5 for prose, 30 for
# Chinese and 80 for DNA.
BYTES_PER_COUNT = 100


def learn_merges(
    pieces: CountedPieces,
    model: BPE,
    *,
    vocab_size: int,
    min_count: int = 1,
    most_bytes: int = sys.maxsize,
    progress: Progress | None = None,
) -> BPE:
    """`model`, which has a token for each byte, with merges added until it has `vocab_size` IDs or no pair is left."""
    # Most pairs are too rare ever to be merged, and ignoring them saves most of the memory.
    # But the merges that the model has already apply however rare their pairs are here.
    for floor in [1] if model.merges else floors(pieces, vocab_size, min_count):
        grown = _learn(pieces, model, vocab_size, min_count, most_bytes, floor, progress)
        if id_count(grown) == vocab_size:
            break
    return grown


def floors(pieces: CountedPieces, vocab_size: int, min_count: int) -> list[int]:
    """The counts below which to ignore pairs. A floor that is too high ends training early; the last is none."""
    lowest = min(max(min_count, 1), sys.maxsize)
    # Enough merges reach this count, unless some pairs are discarded.
    safe = max(pieces.lowest_count(vocab_size), lowest)
    likely = 1 + round(pieces.size / (vocab_size * BYTES_PER_COUNT))
    return sorted({max(likely, safe), safe, lowest}, reverse=True)


def _learn(
    pieces: CountedPieces,
    model: BPE,
    vocab_size: int,
    min_count: int,
    most_bytes: int,
    floor: int,
    progress: Progress | None,
) -> BPE:
    ids = model.vocab
    merger = PairMerger(pieces, [ids[byte] for byte in standins.ALPHABET], id_count=vocab_size, floor=floor)
    for left, right in model.merges or ():
        merger.merge(ids[left], ids[right], ids[left + right])
    return add_merges(merger, model, vocab_size, min_count, most_bytes, progress)


def add_merges(
    merger: PairMerger,
    model: BPE,
    vocab_size: int,
    min_count: int,
    most_bytes: int,
    progress: Progress | None,
    allows: Callable[[str], bool] | None = None,
) -> BPE:
    """Go on from `model`, whose merges the merger's pieces have had. `allows` is asked about each new token."""
    ids, merges = dict(model.vocab), list(model.merges or ())
    limits = {"vocab_size": vocab_size, "min_count": min(min_count, sys.maxsize), "most_bytes": most_bytes}
    add_tokens(merger, ids, merges, **limits, allows=allows, progress=progress)
    return replace(model, vocab=ids, merges=merges)


def id_count(model: BPE) -> int:
    return max(model.vocab.values(), default=-1) + 1
