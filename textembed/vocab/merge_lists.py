"""The list of merges for a BPE model that has only ranks.

Wherever a token is made, no merge has crossed its ends, so its characters have merged just as they would alone.
Only one pair can therefore ever make it, and the list of those pairs gives the same IDs as the ranks do.
"""

from collections.abc import Callable, Sequence
from itertools import chain, groupby
from operator import itemgetter

from textembed.errors import VocabularyError
from textembed.spec import BPE
from textembed.vocab.checks import check_lengths, shown

Pair = tuple[str, str]
Ranking = Callable[[str, str], int]
NEVER = 1 << 62
_LONGEST_TIED_RUN = 64


def merges_of_ranks(model: BPE) -> list[Pair]:
    """The list that gives the same IDs as a model without one. Raises VocabularyError if there may be none."""
    ranks = model.vocab if model.ranks is None else {token: model.ranks[id] for token, id in model.vocab.items()}
    ranks = {token: rank for token, rank in ranks.items() if rank >= 0}

    def ranking(left: str, right: str) -> int:
        return ranks.get(left + right, NEVER)

    groups = [[pair for _, pair in tied] for _, tied in groupby(_last_merges(model, ranking), itemgetter(0))]
    merges = list(chain.from_iterable(groups))
    for tied in groups:
        if len(tied) > 1 and not (tied is groups[-1] and _order_settles(tied, merges[: -len(tied)], ranking)):
            first, second = (shown("".join(pair)) for pair in tied[:2])
            raise VocabularyError(f"{first} and {second} have the same score, and a list of merges cannot hold a tie")
    return merges


def merges_that_apply(model: BPE) -> list[Pair]:
    """A model's listed merges, without those that no text can reach."""
    return [pair for _, pair in _last_merges(model, _by_position(model.merges or ()))]


def _by_position(merges: Sequence[Pair]) -> Ranking:
    positions = {pair: position for position, pair in enumerate(merges)}
    return lambda left, right: positions.get((left, right), NEVER)


def _last_merges(model: BPE, ranking: Ranking) -> list[tuple[int, Pair]]:
    """The rank and the pair that make each token, lowest rank first; among equals, the longest token first."""
    check_lengths(model.vocab)
    found = []
    for token in sorted(model.vocab, key=len, reverse=True):
        parts = _merged(token, ranking, fewest=2)
        if len(parts) == 2 and (rank := ranking(*parts)) != NEVER:
            found.append((rank, (parts[0], parts[1])))
    return sorted(found, key=itemgetter(0))


def _merged(text: str, ranking: Ranking, *, fewest: int = 1) -> list[str]:
    parts = list(text)
    ranks = list(map(ranking, parts, parts[1:], strict=False))
    while len(parts) > fewest and (lowest := min(ranks)) != NEVER:
        at = ranks.index(lowest)
        parts[at] += parts.pop(at + 1)
        del ranks[at]
        for near in range(max(at - 1, 0), min(at + 1, len(ranks))):
            ranks[near] = ranking(parts[near], parts[near + 1])
    return parts


def _order_settles(tied: list[Pair], earlier: list[Pair], ranking: Ranking) -> bool:
    """Whether the last merges, which tie, only build runs of one character, and build them alike in list order.

    Llama 2 and Mistral give their runs of spaces one score. Runs merge from the left, so short ones show all cases.
    """
    runs = {left + right for left, right in tied}
    characters = set("".join(runs))
    if (
        len(characters) > 1
        or max(map(len, runs)) > _LONGEST_TIED_RUN
        or not runs.isdisjoint(chain.from_iterable(earlier))
    ):
        return False
    listed = _by_position(earlier + tied)
    texts = ["".join(characters) * length for length in range(4 * max(map(len, runs)))]
    return all(_merged(text, ranking) == _merged(text, listed) for text in texts)
