"""The three ways of telling a token where it stands: a learned table, sines and cosines, or a rotation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from textembed.errors import UsageError
from textembed.vectors.tables import Floats, Ints, Stored

RopeLayout = Literal["half", "interleaved"]

BASE = 10000.0
DEFAULT_MAX_POSITIONS = 512
# Angles are worked out once in so many positions; those between are one complex product away.
_STRIDE = 64


@dataclass(frozen=True, eq=False)
class Learned:
    """A table with a row for each position.

    RoBERTa has a `padding_id`: that token takes the row of the same number and no position, and the
    other tokens count from the row after it.
    """

    table: Stored
    padding_id: int | None = None

    @property
    def limit(self) -> int:
        """The most tokens that a document may have."""
        return len(self.table) - (0 if self.padding_id is None else self.padding_id + 1)

    def places(self, ids: Ints) -> Ints:
        """The row for each of the `(B, T)` IDs, which start at their documents' starts."""
        if self.padding_id is None:
            return np.broadcast_to(np.arange(ids.shape[1], dtype=np.int32), ids.shape)
        counted = ids != self.padding_id
        return np.cumsum(counted, axis=1, dtype=np.int32) * counted + np.int32(self.padding_id)


@dataclass(frozen=True)
class Sinusoidal:
    """Sines and cosines, for any length. A model folder holds the first `saved_rows` of them."""

    saved_rows: int = DEFAULT_MAX_POSITIONS


@dataclass(frozen=True)
class Rotary:
    """Rotate each row by its position, and add nothing."""

    layout: RopeLayout = "half"
    base: float = BASE

    def __post_init__(self) -> None:
        if self.layout not in ("half", "interleaved"):
            raise UsageError(f"the RoPE layout is 'half' or 'interleaved', not {self.layout!r}")
        if not 0 < self.base < np.inf:
            raise UsageError(f"the RoPE base must be a positive number, not {self.base}")


Positions = Learned | Sinusoidal | Rotary | None


def sinusoidal(length: int, dim: int, *, start: int = 0) -> Floats:
    """The `(length, dim)` table with `P[pos, 2i] = sin(pos / 10000^(2i/dim))`, and the cosine in `P[pos, 2i+1]`."""
    turns = _turns(start, length, dim, BASE)
    table = np.empty((length, dim), np.float32)
    table[:, 0::2] = turns.imag
    table[:, 1::2] = turns.real[:, : dim // 2]
    return table


def rope(x: ArrayLike, *, layout: RopeLayout = "half", base: float = BASE, start: int = 0) -> Floats:
    """Rotate the pairs of numbers in `x`, of shape `(..., T, D)`, each by `position / base^(2i/D)`.

    Pair `i` is columns `i` and `i + D/2` in the "half" layout (Llama in transformers), and `2i` and `2i + 1`
    in the "interleaved" one. For queries or keys, pass `(B, heads, T, D)`.
    """
    Rotary(layout, base)
    rows = np.asarray(x, np.float32)
    if rows.ndim < 2 or rows.shape[-1] % 2:
        raise UsageError(f"RoPE rotates pairs, so it needs (..., T, C) with an even C, not {rows.shape}")
    length, dim = rows.shape[-2:]
    turns = _turns(start, length, dim, base)
    cos, sin = turns.real.astype(np.float32), turns.imag.astype(np.float32)
    first, second = (np.s_[..., : dim // 2], np.s_[..., dim // 2 :]) if layout == "half" else _ALTERNATE
    rotated = np.empty_like(rows)
    rotated[first] = rows[first] * cos - rows[second] * sin
    rotated[second] = rows[first] * sin + rows[second] * cos
    return rotated


_ALTERNATE = np.s_[..., 0::2], np.s_[..., 1::2]


def _turns(start: int, length: int, dim: int, base: float) -> NDArray[np.complex128]:
    """cos + i sin of each position's angles. In float32 they would be off by 0.016 at position 1,000,000."""
    speeds = 1j * base ** (-np.arange(0, dim, 2) / dim)
    skipped = start % _STRIDE
    coarse = np.exp(np.arange(start - skipped, start + length, _STRIDE)[:, None, None] * speeds)
    fine = np.exp(np.arange(min(_STRIDE, skipped + length))[:, None] * speeds)
    turns: NDArray[np.complex128] = (coarse * fine).reshape(-1, len(speeds))
    return turns[skipped : skipped + length]
