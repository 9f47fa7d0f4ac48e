"""Between the two stages: put the documents in a uniform random order, in little memory.

Each document draws a key from the seed and its number, and the runs are sorted by key:

    runs --sort each--> piles --merge each range of keys from all of them--> runs, in order

Files are only read in long ranges. With more piles than one merge takes, merging is repeated on narrower ranges.
Validation documents draw the highest keys, so they end up last.
"""

import mmap
import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any, NamedTuple

from textembed.corpus import Progress
from textembed.packing._draws import KEYS, shuffle_keys
from textembed.packing._sorter import Sorter, index_of_run
from textembed.packing.checksums import CheckedWriter, write_checked
from textembed.packing.runs import RUN_SIZE, Run, finish_run, finished_run, lost_work
from textembed.packing.splits import Placed, Splitting
from textembed.support.outputs import Outputs

# A merge of this many piles reads about 32 KiB from each. So 8 GiB of IDs take one round, and 4 TiB two.
MOST_MERGED = 512

Map = Callable[[Callable[[Any, Any], Run], Any, Sequence[Any]], Iterator[tuple[int, Run]]]


class Round(NamedTuple):
    """What every task of one pass over the IDs needs. The last pass writes ordinary runs, and the others piles."""

    splitting: Splitting
    seed: int
    width: int
    number: int
    is_last: bool


class Merge(NamedTuple):
    """The documents of some piles whose keys are in `low:high`."""

    number: int
    piles: list[str]
    low: int
    high: int


def shuffled(
    splitting: Splitting, runs: list[Placed], seed: int, width: int, map_tasks: Map, progress: Progress | None
) -> list[Run]:
    """New runs of the same documents. The old stay, so that a later attempt can redo whatever a crash loses."""
    total = sum(placed.run.ids.size for placed in runs)

    def run_round(work: Callable[[Round, Any], Run], shared: Round, tasks: Sequence[Any]) -> list[Run]:
        results, done = {}, 0
        for index, run in map_tasks(work, shared, tasks):
            results[index], done = run, done + run.ids.size
            if progress:
                progress(done, total)
        return [results[index] for index in range(len(tasks))]

    shared = Round(splitting, seed % (1 << 64), width, 0, len(runs) == 1)
    piles, bounds = run_round(_sort, shared, runs), [0, KEYS]
    while not shared.is_last:
        merges, bounds = _plan([pile.name for pile in piles], bounds)
        shared = shared._replace(number=shared.number + 1, is_last=len(merges) == len(bounds) - 1)
        used, piles = piles, run_round(_merge, shared, merges)
        for pile in used:
            for name in f"{pile.name}.json", pile.ids.name, pile.ends.name:
                (splitting.work / name).unlink(missing_ok=True)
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
    return _write(shared, name, Sorter([(index, 0)], 0, KEYS, shared.width), [run.name], run.tokens)


def _merge(shared: Round, merge: Merge) -> Run:
    work, name = shared.splitting.work, f"merged-{shared.number}-{merge.number}"
    if done := finished_run(work, name):
        return done
    sources = [_index_within(f"{work}/{pile}.ends", merge.low, merge.high) for pile in merge.piles]
    sorter = Sorter(sources, merge.low, merge.high, shared.width)
    return _write(shared, name, sorter, merge.piles, 2 * RUN_SIZE // shared.width)


def _index_within(path: str, low: int, high: int) -> tuple[object, int]:
    """The entries of a pile's index that have these keys, and where the IDs of the first start."""
    with open(path, "rb", 0) as file:
        size = os.fstat(file.fileno()).st_size
        index = memoryview(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) if size else b"").cast("q")
    first, stop = (bisect_left(index[::2], 2 * key) for key in (low, high))
    return bytes(index[2 * first : 2 * stop]), index[2 * first - 1] if first else 0


def _write(shared: Round, name: str, sorter: Sorter, sources: list[str], at_once: int) -> Run:
    """A pile is stored as a run is, with its index in place of the documents' ends."""
    work, width = shared.splitting.work, shared.width

    def read(source: int, start: int, room: memoryview) -> None:
        with suppress(FileNotFoundError), open(f"{work}/{sources[source]}.ids", "rb") as file:
            file.seek(start * width)
            if file.readinto(room) == len(room):
                return
        raise lost_work(work)

    with Outputs(force=True) as outputs:
        ids = CheckedWriter(outputs, work, f"{name}.ids")
        while sorter.load(read, at_once):
            while chunk := sorter.take():
                ids.write(chunk)
        ends = write_checked(outputs, work, f"{name}.ends", [sorter.index(shared.is_last)])
        return finish_run(outputs, work, Run(name, ids.checked(), ends, sorter.tokens, sorter.documents))
