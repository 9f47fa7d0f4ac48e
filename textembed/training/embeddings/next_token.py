"""Train a `LanguageModel` on random windows of a corpus, and keep its two input tables."""

import math
from collections.abc import Generator

import numpy as np
from threadpoolctl import threadpool_limits

from textembed.embedding.tables import Floats
from textembed.ids.arrays import draw_windows
from textembed.training.embeddings.causal_block import Array
from textembed.training.embeddings.language_model import LanguageModel, Rows
from textembed.training.embeddings.recipe import Recipe
from textembed.training.embeddings.steps import Step, ends_part

# The corpus's tail is held out: a tenth, as in nanoGPT, or less of a large corpus.
VALIDATION_SHARE = 0.1
MOST_HELD_OUT = 1 << 17
# Validation is on a sample of the tail. It scores the whole vocabulary, so a large one gets fewer windows.
MOST_VALIDATION_TOKENS = 1 << 15
MOST_VALIDATION_SCORES = 1 << 26
VALIDATIONS = 5
WARM_UP_SHARE = 0.03
# With more distinct tokens than this, a step's softmax is over its answers and about this many other tokens.
SAMPLED_TOKENS = 512
MOMENTUM_DECAY = 0.9
VARIANCE_DECAY = 0.99
EPSILON = 1e-8


class NextTokenTrainer:
    def __init__(self, ids: Array, counts: Array, recipe: Recipe, pad_id: int | None) -> None:
        self.recipe = recipe
        self.rng = np.random.default_rng(recipe.seed)
        window = recipe.seq_len + 1
        held_out = min(math.ceil(VALIDATION_SHARE * len(ids)), MOST_HELD_OUT)
        split = len(ids) - held_out if held_out >= window else len(ids)
        self.training = ids[:split]
        sample = min(MOST_VALIDATION_TOKENS, MOST_VALIDATION_SCORES // len(counts))
        self.validation = _side_by_side(ids[split:], window, math.ceil(sample / window))
        counts = counts - np.bincount(ids[split:], minlength=len(counts))
        self.model = LanguageModel(counts, recipe.dim, recipe.seq_len, pad_id, self.rng)
        batch_tokens = recipe.batch_size * recipe.seq_len
        self.step_count = math.ceil(recipe.epochs * split / batch_tokens)
        self.guessing_loss = math.log(max(int(np.count_nonzero(counts)), 1))
        self.sampler = Candidates(counts, batch_tokens)

    def run(self) -> Generator[Step]:
        optimizers = {name: Adam(values) for name, values in self.model.weights.items()}
        # The matrices are too small for BLAS's threads to pay.
        with threadpool_limits(1, "blas"):
            for number in range(1, self.step_count + 1):
                batch = draw_windows(self.training, self.recipe.batch_size, self.recipe.seq_len + 1, self.rng)
                x, y = batch[:, :-1], batch[:, 1:]
                loss, gradients = self.model.gradients(x, y, *self.sampler.draw(y, self.rng))
                for name, (rows, gradient) in gradients.items():
                    optimizers[name].step(rows, gradient, self._rate(number))
                is_due = len(self.validation) and ends_part(number, self.step_count, VALIDATIONS)
                yield Step(number, self.step_count, loss, self.validation_loss() if is_due else None)

    def validation_loss(self) -> float:
        batches = np.array_split(self.validation, math.ceil(len(self.validation) / self.recipe.batch_size))
        losses = [self.model.loss(batch[:, :-1], batch[:, 1:]) for batch in batches]
        return float(np.average(losses, weights=list(map(len, batches))))

    def tables(self) -> tuple[Floats, Floats]:
        return self.model.weights["table"], self.model.weights["positions"]

    def _rate(self, number: int) -> float:
        """It rises briefly, and then falls in a straight line to zero."""
        share = (number - 0.5) / self.step_count
        return float(self.recipe.learning_rate * min(share / WARM_UP_SHARE, 1 - share))


class Candidates:
    """Chooses the tokens that a step's softmax is over, so that a step's cost does not grow with the vocabulary."""

    def __init__(self, counts: Array, answers: int) -> None:
        weights = np.sqrt(counts)
        is_small = np.count_nonzero(counts) <= SAMPLED_TOKENS
        self.drawn = (counts > 0) * 1.0 if is_small else np.minimum(weights * (SAMPLED_TOKENS / weights.sum()), 1)
        # A token is a candidate if it is drawn, or if it is one of the batch's answers.
        self.chances = 1 - (1 - self.drawn) * (1 - counts / counts.sum()) ** answers

    def draw(self, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The candidates in order, and the chance that each had."""
        is_chosen = rng.random(len(self.drawn)) < self.drawn
        is_chosen[y] = True
        candidates = np.flatnonzero(is_chosen)
        return candidates, self.chances[candidates]


def _side_by_side(ids: Array, window: int, most: int) -> Array:
    """Windows that do not overlap, spread evenly over `ids`."""
    windows = ids[: len(ids) // window * window].reshape(-1, window)
    return windows[:: max(math.ceil(len(windows) / most), 1)]


class Adam:
    """Updates `values` in place. A row that a step leaves out does not move, not even by its momentum."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.momentum = np.zeros_like(values)
        self.variance = np.zeros_like(values)
        # Counted by row, so that a rare token's first step is corrected for its empty averages too.
        self.updates = np.zeros((len(values), 1), values.dtype)

    def step(self, rows: Rows, gradient: Array, rate: float) -> None:
        """`rows` must be distinct."""
        self.updates[rows] = updates = self.updates[rows] + 1
        self.momentum[rows] = momentum = MOMENTUM_DECAY * self.momentum[rows] + (1 - MOMENTUM_DECAY) * gradient
        self.variance[rows] = variance = VARIANCE_DECAY * self.variance[rows] + (1 - VARIANCE_DECAY) * gradient**2
        correction = np.sqrt(1 - VARIANCE_DECAY**updates) / (1 - MOMENTUM_DECAY**updates)
        self.values[rows] -= rate * correction * momentum / (np.sqrt(variance) + EPSILON)
