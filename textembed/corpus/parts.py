"""Parts: what the one thread that divides the input hands to the many that parse.

Dividing has to happen in order, so it does as little as it can. `Part.block` does the rest, on any thread.
"""

import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from textembed.corpus.block import Block, Origin
from textembed.corpus.settings import Settings, Skipped
from textembed.corpus.sources import Source
from textembed.errors import InputError
from textembed.native._buffers import Buffer

if TYPE_CHECKING:
    from textembed.corpus.formats._records import Records
    from textembed.corpus.sources.extents import Extent

# What ends a JSON record and is never inside one. In a `json` file, `Divider` puts it there.
RECORD_ENDS = {"jsonl": b"\n", "json": b"\x1e"}


class Part:
    """About a block's worth of input that has been read or marked out, but not yet parsed or checked."""

    # Its place in the corpus, and how many stored bytes have been read up to its end.
    number = 0
    done = 0
    # Where bad records are counted; None makes one an error.
    tally: Skipped | None = None
    # How many this part had.
    skipped = 0
    # The bytes by which it is longer than a block, because they could not be cut.
    excess = 0

    def block(self) -> Block:
        """Parse and check it. Call this once."""
        raise NotImplementedError

    def refuse(self, error: InputError, count: int = 1) -> None:
        """Stop at a bad record, or count it."""
        if self.tally is None:
            raise error
        self.skipped += count
        self.tally.add(count, self.number, error)

    def checked(self, records: "Records", origins: list[Origin], explain: Callable[..., InputError]) -> Block:
        """The block of what a kernel has parsed. `explain` makes the error for a fault, from its description."""
        if records.first_fault:
            self.refuse(explain(*records.first_fault), len(int64s(records.skips)))
        if records.fatal_fault:
            raise explain(*records.fatal_fault)
        ends, lines, skips = map(int64s, (records.ends, records.lines, records.skips))
        return Block(records.text, ends, origins=origins, lines=lines, skips=skips)


class BadRecord(Part):
    """Records that the reading thread has already found to be bad. `error` is that of the first."""

    def __init__(self, error: InputError, count: int = 1) -> None:
        self.error = error
        self.count = count

    def block(self) -> Block:
        self.refuse(self.error, self.count)
        return Block(Buffer(), int64s(b""), skips=[0] * self.count)


class ParsedPart(Part):
    """A part that the reading thread has parsed itself, to learn whether it has a good record."""

    def __init__(self, part: Part) -> None:
        self.faults = part.tally = Skipped()
        self.parsed = part.block()
        self.done, self.excess = part.done, part.excess
        self.has_text = bool(self.parsed.ends) or self.parsed.unfinished

    def block(self) -> Block:
        if self.faults.first:
            self.refuse(self.faults.error, self.faults.count)
        return self.parsed


