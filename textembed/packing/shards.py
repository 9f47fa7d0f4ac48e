"""The second stage: decide where each shard starts and stops, and copy its IDs out of the runs."""

import json
import mmap
import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from textembed.corpus.parts import int64s
from textembed.ids._rows import shifted
from textembed.ids.block import as_ids
from textembed.ids.manifest import MASK_ENDING, WIDTHS, Checked, Shard
from textembed.ids.npy import npy_header
from textembed.packing._splits import part_of_masked
from textembed.packing.checksums import Chunk, fault_of, write_checked
from textembed.packing.layouts import Files, Layout
from textembed.packing.runs import RUN_SIZE, Run, lost_work
from textembed.packing.shuffling import Scratch, merged_ids
from textembed.packing.splits import Placed, Splitting
from textembed.support.outputs import Outputs

_COPIED_AT_ONCE = 1 << 17


class Position(NamedTuple):
    """A place in a split's stream: the tokens before it, and the documents that have ended."""

    tokens: int
    documents: int


class Order(NamedTuple):
    """One shard to write, and the runs that it draws on, each with its place in the split."""

    split: str
    stem: str
    start: Position
    stop: Position
    runs: list[tuple[Placed, Position]]


class Writing(NamedTuple):
    """What every task of the second stage needs."""

    splitting: Splitting
    layout: Layout
    stored_width: int
    has_mask: bool
    eot_id: int
    # Whether a shard must reach the disk before it is reported, because its runs will be deleted.
    durable: bool
    scratch: Scratch


class SplitStream:
    """One split's documents, end to end. `sizes` has the tokens and documents that each run gives it."""

    def __init__(
        self, splitting: Splitting, split: str, runs: Sequence[Placed], sizes: Sequence[tuple[int, int]]
    ) -> None:
        self.split = split
        self.runs = [placed for placed, size in zip(runs, sizes, strict=True) if any(size)]
        self.tokens = [0, *accumulate(size[0] for size in sizes if any(size))]
        self.documents = [0, *accumulate(size[1] for size in sizes if any(size))]
        self.has_val = splitting.held > 0
        self._ends = lru_cache(2)(lambda index: int64s(splitting.select(self.runs[index], split).ends))

    def orders(self, layout: Layout, limit: int | None) -> list[Order]:
        bounds, end = [Position(0, 0)], Position(self.tokens[-1], self.documents[-1])
        while limit and end.tokens - bounds[-1].tokens > limit:
            bound = self._next_bound(bounds[-1], limit, layout)
            if bound.tokens == end.tokens:
                break
            bounds.append(bound)
        return [
            Order(
                self.split, layout.stem(self.split, number if limit else None, self.has_val), *span, self._within(*span)
            )
            for number, span in enumerate(pairwise([*bounds, end]))
        ]

    def _next_bound(self, start: Position, limit: int, layout: Layout) -> Position:
        full = self._at(start.tokens + limit)
        last_end = self._end_of(full.documents - 1) if full.documents else 0
        if layout.divides != "any" and last_end > start.tokens:
            return Position(last_end, full.documents)
        return self._at(self._end_of(full.documents)) if layout.divides == "none" else full

    def _at(self, tokens: int) -> Position:
        index = bisect_right(self.tokens, tokens) - 1
        if index == len(self.runs):
            return Position(tokens, self.documents[-1])
        return Position(tokens, self.documents[index] + bisect_right(self._ends(index), tokens - self.tokens[index]))

    def _end_of(self, document: int) -> int:
        index = bisect_right(self.documents, document) - 1
        return self.tokens[index] + self._ends(index)[document - self.documents[index]]

    def _within(self, start: Position, stop: Position) -> list[tuple[Placed, Position]]:
        first = min(bisect_right(self.tokens, start.tokens), bisect_right(self.documents, start.documents)) - 1
        last = max(bisect_left(self.tokens, stop.tokens), bisect_left(self.documents, stop.documents))
        places = [(index, Position(self.tokens[index], self.documents[index])) for index in range(first, last)]
        return [
            (self.runs[index], place)
            for index, place in places
            if (place.tokens < stop.tokens and self.tokens[index + 1] > start.tokens)
            or max(place.documents, start.documents) < min(self.documents[index + 1], stop.documents)
        ]


def write_shard(writing: Writing, order: Order) -> Shard:
    """Write a shard's files into the work folder, unless an earlier run has."""
    work, layout = writing.splitting.work, writing.layout
    tokens, documents = order.stop.tokens - order.start.tokens, order.stop.documents - order.start.documents
    header, record = layout.header(tokens), work / f"{order.stem}.json"
    try:
        files = [Checked(*file) for file in json.loads(record.read_bytes())]
    except FileNotFoundError, ValueError, TypeError:
        files = []
    if not files or any(fault_of(work, file) for file in files):
        contents: Files = {
            layout.suffix: chain([header], _ids(writing, order, WIDTHS[layout.dtype])),
            ".offsets.npy": chain([npy_header("int64", (documents + 1,)), bytes(8)], _ends(writing, order)),
            **layout.companions(tokens, documents, lambda: _ends(writing, order)),
        }
        if writing.has_mask:
            contents[MASK_ENDING] = chain([npy_header("bool", (tokens,))], _ids(writing, order, 1))
        with Outputs(force=True) as outputs:
            files = [write_checked(outputs, work, order.stem + ending, chunks) for ending, chunks in contents.items()]
            outputs.open(record).write(json.dumps(files).encode())
    for name in [*(file.name for file in files), f"{order.stem}.json"] if writing.durable else ():
        with open(work / name, "r+b") as file:
            os.fsync(file.fileno())
    return Shard(order.split, tokens, documents, len(header), files)


def _ids(writing: Writing, order: Order, width: int) -> Iterator[Chunk]:
    """A `width` of 1 gives the loss mask in their place."""
    copied_width = writing.stored_width if writing.has_mask else width
    for placed, place in order.runs:
        selection = writing.splitting.select(placed, order.split)
        start, stop = max(order.start.tokens - place.tokens, 0), min(order.stop.tokens - place.tokens, selection.tokens)
        # A shuffled run may hold a whole book. Mapping it anew now and then lets go of what has been read.
        for first in range(start, stop, RUN_SIZE):
            ids = as_ids(_stored_ids(writing, placed.run), writing.stored_width)
            for at in range(first, min(first + RUN_SIZE, stop), _COPIED_AT_ONCE):
                chunk = selection.copy(ids, at, min(at + _COPIED_AT_ONCE, stop), copied_width, writing.eot_id)
                yield part_of_masked(chunk, width) if writing.has_mask else chunk


def _stored_ids(writing: Writing, run: Run) -> memoryview:
    work = writing.splitting.work
    if run.merge:
        return merged_ids(work, run, writing.stored_width, writing.scratch)
    try:
        with open(work / run.ids.name, "rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if run.tokens else b"")
    except FileNotFoundError:
        raise lost_work(work) from None


def _ends(writing: Writing, order: Order) -> Iterator[memoryview]:
    for placed, place in order.runs:
        ends = int64s(writing.splitting.select(placed, order.split).ends)
        ends = ends[max(order.start.documents - place.documents, 0) : order.stop.documents - place.documents]
        if ends:
            yield int64s(shifted(ends, place.tokens - order.start.tokens))
