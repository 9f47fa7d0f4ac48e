"""Threads that wait for short jobs. Starting one, or even a future's bookkeeping, takes much of a small X's time."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from queue import SimpleQueue

Job = Callable[[], object]


def share(run: Job, threads: int) -> None:
    """Call `run` here and on `threads - 1` helpers, who may come late or not at all.

    So it must take its work from a common store, and return only once all of it is done, by whomever.
    """
    # The system may let no more threads start.
    with suppress(RuntimeError):
        for number in range(threads - 1):
            _helper(os.getpid(), number).put(run)
    run()


@cache
def _helper(process: int, number: int) -> SimpleQueue[Job]:
    """Each process has its own, since a fork has none of its parent's threads."""
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_serve, args=(jobs,), name="textembed", daemon=True).start()
    return jobs


def _serve(jobs: SimpleQueue[Job]) -> None:
    while True:
        with suppress(MemoryError):
            jobs.get()()
