"""Data to stdout and messages to stderr, without Rich."""

import contextlib
import io
import os
import sys
from collections.abc import Callable, Iterable
from functools import cache
from typing import Literal, TextIO

from textembed.errors import OutputError
from textembed.visible import visible

Format = Literal["table", "plain", "json", "jsonl"]
AskedFormat = Format | Literal["ids"] | None

BUFFER_SIZE = 1 << 16


def open_streams() -> None:
    """Make both streams UTF-8 under any locale, and buffer stdout even under PYTHONUNBUFFERED."""
    if sys.stdout is not None:
        sys.stdout = open(sys.stdout.fileno(), "w", BUFFER_SIZE, "utf-8", "surrogateescape", "\n", closefd=False)  # noqa: SIM115
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def stdout() -> TextIO:
    if sys.stdout is None:
        raise OutputError("standard output is closed")
    return sys.stdout


def choose_format(asked: AskedFormat) -> Format:
    """What `--format` asks for; without it, a table on a terminal and plain data in a pipe."""
    if asked is None:
        return "table" if stdout().isatty() else "plain"
    return "plain" if asked == "ids" else asked


def is_styled(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def write(data: str | bytes | memoryview) -> None:
    """Write exactly this to stdout."""
    stdout().buffer.write(data.encode("utf-8", "surrogateescape") if isinstance(data, str) else data)


def write_json(value: object) -> None:
    """Write one line of JSON. Bytes become text, with U+FFFD where they are not whole characters."""
    write(_as_json(value) + b"\n")


def write_records(records: Iterable[object], format: Format) -> None:
    """Stream records as one JSON list, or for any other format as a line of JSON each."""
    write_encoded(map(_as_json, records), format)


def write_encoded(records: Iterable[bytes], format: Format) -> None:
    """As `write_records`, for records that are JSON already."""
    if format != "json":
        stdout().buffer.writelines(record + b"\n" for record in records)
        return
    lead = b"["
    for record in records:
        write(lead + record)
        lead = b",\n "
    write(b"[]\n" if lead == b"[" else b"]\n")


def _as_json(value: object) -> bytes:
    # A file name may hold a lone surrogate, which this writes as JSON's own escape.
    return _json_encoder()(value).encode("utf-8", "backslashreplace")


@cache
def _json_encoder() -> Callable[[object], str]:
    import json

    return json.JSONEncoder(ensure_ascii=False, default=lambda data: data.decode("utf-8", "replace")).encode


def flush() -> None:
    if sys.stdout is not None:
        sys.stdout.flush()


def note(message: str) -> None:
    """Tell the user something that is not the command's data."""
    _tell("", "", message)


def warn(message: str) -> None:
    _tell("warning: ", "1;33", message)


def error(message: str) -> None:
    _tell("error: ", "1;31", message)


def _tell(label: str, style: str, message: str) -> None:
    if sys.stderr is None:
        return
    # Where both streams show on one screen, a message follows the data that it is about.
    with contextlib.suppress(OSError):
        flush()
    if label and is_styled(sys.stderr):
        label = f"\x1b[{style}m{label}\x1b[0m"
    with contextlib.suppress(OSError):
        print(label + visible(message, lines=True), file=sys.stderr, flush=True)


def plural(count: int, noun: str) -> str:
    """`1 token`, `1,024 tokens`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
