"""The IDs of many documents, in memory."""

from collections.abc import Iterable, Iterator
from operator import index
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from textembed.corpus import Corpus
from textembed.corpus.texts import WORTH_SHARING, rough_length, string_parts
from textembed.engine.encoders import EncodedBlock, Encoders
from textembed.errors import UsageError
from textembed.kernels.buffers import Buffer
from textembed.kernels.id_rows import Documents, shifted


class Batch:
    """Flat NumPy `ids`, and the `offsets` of the documents in them, from 0. `batch[i]` is one document's IDs."""

    def __init__(self, ids: NDArray[Any], offsets: NDArray[Any], unknown: int = 0) -> None:
        self.ids = ids
        self.offsets = offsets
        self.unknown = unknown

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, document: int) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, document: slice) -> list[NDArray[Any]]: ...
    def __getitem__(self, document: int | slice) -> NDArray[Any] | list[NDArray[Any]]:
        if isinstance(document, slice):
            return [self[number] for number in range(len(self))[document]]
        if not -len(self) <= index(document) < len(self):
            raise IndexError(f"there is no document {document} in a batch of {len(self)}")
        document %= len(self)
        return self.ids[self.offsets[document] : self.offsets[document + 1]]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(self.__getitem__, range(len(self)))

    def padded(self, pad_id: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """The IDs as `(B, T)`, padded to the longest document, and a mask that is true for each real token."""
        if not isinstance(pad_id, int | np.integer) or not 0 <= pad_id <= np.iinfo(self.ids.dtype).max:
            raise UsageError(f"cannot pad {self.ids.dtype} IDs with {pad_id!r}; give the ID of a pad or end token")
        documents = Documents(self.ids, self.offsets[1:])
        shape = len(self), documents.longest(0)
        ids, mask = documents.padded(shape[1], pad_id)
        return _array(ids, self.ids.dtype).reshape(shape), _array(mask, bool).reshape(shape)

    def tolist(self) -> list[list[int]]:
        return [document.tolist() for document in self]

    def __repr__(self) -> str:
        return f"<Batch of {len(self):,} documents, {len(self.ids):,} IDs>"


def encode_texts(
    encoders: Encoders, texts: Iterable[str], template: bool, skip_unknown: bool, threads: int | None
) -> Batch:
    blocks: Iterable[EncodedBlock]
    if threads is None and 0 < rough_length(texts) <= WORTH_SHARING:
        # Setting up a corpus and its threads would be a fifth of the time.
        parts = string_parts(texts, encoders.cut, 2 * WORTH_SHARING)
        blocks = (encoders.encode_block(part.block(), template, skip_unknown) for part in parts)
    else:
        blocks = encoders.encode_corpus(Corpus.from_texts(texts), template, skip_unknown, threads, None)
    ids, offsets, count, unknown = Buffer(), Buffer(), 0, 0
    offsets.extend(bytes(8))
    for block in blocks:
        ids.extend(block.ids)
        offsets.extend(shifted(block.ends, count))
        count += len(block.ids)
        unknown += block.unknown
    return Batch(_array(ids, encoders.typecode), _array(offsets, np.int64), unknown)


def _array(values: Buffer, dtype: DTypeLike) -> NDArray[Any]:
    return np.frombuffer(memoryview(values), dtype)
