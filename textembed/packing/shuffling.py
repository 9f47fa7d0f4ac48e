"""Between the two stages: put the documents in a uniform random order, in little memory.

Each document draws a key from the seed and its number, and the runs are sorted by key:

    runs --sort each--> piles --merge each range of keys from all of them--> runs, in order

Files are only read in long ranges. With more piles than one merge takes, merging is repeated on narrower ranges.
The last merge is not written down: its IDs go straight into the shards.
Validation documents draw the highest keys, so they end up last.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from textembed.corpus import Progress
from textembed.ids.manifest import Checked
from textembed.native._buffers import zeroed_pages
from textembed.packing._draws import KEYS, shuffle_keys
from textembed.packing._piles import index_within, read_range
from textembed.packing._sorter import Sorter, index_of_run
from textembed.packing.checksums import write_checked
from textembed.packing.runs import RUN_SIZE, Run, discard, finish_run, finished_run, lost_work
from textembed.packing.splits import Placed, Splitting
from textembed.support.outputs import Outputs

# A merge of this many piles reads about 32 KiB from each. So 8 GiB of IDs take one round, and 4 TiB two.
MOST_MERGED = 512

Map = Callable[[Callable[[Any, Any], Run], Any, Sequence[Any]], Iterator[tuple[int, Run]]]


class Scratch(threading.local):
    """Memory that a thread uses for one pile after another. Fresh pages would cost more than filling them does."""

    _memory = memoryview(b"")

    def room_for(self, size: int) -> memoryview:
        if size > len(self._memory):
            self._memory = memoryview(zeroed_pages(size + size // 4))
        return self._memory[:size]

    def __reduce__(self) -> tuple[type["Scratch"], tuple[()]]:
        return Scratch, ()


class Round(NamedTuple):
    """What every task of one pass over the IDs needs. The last pass writes ordinary runs, and the others piles."""

    splitting: Splitting
    seed: int
    width: int
    # Whether IDs are deleted once they have been copied.
    frees: bool
    scratch: Scratch
    number: int
    is_last: bool


class Merge(NamedTuple):
    """The documents of some piles whose keys are in `low:high`."""

    number: int
    piles: list[str]
    low: int
    high: int


def shuffled(
    splitting: Splitting,
    runs: list[Placed],
    seed: int,
    width: int,
    frees: bool,
    map_tasks: Map,
    progress: Progress | None,
) -> list[Run]:
    """New runs of the same documents. `width` is the bytes in an ID."""
    total = sum(placed.run.ids.size for placed in runs)

    def run_round(work: Callable[[Round, Any], Run], shared: Round, tasks: Sequence[Any]) -> list[Run]:
        results, done = {}, 0
        for index, run in map_tasks(work, shared, tasks):
            results[index], done = run, done + run.ids.size
            if progress:
                progress(done, total)
        return [results[index] for index in range(len(tasks))]

    shared = Round(splitting, seed % (1 << 64), width, frees, Scratch(), 0, len(runs) == 1)
    piles, bounds = run_round(_sort, shared, runs), [0, KEYS]
    while not shared.is_last:
        merges, bounds = _plan([pile.name for pile in piles], bounds)
        shared = shared._replace(number=shared.number + 1, is_last=len(merges) == len(bounds) - 1)
        used, piles = piles, run_round(_merge, shared, merges)
        for pile in used if frees and not shared.is_last else ():
            discard(splitting.work, pile)
    return piles


def _plan(piles: list[str], bounds: list[int]) -> tuple[list[Merge], list[int]]:
    """Each range of keys has as many piles as the next. Divide it, so that the new piles are as large as the old."""
    count, remaining = len(piles) // (len(bounds) - 1), iter(piles)
    parts = min(count, MOST_MERGED)
    merges: list[Merge] = []
    narrower = [0]
    for start, stop in pairwise(bounds):
        own = list(islice(remaining, count))
        for part in range(1, parts + 1):
            narrower.append(start + (stop - start) * part // parts)
            for first in range(0, count, MOST_MERGED):
                merges.append(Merge(len(merges), own[first : first + MOST_MERGED], *narrower[-2:]))
    return merges, narrower


def _sort(shared: Round, placed: Placed) -> Run:
    splitting, run = shared.splitting, placed.run
    name = f"sorted-{run.name}"
    if done := finished_run(splitting.work, name):
        return done
    boundary = KEYS * (splitting.documents - splitting.held) // splitting.documents
    keys = shuffle_keys(placed.first, splitting.held_flags(placed), boundary, shared.seed)
    index = index_of_run(keys, (splitting.work / run.ends.name).read_bytes(), run.tokens)
    # An unsorted run is read whole.
    pile = _write(shared, name, Sorter([(index, 0)], 0, KEYS, shared.width), [run.name], run.tokens)
    if shared.frees:
        discard(splitting.work, run)
    return pile


def _merge(shared: Round, merge: Merge) -> Run:
    work, name = shared.splitting.work, f"merged-{shared.number}-{merge.number}"
    if done := finished_run(work, name):
        return done
    sorter, at_once = _sorter(work, merge, shared.width), 2 * RUN_SIZE // shared.width
    # IDs that are too many to hold, as those of a book may be, get a file after all.
    return _write(
        shared, name, sorter, merge.piles, at_once, merge if shared.is_last and sorter.tokens <= at_once else ()
    )


def merged_ids(work: Path, run: Run, width: int, scratch: Scratch) -> memoryview:
    """The IDs of a run that has no file. They last until this thread uses `scratch` again."""
    merge, done = Merge(*run.merge), 0
    room = scratch.room_for(2 * run.ids.size)
    ids, rest = room[: run.ids.size], room[run.ids.size :]
    for chunk in _chunks(work, _sorter(work, merge, width), merge.piles, width, run.tokens, lambda size: rest[:size]):
        ids[done : (done := done + len(chunk))] = chunk
    return ids


def _sorter(work: Path, merge: Merge, width: int) -> Sorter:
    try:
        sources = [index_within(os.fsencode(f"{work}/{pile}.ends"), merge.low, merge.high) for pile in merge.piles]
    except FileNotFoundError:
        raise lost_work(work) from None
    return Sorter(sources, merge.low, merge.high, width)


def _chunks(
    work: Path, sorter: Sorter, sources: list[str], width: int, at_once: int, room_for: Callable[[int], memoryview]
) -> Iterator[memoryview]:
    def read(source: int, start: int, room: memoryview) -> None:
        try:
            read_range(os.fsencode(f"{work}/{sources[source]}.ids"), start * width, room)
        except FileNotFoundError:
            raise lost_work(work) from None

    while sorter.load(read, at_once, room_for):
        while chunk := sorter.take():
            yield memoryview(chunk)


def _write(
    shared: Round, name: str, sorter: Sorter, sources: list[str], at_once: int, later: Sequence[Any] = ()
) -> Run:
    """A pile is stored as a run is, with its index in place of the documents' ends. `later` is a merge to put off."""
    work, width = shared.splitting.work, shared.width
    with Outputs(force=True) as outputs:
        ids = Checked(f"{name}.ids", sorter.tokens * width, "")
        if not later:
            chunks = _chunks(work, sorter, sources, width, at_once, shared.scratch.room_for)
            ids = write_checked(outputs, work, ids.name, chunks)
        ends = write_checked(outputs, work, f"{name}.ends", [sorter.index(shared.is_last)])
        return finish_run(outputs, work, Run(name, ids, ends, sorter.tokens, sorter.documents, merge=later))
