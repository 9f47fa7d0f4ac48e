"""The IDs of many documents: a block of them as it leaves the engine, and a whole batch in memory."""

from collections.abc import Iterable, Iterator
from operator import index
from typing import TYPE_CHECKING, Any

from textembed.errors import UsageError
from textembed.kernels.buffers import Buffer
from textembed.kernels.id_rows import Documents, shifted

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from textembed.corpus.block import Block


class EncodedBlock:
    """The IDs of a `block` of text, with markers in place.

    `ends` has the position in `ids` at which each document that ends here does so. IDs after the last belong to a
    document that goes on. `unknown` counts the unknown tokens, and any text that was dropped.
    """

    def __init__(self, ids: memoryview, ends: memoryview, unknown: int, block: "Block") -> None:
        self.ids = ids
        self.ends = ends
        self.unknown = unknown
        self.block = block


class Batch:
    """Flat NumPy `ids`, and the `offsets` of the documents in them, from 0. `batch[i]` is one document's IDs."""

    def __init__(self, ids: "NDArray[Any]", offsets: "NDArray[Any]", unknown: int = 0) -> None:
        self.ids = ids
        self.offsets = offsets
        self.unknown = unknown

    @classmethod
    def gather(cls, blocks: Iterable[EncodedBlock], dtype: str) -> "Batch":
        import numpy as np

        ids, offsets, count, unknown = Buffer(), Buffer(), 0, 0
        offsets.extend(bytes(8))
        for block in blocks:
            ids.extend(block.ids)
            offsets.extend(shifted(block.ends, count))
            count += len(block.ids)
            unknown += block.unknown
        return cls(np.frombuffer(memoryview(ids), dtype), np.frombuffer(memoryview(offsets), np.int64), unknown)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, document: int) -> "NDArray[Any]":
        if not -len(self) <= index(document) < len(self):
            raise IndexError(f"there is no document {document} in a batch of {len(self)}")
        document %= len(self)
        return self.ids[self.offsets[document] : self.offsets[document + 1]]

    def __iter__(self) -> "Iterator[NDArray[Any]]":
        return map(self.__getitem__, range(len(self)))

    def padded(self, pad_id: int) -> "tuple[NDArray[Any], NDArray[Any]]":
        """The IDs as `(B, T)`, padded to the longest document, and a mask that is true for each real token."""
        import numpy as np

        if not isinstance(pad_id, int | np.integer) or not 0 <= pad_id <= np.iinfo(self.ids.dtype).max:
            raise UsageError(f"cannot pad {self.ids.dtype} IDs with {pad_id!r}; give the ID of a pad or end token")
        documents = Documents(self.ids, self.offsets[1:])
        shape = len(self), documents.longest(0)
        ids, mask = map(memoryview, documents.padded(shape[1], pad_id))
        return np.frombuffer(ids, self.ids.dtype).reshape(shape), np.frombuffer(mask, bool).reshape(shape)

    def tolist(self) -> list[list[int]]:
        return [document.tolist() for document in self]

    def __repr__(self) -> str:
        return f"<Batch of {len(self):,} documents, {len(self.ids):,} IDs>"
