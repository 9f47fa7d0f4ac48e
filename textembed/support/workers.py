"""The library's threads, and `ordered_map`, which runs a function over a stream on them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from textembed.errors import UsageError

if TYPE_CHECKING:
    from queue import SimpleQueue

# What a thread is to call, and where it then says that it is done.
_Job = tuple[Callable[[], object], "SimpleQueue[None]"]

# Results that may wait, per thread: enough to ride out one slow item, few enough to bound memory.
LEAD = 3
# No item is drawn while those in hand hold more bytes than this, so that huge ones take turns.
MOST_IN_HAND = 1 << 25

# Threads wait here between jobs, because waking one is far quicker than starting one. A fork has none of them.
_idle: list["SimpleQueue[_Job]"] = []
os.register_at_fork(after_in_child=_idle.clear)


def thread_count(threads: int | None) -> int:
    """`threads`, or the number of cores that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise UsageError(f"the number of threads must be at least 1, not {threads}")
    return threads


def start(run: Callable[[], object], count: int) -> list["SimpleQueue[None]"]:
    """Call `run` on `count` other threads, or on as many as the system allows. Each one's `get` waits for its end."""
    from queue import SimpleQueue

    ends: list[SimpleQueue[None]] = []
    with suppress(RuntimeError):
        while len(ends) < count:
            try:
                jobs = _idle.pop()
            except IndexError:
                jobs = SimpleQueue()
                # A daemon, because it may be waiting on a pipe when an error ends the program.
                threading.Thread(target=_serve, args=(jobs,), name="textembed", daemon=True).start()
            ends.append(SimpleQueue())
            jobs.put((run, ends[-1]))
    return ends


def _serve(jobs: "SimpleQueue[_Job]") -> None:
    while True:
        run, end = jobs.get()
        with suppress(MemoryError):
            run()
        del run  # and with it all the memory that it holds
        _idle.append(jobs)
        end.put(None)


def ordered_map[Item, Result](
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    *,
    are_many: bool = False,
    size_of: Callable[[Item], int] | None = None,
) -> Generator[Result]:
    """Like `map`. The thread that draws an item also works on it, while the item is still in its cache.

    An error, in `items` or in `work`, is raised at its place in the order. Unless the items `are_many`, the first is
    done on the calling thread, so a small input starts none. `size_of` gives the bytes of items that may be huge.
    """
    count = thread_count(threads)
    stream = iter(items)
    yield from map(work, stream if count == 1 else islice(stream, not are_many))
    if following := list(islice(stream, 1)):
        yield from _Team(work, chain(following, stream), count, size_of).results()


class _Outcome[Result]:
    result: Result

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self.is_last = False
        self.size = 0
        self.pending = threading.Lock()
        self.pending.acquire()


class _Team[Item, Result]:
    def __init__(
        self, work: Callable[[Item], Result], items: Iterable[Item], count: int, size_of: Callable[[Item], int] | None
    ) -> None:
        from queue import SimpleQueue

        self.work = work
        self.items = iter(items)
        self.count = count
        self.size_of = size_of
        self.in_hand = 0
        self.in_hand_changed = threading.Condition()
        self.drawing = threading.Lock()
        # Holds an item for each result that may yet be made. A Semaphore is written in Python, and far slower.
        self.room: SimpleQueue[bool] = SimpleQueue()
        self.make_room(LEAD * count)
        # The last outcome always belongs to the item that is drawn next.
        self.outcomes: deque[_Outcome[Result]] = deque([_Outcome()])
        self.finished = False

    def results(self) -> Generator[Result]:
        if not (ends := start(self.serve, self.count)):
            yield from map(self.work, self.items)
            return
        try:
            while True:
                self.outcomes[0].pending.acquire()
                outcome = self.outcomes.popleft()
                if outcome.is_last:
                    break
                if outcome.error:
                    raise outcome.error
                self.room.put(True)
                yield outcome.result
                if outcome.size:
                    self.hold(-outcome.size)
        finally:
            self.finished = True
            self.make_room(self.count)
            self.hold(0)
        # So that all that the work held is freed by the time that the caller goes on.
        for end in ends:
            end.get()

    def serve(self) -> None:
        while self.room.get():
            with self.drawing:
                if self.in_hand > MOST_IN_HAND:
                    with self.in_hand_changed:
                        self.in_hand_changed.wait_for(lambda: self.in_hand <= MOST_IN_HAND or self.finished)
                if self.finished:
                    return
                outcome = self.outcomes[-1]
                self.outcomes.append(_Outcome())
                drawn = self.attempt(outcome, list, islice(self.items, 1))
                self.finished |= not drawn
                if drawn and self.size_of and (size := self.size_of(drawn[0])):
                    outcome.size = size
                    self.hold(size)
            if drawn:
                outcome.result = self.attempt(outcome, self.work, drawn.pop())
            else:
                outcome.is_last = outcome.error is None
            outcome.pending.release()

    def make_room(self, count: int) -> None:
        for _ in range(count):
            self.room.put(True)

    def hold(self, size: int) -> None:
        with self.in_hand_changed:
            self.in_hand += size
            self.in_hand_changed.notify_all()

    def attempt(self, outcome: _Outcome[Result], function: Callable[[Any], Any], argument: object) -> Any:
        try:
            return function(argument)
        except BaseException as error:
            outcome.error = error
            self.finished = True
            return None
