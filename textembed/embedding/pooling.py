"""One vector for each document: the mean of its tokens' rows, without markers and unknown tokens."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from textembed.corpus import Block
from textembed.corpus.provenance import Provenances, Tracer
from textembed.embedding.embedded import TILE_NUMBERS
from textembed.embedding.inputs import Documents, GivenIds, Ids, ids_or_corpus
from textembed.embedding.pooler import Pooler, StartEncoder
from textembed.embedding.tables import Floats, unit
from textembed.errors import UsageError, option
from textembed.ids.block import IdBlock
from textembed.ids.length_limit import LengthLimit, length_limit
from textembed.ids.stream import BlockEncoder, EncodeOptions, IdCounts
from textembed.support.workers import ordered_map


class TextBlock(NamedTuple):
    """A block of text with where its documents came from. `begun` has the earlier parts of its first document."""

    block: Block
    provenances: Provenances
    begun: list[memoryview]

    def text(self, document: int) -> str:
        ends = self.block.ends
        last_part = memoryview(self.block.text)[ends[document - 1] if document else 0 : ends[document]]
        return str(last_part if document else b"".join([*self.begun, last_part]), "utf-8")


class Vectors(NamedTuple):
    """The `rows` of some documents of one block, starting with its `first`. Given IDs have no `source`."""

    rows: Floats
    first: int
    source: TextBlock | None

    def fields(self) -> Iterator[dict[str, Any]]:
        for index in range(self.first, self.first + len(self.rows)):
            yield self.source.provenances[index].fields if self.source else {}


class _Tile(NamedTuple):
    """The `bounds` of some documents in a block's IDs. The last one may be `unfinished`."""

    ids: Ids
    bounds: NDArray[np.int64]
    unfinished: bool
    first: int
    source: TextBlock | None
    # Where the vectors go, if there is a place for them already.
    out: Floats | None


