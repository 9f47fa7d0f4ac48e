"""A corpus as IDs on disk, so that training takes the same memory for any amount of text."""

import mmap
import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textembed.errors import InputError
from textembed.files import StrPath, unwritable
from textembed.ids.block import IdBlock


def write_stream(
    blocks: Iterable[IdBlock], size: int, separator: int | None, scratch: StrPath | None
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The IDs, memory-mapped from a file that has no name, and how often each of the `size` IDs occurs.

    `separator` follows each document. It may be `size`, which is no token's ID.
    """
    counts = np.zeros(size + 1, np.int64)
    dtype = np.min_scalar_type(size)
    try:
        with tempfile.TemporaryFile(dir=scratch) as file:
            for block in blocks:
                ids = np.asarray(block.ids).astype(dtype)
                if separator is not None:
                    ids = np.insert(ids, np.asarray(block.ends), separator)
                counts += np.bincount(ids, minlength=size + 1)
                file.write(ids.data)
            if counts[:size].sum() < 2:
                raise InputError("the corpus has fewer than two tokens, so there is nothing to learn from it")
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise unwritable(f"the corpus's IDs to {scratch or tempfile.gettempdir()}", error) from None
    return np.frombuffer(mapped, dtype), counts[:size]
