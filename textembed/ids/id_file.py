"""Saved IDs: a `.npy` file, or a pack."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import xxhash

from textembed.errors import InputError, UsageError, option
from textembed.ids.arrays import Integers
from textembed.ids.block import IdBlock, no_such_document, whole_documents
from textembed.ids.saved import Saved, load_npy, load_pack, load_shard
from textembed.support.files import StrPath
from textembed.support.inputs import tracked

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer

BLOCK_IDS = 1 << 18
BLOCK_DOCUMENTS = 1 << 16
SAMPLES, SAMPLE_IDS = 16, 4096


class IdFile:
    """Documents of IDs, read from disk as they are needed. `len()` is their number.

    It goes on reading the files that it opened, even if they are replaced or removed.
    """

    def __init__(self, path: Path, saved: Saved, size: int | None, split: str | None) -> None:
        self.path = path
        self._absolute = path.absolute()
        self._saved = saved
        self._split = split
        #: The name and size of the vocabulary that wrote the IDs, where that was recorded.
        self.vocabulary = saved.vocabulary["name"] if saved.vocabulary else None
        self.vocabulary_size = saved.vocabulary["size"] if saved.vocabulary else size

    @classmethod
    @tracked
    def open(cls, path: StrPath, tokenizer: "Tokenizer | None" = None, *, split: str | None = None) -> Self:
        """Open a `.npy` file, a pack's folder, or one of its shards. IDs of another vocabulary are refused.

        `split` chooses "train" or "val" from a pack; the default is both, in that order.
        """
        file = Path(path)
        if split not in (None, "train") and not file.is_dir():
            raise UsageError(f"{file} has no {split!r} split; name a pack's folder to choose one")
        saved = load_pack(file, split) if file.is_dir() else load_shard(file) or load_npy(file)
        opened = cls(file, saved, tokenizer.size if tokenizer else None, split)
        if tokenizer:
            opened.check_vocabulary(tokenizer)
        return opened

    def check_vocabulary(self, tokenizer: "Tokenizer") -> None:
        """Refuse a vocabulary other than the one that wrote the IDs, where that was recorded."""
        saved = self._saved.vocabulary
        if saved and not _holds(tokenizer, saved["size"], saved["fingerprint"]):
            cause = "which has changed since" if self.vocabulary == tokenizer.name else f"not with {tokenizer.name}"
            raise InputError(
                f"{self.path} was encoded with the vocabulary {self.vocabulary}, {cause}; "
                f"name the right one with {option('tokenizer')}"
            )

    def __len__(self) -> int:
        return self._saved.documents

    def __getitem__(self, number: int) -> Integers:
        """`document`, with a list's rules for the index."""
        return self.document(range(len(self))[number])

    def __iter__(self) -> Iterator[Integers]:
        return self.documents()

    def __repr__(self) -> str:
        return f"IdFile({str(self.path)!r}, documents={len(self)}, tokens={self.tokens})"

    def __reduce__(self) -> tuple[object, ...]:
        return _reopen, (self._absolute, self._split, self.vocabulary_size, self._signature())

    def _signature(self) -> str:
        """Tells these IDs from others that take their place, but not from a copy, and reads only a sample of them."""
        digest = xxhash.xxh3_64(f"{len(self)} {self.tokens}".encode())
        for start in range(0, self.tokens, max(self.tokens // SAMPLES, SAMPLE_IDS)):
            digest.update(self._saved.ids.read(start, min(start + SAMPLE_IDS, self.tokens)).tobytes())
        return digest.hexdigest()

    @property
    def tokens(self) -> int:
        """The length of the flat stream: a pack's end-of-text markers count, and padding does not."""
        return len(self._saved.ids)

    @property
    def ids(self) -> Integers:
        """The flat stream. It is memory-mapped, unless it has to be joined from several shards or from padded rows."""
        return self._saved.ids.view(0, self.tokens)

    @property
    def loss_mask(self) -> Integers | None:
        """For conversations: whether each of `ids` is trained on."""
        mask = self._saved.loss_mask
        return None if mask is None else mask.view(0, self.tokens)

    def windows(self, starts: Sequence[int] | Integers, length: int) -> Integers:
        """A row of `length` IDs from each of `starts` in the flat stream."""
        firsts = np.asarray(starts, np.int64)
        if not firsts.size or length < 1:
            return np.empty((firsts.size, length), self._saved.ids.dtype)
        if firsts.min() < 0 or firsts.max() > self.tokens - length:
            raise InputError(f"{self.path} has {self.tokens:,} tokens, so not every window of {length} fits in it")
        return self._checked(self._saved.ids.windows(firsts, length))

    def document(self, number: int) -> Integers:
        """The IDs of one document, counted from 0, without padding or a pack's end-of-text marker."""
        return np.asarray(next(whole_documents(self.blocks(number))))

    def documents(self) -> Iterator[Integers]:
        """Each document, as `document` gives it."""
        return map(np.asarray, whole_documents(self.blocks()))

    def blocks(self, document: int | None = None) -> Iterator[IdBlock]:
        """All the documents, or one, in blocks of a bounded size."""
        if document is not None and not 0 <= document < len(self):
            raise no_such_document(self.path, document, len(self))
        first, stop = (0, len(self)) if document is None else (document, document + 1)
        position = int(self._saved.ends(first - 1, first)[0]) if first else 0
        for start in range(first, stop, BLOCK_DOCUMENTS):
            bounds = np.concatenate([[position], self._saved.ends(start, min(start + BLOCK_DOCUMENTS, stop))])
            if position < 0 or bounds[-1] > self.tokens or np.diff(bounds).min() < sum(self._saved.framing):
                raise damaged_boundaries(self.path)
            yield from self._blocks_within(bounds)
            position = int(bounds[-1])

    def _blocks_within(self, bounds: Integers) -> Iterator[IdBlock]:
        before, after = self._saved.framing
        framing = np.sort(np.concatenate([bounds[:-1]] * before + [bounds[1:] - 1] * after + [bounds[:0]]))
        position, last, done = int(bounds[0]), int(bounds[-1]), 1
        while done < len(bounds):
            stop = min(position + BLOCK_IDS, last)
            reached = int(np.searchsorted(bounds, stop, "right"))
            ids, ends = self._checked(self._saved.ids.read(position, stop)), bounds[done:reached] - position
            if len(framing):
                marks = framing[np.searchsorted(framing, position) : np.searchsorted(framing, stop)] - position
                ids, ends = np.delete(ids, marks), ends - np.searchsorted(marks, ends)
            ids = np.ascontiguousarray(ids, np.uint16 if ids.itemsize <= 2 else np.uint32)
            continued, unfinished = bool(bounds[done - 1] < position), bool(bounds[reached - 1] < stop)
            yield IdBlock(_plain(ids), _plain(ends), continued=continued, unfinished=unfinished)
            position, done = stop, reached

    def _checked(self, ids: Integers) -> Integers:
        size = self.vocabulary_size or 1 << 32
        extremes = [ids.max, ids.min] if ids.dtype.kind == "i" else [ids.max]
        for extreme in (int(find(initial=0)) for find in extremes):
            if not 0 <= extreme < size:
                raise InputError(f"{self.path} holds {extreme}, which is not an ID: they run from 0 to {size - 1}")
        return ids


def damaged_boundaries(path: Path) -> InputError:
    return InputError(f"the document boundaries of {path} are damaged; check it with {option('verify_pack')}")


def _plain(values: Integers) -> memoryview:
    """NumPy may spell a format `l` or `<H`, and blocks promise `q`, `H` or `I`."""
    data = values.view(np.uint8).data
    return data.cast("q") if values.itemsize == 8 else data.cast("H") if values.itemsize == 2 else data.cast("I")


def _reopen(path: Path, split: str | None, size: int | None, signature: str) -> IdFile:
    file = IdFile.open(path, split=split)
    if file._signature() != signature:
        raise InputError(f"{path} has been replaced since it was opened; open it again")
    file.vocabulary_size = size
    return file


def _holds(tokenizer: "Tokenizer", size: int, fingerprint: str) -> bool:
    """Whether it is that vocabulary, perhaps with added tokens after the last, as a model's config may bring."""
    if fingerprint == tokenizer.fingerprint:
        return True
    later = [id for id, _ in tokenizer._tables.added if id >= size]
    return len(later) == tokenizer.size - size > 0 and tokenizer._tables.tokens.fingerprint(size) == fingerprint
