"""How well a vocabulary's tokens can be predicted, by a model that takes a second to fit."""

import numpy as np

DISCOUNT = 0.75


def held_out_bits(train: np.ndarray, held_out: np.ndarray, size: int) -> float:
    """The cost of `held_out` under an interpolated Kneser-Ney bigram model of `train`. IDs are below `size`."""
    train, held_out = train.astype(np.int64), held_out.astype(np.int64)
    pairs, counts = np.unique(train[:-1] * size + train[1:], return_counts=True)
    totals = np.bincount(train[:-1], minlength=size)
    followers = np.bincount(pairs // size, minlength=size)
    continuation = (np.bincount(pairs % size, minlength=size) + 1) / (len(pairs) + size)

    before, after = held_out[:-1], held_out[1:]
    place = np.minimum(np.searchsorted(pairs, before * size + after), len(pairs) - 1)
    seen = np.where(pairs[place] == before * size + after, counts[place] - DISCOUNT, 0)
    backed_off = np.where(totals[before], DISCOUNT * followers[before], 1) * continuation[after]
    return float(-np.log2((seen + backed_off) / np.maximum(totals[before], 1)).sum())
