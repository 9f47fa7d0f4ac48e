"""Say what is wrong with a record, and what to do about it."""

import json
from collections.abc import Iterable
from itertools import islice

from textembed.corpus.formats._json_record import NESTING_LIMIT
from textembed.errors import InputError
from textembed.support.files import undecodable

SKIP = "fix it, or pass --on-error skip"
_CAUSES = {
    "malformed": "not valid JSON, at byte {column} of the line; " + SKIP,
    "unfinished": "the line ends before its JSON does; JSONL needs each record whole on one line; " + SKIP,
    "crowded": "a second JSON object starts at byte {column} of the line; each record must end in LF or CRLF",
    "not an object": "not a JSON object; JSONL has one {{...}} per line (for plain text, pass --input-format text)",
    "too deep": f"JSON nested over {NESTING_LIMIT} deep; " + SKIP,
    "twice": "the field {field!r} appears twice, so its text is ambiguous; " + SKIP,
    "not text": "the field {field!r} does not hold a string; choose another with --field, or pass --on-error skip",
    "surrogate": "the field {field!r} has a lone surrogate (half of a character) at byte {column} of the line; " + SKIP,
}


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
    return InputError(f"{place}: " + _CAUSES[fault].format(field=field, column=column + 1))


def no_good_record(name: str, first_fault: str) -> InputError:
    cause = first_fault.removesuffix(f"; {SKIP}").removesuffix(", or pass --on-error skip")
    return InputError(f"{name} has no good record, and --on-error skip does not drop a whole file. {cause}")


def first_invalid(data: bytes | memoryview) -> int:
    try:
        str(data, "utf-8")
    except UnicodeDecodeError as error:
        return error.start
    return len(data)


def missing_field(place: str, field: str, present: Iterable[str]) -> InputError:
    names = ", ".join(repr(name[:30]) for name in islice(present, 8))
    return InputError(f"{place}: no field {field!r}{f' among {names}' if names else ''}; choose one with --field")
