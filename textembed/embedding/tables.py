"""Tables of rows: check them, make seeded ones, look rows up, and measure them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from textembed.embedding._gather import Gather
from textembed.embedding._rows import Rows
from textembed.embedding.formats.arrays import BFLOAT16
from textembed.errors import ModelError, UsageError

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
# A table as a file holds it, in one of the precisions below. Half precision is widened a row at a time.
Stored = NDArray[Any]

_PRECISIONS = {np.dtype(np.float32): "float32", np.dtype(np.float16): "float16", BFLOAT16: "bfloat16"}
# The widest published models have about 20,000 columns, and the largest tables about 3 billion numbers.
MAX_DIM = 1 << 16
MAX_SEEDED_NUMBERS = 1 << 32
# A block of rows that has to be widened stays in the cache until it has been multiplied.
_BLOCK_NUMBERS = 1 << 17


def as_table(values: ArrayLike, what: str) -> Stored:
    """`values` as a contiguous table, which is not copied if it is one already."""
    table = np.asarray(values)
    if table.ndim != 2 or 0 in table.shape:
        raise ModelError(f"{what} has shape {table.shape}; it needs two dimensions, (rows, C)")
    if table.dtype not in _PRECISIONS and table.dtype.kind not in "fiu":
        raise ModelError(f"{what} holds {table.dtype}; it needs real numbers, such as float32")
    return np.ascontiguousarray(table, table.dtype if table.dtype in _PRECISIONS else np.float32)


def random_table(rows: int, dim: int, seed: int | tuple[int, ...]) -> Floats:
    """A `(rows, dim)` table drawn from N(0, 1). A longer one from the same seed starts with the same rows."""
    if not 1 <= dim <= MAX_DIM:
        raise UsageError(f"the dimension must be from 1 to {MAX_DIM:,}, not {dim:,}")
    if not 1 <= rows * dim <= MAX_SEEDED_NUMBERS:
        raise UsageError(f"a seeded table has from 1 to {MAX_SEEDED_NUMBERS:,} numbers, not {rows:,} × {dim:,}")
    if np.min(seed) < 0:
        raise UsageError("the seed cannot be negative")
    return np.random.default_rng(seed).standard_normal((rows, dim), np.float32)


def aligned_zeros(rows: int, dim: int, alignment: int) -> Floats:
    """A table of at least `dim` columns, each of whose rows starts at a multiple of `alignment` bytes."""
    row_bytes = -(-4 * dim // alignment) * alignment
    memory = np.zeros(rows * row_bytes + alignment, np.uint8)
    start = -memory.ctypes.data % alignment
    return memory[start : start + rows * row_bytes].view(np.float32).reshape(rows, -1)


def kernel_rows(table: Stored) -> Rows:
    return Rows(table, table.shape[1], _PRECISIONS[table.dtype])


def look_up(table: Stored, ids: ArrayLike) -> Floats:
    """The rows that `ids` name, as float32. A negative ID gives zeros."""
    grid = np.ascontiguousarray(ids, np.int32)
    rows = np.empty((*np.shape(ids), table.shape[1]), np.float32)
    Gather(kernel_rows(table), grid, grid.size, rows).run()
    return rows


def widen(table: Stored) -> Floats:
    """The table as aligned float32, which NumPy multiplies quickly. It is not copied if it is that already."""
    return table if table.dtype == np.float32 and table.flags.aligned else look_up(table, np.arange(len(table)))


def inverse_lengths(table: Stored) -> Floats:
    """One over each row's length; 0 for a row of zeros, or one that is not finite."""
    lengths = np.sqrt(np.concatenate([np.einsum("ij,ij->i", block, block) for block in _blocks(table)]))
    scales: Floats = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    return scales


def unit(rows: Floats) -> Floats:
    """The `(N, C)` rows, scaled to length 1."""
    scales = inverse_lengths(rows)[:, None]
    return np.multiply(rows, scales, out=np.zeros_like(rows), where=scales > 0)


def dot(table: Stored, vector: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.concatenate([block @ vector for block in _blocks(table)])


def _blocks(table: Stored) -> Iterator[Floats]:
    is_ready = table.dtype == np.float32 and table.flags.aligned
    step = max(len(table) if is_ready else _BLOCK_NUMBERS // table.shape[1], 1)
    return (widen(table[start : start + step]) for start in range(0, len(table) or 1, step))


def color_limit(values: Floats) -> float:
    """Where a heat map's colours end. Trained tables have a few huge numbers, which would wash the rest out."""
    sizes = np.abs(values[np.isfinite(values)])
    return float(np.percentile(sizes, 99) or sizes.max() or 1) if sizes.size else 1.0
