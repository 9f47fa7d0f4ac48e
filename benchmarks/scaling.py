"""What would hold many cores back

The shares of a job's processor time that only one thread can spend at once: holding the GIL, finding the next block
("reading"), and writing the output. The first is sampled by a timer, and the others are timed, so Python's part in them
counts twice. The speed-up on 64 cores is an estimate, not a measurement. Its low end is Amdahl's law for their sum, and
its high end has them overlap, so that only the largest limits it. Both leave out memory bandwidth and the cost of
handing locks over. The job is 500 MB of C code with GPT-2.
"""

import ctypes
import os
import signal
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import Custom, Row, Settings, corpus, vocabulary
from textembed import Corpus, Tokenizer, count_tokens, write_ids
from textembed.ids.npy import NpyWriter

CORES = 64
MOST_SERIAL = 0.02
ROUNDS = 3
BATCH = "`encode_batch`"
# A handler written in Python would itself hold the GIL.
PROBE = """
#include <signal.h>
int PyGILState_Check(void);
long samples[2];
static void sample(int signal) { __atomic_fetch_add(samples + !!PyGILState_Check(), 1, __ATOMIC_RELAXED); }
void install(void) { sigaction(SIGPROF, &(struct sigaction){.sa_handler = sample, .sa_flags = SA_RESTART}, 0); }
"""


class Meter:
    """Processor seconds: in all, with the GIL, reading and writing."""

    def __init__(self, scratch: Path) -> None:
        compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC")).split()
        library = scratch / "probe.so"
        subprocess.run([*compiler, "-shared", "-fPIC", "-xc", "-", "-o", library], input=PROBE.encode(), check=True)
        probe = ctypes.CDLL(str(library))
        probe.install()
        self.samples = (ctypes.c_long * 2).in_dll(probe, "samples")
        self.samples[:] = 0, 0
        self.seconds = {"all": 0.0, "reading": 0.0, "writing": 0.0}

    def timed(self, name: str, function: Callable[..., object], *arguments: object) -> object:
        started = time.thread_time()
        result = function(*arguments)
        self.seconds[name] += time.thread_time() - started
        return result

    @contextmanager
    def running(self) -> Iterator[None]:
        parts, write = Corpus.parts, NpyWriter.write
        with (
            patch.object(Corpus, "parts", lambda *a: iter(partial(self.timed, "reading", next, parts(*a), None), None)),
            patch.object(NpyWriter, "write", lambda *a: self.timed("writing", write, *a)),
        ):
            started = time.process_time()
            signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
            try:
                yield
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
            self.seconds["all"] += time.process_time() - started


def shares(name: str, prepare: Callable[[], Callable[[Tokenizer], object]], scratch: Path) -> Iterator[Row]:
    job, meter = prepare(), Meter(scratch)
    for _ in range(ROUNDS):
        tokenizer = Tokenizer.load(vocabulary("gpt2.json"))
        tokenizer.encode_batch(["The imports are not measured."])
        (scratch / "ids.npy").unlink(missing_ok=True)
        with meter.running():
            job(tokenizer)
    found = {"GIL": meter.samples[1] / sum(meter.samples)}
    # Strings are drawn with the GIL, and have been counted there.
    if name != BATCH:
        found |= {part: meter.seconds[part] / meter.seconds["all"] for part in ("reading", "writing")}
    serial = sum(found.values())
    low, high = 1 / (serial + (1 - serial) / CORES), 1 / max(*found.values(), 1 / CORES)
    yield Row(
        name,
        f"{serial:.1%} serial",
        target=f"< {MOST_SERIAL:.0%}",
        met=serial < MOST_SERIAL,
        others=", ".join(f"{part} {share:.1%}" for part, share in found.items())
        + f"; estimate for {CORES} cores: {low:.0f}-{high:.0f}× one core",
    )


def jobs(settings: Settings) -> Iterator[Custom]:
    def batch() -> Callable[[Tokenizer], object]:
        texts = list(Corpus(corpus("code.jsonl")).documents())
        return lambda tokenizer: tokenizer.encode_batch(texts, threads=2)

    def file(name: str) -> Callable[[Tokenizer], object]:
        return partial(write_ids, corpus=corpus(name), path=settings.scratch / "ids.npy", threads=2, force=True)

    def count(name: str) -> Callable[[Tokenizer], object]:
        return partial(count_tokens, corpus=corpus(name), threads=2)

    prepared = {BATCH: batch}
    for name in "code.txt", "code.jsonl":
        prepared |= {f"{name} to .npy": partial(file, name), f"counting {name}": partial(count, name)}
    for name, prepare in prepared.items():
        yield Custom(name, partial(shares, name, prepare, settings.scratch))
