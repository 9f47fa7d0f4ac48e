"""Say what is wrong with a record, and what to do about it."""

import json
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from textembed.corpus.formats._json_record import NESTING_LIMIT
from textembed.errors import InputError, option
from textembed.support.files import undecodable

_CAUSES = {
    "malformed": "not valid JSON, at byte {column} of the line; {fix}",
    "unfinished": "the line ends before its JSON does; JSONL needs each record whole on one line; {fix}",
    "crowded": "a second JSON object starts at byte {column} of the line; each record must end in LF or CRLF, "
    "or pass {as_json}",
    "not an object": "not a JSON object; JSONL has one {{...}} per line (for plain text, pass {as_text})",
    "too deep": f"JSON nested over {NESTING_LIMIT} deep; {{fix}}",
    "twice": "the field {field!r} appears twice, so its text is ambiguous; {fix}",
    "not text": "the field {field!r} does not hold a string; choose another with {choose}, or pass {skip}",
    "surrogate": "the field {field!r} has a lone surrogate (half of a character) at byte {column} of the line; {fix}",
}
_CAUSES_IN_JSON = {
    **dict.fromkeys(("malformed", "unfinished", "crowded"), "not valid JSON; fix it, or pass {as_text} for plain text"),
    "not an object": "not a JSON object, as a record must be (for plain text, pass {as_text})",
    "surrogate": "the field {field!r} has a lone surrogate (half of a character); {fix}",
}


def fix_or_skip() -> str:
    return f"fix it, or pass {option('on_error', 'skip')}"


class MissingField(InputError):
    """A record or a table lacks the field that holds the text."""


def explain(
    fault: str, place: str, record: bytes, offset: int, column: int, field: str, format: str = "jsonl"
) -> InputError:
    """The error for a fault that a kernel found `column` bytes into a record, which starts at `offset` in its file."""
    as_text = option("input_format", "text")
    if fault == "not UTF-8":
        return undecodable(place, offset + first_invalid(record), data=record)
    if fault in ("missing", "not text"):
        try:
            fields = json.loads(record, parse_int=float)
            hint, names = _reshaping(fields, field), list(_paths(fields, field))
        except ValueError, RecursionError:
            hint, names = "", []
        if fault == "missing":
            return missing_field(place, field, names, f", or pass {as_text} for the JSON itself{hint}")
        if hint:
            return InputError(f"{place}: the field {field!r} does not hold a string{hint}")
    if fault == "crowded" and not record[column:].startswith(b"{"):
        fault = "malformed"
    elif fault == "malformed" and record and not record[column:].strip():
        fault = "unfinished"
    cause = (format == "json" and _CAUSES_IN_JSON.get(fault)) or _CAUSES[fault]
    options = {"skip": option("on_error", "skip"), "as_text": as_text, "as_json": option("input_format", "json")}
    return InputError(
        f"{place}: "
        + cause.format(field=field, column=column + 1, fix=fix_or_skip(), choose=option("field"), **options)
    )


def _paths(record: dict[str, Any], field: str) -> Iterator[str]:
    """A record's keys, with those of the objects that the field leads into."""
    for key, value in record.items():
        if isinstance(value, dict) and field.startswith(f"{key}."):
            yield from (f"{key}.{path}" for path in _paths(value, field[len(key) + 1 :]))
        else:
            yield key


def _reshaping(record: dict[str, Any], field: str) -> str:
    """What to do with an object that may be a whole table, and not one record."""
    for key, value in record.items():
        if isinstance(value, list) and value and isinstance(value[0], dict) and field.rpartition(".")[2] in value[0]:
            return f"; if the records are those under {key[:30]!r}, take them out with jq '.{json.dumps(key[:30])}'"
    if isinstance(column := record.get(field), dict) and column and all(map(str.isdigit, column)):
        return '; if this is a table by columns, save it by rows, as pandas does with to_json(orient="records")'
    return ""


def no_good_record(name: str, first_fault: InputError) -> InputError:
    skip = option("on_error", "skip")
    cause = str(first_fault).removesuffix(f"; {fix_or_skip()}").removesuffix(f", or pass {skip}")
    return type(first_fault)(f"{name} has no good record, and {skip} does not drop a whole file. {cause}")


def refuse_unfit_files(unfit: Iterable[tuple[int, str]], used: Container[int], names: Sequence[str]) -> None:
    """After a pass: fail if a file is among the `unfit` of its blocks, and none of its records was `used`."""
    for file, fault in unfit:
        if file not in used:
            raise no_good_record(names[file], InputError(fault))


def first_invalid(data: bytes | memoryview) -> int:
    try:
        str(data, "utf-8")
    except UnicodeDecodeError as error:
        return error.start
    return len(data)


def missing_field(place: str, field: str, present: Iterable[str], more: str = "") -> MissingField:
    names = ", ".join(repr(name[:30]) for name in islice(present, 8))
    return MissingField(
        f"{place}: no field {field!r}{f' among {names}' if names else ''}; choose one with {option('field')}{more}"
    )
