"""A pack as the rows that a language model trains on, for torch's DataLoader or any other loop."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from operator import index as whole_number

import numpy as np
from numpy.typing import NDArray

from textembed.errors import InputError, UsageError, option
from textembed.ids.id_file import IdFile, damaged_boundaries
from textembed.packing._draws import draw, permuted
from textembed.packing._fitting import fit_rows
from textembed.support.files import StrPath
from textembed.support.scalars import plain_arguments

# The label that torch's cross_entropy, and every model of transformers, leaves out of the loss.
IGNORED = -100
MAX_SEQ_LEN = 1 << 26

Item = dict[str, NDArray[np.int64]]


class PackedDataset:
    """Rows of `seq_len` tokens, in an order set by `seed` and `epoch`. It has a length, and can be indexed.

    An item has `input_ids`; `labels`, unshifted, with -100 on padding and on what is not trained on; and
    `position_ids`, which restart at each document. An epoch holds each token of one pack or ID file exactly once.

    `sources` may be `{pack: weight}`, to mix packs by their share of tokens. With `whole_documents`, the default for
    conversations, no document is split between rows; one that is too long is an error, or with `truncate` is cut.
    """

    @plain_arguments
    def __init__(
        self,
        sources: StrPath | IdFile | Mapping[StrPath | IdFile, float],
        seq_len: int,
        *,
        split: str = "train",
        seed: int = 0,
        epoch: int = 0,
        whole_documents: bool | None = None,
        truncate: bool = False,
    ) -> None:
        seq_len, seed, epoch = map(whole_number, (seq_len, seed, epoch))
        if not 1 <= seq_len <= MAX_SEQ_LEN:
            raise UsageError(f"{option('seq_len')} must be from 1 to {MAX_SEQ_LEN:,}, not {seq_len:,}")
        if not (0 <= seed < 1 << 64 and 0 <= epoch < 1 << 64):
            raise UsageError("the seed and the epoch are whole numbers from 0")
        self.seq_len, self.seed, self.epoch = seq_len, seed, epoch
        weights = _checked_weights(sources)
        files = [_open(source, split) for source in weights]
        _refuse_other_vocabularies(files)
        self._packs = [
            _WholeDocuments(file, seq_len, truncate, seed)
            if (file._saved.loss_mask is not None if whole_documents is None else whole_documents)
            else _Windows(file, seq_len)
            for file in files
        ]
        for pack in self._packs:
            _refuse_untrained(pack)
        # An epoch has as many tokens as the packs have in all, and padding does not count toward a pack's share.
        scale = sum(pack.tokens for pack in self._packs) / sum(weights.values())
        self._counts = [
            max(round(weight * scale / pack.tokens * pack.rows), 1)
            for pack, weight in zip(self._packs, weights.values(), strict=True)
        ]
        self._positions = np.arange(seq_len, dtype=np.int64)

    @property
    def truncated(self) -> int:
        """How many documents lose their end to `truncate`."""
        return sum(pack.truncated for pack in self._packs)

    def __len__(self) -> int:
        return sum(self._counts)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<PackedDataset of {len(self):,} rows of {self.seq_len:,} tokens, epoch {self.epoch}>"

    def __getitem__(self, index: int) -> Item:
        number, turn = self._whose_turn(range(len(self))[whole_number(index)])
        pack = self._packs[number]
        starts, stops, lengths = pack.row(self._row_at(number, turn))
        saved, size = pack.file._saved, sum(lengths)
        ids = np.zeros(self.seq_len, np.int64)
        np.concatenate(saved.ids.views(starts, stops), out=ids[:size], casting="unsafe")
        pack.file._checked(ids)
        labels = ids.copy()
        labels[size:] = IGNORED
        if saved.loss_mask is not None:
            np.putmask(labels[:size], np.concatenate(saved.loss_mask.views(starts, stops)) == 0, IGNORED)
        # Padding counts as one more document, so that no real token attends to it.
        positions = np.concatenate([self._positions[:length] for length in (*lengths, self.seq_len - size)])
        return {"input_ids": ids, "labels": labels, "position_ids": positions}

    def _whose_turn(self, index: int) -> tuple[int, int]:
        """A pack, and how many rows it has given before. Each one's turns are spread evenly over the epoch."""
        total = len(self)
        for number, count in enumerate(self._counts):
            before, rest = divmod(index * count + total // 2, total)
            if rest + count >= total:
                return number, before
            index, total = index - before, total - count
        raise AssertionError("the last pack has every turn that is left")

    def _row_at(self, number: int, turn: int) -> int:
        """A pack's rows stand in a circle, and each epoch takes up where the last stopped, so none is left out.

        What an epoch takes is shuffled one lap at a time, so no row comes again before all have come.
        """
        rows, count, seed = self._packs[number].rows, self._counts[number], draw(self.seed, number)
        lap, step = divmod(turn, rows)
        step = permuted(step, min(rows, count - lap * rows), draw(draw(seed, self.epoch), lap))
        return int(permuted((self.epoch * count + step) % rows, rows, seed))


class _Windows:
    """The documents end to end, cut every `seq_len` tokens. Only the last row has padding."""

    truncated = 0

    def __init__(self, file: IdFile, seq_len: int) -> None:
        self.file, self.tokens, self.rows = file, file.tokens, -(-file.tokens // seq_len)
        self._seq_len = seq_len

    def row(self, number: int) -> tuple[list[int], list[int], list[int]]:
        """Where its IDs start and stop in the file, and the lengths of its documents."""
        start = number * self._seq_len
        stop = min(start + self._seq_len, self.tokens)
        bounds = [start, *self.file._saved.ends_within(start, stop), stop]
        return [start], [stop], [end - first for first, end in pairwise(bounds)]


class _WholeDocuments:
    def __init__(self, file: IdFile, seq_len: int, truncate: bool, seed: int) -> None:
        bounds = np.concatenate([[0], file._saved.ends(0, len(file))])
        lengths = np.diff(bounds)
        if lengths.min() < 0 or bounds[-1] > file.tokens:
            raise damaged_boundaries(file.path)
        too_long = np.flatnonzero(lengths > seq_len)
        if len(too_long) and not truncate:
            raise InputError(
                f"document {too_long[0]:,} of {file.path} has {lengths[too_long[0]]:,} tokens, and {len(too_long):,} "
                f"in all have over {seq_len:,}; raise {option('seq_len')}, or pass {option('truncate', True)}"
            )
        lengths[too_long] = seq_len
        order, self._offsets = (np.frombuffer(memoryview(part), np.int64) for part in fit_rows(lengths, seq_len, seed))
        self._starts, self._lengths = bounds[order], lengths[order]
        self.file, self.tokens, self.rows = file, int(lengths.sum()), len(self._offsets) - 1
        self.truncated = len(too_long)

    def row(self, number: int) -> tuple[list[int], list[int], list[int]]:
        own = slice(*self._offsets[number : number + 2].tolist())
        starts, lengths = self._starts[own].tolist(), self._lengths[own].tolist()
        return starts, [start + length for start, length in zip(starts, lengths, strict=True)], lengths


def _refuse_untrained(pack: _Windows | _WholeDocuments) -> None:
    """The loss would be NaN. Usually the first row settles it."""
    mask = pack.file._saved.loss_mask
    if mask is None or any(part.any() for row in range(pack.rows) for part in mask.views(*pack.row(row)[:2])):
        return
    cause = f"no reply is left after cutting; raise {option('seq_len')}" if pack.truncated else "it has no replies"
    raise InputError(f"{pack.file.path} has nothing to train on: {cause}")


def _open(source: StrPath | IdFile, split: str) -> IdFile:
    if not isinstance(source, IdFile):
        return IdFile.open(source, split=split)
    # A pack that was opened whole has its validation documents too. "train" may only be the default, and not asked for.
    is_chosen = source._split and split in (source._split, "train")
    return source if is_chosen or not source._absolute.is_dir() else IdFile.open(source._absolute, split=split)


def _checked_weights(sources: StrPath | IdFile | Mapping[StrPath | IdFile, float]) -> dict[StrPath | IdFile, float]:
    if isinstance(sources, list | tuple | set):
        raise UsageError("to mix packs, give each a weight: {'web': 0.8, 'code': 0.2}")
    weights = dict(sources) if isinstance(sources, Mapping) else {sources: 1.0}
    if not all(0 <= weight < math.inf for weight in weights.values()) or not any(weights.values()):
        raise UsageError(f"weights are numbers from 0, of which one at least is above it, not {[*weights.values()]}")
    return {source: float(weight) for source, weight in weights.items() if weight}


def _refuse_other_vocabularies(files: list[IdFile]) -> None:
    for file in files:
        if not file.tokens:
            raise InputError(f"{file.path} holds no tokens")
    known = [(file, file._saved.vocabulary["fingerprint"]) for file in files if file._saved.vocabulary]
    for (first, fingerprint), (second, other) in pairwise(known):
        if fingerprint != other:
            raise InputError(
                f"{first.path} was encoded with the vocabulary {first.vocabulary}, and {second.path} with another, "
                f"{second.vocabulary}; pack them with the same one"
            )
