"""Find the IDs and the document boundaries in a `.npy` file and the files beside it, and check that they agree."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textembed.errors import InputError
from textembed.ids.arrays import Chain, Integers, OpenedFile, Stored
from textembed.ids.description import read_description
from textembed.ids.npy import FORMAT_VERSION, id_paths
from textembed.support.files import map_npy


class Saved(NamedTuple):
    """IDs as a file or a pack holds them."""

    ids: Chain
    documents: int
    # Where the documents `start:stop` end in `ids`.
    ends: Callable[[int, int], Integers]
    vocabulary: dict[str, Any] | None
    # How many IDs before and after each document only separate it from the others.
    framing: tuple[int, int] = (0, 0)


def load_npy(path: Path) -> Saved:
    _, offsets, mask, meta = id_paths(path)
    file = OpenedFile(path)
    array = _load(path, "iu", "IDs")
    description = read_description(meta, FORMAT_VERSION) if meta.exists() else None
    if array.ndim == 1:
        ids: Stored | Integers = Stored(file, array.offset, array.size, array.dtype)
        ends = _ends(offsets, array.size) if offsets.exists() else np.array([array.size])
    elif array.ndim == 2:
        ids, ends = _rows(file, array, mask)
    else:
        raise InputError(f"{path} has the shape {array.shape}; IDs are a flat array, or (B, T)")
    # The array is replaced before the files beside it, so if it is still there, they are its own.
    file.check(path.stat())
    if description and (description.get("documents"), description.get("tokens")) != (len(ends), ids.size):
        beside = offsets if array.ndim == 1 else mask
        if not beside.exists():
            raise InputError(f"{beside} is missing, and {path} cannot be divided into its documents without it")
        raise InputError(f"{path} is not the array that {meta} describes; encode again, or remove the stale file")
    vocabulary = description["vocabulary"] if description else None
    return Saved(Chain([ids], array.dtype), len(ends), Chain([ends], ends.dtype).view, vocabulary)


def _load(path: Path, kinds: str, content: str) -> np.memmap[Any, Any]:
    array = map_npy(path, remedy="no pack's manifest.json beside it describes it either")
    if array.dtype.kind not in kinds:
        raise InputError(f"{path} holds {array.dtype} values, and {content} must be whole numbers")
    return array


def _ends(path: Path, tokens: int) -> Integers:
    offsets = _load(path, "iu", "offsets")
    fits = offsets.ndim == 1 and offsets.size and offsets[0] == 0 and offsets[-1] == tokens
    if not fits or (offsets[1:] < offsets[:-1]).any():
        raise InputError(f"{path} does not fit its IDs: offsets must rise from 0 to {tokens:,}; encode again")
    return np.asarray(offsets[1:], np.int64)


def _rows(file: OpenedFile, array: np.memmap[Any, Any], mask_path: Path) -> tuple[Stored | Integers, Integers]:
    rows, columns = array.shape
    if not mask_path.exists():
        ids = Stored(file, array.offset, array.size, array.dtype) if array.flags.c_contiguous else array.ravel()
        if rows > max(array.size, 1 << 24):
            raise InputError(f"{file.name} has the shape {array.shape}: {rows:,} documents, and no IDs")
        return ids, np.arange(1, rows + 1) * columns
    mask = _load(mask_path, "biu", "a mask")
    if mask.shape != array.shape:
        raise InputError(f"{mask_path} has the shape {mask.shape}, and its IDs {array.shape}; encode again")
    if mask.dtype != bool and mask.size and not 0 <= mask.min() <= mask.max() <= 1:
        raise InputError(f"{mask_path} holds values other than 0 and 1")
    real = np.asarray(mask, bool)
    return np.asarray(array)[real], np.cumsum(np.count_nonzero(real, axis=1))