class RawPart(Part):
    """Whole records, from one file or from several small ones."""

    def __init__(self, settings: Settings, raw: Buffer | None = None) -> None:
        self.settings = settings
        self.raw = Buffer(settings.block_size) if raw is None else raw
        # For each file: where its bytes start and end in `raw`, and their offset and first line in the file.
        self.files: list[tuple[Source, int, int, int, int]] = []
        # The path, version and start of each local file that has room in `raw`, but is yet to be read.
        self._unread: list[tuple[str, tuple[int, int], int]] = []

    def add_whole(self, source: Source, length: int) -> None:
        """A local file is left for the thread that parses it. Opening it is much of the work, and needs no order."""
        start = len(self.raw)
        self.raw.resize(start + length)
        if source.version:
            self._unread.append((source.path, source.version, start))
        else:
            source.read_whole(memoryview(self.raw)[start:])
        self.files.append((source, start, start + length, 0, 1))

    def block(self) -> Block:
        from textembed.corpus.formats._records import Records

        raw, self.raw = self.raw, Buffer()
        failure = self._read_the_rest(raw) if self._unread else None
        settings, separator = self.settings, self.settings.separator
        records = Records(max(len(raw), settings.block_size), bool(settings.keep))
        origins = []
        for source, start, end, _, line in self.files:
            if mark := RECORD_ENDS.get(source.format):
                record = _parser(raw, records.spans, len(records.spans) // 16 - len(records)) if settings.keep else None
                origins.append(Origin(source.index, len(records), source.place, record))
                records.add_json(raw, start, end, line, None if settings.whole else settings.key, mark)
                if records.fatal_fault:
                    break
            elif separator:
                origins.append(Origin(source.index, len(records), source.place))
                records.add_separated(raw, start, end, line, separator)
            else:
                origins.append(Origin(source.index, len(records), source.whole))
                records.add_whole(raw, start, end)
        # A bad record before the file that failed comes first.
        block = self.checked(records, origins, self._explain)
        if failure:
            raise failure
        return block

    def _read_the_rest(self, raw: Buffer) -> InputError | None:
        """If a file cannot be read, `files` ends before it."""
        from textembed.corpus.sources._files import read_files

        if failed := {self._unread[index][2] for index in read_files(self._unread, raw)}:
            for index, (source, start, end, _, _) in enumerate(self.files):
                try:
                    if start in failed and end > start:
                        source.read_whole(memoryview(raw)[start:end])
                except InputError as error:
                    del self.files[index:]
                    return error
        return None

    def _explain(self, fault: str, line: int, record: bytes, position: int, column: int) -> InputError:
        from textembed.corpus.formats.faults import explain

        source, start, _, offset, _ = next(file for file in self.files if position < file[2])
        if fault == "malformed" and source.format == "json":
            line += record.count(b"\n", 0, column)
        is_whole = source.format == "text" and self.settings.separator is None
        place = source.name if is_whole else source.place(line)
        return explain(fault, place, record, offset + position - start, column, self.settings.field, source.format)


class UnreadPart(RawPart):
    """Whole records of a large file, left for the thread that parses them to read.

    `before` is the line on which they start, or the part before them, whose lines may not have been counted yet.
    """

    def __init__(self, settings: Settings, source: Source, extent: Extent, before: UnreadPart | int) -> None:
        super().__init__(settings, Buffer())
        self._source, self._extent, self._before = source, extent, before
        self._reading = threading.Lock()
        self._newlines = -1

    def block(self) -> Block:
        with self._reading:
            self.raw = self._read()
        self.files.append((self._source, 0, len(self.raw), self._extent.start, self._first_line()))
        return super().block()

    def next_line(self) -> int:
        return self._first_line() + self._count_newlines()

    def _first_line(self) -> int:
        line, before = 0, self._before
        while isinstance(before, UnreadPart):
            line += before._count_newlines()
            before = before._before
        self._before = line + before
        return line + before

    def _count_newlines(self) -> int:
        """Usually another thread has counted them, or is about to finish. But a part may never be parsed."""
        with self._reading:
            if self._newlines < 0:
                self._read()
        return self._newlines

    def _read(self) -> Buffer:
        from textembed.corpus.formats._records import count_newlines

        raw = self._extent.read()
        self._newlines = count_newlines(raw, 0, len(raw))
        return raw


def _parser(raw: Buffer, spans: Buffer, shift: int) -> Callable[[int], Any]:
    """A document of plain text has no span, so `shift` leads from a document's index to its span's."""
    from struct import unpack_from

    from textembed.corpus.provenance import parse_record

    def parse(document: int) -> Any:
        start, end = unpack_from("2q", spans, 16 * (document + shift))
        return parse_record(bytes(memoryview(raw)[start:end]))

    return parse


def as_whole_records(block: Block, records: Iterable[dict[str, Any]]) -> Block:
    """The block, with the JSON of each record as its document's text."""
    import json
    from array import array

    text, ends, encode = Buffer(), array("q"), json.JSONEncoder(ensure_ascii=False).encode
    for record in records:
        text.extend(encode(record).encode(errors="backslashreplace"))
        ends.append(len(text))
    block.text, block.ends = text, memoryview(ends)
    return block


def int64s(data: Buffer | bytes) -> memoryview:
    return memoryview(data).cast("q")
