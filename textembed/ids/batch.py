"""The IDs of many documents, in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from operator import index
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from textembed.corpus import Block, Corpus
from textembed.corpus.texts import WORTH_SHARING, one_block, rough_length
from textembed.errors import UsageError
from textembed.ids._lists import fill_lists
from textembed.ids._rows import shifted
from textembed.ids.block import IdBlock
from textembed.ids.length_limit import LengthLimit, choose_side
from textembed.ids.stream import BlockEncoder
from textembed.native._buffers import Buffer
from textembed.support.workers import thread_count

if TYPE_CHECKING:
    from textembed.ids.pairs import PairJoiner
    from textembed.spec import Side
    from textembed.tokenizer import Tokenizer

_BLOCKS_PER_THREAD = 16
_LARGEST_BLOCK = 1 << 20
# Untouched room costs nothing, but the system refuses to promise more than it has.
_MOST_EXPECTED = 1 << 30


class Batch:
    """Flat NumPy `ids`, and the `offsets` of the documents in them, from 0. `batch[i]` is one document's IDs.

    `unknown` counts tokens, and `truncated` documents. Pairs have `type_ids`, another Batch of the same shape.
    """

    def __init__(self, ids: NDArray[Any], offsets: NDArray[Any], unknown: int = 0) -> None:
        self.ids = ids
        self.offsets = offsets
        self.unknown = unknown
        self.truncated = 0
        self.type_ids: Batch | None = None
        self._pad_id: int | None = None
        self._pad_side: Side = "right"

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

    def padded(self, pad_id: int | None = None, *, side: "Side | None" = None) -> tuple[NDArray[Any], NDArray[Any]]:
        """The IDs as int64 `(B, T)`, padded to the longest document, and a mask that is true for each real token.

        The defaults are the model's: its pad token, else its end token, and the side on which it pads.
        """
        pad_id = self._pad_id if pad_id is None else pad_id
        if not isinstance(pad_id, int | np.integer) or not -(1 << 63) <= pad_id < 1 << 63:
            raise UsageError(f"cannot pad with {pad_id!r}; give the ID of a pad or end token")
        lengths = np.diff(self.offsets)[:, None]
        columns = np.arange(lengths.max(initial=0))
        mask = (columns[::-1] if choose_side(side, self._pad_side) == "left" else columns) < lengths
        ids = np.full(mask.shape, pad_id, np.int64)
        ids[mask] = self.ids
        return ids, mask

    def tolist(self) -> list[list[int]]:
        if self.ids.dtype not in (np.uint16, np.uint32):
            return [document.tolist() for document in self]
        # Making many lists sets the garbage collector off, which would read every ID if they were full.
        lists: list[list[int]] = [[] for _ in range(len(self))]
        ids, offsets = np.ascontiguousarray(self.ids), np.ascontiguousarray(self.offsets, np.int64)
        fill_lists(lists, ids, offsets, ids.itemsize)
        return lists

    def __repr__(self) -> str:
        return f"<Batch of {len(self):,} documents, {len(self.ids):,} IDs>"


class _Result:
    """IDs laid end to end. One thread gives each block its place, and whichever comes by next copies it there."""

    def __init__(self, expected_size: int) -> None:
        self.ids, self.offsets = Buffer(min(expected_size, _MOST_EXPECTED)), Buffer()
        self.ids.prefer_huge_pages()
        self.offsets.extend(bytes(8))
        self._waiting: deque[tuple[int, memoryview]] = deque()
        self._copied: SimpleQueue[None] = SimpleQueue()
        self._unconfirmed = 0

    def add(self, block: IdBlock) -> None:
        start = len(self.ids)
        if start + block.ids.nbytes > self.ids.room:
            # Growing may move the IDs.
            self.finish()
        self.ids.resize(start + block.ids.nbytes)
        self.offsets.extend(shifted(block.ends, start // block.ids.itemsize))
        self._unconfirmed += 1
        self._waiting.append((start, block.ids))

    def copy_waiting(self) -> None:
        """Any thread may call this."""
        while self._waiting:
            try:
                start, ids = self._waiting.popleft()
            except IndexError:
                return
            try:
                self.ids.overwrite(start, ids)
            finally:
                self._copied.put(None)

    def finish(self) -> None:
        self.copy_waiting()
        while self._unconfirmed:
            self._copied.get()
            self._unconfirmed -= 1


def encode_texts(
    tokenizer: "Tokenizer",
    texts: Iterable[str],
    options: tuple[bool, bool, str],
    threads: int | None,
    limit: LengthLimit | None = None,
) -> Batch:
    """`options` are those of a BlockEncoder."""
    encoder = BlockEncoder(tokenizer, *options)
    # Setting up a corpus and the loop's threads would take as long as encoding a few pages.
    if threads is None and (text := one_block(texts, WORTH_SHARING)):
        encoder.shares_blocks = True
        block = encoder.encode(text)
        kept = limit.apply(block, text.locate) if limit else block
        batch = Batch(np.asarray(kept.ids), np.frombuffer(bytearray(8) + kept.ends, np.int64), block.unknown)
    else:
        batch = _encode_corpus(encoder, texts, np.dtype(tokenizer.dtype), threads, limit)
    batch.truncated = limit.truncated if limit else 0
    batch._pad_id = tokenizer.end_id if tokenizer.pad_id is None else tokenizer.pad_id
    batch._pad_side = tokenizer.pad_side
    return batch


def _encode_corpus(
    encoder: BlockEncoder, texts: Iterable[str], dtype: np.dtype[Any], threads: int | None, limit: LengthLimit | None
) -> Batch:
    # A block holds the GIL for a fixed time, so blocks are as large as leaves enough of them for each thread.
    block_size = min(rough_length(texts) // (_BLOCKS_PER_THREAD * thread_count(threads)), _LARGEST_BLOCK)
    corpus = Corpus.from_texts(texts, block_size=block_size if block_size > WORTH_SHARING else None)
    # Few texts have more than an ID for every two characters.
    result, unknown = _Result(0 if limit else corpus.rough_size // 2 * dtype.itemsize), 0

    def copy_others(block: IdBlock, text: Block) -> tuple[IdBlock, Callable[[int], str] | None]:
        result.copy_waiting()
        return block, text.locate if limit else None

    for block, locate in encoder.map(copy_others, corpus, threads, None):
        unknown += block.unknown
        result.add(limit.apply(block, locate) if limit and locate else block)
    result.finish()
    ids, offsets = memoryview(result.ids), memoryview(result.offsets)
    return Batch(np.frombuffer(ids, dtype), np.frombuffer(offsets, np.int64), unknown)


def join_pairs(joiner: "PairJoiner", firsts: Batch, seconds: Batch) -> Batch:
    blocks = (IdBlock(batch.ids.data, batch.offsets[1:].data) for batch in (firsts, seconds))
    joined, types, truncated = joiner.join(*blocks)
    offsets = np.concatenate([firsts.offsets[:1], joined.ends])
    batch = Batch(np.asarray(joined.ids), offsets, firsts.unknown + seconds.unknown)
    batch.truncated, batch.type_ids = truncated, Batch(np.asarray(types), offsets)
    batch._pad_id, batch.type_ids._pad_id = firsts._pad_id, 0
    batch._pad_side = batch.type_ids._pad_side = firsts._pad_side
    return batch
