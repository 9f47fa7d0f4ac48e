"""Learn BPE merges from counted pieces, in the order of `tokenizers`' BpeTrainer.

    "low" ×5, "lower" ×2  ->  l + o = lo (7)   lo + w = low (7)   e + r = er (2)   low + er = lower (2)

The highest count wins, and then the smallest pair of IDs. Overlapping pairs count, and join from left to right.
"""

from array import array
from collections.abc import Iterable, Mapping

from textembed.corpus.block import Progress
from textembed.errors import InputError
from textembed.kernels.pair_merger import MAX_CELLS, PairMerger

# How many merges pass between two reports of progress.
REPORT_EVERY = 256


def learn_merges(
    symbols: memoryview,
    symbol_ids: Iterable[int],
    ends: memoryview,
    counts: memoryview,
    vocab: Mapping[str, int],
    *,
    vocab_size: int,
    min_count: int = 1,
    progress: Progress | None = None,
) -> tuple[dict[str, int], list[tuple[str, str]]]:
    """`vocab` grown to at most `vocab_size` IDs, and the merges that grew it.

    The distinct pieces lie end to end in `symbols`, where each stands for the token `symbol_ids[symbol]`.
    """
    if len(symbols) + len(ends) >= MAX_CELLS:
        raise InputError("the corpus's distinct pieces come to more than 4 GiB; train on a sample of it")
    ids = dict(vocab)
    tokens = {id: token for token, id in ids.items()}
    size = max(tokens) + 1
    merger = PairMerger(symbols, array("I", symbol_ids), ends, counts, id_count=vocab_size, min_count=min_count)
    merges = []
    while size < vocab_size and (best := merger.best()):
        left, right = pair = tokens[best[0]], tokens[best[1]]
        token = left + right
        # A merge may spell a token that is there already, such as a special one. It then takes that token's ID.
        id = ids.setdefault(token, size)
        tokens[id] = token
        size += id == size
        merger.merge(id)
        merges.append(pair)
        if progress and len(merges) % REPORT_EVERY == 0:
            progress(size, vocab_size)
    return ids, merges
