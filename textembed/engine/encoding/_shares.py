"""Encode one small block on several threads, where handing over the GIL would take longer than the work.

    text:  | documents of the caller's share | of a second share | of a third |

Each share has a helper, a thread that waits for it without sleeping for a short while after its last job. So a loop
over batches keeps its helpers awake, and nothing spins once the loop ends. The caller never waits for a helper to
come: it takes every share that is still on offer when its own is done.
"""

import os
from typing import Any

import cython
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.posix.time import CLOCK_MONOTONIC, clock_gettime, timespec
from cython.cimports.textembed.native._buffers import Buffer, Size, View
from cython.cimports.textembed.native._intrinsics import (
    ACQUIRE,
    RELAXED,
    RELEASE,
    atomic_load,
    atomic_store,
    compare_and_swap,
)

from textembed.support.workers import start, thread_count

# The fewest bytes in a share whose helper is awake, and in one whose helper has to be woken.
WORTH_OFFERING = cython.declare(cython.const[Size], 1 << 11)
WORTH_WAKING = cython.declare(cython.const[Size], 1 << 15)
MOST_SHARES = cython.declare(cython.const[Size], 8)
# In nanoseconds: how long a helper stays awake, and the most that a byte of usual text takes.
LINGER = cython.declare(cython.const[int64_t], 200_000)
SLOWEST = cython.declare(cython.const[int64_t], 10)

# Those that no caller holds. A fork has none of their helpers.
_idle = cython.declare(list, [])
os.register_at_fork(after_in_child=_idle.clear)
_last_start = cython.declare(int64_t, 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _now() -> int64_t:
    time = cython.declare(timespec)
    clock_gettime(CLOCK_MONOTONIC, cython.address(time))
    return time.tv_sec * 1_000_000_000 + time.tv_nsec


class Share:
    """A block's documents from `first` to `stop`. It holds all that they need, so a caller that fails can leave it."""

    def offer(self, out: Buffer, template: cython.bint) -> cython.int:
        out.size = 0
        self.encoder._begin(out, cython.cast(cython.pointer[int64_t], self.id_ends.data), template)
        self.encoder.document_number = self.first
        atomic_store(cython.address(self.state), OFFERED, RELEASE)
        if self.first and not self.has_helper:
            self.has_helper = True
            if not start(self.serve, 1):
                self.has_helper = False
        return 0

    def serve(self) -> None:
        """A helper's work."""
        try:
            with cython.nogil:
                deadline: int64_t = _now() + LINGER
                while _now() < deadline:
                    if self.encode_if_offered():
                        deadline = _now() + LINGER
                    else:
                        sched_yield()
        except BaseException as error:
            self.error = error
            atomic_store(cython.address(self.state), NOT_ON_OFFER, RELEASE)
        self.has_helper = False

    def encode_if_offered(self) -> cython.int:
        state: cython.pointer[uint64_t] = cython.address(self.state)
        if atomic_load(state, RELAXED) != OFFERED or not compare_and_swap(state, OFFERED, TAKEN):
            return 0
        ends = cython.cast(cython.pointer[int64_t], self.ends.data)
        self.encoder.documents(self.text.data, ends[self.stop - 1], ends, self.first, self.stop, False)
        self.encoder.leave_text()
        self.unknown = self.encoder._count_unknown()
        atomic_store(state, NOT_ON_OFFER, RELEASE)
        return 1

    def wait(self) -> cython.void:
        patience: int64_t = _now() + LINGER
        while atomic_load(cython.address(self.state), ACQUIRE) == TAKEN:
            # The helper may have lost its core.
            if _now() > patience:
                sched_yield()


@cython.cfunc
def _divide(text: View, ends: View) -> list[Share]:
    """Shares of about equal size, or none."""
    global _last_start
    now: int64_t = _now()
    is_loop: cython.bint = now - _last_start < LINGER + text.size * SLOWEST
    _last_start = now
    count: Size = min(text.size // (WORTH_OFFERING if is_loop else WORTH_WAKING), ends.size // 8, MOST_SHARES)
    if count < 2 or (count := min(count, thread_count(None))) < 2:
        return []
    text_ends = cython.cast(cython.pointer[int64_t], ends.data)
    if text_ends[ends.size // 8 - 1] != text.size:
        raise ValueError("only whole documents can be shared")
    shares: list[Share] = []
    first: Size = 0
    index: Size
    for index in range(ends.size // 8):
        is_last: cython.bint = index == ends.size // 8 - 1
        if is_last or (len(shares) + 1 < count and text_ends[index] * count >= text.size * (len(shares) + 1)):
            share: Share = _idle.pop() if _idle else Share()
            share.text, share.ends, share.first, share.stop = text, ends, first, index + 1
            shares.append(share)
            first = index + 1
    return shares


def encode_shared(
    encoders: Any, text: Buffer, ends: object, template: cython.bint, skip_unknown: cython.bint
) -> tuple[Buffer, Buffer, int] | None:
    """What `Encoder.encode_block` gives for whole documents, or None if they are not worth sharing."""
    held_ends: View = View(ends)
    shares: list[Share] = _divide(View(text), held_ends)
    if not shares:
        return None
    out, id_ends = Buffer(2 * text.size), Buffer(held_ends.size)
    memset(id_ends.data, 0, held_ends.size)
    id_ends.size = held_ends.size
    share: Share
    for share in shares:
        share.encoder, share.id_ends = encoders.take(), id_ends
        share.offer(share.encoder.own_out if share.first else out, template)
    unknown: Size = 0
    for share in shares:
        with cython.nogil:
            share.encode_if_offered()
            share.wait()
        if share.error is not None:
            raise share.error
        if share.first:
            out.append(share.encoder.own_out.data, share.encoder.own_out.size)
        share.encoder._end(skip_unknown)
        unknown += share.unknown
    share.encoder._sum_sizes(held_ends.size // 8)
    # Backwards, so that next time each thread has the share and the encoder that are in its cache.
    for share in reversed(shares):
        encoders.give_back(share.encoder, text.size)
        share.encoder = share.text = share.ends = share.id_ends = None
        _idle.append(share)
    return out, id_ends, unknown
