"""One transformer block, with its gradients worked out by hand.

    h = X + attention(norm(X))
    out = norm(h + mlp(norm(h)))

Each layer returns its result and a `backward`, which turns the gradient of the result into that of the input,
and puts the gradients of the layer's weights in a dict. Activations are `(B * T, C)`, in the dtype that came in.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]
Backward = Callable[[Array, Weights], Array]

MOST_HEADS = 4
MLP_WIDENING = 2
NORM_EPSILON = 1e-5


def initial_weights(dim: int, rng: np.random.Generator) -> Weights:
    """The two matrices that write to the residual stream start at zero, so that the block starts as the identity."""
    hidden = MLP_WIDENING * dim
    return {
        "qkv": rng.standard_normal((dim, 3 * dim), np.float32) / math.sqrt(dim),
        "mix": np.zeros((dim, dim), np.float32),
        "up": rng.standard_normal((dim, hidden), np.float32) / math.sqrt(dim),
        "down": np.zeros((hidden, dim), np.float32),
    }


def block(x: Array, weights: Weights, length: int) -> tuple[Array, Backward]:
    """`x` holds windows of `length` rows, one after another."""
    return _chain(
        _residual(_chain(_norm, _linear(weights, "qkv"), lambda qkv: _attend(qkv, length), _linear(weights, "mix"))),
        _residual(_chain(_norm, _linear(weights, "up"), _relu, _linear(weights, "down"))),
        _norm,
    )(x)


Layer = Callable[[Array], tuple[Array, Backward]]


def _chain(*layers: Layer) -> Layer:
    def forward(x: Array) -> tuple[Array, Backward]:
        steps = []
        for layer in layers:
            x, step = layer(x)
            steps.append(step)

        def backward(slope: Array, gradients: Weights) -> Array:
            for step in reversed(steps):
                slope = step(slope, gradients)
            return slope

        return x, backward

    return forward


def _residual(layer: Layer) -> Layer:
    def forward(x: Array) -> tuple[Array, Backward]:
        y, backward = layer(x)
        return x + y, lambda slope, gradients: slope + backward(slope, gradients)

    return forward


def _linear(weights: Weights, name: str) -> Layer:
    def forward(x: Array) -> tuple[Array, Backward]:
        def backward(slope: Array, gradients: Weights) -> Array:
            gradients[name] = x.T @ slope
            return np.asarray(slope @ weights[name].T)

        return x @ weights[name], backward

    return forward


def _relu(x: Array) -> tuple[Array, Backward]:
    active = x > 0
    return x * active, lambda slope, _: slope * active


def _norm(x: Array) -> tuple[Array, Backward]:
    """Scale each row to a mean square of 1."""
    dim = x.shape[1]
    scale = 1 / np.sqrt(_row_dots(x, x) / dim + NORM_EPSILON)
    y = x * scale
    return y, lambda slope, _: (slope - y * (_row_dots(slope, y) / dim)) * scale


def _attend(qkv: Array, length: int) -> tuple[Array, Backward]:
    dim = qkv.shape[1] // 3
    heads = math.gcd(dim, MOST_HEADS)
    scale = 1 / math.sqrt(dim // heads)

    def by_head(rows: Array) -> Array:
        """A view of `(B * T, n * C)` as `(n, B, heads, T, C / heads)`."""
        return rows.reshape(len(rows) // length, length, -1, heads, dim // heads).transpose(2, 0, 3, 1, 4)

    queries, keys, values = by_head(qkv)
    # Indexed [key, query]: NumPy reduces along the last axis but one several times faster than along the last.
    attention = keys @ (queries * scale).mT
    attention += np.tril(np.full((length, length), -np.inf, qkv.dtype), -1)
    softmax(attention)
    mixed = np.empty((len(qkv), dim), qkv.dtype)
    np.matmul(attention.mT, values, out=by_head(mixed)[0])

    def backward(slope: Array, _: Weights) -> Array:
        result = np.empty_like(qkv)
        of_queries, of_keys, of_values = by_head(result)
        of_mixed = by_head(slope)[0]
        np.matmul(attention, of_mixed, out=of_values)
        of_mixed = of_mixed * scale
        of_scores = values @ of_mixed.mT
        of_scores -= _row_dots(of_mixed, by_head(mixed)[0]).mT
        of_scores *= attention
        np.matmul(of_scores.mT, keys, out=of_queries)
        np.matmul(of_scores, queries, out=of_keys)
        return result

    return mixed, backward


def softmax(scores: Array) -> None:
    """Turn each column into probabilities, in place."""
    scores -= scores.max(axis=-2, keepdims=True)
    np.exp(scores, out=scores)
    scores *= 1 / scores.sum(axis=-2, keepdims=True)


def _row_dots(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", a, b))[..., None]
