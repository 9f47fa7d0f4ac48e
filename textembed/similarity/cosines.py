"""Cosines between rows. A row of zeros has no direction, and its cosine with anything is 0."""

from collections.abc import Iterator

import numpy as np

from textembed.embedding.tables import Floats, Stored, look_up, widen

# A block of rows that has to be widened stays in the cache until it has been multiplied.
_BLOCK_NUMBERS = 1 << 17
_SAMPLED_ROWS = 2048
# N directions at random add up to a length of about the root of N. This many times that is no chance.
_BEYOND_CHANCE = 10


def inverse_lengths(table: Stored) -> Floats:
    """One over each row's length; 0 for a row of zeros, or one that is not finite."""
    lengths = np.sqrt(np.concatenate([np.einsum("ij,ij->i", block, block) for block in _blocks(table)]))
    scales: Floats = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    return scales


def unit(rows: Floats) -> Floats:
    """The `(N, C)` rows, scaled to length 1."""
    scales = inverse_lengths(rows)[:, None]
    return np.multiply(rows, scales, out=np.zeros_like(rows), where=scales > 0)


def shared_direction(table: Stored) -> Floats:
    """The way that the rows lean, as those of a transformer's table do; zeros if they lean no way."""
    rows = unit(look_up(table, np.arange(0, len(table), max(len(table) // _SAMPLED_ROWS, 1))))
    total: Floats = rows.sum(axis=0)
    length = float(np.linalg.norm(total))
    return total / length if length > _BEYOND_CHANCE * len(rows) ** 0.5 else np.zeros_like(total)


def dot(table: Stored, vector: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.concatenate([block @ vector for block in _blocks(table)])


def _blocks(table: Stored) -> Iterator[Floats]:
    is_ready = table.dtype == np.float32 and table.flags.aligned
    step = max(len(table) if is_ready else _BLOCK_NUMBERS // table.shape[1], 1)
    return (widen(table[start : start + step]) for start in range(0, len(table) or 1, step))
