"""Where each document came from, and what else its record holds."""

import json
import math
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator
from copy import copy
from itertools import chain, repeat
from operator import add, attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from textembed.corpus.block import Block, Origin
from textembed.errors import InputError, option

if TYPE_CHECKING:
    from textembed.corpus.corpus import Corpus

_ABSENT = object()
_FIRST = attrgetter("first")


class Provenance(NamedTuple):
    source: str
    # The line, or the row, on which the document or its record starts.
    line: int
    # Its index in the corpus, from 0. Skipped records count too.
    number: int
    # The kept fields of its record as JSON values; None where it lacks one.
    fields: dict[str, Any]


class Provenances:
    """The `Provenance` of each document in a block, worked out when it is asked for."""

    def __init__(self, block: Block, first: int, names: list[str], keep: tuple[str, ...]) -> None:
        self._origins, self._lines, self._skips = block.origins, block.lines, block.skips
        self._count = len(block.ends) + block.unfinished
        self._first = first
        self._names = names
        self._keep = keep

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, document: int) -> Provenance:
        if not 0 <= document < self._count:
            raise IndexError(document)
        number = self._first + document + bisect_right(self._skips, document)
        origin = self._origin(document)
        return Provenance(self._names[origin.file], self._lines[document], number, self._fields(origin, document))

    def __iter__(self) -> Iterator[Provenance]:
        for origin, documents in self._by_origin():
            fields = map(self._fields, repeat(origin), documents)
            yield from map(Provenance, *self._places(origin, documents), fields, strict=False)

    def places(self) -> Iterator[tuple[str, int, int]]:
        """Each one's source, line and number alone, which takes no step of Python for each."""
        return chain.from_iterable(zip(*self._places(*each), strict=False) for each in self._by_origin())

    def _by_origin(self) -> Iterator[tuple[Origin, range]]:
        stops = [*(origin.first for origin in self._origins[1:]), self._count]
        return ((origin, range(origin.first, stop)) for origin, stop in zip(self._origins, stops, strict=False))

    def _places(self, origin: Origin, documents: range) -> tuple[Iterable[str], Iterable[int], Iterable[int]]:
        numbers: Iterable[int] = range(self._first + documents.start, self._first + documents.stop)
        if self._skips:
            numbers = map(add, numbers, map(bisect_right, repeat(self._skips), documents), strict=True)
        return repeat(self._names[origin.file]), self._lines[documents.start : documents.stop], numbers

    def _fields(self, origin: Origin, document: int) -> dict[str, Any]:
        if not self._keep:
            return {}
        record = origin.record(document) if origin.record else {}
        return {name: None if (value := _find(record, name)) is _ABSENT else value for name in self._keep}

    def record(self, document: int) -> dict[str, Any]:
        record = self._origin(document).record
        return record(document) if record else {}

    def _origin(self, document: int) -> Origin:
        return self._origins[bisect_right(self._origins, document, key=_FIRST) - 1]


class Tracer:
    """Follows one pass over `corpus`, which reads the fields in `keep` too. It must see every block, in order."""

    def __init__(self, corpus: "Corpus", keep: Iterable[str] = ()) -> None:
        self._keep = (keep,) if isinstance(keep, str) else tuple(keep)
        self._owner, self.corpus = corpus, copy(corpus)
        self.corpus.settings = copy(corpus.settings)
        self.corpus.settings.keep = self._keep
        self._names = corpus.names
        self._unseen = list(self._keep)
        self._number = 0

    def trace(self, block: Block) -> Provenances:
        self._owner._skipped = self.corpus._skipped
        provenances = Provenances(block, self._number, self._names, self._keep)
        self._number += len(block.ends) + len(block.skips)
        for document in range(len(provenances)):
            if not self._unseen:
                break
            record = provenances.record(document)
            self._unseen = [name for name in self._unseen if _find(record, name) is _ABSENT]
        return provenances

    def finish(self) -> None:
        """A field that no record has is a slip, and must not pass for a column of nulls."""
        if self._unseen and self._number:
            raise InputError(f"no record has the field {self._unseen[0]!r}, which {option('keep')} names")


def beside(own_keys: Container[str], fields: dict[str, Any]) -> dict[str, Any]:
    """Kept fields for a record that has keys of its own. One that would clash, such as `line`, is `record_line`."""
    named = {}
    for field, value in fields.items():
        name = field
        while name in own_keys or (name != field and name in fields):
            name = f"record_{name}"
        named[name] = value
    return named


def _find(record: object, path: str) -> Any:
    """A dot is part of a key, or leads into an object."""
    if not isinstance(record, dict):
        return _ABSENT
    if path in record:
        return record[path]
    inner = (_find(record.get(path[:at]), path[at + 1 :]) for at, character in enumerate(path) if character == ".")
    return next((value for value in inner if value is not _ABSENT), _ABSENT)


def _finite(number: str) -> float | None:
    """JSON has no NaN or infinity, though Python writes them."""
    return value if math.isfinite(value := float(number)) else None


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def parse_record(text: bytes) -> Any:
    try:
        return _DECODER.decode(text.decode())
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot take fields from the record that starts {text[:40]!r}: {error}") from None