class Pooled:
    """Iterate once for the `(B, C)` means, some rows at a time. A document with no tokens gives zeros.

    `shape` and `counts` are complete once they have all been read.
    """

    def __init__(
        self,
        pooler: Pooler,
        documents: Documents,
        normalize: bool = False,
        keep: Iterable[str] = (),
        **options: Unpack[EncodeOptions],
    ) -> None:
        self.model = pooler.model
        self.counts = IdCounts()
        self.keep = (keep,) if isinstance(keep, str) else tuple(keep)
        self._normalize = bool(normalize) or pooler.normalize
        self._means = pooler.means[self._normalize]
        self._threads, self._progress = options.get("threads"), options.get("progress")
        self._started = False

        tokenizer = self.model.tokenizer
        source = ids_or_corpus(
            tokenizer, documents, **options | {"max_len": None, "truncate": False, "truncate_side": None}
        )
        self._source = source
        if options.get("chat"):
            raise UsageError(f"pooling takes texts, so it does not go with {option('chat')}")
        if self.keep and isinstance(source, GivenIds):
            raise UsageError(f"{option('keep')} copies a field of each record, and IDs have none")
        asked = options.get("max_len"), options.get("truncate", False), options.get("truncate_side")
        self._encoder = BlockEncoder(
            tokenizer, pooler.allow_special or options.get("allow_special", False), False, "skip"
        )
        if pooler.max_length and asked[0] is None and asked[2] is None:
            self._limit: LengthLimit | None = LengthLimit(pooler.max_length, "right", ((), ()))
            if pooler.max_characters:
                self._encoder = StartEncoder(tokenizer, pooler.max_characters, pooler.max_length)
        else:
            self._limit = length_limit(tokenizer, *asked, ((), ()))

    @property
    def shape(self) -> tuple[int, int]:
        return self.counts.documents, self.model.dim

    def __iter__(self) -> Iterator[Floats]:
        return (vectors.rows for vectors in self._vectors())

    def records(self) -> Iterator[tuple[dict[str, Any], Floats]]:
        """In place of iterating: each document's fields in `keep`, with its vector."""
        for vectors in self._vectors():
            yield from zip(vectors.fields(), vectors.rows, strict=True)

    def _array(self, count: int | None) -> Floats:
        """All the vectors. Given the `count` of a list of texts, they are written in place."""
        if count is None:
            return np.concatenate([np.empty((0, self.model.dim), np.float32), *self])
        out = np.empty((count, self.model.dim), np.float32)
        for _ in self._vectors(out):
            pass
        return out[: self.counts.documents]

    def _vectors(self, out: Floats | None = None, *, with_text: bool = False) -> Iterator[Vectors]:
        if self._started:
            raise UsageError("a stream of means can be read only once; call pool_stream again, or pool for an array")
        self._started = True
        # The sum and the weight so far of a document that is spread over blocks.
        total, weight = np.zeros(self.model.dim), 0.0
        for tile, rows, weights in ordered_map(self._average, self._tiles(out, with_text), self._threads):
            finished = len(rows) - tile.unfinished
            if finished and weight:
                mean = ((total + rows[0] * weights[0]) / (weight + weights[0])).astype(np.float32)
                rows[:1] = unit(mean[None]) if self._normalize else mean
                total, weight = np.zeros_like(total), 0.0
            if tile.unfinished:
                total, weight = total + rows[-1] * weights[-1], weight + weights[-1]
            if finished:
                yield Vectors(rows[:finished], tile.first, tile.source)

    def _average(self, tile: _Tile) -> tuple[_Tile, Floats, NDArray[np.float64]]:
        bounds, count = tile.bounds, len(tile.bounds) - 1
        rows = np.empty((count, self.model.dim), np.float32) if tile.out is None else tile.out
        weights = np.empty(count)
        try:
            self._means.fill(tile.ids[bounds[0] : bounds[-1]].astype(np.uint32), bounds - bounds[0], rows, weights)
        except IndexError as error:
            self.model.check_rows(error.args)
            raise
        return tile, rows, weights

    def _tiles(self, out: Floats | None, with_text: bool) -> Iterator[_Tile]:
        """A block of short documents would make a huge block of means, so it is divided."""
        counts, step = self.counts, max(TILE_NUMBERS // self.model.dim, 1)
        for block, source, is_averaged in self._blocks(out, with_text):
            counts.unknown += block.unknown
            if self._limit:
                locate = source.block.locate if source else lambda index: f"document {counts.documents + index + 1}"
                block = self._limit.apply(block, locate)
            ids, bounds = np.asarray(block.ids), np.concatenate([[0], block.ends], dtype=np.int64, casting="unsafe")
            for first in range(0, 0 if is_averaged else len(block.ends), step):
                edges, row = bounds[first : first + step + 1], counts.documents + first
                yield _Tile(ids, edges, False, first, source, None if out is None else out[row : row + len(edges) - 1])
            if block.unfinished:
                yield _Tile(ids, np.array([bounds[-1], len(ids)]), True, len(block.ends), source, None)
            counts.documents += len(block.ends)
            counts.tokens += len(ids)
        counts.truncated = self._limit.truncated if self._limit else 0
        if isinstance(self._encoder, StartEncoder):
            counts.truncated += sum(self._encoder.shortened)

    def _average_in_place(self, out: Floats | None, ids: IdBlock, block: Block) -> tuple[IdBlock, Block, bool]:
        """On the thread that encoded it, if a block of a list has only whole texts. Their lines are their numbers."""
        if out is None or block.continued or block.unfinished:
            return ids, block, False
        first, bounds = block.lines[0] - 1, np.concatenate([[0], ids.ends], dtype=np.int64)
        kept = ids
        if self._limit and np.diff(bounds).max() > self._limit.max_len:
            kept = LengthLimit(self._limit.max_len, self._limit.cut_side, ((), ())).apply(ids, block.locate)
            bounds[1:] = kept.ends
        self._average(_Tile(np.asarray(kept.ids), bounds, False, 0, None, out[first : first + len(ids.ends)]))
        return ids, block, True

    def _blocks(self, out: Floats | None, with_text: bool) -> Iterator[tuple[IdBlock, TextBlock | None, bool]]:
        if isinstance(self._source, GivenIds):
            before, after = self.model.tokenizer.markers
            yield from ((_without(block, before + after), None, False) for block in self._source)
            return
        tracer = Tracer(self._source, self.keep)
        begun: list[memoryview] = []
        work = partial(self._average_in_place, out)
        for ids, block, is_averaged in self._encoder.map(work, tracer.corpus, self._threads, self._progress):
            yield ids, TextBlock(block, tracer.trace(block), begun), is_averaged
            begun = [] if block.ends else begun
            if with_text and block.unfinished:
                begun.append(memoryview(block.text)[block.ends[-1] if block.ends else 0 :])
        tracer.finish()
        self.counts.skipped = self._source.skipped


def _without(block: IdBlock, markers: list[int]) -> IdBlock:
    ids = np.asarray(block.ids)
    places = np.flatnonzero(np.isin(ids, markers))
    ends = np.asarray(block.ends, np.longlong) - np.searchsorted(places, block.ends)
    return IdBlock(
        np.delete(ids, places).data,
        ends.astype(np.longlong).data,
        continued=block.continued,
        unfinished=block.unfinished,
    )
