"""Adam, for whole arrays or for some of their rows."""

import numpy as np

from textembed.training.embeddings.causal_block import Array

Rows = Array | slice
ALL_ROWS = slice(None)

MOMENTUM_DECAY = 0.9
VARIANCE_DECAY = 0.99
EPSILON = 1e-8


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
