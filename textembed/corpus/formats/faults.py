"""Say what is wrong with a record, and what to do about it."""

import json
from collections.abc import Iterable
from itertools import islice

from textembed.corpus.formats._json_record import NESTING_LIMIT
from textembed.errors import InputError, option
from textembed.support.files import undecodable

_CAUSES = {
    "malformed": "not valid JSON, at byte {column} of the line; {fix}",
    "unfinished": "the line ends before its JSON does; JSONL needs each record whole on one line; {fix}",
    "crowded": "a second JSON object starts at byte {column} of the line; each record must end in LF or CRLF",
    "not an object": "not a JSON object; JSONL has one {{...}} per line (for plain text, pass {as_text})",
    "too deep": f"JSON nested over {NESTING_LIMIT} deep; {{fix}}",
    "twice": "the field {field!r} appears twice, so its text is ambiguous; {fix}",
    "not text": "the field {field!r} does not hold a string; choose another with {choose}, or pass {skip}",
    "surrogate": "the field {field!r} has a lone surrogate (half of a character) at byte {column} of the line; {fix}",
}


def fix_or_skip() -> str:
    return f"fix it, or pass {option('on_error', 'skip')}"


def explain(fault: str, place: str, record: bytes, offset: int, column: int, field: str) -> InputError:
    """The error for a fault that a kernel found `column` bytes into a record, which starts at `offset` in its file."""
    if fault == "not UTF-8":
        return undecodable(place, offset + first_invalid(record))
    if fault == "missing":
        try:
            keys = json.loads(record, parse_int=str)
        except (ValueError, RecursionError):
            keys = ()
        return missing_field(place, field, keys)
    if fault == "malformed" and record and not record[column:].strip():
        fault = "unfinished"
    elif fault == "malformed" and record[:column].rstrip().endswith(b"}") and record[column:].startswith(b"{"):
        fault = "crowded"
    options = {"skip": option("on_error", "skip"), "as_text": option("input_format", "text"), "choose": option("field")}
    return InputError(
        f"{place}: " + _CAUSES[fault].format(field=field, column=column + 1, fix=fix_or_skip(), **options)
    )


def no_good_record(name: str, first_fault: str) -> InputError:
    skip = option("on_error", "skip")
    cause = first_fault.removesuffix(f"; {fix_or_skip()}").removesuffix(f", or pass {skip}")
    return InputError(f"{name} has no good record, and {skip} does not drop a whole file. {cause}")


def first_invalid(data: bytes | memoryview) -> int:
    try:
        str(data, "utf-8")
    except UnicodeDecodeError as error:
        return error.start
    return len(data)


def missing_field(place: str, field: str, present: Iterable[str]) -> InputError:
    names = ", ".join(repr(name[:30]) for name in islice(present, 8))
    return InputError(
        f"{place}: no field {field!r}{f' among {names}' if names else ''}; choose one with {option('field')}"
    )
