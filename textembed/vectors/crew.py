"""Threads that wait for short jobs. Starting one takes about as long as building a small X."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """One pool to a process, since a fork has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "textembed")


def share(run: Callable[[], object], threads: int) -> None:
    """Call `run` here and on up to `threads - 1` helpers. It must take from a common store until all is done."""
    calls = [_helpers(os.getpid()).submit(run) for _ in range(threads - 1)]
    try:
        run()
    finally:
        for call in calls:
            if not call.cancel():
                call.result()
