"""The smallest language model that gives a token table and a position table something to learn from.

    IDs -> X = table[IDs] + positions -> one causal block -> scores = head . out + bias -> the next ID

The head is not tied to the table, because a tied table would change in every row at every step.
"""

import numpy as np

from textembed.training.embeddings.causal_block import Array, Backward, Weights, block, initial_weights, softmax

Rows = Array | slice
ALL_ROWS = slice(None)

# For each weight, the rows that a batch used and their gradient.
Gradients = dict[str, tuple[Rows, Array]]

# Small beside what training adds, so that distances between rows show what was learned, not the draw.
INITIAL_SCALE = 0.05
SMALLEST_PROBABILITY = 1e-30
# Predictions are scored a few at a time, so that their scores stay in the cache.
MOST_SCORES = 1 << 18
FEWEST_PREDICTIONS = 64


class LanguageModel:
    """`counts` says how often each token occurs. One that never does, and `pad_id`, keep a row of zeros."""

    def __init__(self, counts: Array, dim: int, length: int, pad_id: int | None, rng: np.random.Generator) -> None:
        self.learns = counts > 0
        if pad_id is not None:
            self.learns[pad_id] = False
        self.weights: Weights = {
            "table": np.where(
                self.learns[:, None], rng.standard_normal((len(counts), dim), np.float32) * INITIAL_SCALE, 0
            ),
            "positions": rng.standard_normal((length, dim), np.float32) * INITIAL_SCALE,
            **initial_weights(dim, rng),
            "head": np.zeros((len(counts), dim), np.float32),
            "bias": np.log((counts[:, None] + 1e-3) / counts.sum(), dtype=np.float32),
        }

    def loss(self, x: Array, y: Array) -> float:
        """The mean cross-entropy of `y` after `x`, both `(B, T)`, in nats, over the whole vocabulary."""
        hidden, _ = self._hidden(x)
        head, bias, answers = self.weights["head"], self.weights["bias"], y.ravel()
        parts = _parts(y.size, len(head))
        return sum(_cross_entropy(head @ hidden[part].T + bias, answers[part]) for part in parts) / y.size

    def gradients(self, x: Array, y: Array, candidates: Array, chances: Array) -> tuple[float, Gradients]:
        """The loss and its gradients, with a softmax over the sorted `candidates`, which hold all of `y`.

        Each wrong candidate stands for 1 / its chance of being one. Where all tokens are candidates, this is exact.
        """
        hidden, backward = self._hidden(x)
        head, bias = self.weights["head"][candidates], self.weights["bias"][candidates]
        answers = np.searchsorted(candidates, y.ravel())
        boost = -np.log(chances, dtype=bias.dtype)[:, None]
        loss, of_head, of_bias, of_hidden = 0.0, np.zeros_like(head), np.zeros_like(bias), np.empty_like(hidden)
        for part in _parts(y.size, len(head)):
            scores = head @ hidden[part].T
            scores += bias + boost
            at_answers = answers[part], np.arange(scores.shape[1])
            scores[at_answers] -= boost[answers[part], 0]
            loss += _cross_entropy(scores, answers[part])
            scores[at_answers] -= 1
            of_head += scores @ hidden[part]
            of_bias += scores.sum(axis=1, keepdims=True)
            of_hidden[part] = scores.T @ head

        of_block: Weights = {}
        of_x = backward(of_hidden / y.size, of_block)
        return loss / y.size, {
            "table": self._by_token(x.ravel(), of_x),
            "positions": (ALL_ROWS, of_x.reshape(*x.shape, -1).sum(axis=0)),
            **{name: (ALL_ROWS, gradient) for name, gradient in of_block.items()},
            "head": (candidates, of_head / y.size),
            "bias": (candidates, of_bias / y.size),
        }

    def _hidden(self, x: Array) -> tuple[Array, Backward]:
        embedded = self.weights["table"][x] + self.weights["positions"]
        return block(embedded.reshape(x.size, -1), self.weights, x.shape[1])

    def _by_token(self, ids: Array, slopes: Array) -> tuple[Array, Array]:
        order = np.argsort(ids, kind="stable")
        tokens, starts = np.unique(ids[order], return_index=True)
        learns = self.learns[tokens]
        return tokens[learns], np.add.reduceat(slopes[order], starts)[learns]


def _parts(predictions: int, tokens: int) -> list[slice]:
    size = max(MOST_SCORES // tokens, FEWEST_PREDICTIONS)
    return [slice(start, start + size) for start in range(0, predictions, size)]


def _cross_entropy(scores: Array, answers: Array) -> float:
    """Summed over the predictions, which are the columns of `scores`. Leaves probabilities there."""
    softmax(scores)
    return -float(np.log(scores[answers, np.arange(len(answers))] + SMALLEST_PROBABILITY).sum())
