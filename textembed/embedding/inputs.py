"""Whatever can be embedded, text or IDs, as one stream of blocks of IDs."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from textembed.corpus import Corpus, as_corpus
from textembed.corpus.texts import refuse_columns
from textembed.errors import InputError, UsageError
from textembed.ids.block import IdBlock
from textembed.ids.id_file import IdFile
from textembed.ids.stream import EncodeOptions, IdCounts, IdStream
from textembed.tokenizer import Tokenizer

Ids = NDArray[np.integer[Any]]
# Texts; a corpus or its Paths; a list of IDs or several, or a (B, T) array; an ID file; or what `read_ids` gives.
Documents = str | Corpus | os.PathLike[str] | IdFile | Iterable[Any]

_DOCUMENTS_IN_A_BLOCK = 1024
_BATCH_OPTIONS = {"allow_special", "template", "unknown", "threads"}


class GivenIds:
    """Like `IdStream`, for IDs that are already there. It checks that the vocabulary has them."""

    def __init__(self, tokenizer: Tokenizer, blocks: Iterable[IdBlock], **options: Unpack[EncodeOptions]) -> None:
        self._tokenizer = tokenizer
        self._blocks = blocks
        max_len, truncate, side = options.get("max_len"), options.get("truncate", False), options.get("truncate_side")
        self._limit = tokenizer._length_limit(options.get("template", True), max_len, truncate, side)
        self.counts = IdCounts()

    def __iter__(self) -> Iterator[IdBlock]:
        counts = self.counts
        for block in self._blocks:
            check_ids(self._tokenizer, np.asarray(block.ids))
            if self._limit:
                block = self._limit.apply(block, lambda index: f"document {counts.documents + index + 1}")
                counts.truncated = self._limit.truncated
            counts.documents += len(block.ends)
            counts.tokens += len(block.ids)
            yield block


def ids_or_corpus(tokenizer: Tokenizer, documents: Documents, **options: Unpack[EncodeOptions]) -> GivenIds | Corpus:
    if unknown := options.keys() - EncodeOptions.__optional_keys__:
        raise TypeError(f"there is no option {min(unknown)!r}; choose from {', '.join(EncodeOptions.__annotations__)}")
    if isinstance(documents, Corpus | os.PathLike):
        return as_corpus(documents)
    if isinstance(documents, IdFile):
        documents.check_vocabulary(tokenizer)
        return GivenIds(tokenizer, documents.blocks(), **options)
    refuse_columns(documents)
    if isinstance(documents, bytes) or not isinstance(documents, Iterable):
        raise UsageError(f"expected texts, IDs or a Corpus, not {type(documents).__name__}")
    rest = iter([documents] if isinstance(documents, str) else documents)
    first = list(islice(rest, 1))
    items = chain(first, rest)
    if not first or isinstance(first[0], str | bytes):
        # A list shows its size, by which threads share it.
        return Corpus.from_texts(documents if isinstance(documents, list) else items)
    if isinstance(first[0], os.PathLike):
        return as_corpus(list(items))
    if isinstance(first[0], IdBlock):
        return GivenIds(tokenizer, items, **options)
    return GivenIds(tokenizer, _blocks(tokenizer, items if np.ndim(first[0]) else iter([list(items)])), **options)


def all_ids(
    tokenizer: Tokenizer, documents: Documents, **options: Unpack[EncodeOptions]
) -> tuple[Ids, NDArray[np.int64], IdCounts]:
    """All the IDs, end to end, the documents' boundaries from 0, and the counts."""
    is_texts = isinstance(documents, list) and bool(documents) and isinstance(documents[0], str)
    if not is_texts or not options.keys() <= _BATCH_OPTIONS:
        source = ids_or_corpus(tokenizer, documents, **options)
        stream = source if isinstance(source, GivenIds) else IdStream(tokenizer, source, **options)
        return *_join(stream), stream.counts
    # A training loop's usual call, where the cost of setting a stream up would show.
    batch, counts = tokenizer.encode_batch(documents, **options), IdCounts()  # type: ignore[arg-type,misc]
    counts.documents, counts.tokens, counts.unknown = len(batch), len(batch.ids), batch.unknown
    return batch.ids, batch.offsets, counts


def _join(blocks: Iterable[IdBlock]) -> tuple[Ids, NDArray[np.int64]]:
    ids, offsets, total = [], [np.zeros(1, np.int64)], 0
    for block in blocks:
        ids.append(np.asarray(block.ids))
        offsets.append(np.asarray(block.ends, np.int64) + total)
        total += len(block.ids)
    return np.concatenate(ids or [np.empty(0, np.uint16)]), np.concatenate(offsets)


def check_ids(tokenizer: Tokenizer, ids: Ids) -> None:
    """Refuse an ID that the vocabulary lacks."""
    _check_range(tokenizer, ids)
    flags = np.frombuffer(tokenizer._tables.tokens.flags, np.uint8).take(ids)
    if not flags.all():
        raise InputError(f"{ids[flags == 0][0]} is not an ID of {tokenizer.name}: no token has it")


def _check_range(tokenizer: Tokenizer, ids: Ids) -> None:
    for extreme in (int(ids.min()), int(ids.max())) if ids.size else ():
        if not 0 <= extreme < tokenizer.size:
            raise InputError(f"{extreme} is not an ID of {tokenizer.name}, which has 0 to {tokenizer.size - 1}")


def _blocks(tokenizer: Tokenizer, documents: Iterator[Any]) -> Iterator[IdBlock]:
    while arrays := [np.asarray(document) for document in islice(documents, _DOCUMENTS_IN_A_BLOCK)]:
        for array in arrays:
            if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
                raise InputError(f"a document of IDs is a list of whole numbers, not {array.dtype} {array.shape}")
        ids = np.concatenate(arrays, dtype=np.int64, casting="unsafe")
        _check_range(tokenizer, ids)
        yield IdBlock(ids.astype(np.uint32).data, np.cumsum([len(array) for array in arrays], dtype=np.longlong).data)
