"""Data to stdout and messages to stderr, without Rich."""

import codecs
import contextlib
import math
import os
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING, Literal, TextIO

from textembed.errors import OutputError
from textembed.support.visible import visible
from textembed_cli.streams import ReaderLeft

if TYPE_CHECKING:
    from textembed import Corpus, Manifest

Format = Literal["table", "plain", "json", "jsonl"]
AskedFormat = Format | Literal["ids"] | None

# Set while JSON goes to a terminal. It keeps a character whole that arrives in two writes.
_shown_json: codecs.IncrementalDecoder | None = None


def stdout() -> TextIO:
    if sys.stdout is None:
        raise OutputError("standard output is closed")
    return sys.stdout


def choose_format(asked: AskedFormat) -> Format:
    """What `--format` asks for; without it, a table on a terminal and plain data in a pipe."""
    global _shown_json
    is_shown_json = asked in ("json", "jsonl") and stdout().isatty()
    _shown_json = codecs.getincrementaldecoder("utf-8")("replace") if is_shown_json else None
    if asked is None:
        return "table" if stdout().isatty() else "plain"
    return "plain" if asked == "ids" else asked


def is_styled(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def write(data: str | bytes | memoryview) -> None:
    """Write exactly this to stdout. JSON on a terminal gets escapes for all that the terminal would hide or obey."""
    if isinstance(data, str):
        data = data.encode("utf-8", "surrogateescape")
    if _shown_json is not None:
        data = re.sub(r"[^\0-~]", _escape_for_json, _shown_json.decode(bytes(data))).encode()
    stdout().buffer.write(data)


def _escape_for_json(found: re.Match[str]) -> str:
    import json

    return found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1]


def write_json(value: object) -> None:
    """Write one line of JSON. Bytes become text, with U+FFFD where they are not whole characters."""
    write(as_json(value) + b"\n")


def write_records(records: Iterable[object], format: Format) -> None:
    """Stream records as one JSON list, or for any other format as a line of JSON each."""
    write_encoded(map(as_json, records), format)


def write_encoded(records: Iterable[bytes], format: Format) -> None:
    """As `write_records`, for records that are JSON already."""
    if format != "json":
        for record in records:
            write(record + b"\n")
        return
    lead = b"["
    for record in records:
        write(lead + record)
        lead = b",\n "
    write(b"[]\n" if lead == b"[" else b"]\n")


def as_json(value: object) -> bytes:
    if type(value) is int:
        return b"%d" % value
    try:
        text = _json_encoder()(value)
    except ValueError:
        text = _json_encoder()(_finite(value))
    # A file name may hold a lone surrogate, which this writes as JSON's own escape.
    return text.encode("utf-8", "backslashreplace")


def _finite(value: object) -> object:
    """With null in place of NaN and the infinities, which JSON lacks."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


@cache
def _json_encoder() -> Callable[[object], str]:
    import json

    return json.JSONEncoder(
        ensure_ascii=False, allow_nan=False, default=lambda data: data.decode("utf-8", "replace")
    ).encode


def flush() -> None:
    if sys.stdout is not None:
        sys.stdout.flush()


def note(message: str) -> None:
    """Tell the user something that is not the command's data."""
    _tell("", "", message)


def warn(message: str) -> None:
    _tell("warning: ", "1;33", message)


def error(message: str, *more_lines: str) -> None:
    _tell("error: ", "1;31", message, *more_lines)


def _tell(label: str, style: str, *lines: str) -> None:
    """A line break inside one of the `lines` is escaped: it may come from a file's name, and would forge a line."""
    if sys.stderr is None:
        return
    # Where both streams show on one screen, a message follows the data that it is about.
    with contextlib.suppress(OSError, ReaderLeft):
        flush()
    if label and is_styled(sys.stderr):
        label = f"\x1b[{style}m{label}\x1b[0m"
    with contextlib.suppress(OSError):
        print(label + "\n".join(map(visible, lines)), file=sys.stderr, flush=True)


def plural(count: int, noun: str) -> str:
    """`1 token`, `1,024 tokens`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def report_losses(corpus: "Corpus | Manifest | None" = None, *, unknown: int = 0, truncated: int = 0) -> None:
    """`corpus` brings its own count of skipped records, and the first one's place."""
    if corpus is not None and corpus.skipped:
        warn(f"skipped {plural(corpus.skipped, 'bad record')}, starting with {corpus.first_skipped}")
    if unknown:
        warn(f"{plural(unknown, 'unknown token')}: the vocabulary cannot represent some of the text")
    if truncated:
        warn(f"truncated {plural(truncated, 'document')}")
