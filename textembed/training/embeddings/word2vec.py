"""Skip-gram and CBOW: set the kernel's tables up, and feed it the corpus in a new order each epoch."""

import math
from collections.abc import Generator, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textembed.embedding.tables import Floats, aligned_zeros
from textembed.errors import InputError, option
from textembed.native.builds import fastest_build
from textembed.support.workers import ordered_map
from textembed.training.embeddings.recipe import Recipe
from textembed.training.embeddings.steps import FEWEST_STEPS, Step

# Spans of this many tokens are shuffled. In the corpus's own order, the last topic would overwrite the others.
SPAN = 1024
# A step is short enough for a lively progress bar and a prompt Ctrl-C, and long enough to hide Python's share.
MOST_SPANS_IN_A_STEP = 32
# The original word2vec's choice: it draws rare tokens as negatives more often than they occur.
NEGATIVE_POWER = 0.75
CARDS_PER_TOKEN = 32
SMALLEST_DECK = 1 << 16


class Word2VecTrainer:
    """In `ids`, the value `len(counts)` ends a document. A token whose count is 0 is passed over."""

    def __init__(self, ids: NDArray[Any], counts: NDArray[np.int64], recipe: Recipe, threads: int | None) -> None:
        if counts.sum() < 2:
            raise InputError(
                f"the corpus has too few known tokens to learn from; lower {option('min_count')}, or give more text"
            )
        self.ids, self.counts, self.recipe, self.threads = ids, counts, recipe, threads
        self.rng = np.random.default_rng(recipe.seed)
        kernel = fastest_build("textembed.training.embeddings._word2vec")
        self.inputs = aligned_zeros(len(counts), recipe.dim, kernel.ROW_ALIGNMENT)
        self.outputs = aligned_zeros(len(counts), recipe.dim, kernel.ROW_ALIGNMENT)
        self._randomize(self.inputs)
        self.kernel = kernel.Word2Vec(
            self.inputs,
            self.outputs,
            keep_chances(counts, recipe.subsample),
            negative_deck(counts, self.rng),
            window=recipe.window,
            negatives=recipe.negatives,
            cbow=recipe.objective == "cbow",
        )
        # Even odds for the target and for each negative.
        self.guessing_loss = (recipe.negatives + 1) * math.log(2)
        self.spans = math.ceil(len(ids) / SPAN)
        self.all_spans = math.ceil(recipe.epochs * self.spans)
        self.spans_in_a_step = min(max(self.all_spans // FEWEST_STEPS, 1), MOST_SPANS_IN_A_STEP)
        self.step_count = math.ceil(self.all_spans / self.spans_in_a_step)

    def run(self) -> Generator[Step]:
        learned = False
        for number, (loss, predictions) in enumerate(ordered_map(self._train, self._tasks(), self.threads), 1):
            if predictions:
                learned = True
                yield Step(number, self.step_count, loss / predictions)
        if not learned:
            raise InputError("no two known tokens stand together in a document; give longer documents, or more text")

    def tables(self) -> tuple[Floats, None]:
        """Negative sampling pushes all rows one way, which makes every cosine high; centring them undoes that."""
        table = self.inputs[:, : self.recipe.dim].copy()
        is_trained = self.counts[:, None] > 0
        np.subtract(table, table.mean(axis=0, where=is_trained, dtype=np.float64), out=table, where=is_trained)
        return table, None

    def _randomize(self, table: Floats) -> None:
        dim = self.recipe.dim
        self.rng.random(out=table, dtype=np.float32)
        table -= 0.5
        table *= np.float32(2 / dim)
        table[self.counts == 0] = 0
        table[:, dim:] = 0

    def _tasks(self) -> Iterator[tuple[list[int], float, int]]:
        """Each step's spans, by where they start; its learning rate, which falls to zero; and its seed."""
        starts = self._span_starts()
        for number in range(self.step_count):
            rate = self.recipe.learning_rate * (1 - number / self.step_count)
            yield list(islice(starts, self.spans_in_a_step)), rate, int(self.rng.integers(2**63))

    def _span_starts(self) -> Iterator[int]:
        for left in range(self.all_spans, 0, -self.spans):
            yield from map(int, self.rng.permutation(self.spans)[:left] * SPAN)

    def _train(self, task: tuple[list[int], float, int]) -> tuple[float, int]:
        starts, rate, seed = task
        spans = np.full((len(starts), SPAN + 1), len(self.counts), np.uint32)
        for span, start in zip(spans, starts, strict=True):
            ids = self.ids[start : start + SPAN]
            span[: len(ids)] = ids
        result: tuple[float, int] = self.kernel.train(spans, rate, seed)
        return result


def keep_chances(counts: NDArray[np.int64], subsample: float) -> NDArray[np.uint32]:
    """In 2**-32. A token with a share `f` of the corpus is kept with a chance of `sqrt(t / f) + t / f`."""
    rarity = subsample * counts.sum() / np.maximum(counts, 1) if subsample else 1.0
    chances: NDArray[np.float64] = np.minimum(np.sqrt(rarity) + rarity, 1) * (counts > 0)
    return (chances * (2**32 - 1)).astype(np.uint32)


def negative_deck(counts: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.uint32]:
    """Dealing from a shuffled deck reads memory in order, where drawing each negative would miss the cache."""
    weights = counts**NEGATIVE_POWER
    size = max(CARDS_PER_TOKEN * int(np.count_nonzero(counts)), SMALLEST_DECK)
    cards = np.maximum(np.rint(weights * (size / weights.sum())), counts > 0).astype(np.int64)
    deck = np.repeat(np.arange(len(counts), dtype=np.uint32), cards)
    rng.shuffle(deck)
    return deck
