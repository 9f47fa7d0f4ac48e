"""Read a JSON record that is too long to hold.

Its long strings are taken out as they stream by: the field's goes to a spool, and the others are checked and dropped.
What is left is an ordinary short record, and is checked like any other.

    {"html": "<p>...", "text": "Once upon...", "id": 7}   ->   {"html": "", "text": "", "id": 7}  +  Once upon...
"""

from collections.abc import Callable, Iterator
from typing import IO

from textembed.corpus import limits
from textembed.corpus.block import Cut, Origin
from textembed.corpus.formats._json_record import open_string, unescape
from textembed.corpus.formats._records import FAULT_NAMES, Records
from textembed.corpus.formats.faults import explain
from textembed.corpus.long_documents import Utf8Checker, rewound, slices, spooling
from textembed.corpus.parts import RECORD_ENDS, BadRecord, Part
from textembed.corpus.settings import Settings
from textembed.corpus.sources.streams import Stream
from textembed.errors import InputError
from textembed.native._buffers import Buffer
from textembed.support.files import undecodable

# A surrogate pair, \ud83c\udf75.
_LONGEST_ESCAPE = 12


def long_record(
    stream: Stream, cut: Cut | None, settings: Settings, origin: Origin, line: int, format: str
) -> Iterator[Part]:
    """The parts of the record that is all of `stream`. It is read to its end even if it is bad."""
    with spooling() as spool:
        record = _Record(stream, settings, spool, format)
        error = record.read(origin.place, line)
        if error:
            while stream.read(settings.block_size):
                pass
            yield BadRecord(error)
        elif record.has_text:
            yield from slices(rewound(spool, stream.name), cut, settings.block_size, origin, line)


class _Record:
    def __init__(self, stream: Stream, settings: Settings, spool: IO[bytes], format: str) -> None:
        self.format = format
        self.start = stream.offset
        self.checker = Utf8Checker()
        self.stream = Stream.of_chunks(self._checked(stream, settings.block_size), stream.name)
        self.settings = settings
        self.spool = spool
        self.skeleton = Buffer()
        # For each string that was taken out: where in the skeleton, and how many bytes.
        self.gaps: list[tuple[int, int]] = []
        self.has_text = False

    def _checked(self, stream: Stream, size: int) -> Iterator[bytes]:
        while self.checker.accepts(chunk := stream.read(size), stream.offset) and chunk:
            yield chunk

    def read(self, place: Callable[[int], str], line: int) -> InputError | None:
        fault = self._hollow_out(place, line) or self._parse_skeleton()
        if self.checker.invalid_at >= 0:
            return undecodable(place(line), self.checker.invalid_at, data=self.checker.sample)
        if fault is None:
            return None
        name, column = fault
        record = bytes(self.skeleton) if self.settings.explains and name in ("missing", "not text") else b""
        error = explain(name, place(line), record, self.start, column, self.settings.field, self.format)
        if self.format == "json" and name == "malformed":
            raise error
        return error

    def _hollow_out(self, place: Callable[[int], str], line: int) -> tuple[str, int] | None:
        while self.stream.fill(self.skeleton, max(self.settings.block_size, 2 * len(self.skeleton))):
            if found := open_string(self.skeleton, self.settings.key):
                start, is_field = found
                self.stream.give_back(self.skeleton, start)
                before = self.stream.offset
                if fault := self._pass_string(is_field):
                    return fault, self.stream.offset
                self.gaps.append((start, self.stream.offset - before))
                self.skeleton.extend(self.stream.read(1))
            if len(self.skeleton) >= limits.LONGEST_SKELETON:
                raise InputError(
                    f"{place(line)}: a record has over {limits.LONGEST_SKELETON >> 20} MiB besides its long strings; "
                    "give the records as one array, or one to a line"
                )
        return None

    def _pass_string(self, is_field: bool) -> str | None:
        """Move to the string's closing quote, or to a fault, whose name is returned."""
        size = max(self.settings.block_size, 2 * _LONGEST_ESCAPE)
        while True:
            window, text = Buffer(size), Buffer(size)
            more = self.stream.fill(window, size)
            at, fault = unescape(window, text, is_field)
            self.stream.give_back(window, at)
            if is_field:
                self.spool.write(text)
            if not fault:
                return None
            if not more or at <= size - _LONGEST_ESCAPE:
                return FAULT_NAMES[fault]

    def _parse_skeleton(self) -> tuple[str, int] | None:
        mark = RECORD_ENDS[self.format]
        self.skeleton.extend(mark)
        records = Records(0)
        records.add_json(self.skeleton, 0, len(self.skeleton), 1, self.settings.key, mark)
        if fault := records.first_fault or records.fatal_fault:
            name, _, _, _, column = fault
            return name, column + sum(size for start, size in self.gaps if start <= column)
        self.spool.write(records.text)
        self.has_text = len(records) > 0
        return None
