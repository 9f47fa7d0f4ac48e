"""Know the files that a run reads, so that it never writes over one, or takes a changing one for whole.

A run is one command, or one call of a `tracked` function. Readers report each file with `note_input`, and writers
with `note_output`; whichever of the two comes second refuses. Files are compared by device and inode, so links and
other spellings of a path make no difference.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import BinaryIO, Literal

from textembed.errors import InputError, UsageError

Identity = tuple[int, int]
# A corpus or a list is "text". A "mapped" file is read for as long as the run lasts, and a "loaded" one at its start.
Kind = Literal["text", "loaded", "mapped"]
# For each file: its absolute path, its kind, and its `version` when it was opened.
Inputs = dict[Identity, tuple[str, Kind, tuple[int, int]]]


class _Run:
    def __init__(self, outer: _Run | None) -> None:
        self.inputs: Inputs = {}
        self.runs: list[_Run] = [self, *(outer.runs if outer else ())]
        self.outputs: dict[Identity, str] = outer.outputs if outer else {}
        self.written: set[str] = outer.written if outer else set()


_current: ContextVar[_Run | None] = ContextVar("run", default=None)


def identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def version(status: os.stat_result) -> tuple[int, int]:
    """Changes when the file's content does. Pipes, and the files of /proc, have no size, and so never change."""
    return (status.st_size, status.st_mtime_ns) if status.st_size and stat.S_ISREG(status.st_mode) else (0, 0)


def changed(name: object) -> InputError:
    return InputError(f"{name} changed while it was being read; run again when nothing else writes to it")


def redirected_files() -> Iterator[Identity]:
    """Where `>` and `2>` lead. Reading such a file would make it grow without end."""
    for descriptor in 1, 2:
        with suppress(OSError):
            if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
                yield identity(status)


def both_input_and_output(name: object) -> UsageError:
    return UsageError(f"{name} is both an input and where the output goes; write or redirect the output elsewhere")


@contextmanager
def one_run() -> Iterator[Inputs]:
    """Collect the files that are read in the `with` block. They count for a run around this one too."""
    outer = _current.get()
    run = _Run(outer)
    if outer is None:
        run.outputs = dict.fromkeys(redirected_files(), "")
    token = _current.set(run)
    try:
        yield run.inputs
    finally:
        _current.reset(token)
        if outer:
            outer.inputs.update(run.inputs)


def tracked[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make each call a run. The files behind its arguments are its inputs, and its result remembers them all."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with one_run() as inputs:
            for argument in (*arguments, *keywords.values()):
                inputs.update(_inputs_of(argument))
            result = function(*arguments, **keywords)
        made = arguments[0] if function.__name__ == "__init__" else result
        if inputs and hasattr(made, "__dict__"):
            vars(made)["_inputs"] = inputs
        return result

    return call


@contextmanager
def saving(made: object) -> Iterator[None]:
    """A run that saves `made`. That may replace the files that it was loaded from, but no text that it learned from."""
    with one_run() as inputs:
        inputs.update((key, known) for key, known in _inputs_of(made).items() if known[1] == "text")
        yield


def _inputs_of(made: object) -> Inputs:
    inputs: Inputs = getattr(made, "__dict__", {}).get("_inputs", {})
    return inputs


def note_input(path: str | os.PathLike[str], status: os.stat_result, kind: Kind = "loaded") -> tuple[int, int] | None:
    """Report a file that is about to be read. Gives its `version`, or None for a pipe or a device."""
    if not stat.S_ISREG(status.st_mode):
        return None
    opened = version(status)
    if run := _current.get():
        key, name = identity(status), os.fspath(path)
        if key in run.outputs and (not (output := run.outputs[key]) or _identity_at(output) == key):
            raise both_input_and_output(output or path)
        run.inputs[key] = name if name.startswith("/") else os.path.abspath(name), kind, opened
    return opened


@contextmanager
def open_input(path: str | os.PathLike[str], kind: Kind = "loaded") -> Iterator[BinaryIO]:
    """Open a file as an input of the run. It is an error if it has changed by the end of the `with` block."""
    with open(path, "rb") as file:
        note_input(path, status := os.fstat(file.fileno()), kind)
        yield file
        if version(os.fstat(file.fileno())) != version(status):
            raise changed(path)


def note_output(path: str | os.PathLike[str]) -> None:
    """Report a file that will be replaced."""
    if (run := _current.get()) and (key := _identity_at(path)):
        if is_input(path):
            raise both_input_and_output(path)
        run.outputs[key] = os.fspath(path)


def note_written(*paths: os.PathLike[str]) -> None:
    """Report files and folders that the run has made, by their real paths."""
    if run := _current.get():
        run.written.update(map(os.fspath, paths))


def is_written(path: str | os.PathLike[str]) -> bool:
    return (run := _current.get()) is not None and os.path.realpath(path) in run.written


def is_input(path: str | os.PathLike[str]) -> bool:
    run, key = _current.get(), _identity_at(path)
    if run is None or key is None:
        return False
    # The inode of a deleted input may since have been given to another file.
    return any(key in each.inputs and _identity_at(each.inputs[key][0]) == key for each in run.runs)


def check_mapped_inputs() -> None:
    """Fail if a memory-mapped input has been rewritten in place. One that was replaced is still read as it was."""
    for each in run.runs if (run := _current.get()) else ():
        for key, (path, kind, opened) in each.inputs.items():
            if kind == "mapped":
                with suppress(OSError):
                    if identity(status := os.stat(path)) == key and version(status) != opened:
                        raise changed(path)


def _identity_at(path: str | os.PathLike[str]) -> Identity | None:
    try:
        return identity(os.stat(path))
    except OSError, ValueError:
        return None
