"""Standard output and error, and the one place that decides what a closed pipe skips.

When the reader leaves, as `head` does, what is printed afterwards is dropped and the command goes on, so its files
and its exit status are those of any other run. Only a block under `only_printing` is cut short.
"""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from textembed.support.files import Blocking

BUFFER_SIZE = 1 << 16


class ReaderLeft(BaseException):
    """Ends a block under `only_printing`. It is no error, so no handler of errors should catch it."""


class _Pipe(Blocking):
    ends_block = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            if self.ends_block:
                raise ReaderLeft from None
            return memoryview(data).nbytes


def open_streams() -> None:
    """Make both streams UTF-8 under any locale, and buffer stdout even under PYTHONUNBUFFERED."""
    sys.stdout = sys.stdout and _reopened(sys.stdout, "surrogateescape", by_line=sys.stdout.isatty())
    sys.stderr = sys.stderr and _reopened(sys.stderr, "backslashreplace", by_line=True)


def _reopened(stream: TextIO, errors: str, *, by_line: bool) -> TextIO:
    pipe = _Pipe(open(stream.fileno(), "wb", 0, closefd=False))  # noqa: SIM115
    return io.TextIOWrapper(io.BufferedWriter(pipe, BUFFER_SIZE), "utf-8", errors, "\n", line_buffering=by_line)


@contextmanager
def only_printing() -> Iterator[None]:
    """Marks work that does nothing but print a stream, which may be endless. A closed pipe skips the rest of it."""
    pipe = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if not isinstance(pipe, _Pipe):
        yield
        return
    pipe.ends_block = True
    try:
        with suppress(ReaderLeft):
            yield
    finally:
        pipe.ends_block = False
