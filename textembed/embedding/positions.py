"""The three ways of telling a token where it stands: a learned table, sines and cosines, or a rotation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from textembed.embedding.tables import Floats, Stored
from textembed.errors import UsageError
from textembed.support.scalars import plain, plain_arguments

RopeLayout = Literal["half", "interleaved"]

BASE = 10000.0
DEFAULT_MAX_POSITIONS = 512
# Angles are worked out once in so many positions; those between are one complex product away.
_STRIDE = 32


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

    def places(self, ids: Any) -> Any:
        """Given a `padding_id`, the row for each of the `(B, T)` IDs, which may be NumPy's or torch's."""
        counted = ids != self.padding_id
        return counted.cumsum(-1) * counted + self.padding_id


@dataclass(frozen=True)
class Sinusoidal:
    """Sines and cosines, for any length. A model folder holds the first `saved_rows` of them."""

    saved_rows: int = DEFAULT_MAX_POSITIONS

    def __post_init__(self) -> None:
        object.__setattr__(self, "saved_rows", plain(self.saved_rows))
        if not isinstance(self.saved_rows, int) or self.saved_rows < 1:
            raise UsageError(f"a model saves at least 1 row of positions, not {self.saved_rows!r}")


@dataclass(frozen=True)
class Rotary:
    """Rotate each row by its position, and add nothing."""

    layout: RopeLayout = "half"
    base: float = BASE

    def __post_init__(self) -> None:
        object.__setattr__(self, "base", plain(self.base))
        if self.layout not in ("half", "interleaved"):
            raise UsageError(f"the RoPE layout is 'half' or 'interleaved', not {self.layout!r}")
        if not 0 < self.base < np.inf:
            raise UsageError(f"the RoPE base must be a positive number, not {self.base}")

    def rotate(self, rows: Any, out: Any, start: int = 0, convert: Callable[[Floats], Any] = np.asarray) -> None:
        """Fill `out`, which may be `rows`. Both are NumPy's, or both are what `convert` makes of a NumPy array."""
        length, dim = rows.shape[-2:]
        turns = _turns(start, length, dim, self.base)
        cos, sin = convert(turns.real.astype(np.float32)), convert(turns.imag.astype(np.float32))
        one, two = (np.s_[: dim // 2], np.s_[dim // 2 :]) if self.layout == "half" else (np.s_[0::2], np.s_[1::2])
        first, second = rows[..., one], rows[..., two]
        out[..., one], out[..., two] = first * cos - second * sin, first * sin + second * cos


Positions = Learned | Sinusoidal | Rotary | None
KINDS: dict[type, str] = {Learned: "learned", Sinusoidal: "sinusoidal", Rotary: "rope", type(None): "none"}


@plain_arguments
def sinusoidal(length: int, dim: int, *, start: int = 0) -> Floats:
    """The `(length, dim)` table with `P[pos, 2i] = sin(pos / 10000^(2i/dim))`, and the cosine in `P[pos, 2i+1]`."""
    if length < 0 or dim < 1:
        raise UsageError(f"there is no table of shape {(length, dim)}")
    table = np.empty((length, dim), np.float32)
    for first in range(0, length, _STRIDE * _STRIDE):
        rows = table[first : first + _STRIDE * _STRIDE]
        turns = _turns(start + first, len(rows), dim, BASE)
        rows[:, 0::2], rows[:, 1::2] = turns.imag, turns.real[:, : dim // 2]
    return table


@plain_arguments
def rope(x: ArrayLike, *, layout: RopeLayout = "half", base: float = BASE, start: int = 0) -> Floats:
    """Rotate the pairs of numbers in `x`, of shape `(..., T, D)`, each by `position / base^(2i/D)`.

    Pair `i` is columns `i` and `i + D/2` in the "half" layout (Llama in transformers), and `2i` and `2i + 1`
    in the "interleaved" one. For queries or keys, pass `(B, heads, T, D)`.
    """
    rows = np.asarray(x, np.float32)
    if rows.ndim < 2 or rows.shape[-1] % 2 or not rows.shape[-1]:
        raise UsageError(f"RoPE rotates pairs, so it needs (..., T, C) with an even C, not {rows.shape}")
    rotated = np.empty_like(rows)
    Rotary(layout, base).rotate(rows, rotated, start)
    return rotated


def _turns(start: int, length: int, dim: int, base: float) -> NDArray[np.complex128]:
    """cos + i sin of each position's angles. In float32 they would be off by 0.016 at position 1,000,000."""
    speeds, fine = _first_turns(dim, base)
    skipped = start % _STRIDE
    coarse = np.exp(np.arange(start - skipped, start + length, _STRIDE)[:, None, None] * speeds)
    turns: NDArray[np.complex128] = (coarse * fine).reshape(-1, len(speeds))
    return turns[skipped : skipped + length]


@lru_cache(maxsize=4)
def _first_turns(dim: int, base: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """i times each pair's angle per position, and the turns of the first positions."""
    speeds = 1j * base ** (-np.arange(0, dim, 2) / dim)
    return speeds, np.exp(np.arange(_STRIDE)[:, None] * speeds)
