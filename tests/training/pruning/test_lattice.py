"""What the compiled splitters say that a token is worth, against splitting again without it."""

import random
from array import array
from collections import Counter
from functools import cache
from itertools import accumulate, product

import pytest

from textembed.training.bpe._counted_pieces import CountedPieces
from textembed.training.pruning._lattice import OCCURRENCE
from textembed.training.pruning.pruner import Pruner
from textembed.training.unigram._cheapest import Cheapest
from textembed.training.wordpiece._longest import LongestFirst

LETTERS = "aé中"
COMMON = 1000
MOST_LOSS = 1 << 20


def case(seed, splitter):
    chance = random.Random(seed)
    longer = ["".join(letters) for length in (2, 3, 4) for letters in product(LETTERS, repeat=length)]
    tokens = [*LETTERS, *chance.sample(longer, 40)]
    words = {"".join(chance.choices(LETTERS, k=chance.randint(1, 12))): chance.randint(1, 9) for _ in range(30)}
    encoded = [word.encode() for word in words]
    pieces = CountedPieces(b"".join(encoded), array("q", accumulate(map(len, encoded))), array("q", words.values()))
    pruner = Pruner(splitter, pieces, dict.fromkeys(tokens, COMMON), marked=False, threads=1)
    pruner.drop(range(len(tokens) - 10, len(tokens)))
    return pruner, tokens[:-10], words


def weighed(pruner):
    return [Counter(dict(zip(pruner.tokens, sums, strict=True))) for sums in pruner.weigh()]


@pytest.mark.parametrize("seed", range(10))
def test_the_cheapest_split_and_its_detours(seed):
    pruner, kept, words = case(seed, Cheapest)
    costs = dict(zip(pruner.tokens, random.Random(seed).sample(range(1 << 14, 1 << 16), 43), strict=True))

    @cache
    def splits(word):
        """Each token comes with the length of the text from its start on."""
        starts = [token for token in kept if word.startswith(token)]
        return (
            [((token, len(word)), *rest) for token in starts for rest in splits(word[len(token) :])] if word else [()]
        )

    uses, losses = Counter(), Counter()
    for word, count in words.items():
        ranked = sorted((sum(costs[token] for token, _ in split), split) for split in splits(word))
        for edge in ranked[0][1]:
            uses[edge[0]] += count * OCCURRENCE
            detours = [cost - ranked[0][0] for cost, split in ranked if edge not in split]
            losses[edge[0]] += count * OCCURRENCE * min(detours, default=MOST_LOSS)
    pruner.lattices[0].set_costs(array("i", costs.values()), MOST_LOSS)
    assert weighed(pruner) == [uses, losses]


@pytest.mark.parametrize("seed", range(10))
def test_the_longest_token_first_and_the_next_longest(seed):
    pruner, kept, words = case(seed, LongestFirst)

    def fitting(word):
        return sorted((token for token in kept if word.startswith(token)), key=len)

    def length(word):
        return 1 + length(word[len(fitting(word)[-1]) :]) if word else 0

    uses, losses = Counter(), Counter()
    for word, count in words.items():
        while word:
            *shorter, token = fitting(word)
            uses[token] += count * OCCURRENCE
            if shorter:
                losses[token] += count * OCCURRENCE * (1 + length(word[len(shorter[-1]) :]) - length(word))
            word = word[len(token) :]
    assert weighed(pruner) == [uses, losses]
