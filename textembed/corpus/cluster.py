"""Run tasks on a Dask cluster."""

import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, Self

import textembed
from textembed import errors
from textembed.corpus import Corpus
from textembed.errors import TextembedError, UsageError, option
from textembed.support.files import without_secrets
from textembed.support.workers import start

# Enough to keep thousands of cores busy, without filling the scheduler's memory.
_IN_FLIGHT = 8192
_WATCH_SECONDS = 5


def require_files(corpus: Corpus) -> None:
    if corpus.size is None:
        raise UsageError("a cluster's workers cannot read a pipe or texts in memory; save the input as files")


class Cluster:
    """A connection to the scheduler at `address`. Its workers must see the same files under the same paths."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._name = without_secrets(address)
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        try:
            from distributed import Client
        except ImportError:
            raise UsageError(f'{option("scheduler")} needs Dask: in the clone, run pip install ".[cluster]"') from None
        try:
            self._client: Any = Client(self._address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"no Dask scheduler answers at {self._name}; "
                f"start one with `dask scheduler` ({without_secrets(str(error))})"
            ) from None
        start(partial(self._watch_workers, self._has_workers(True)), 1)
        return self

    def _has_workers(self, had_workers: bool) -> bool:
        if not (workers := self._client.nthreads()) and had_workers and not self._closed.is_set():
            warnings.warn(
                f"waiting for a worker, as the scheduler has none; start one with `dask worker {self._name}`",
                stacklevel=2,
            )
        return bool(workers)

    def _watch_workers(self, has_workers: bool) -> None:
        # A scheduler that has gone is reported by `map`.
        with suppress(Exception):
            while not self._closed.wait(_WATCH_SECONDS):
                has_workers = self._has_workers(has_workers)

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._client.close()

    def map[Shared, Item, Result](
        self, work: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        """Each item's index and result, as they finish. `shared` reaches each worker once.

        The work of a worker that dies is done again by another, so doing an item twice must be harmless.
        """
        from concurrent.futures import CancelledError

        from distributed import KilledWorker, as_completed

        client = self._client
        # A task and not scattered data, which would be lost with the worker that held it.
        common = client.submit(_unpack, textembed.__version__, pickle.dumps(shared), pure=False)
        waiting, running = enumerate(items), as_completed(loop=client.loop)
        indices: dict[str, int] = {}
        try:
            while True:
                for index, item in islice(waiting, _IN_FLIGHT - len(indices)):
                    future = client.submit(_run, errors.flags, work, common, item, pure=False, priority=-index)
                    indices[future.key] = index
                    running.add(future)
                if not indices:
                    return
                future = next(running)
                result = future.result()
                index = indices.pop(future.key)
                future.release()
                yield index, result
        except (CancelledError, KilledWorker, ConnectionError, ImportError) as error:
            raise TextembedError(
                f"the cluster at {self._name} failed: {str(error).partition(chr(10))[0][:200]}; "
                "check that its scheduler runs, and that its workers have textembed and enough memory"
            ) from None


def _run[Shared, Item, Result](
    flags: Mapping[str, str] | None, work: Callable[[Shared, Item], Result], shared: Shared, item: Item
) -> Result:
    """A worker's messages name options as its client's do."""
    errors.flags = flags
    return work(shared, item)


def _unpack(version: str, shared: bytes) -> object:
    if version != textembed.__version__:
        raise UsageError(f"a worker has textembed {textembed.__version__}, not {version}; install the same everywhere")
    return pickle.loads(shared)
