"""The two things that can be timed: a whole process, and a call in this one."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.harness.places import CHECKOUT, PEERS_PYTHON

LAUNCHER = Path(__file__).with_name("launcher.py")

# Reduces what a contender made (a process's folder, a call's return value) to something that `==` compares.
Digest = Callable[[Any], object]


class RunError(Exception):
    """A contender refused its job, or crashed."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    # Of the whole run, also where `seconds` is only a part of it.
    wall_seconds: float
    cpu_seconds: float
    megabytes: float | None = None
    result: object = None


@dataclass(frozen=True)
class Process:
    """A command. Each run starts in a new folder, so outputs can have relative names; it prints to `stdout` there.

    A `self_timed` command gives its own time, in seconds, as its last line on stderr. `cores` limits it to that
    many, where the system can.
    """

    command: Sequence[object]
    stdin: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    self_timed: bool = False
    cores: int | None = None

    def run(self, timeout: float, digest: Digest | None = None) -> Measurement:
        with tempfile.TemporaryDirectory(prefix="textembed-run-") as scratch:
            folder, report = Path(scratch, "run"), Path(scratch, "report")
            folder.mkdir()
            last_line = self._launch(folder, report, timeout).strip().rpartition("\n")[2]
            if not report.exists():
                raise RunError(last_line)
            code, wall_seconds, cpu_seconds, peak_bytes = map(float, report.read_text().split())
            if code:
                raise RunError(last_line or f"exit code {code:.0f}")
            seconds = float(last_line) if self.self_timed else wall_seconds
            return Measurement(seconds, wall_seconds, cpu_seconds, peak_bytes / 1e6, digest(folder) if digest else None)

    def _launch(self, folder: Path, report: Path, timeout: float) -> str:
        with open(self.stdin or os.devnull, "rb") as stdin, open(folder / "stdout", "wb") as stdout:
            launcher = subprocess.Popen(
                [sys.executable, "-I", "-S", LAUNCHER, report, str(self.cores or 0), *map(str, self.command)],
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                cwd=folder,
                env={**os.environ, **self.env},
                process_group=0,
            )
        with launcher:
            try:
                return launcher.communicate(timeout=timeout)[1].decode(errors="replace")
            except subprocess.TimeoutExpired:
                raise TimeoutError from None
            finally:
                if launcher.poll() is None:
                    os.killpg(launcher.pid, signal.SIGKILL)


@dataclass(frozen=True)
class Call:
    """A function, timed over `loops` calls. It cannot be stopped, and its memory is not measured.

    With `setup`, which runs once and untimed when the job is first measured, the call is `function(setup())`.
    """

    function: Callable[..., object]
    setup: Callable[[], object] | None = None
    loops: int = 1

    @cached_property
    def _arguments(self) -> tuple[object, ...]:
        return (self.setup(),) if self.setup else ()

    def run(self, timeout: float, digest: Digest | None = None) -> Measurement:
        try:
            function, arguments = self.function, self._arguments
            started, cpu_started = time.perf_counter(), time.process_time()
            for _ in range(self.loops):
                made = function(*arguments)
            seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        except Exception as error:
            raise RunError(f"{type(error).__name__}: {error}") from error
        return Measurement(
            seconds / self.loops, seconds, cpu_seconds / self.loops, None, digest(made) if digest else None
        )


def textembed(*arguments: object, **options: Any) -> Process:
    """Our command line."""
    return Process([Path(sys.executable).with_name("textembed"), *arguments], **options)


def python(*arguments: object, **options: Any) -> Process:
    """This environment's Python."""
    return Process([sys.executable, *arguments], **options)


def peer(*arguments: object, interpreter: Path | str = PEERS_PYTHON, **options: Any) -> Process:
    """A job of peers.py, by default in the peers' environment."""
    # -P keeps the suites beside the script from shadowing a library of the same name.
    return Process([interpreter, "-P", CHECKOUT / "benchmarks" / "peers.py", *arguments], **options)
