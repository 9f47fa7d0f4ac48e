"""A corpus as IDs on disk, so that training takes the same memory for any amount of text."""

import mmap
import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textembed.errors import InputError
from textembed.ids.block import IdBlock
from textembed.support.files import StrPath
from textembed.support.outputs import unwritable


class Stream:
    """`ids` is memory-mapped from a file that has no name. `counts` says how often each of the tokens occurs."""

    def __init__(self, mapped: mmap.mmap, dtype: np.dtype[Any], counts: NDArray[np.int64]) -> None:
        self._mapped = mapped
        self.ids = np.frombuffer(mapped, dtype)
        self.counts = counts

    def release(self) -> None:
        """Leave the pages read so far to the system's cache, so that they stop counting as this process's memory."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._mapped.madvise(mmap.MADV_DONTNEED)


def write_stream(blocks: Iterable[IdBlock], size: int, separator: int | None, scratch: StrPath | None) -> Stream:
    """`separator` follows each document. It may be the vocabulary's `size`, which is no token's ID."""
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
    return Stream(mapped, dtype, counts[:size])
