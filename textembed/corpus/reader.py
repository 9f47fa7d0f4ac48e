"""Fill parts from files, in order. Small files share a part, and a long document gets several of its own."""

from collections.abc import Iterable, Iterator
from itertools import chain

from textembed.corpus import limits
from textembed.corpus.block import Cut, Origin
from textembed.corpus.formats import FORMATS
from textembed.corpus.formats._records import count_newlines, first_separator, last_boundary
from textembed.corpus.formats.json_files import divided, settle_format
from textembed.corpus.parts import RECORD_ENDS, ParsedPart, Part, RawPart, UnreadPart
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source, in_turn
from textembed.corpus.sources.opening import open_text
from textembed.corpus.sources.streams import Stream
from textembed.errors import InputError, option
from textembed.native._buffers import Buffer

# Bounds the files in a part, which size alone would not do for empty ones.
_MOST_FILES = 1024
# A record of up to this many blocks is parsed whole; that is quicker than streaming it.
_BLOCKS_IN_A_RECORD = 4
# How far to look for the kind of line end.
_FIRST_LINES = 1 << 16


class Reader:
    """One pass over some sources."""

    def __init__(self, settings: Settings, cut: Cut | None) -> None:
        self.settings = settings
        self.cut = cut
        self.part = RawPart(settings)
        self.done = 0
        self.line = 1

    def parts(self, sources: Iterable[Source]) -> Iterator[Part]:
        try:
            for source in in_turn(sources):
                if self._is_one_short_text(source):
                    if len(self.part.raw) + (length := source.length) > self.settings.block_size:
                        yield from self._flush()
                    self.part.add_whole(source, length)
                    self.done += length
                    continue
                may_be_records = source.format != "text" or source.is_doubtful
                may_vanish = self.settings.skip and may_be_records and source.begins
                yield from self._not_all_bad(source) if may_vanish else self._source(source)
        except InputError:
            # A bad record that was read before this file failed comes first.
            yield from self._flush()
            raise
        yield from self._flush()

    def _is_one_short_text(self, source: Source) -> bool:
        """Most files of a repository are. They need no stream, which would cost more than encoding them."""
        settings = self.settings
        is_whole = source.format == "text" and settings.separator is None and source.stop is None and not settings.whole
        return is_whole and source.is_plain and not source.is_doubtful and 0 < source.length <= settings.block_size

    def _flush(self) -> Iterator[Part]:
        if self.part.files:
            part, self.part = self.part, RawPart(self.settings)
            part.done = self.done
            yield part

    def _not_all_bad(self, source: Source) -> Iterator[Part]:
        """A file with only bad records has the wrong field or format, which is not for `skip` to hide."""
        yield from self._flush()
        parts, first_fault = self._alone(source), None
        for part in map(ParsedPart, parts):
            yield part
            if part.has_text or source.format == "text":
                yield from parts
                return
            first_fault = first_fault or (part.faults.first and part.faults.error)
        if not source.ends:
            # The first range of a divided file answers for all of it.
            rest = source.narrowed(source.start + source.length, source.size or 0, ends=False)
            for part in map(ParsedPart, Reader(self.settings, self.cut)._alone(rest)):
                if part.has_text:
                    return
                first_fault = first_fault or (part.faults.first and part.faults.error)
        if first_fault:
            from textembed.corpus.formats.faults import no_good_record

            raise no_good_record(source.name, first_fault)

    def _alone(self, source: Source) -> Iterator[Part]:
        return chain(self._source(source), self._flush())

    def _source(self, source: Source) -> Iterator[Part]:
        before = self.done - source.start
        if reader := FORMATS[source.format].reader:
            yield from self._flush()
            for part, done in reader()(source, self.settings, self.cut):
                self.done = part.done = before + done
                yield part
            self.done = max(self.done, before + source.start + source.length)
            return
        with open_text(source, self.settings.encoding, is_large=source.length > self.settings.block_size) as (
            stream,
            stored,
        ):
            settle_format(source, stream, self.settings)
            self._refuse_ambiguous(source, stream)
            for part in self._records(source, divided(stream) if source.format == "json" else stream):
                self.done = part.done = before + stored.offset
                yield part
            self.done = before + stored.offset

    def _refuse_ambiguous(self, source: Source, stream: Stream) -> None:
        if self.settings.whole and source.format == "text":
            raise InputError(
                f"{source.name} is read as plain text, but records are needed; "
                f"name their format with {option('input_format')}, or leave it out of a folder with {option('exclude')}"
            )
        if self.settings.lines and source.format == "text" and source.begins:
            head = stream.peek(_FIRST_LINES)
            if b"\n" not in head and b"\r" in head[:-1]:
                raise InputError(
                    f"{source.name}: its lines seem to end in CR alone; in place of {option('lines', True)}, "
                    rf"pass {option('separator')} '\r' (or '\n', to keep each CR as text)"
                )

    def _records(self, source: Source, stream: Stream) -> Iterator[Part]:
        record_end = RECORD_ENDS.get(source.format)
        separator = record_end or self.settings.separator
        goal = size = self.settings.block_size
        self.line = 1
        if separator is None and (source.stop is not None or stream.can_skip):
            yield from self._flush()
            yield from self._long(source, stream, None)
            return
        while True:
            # Only a search from a record's start can find a longer separator, since one may overlap the next.
            if separator and len(separator) == 1 and not self.part.files and goal == size:
                yield from self._unread(source, stream, separator)
            raw = self.part.raw
            start, offset = len(raw), stream.offset
            more = stream.fill(raw, max(goal, start + 1))
            end = len(raw) if not more else last_boundary(raw, start, separator) if separator else start
            if not more and record_end:
                raw.extend(record_end)
                end += 1
            if end > start or not more:
                self.part.files.append((source, start, end, offset, self.line))
            if not more:
                if len(self.part.files) >= _MOST_FILES:
                    yield from self._flush()
                return
            stream.give_back(raw, end)
            if end:
                self.line += count_newlines(raw, start, end)
            elif record_end and goal < _BLOCKS_IN_A_RECORD * size:
                goal *= 2
                continue
            goal = size
            yield from self._flush()
            if not end:
                yield from self._long(source, stream, separator)
                if separator is None:
                    return

    def _unread(self, source: Source, stream: Stream, separator: bytes) -> Iterator[Part]:
        """Leave blocks for other threads to read, for as long as a separator lies near the end of each."""
        part = None
        while extent := stream.skip(self.settings.block_size, lambda tail: tail.rfind(separator) + 1):
            yield (part := UnreadPart(self.settings, source, extent, part or self.line))
        if part:
            self.line = part.next_line()

    def _long(self, source: Source, stream: Stream, separator: bytes | None) -> Iterator[Part]:
        from textembed.corpus.long_documents import checked_slices, slices

        origin = Origin(source.index, 0, source.place if separator else source.whole)
        line, size = self.line, self.settings.block_size
        if separator:
            stream = Stream.of_chunks(self._until(separator, stream), stream.name, stream.offset)
        if record_end := RECORD_ENDS.get(source.format):
            from textembed.corpus.formats.long_records import long_record

            if source.format == "json":
                head = stream.peek(_FIRST_LINES)
                line += head.count(b"\n", 0, len(head) - len(head.lstrip()))
                stream.read(len(head) - len(head.lstrip()))
            if self.settings.whole or self.settings.keep:
                return self._held(source, stream, line, record_end)
            return long_record(stream, self.cut, self.settings, origin, line, source.format)
        if separator is None and source.stop is not None:
            return slices(stream, self.cut, size, origin, line, first=source.begins, last=source.ends)
        return (checked_slices if self.settings.skip else slices)(stream, self.cut, size, origin, line)

    def _held(self, source: Source, stream: Stream, line: int, record_end: bytes) -> Iterator[Part]:
        """A long record of which more than the text is wanted has to be parsed whole."""
        from textembed.corpus.long_documents import sliced_if_long

        part, offset = RawPart(self.settings), stream.offset
        while stream.fill(part.raw, 2 * len(part.raw) + 1):
            if len(part.raw) > limits.LONGEST_ROW:
                raise InputError(
                    f"{source.place(line)}: over {limits.LONGEST_ROW >> 20} MiB is too long to hold a record whole"
                )
        part.raw.extend(record_end)
        part.files.append((source, 0, len(part.raw), offset, line))
        return sliced_if_long(part, self.cut, self.settings)

    def _until(self, separator: bytes, stream: Stream) -> Iterator[memoryview]:
        """The stream up to its next separator, which is passed over."""
        # With a CR before each byte, a separator that has begun could be this long.
        reach = 2 * len(separator)
        size = self.settings.block_size + reach
        while True:
            chunk = Buffer(size)
            more = stream.fill(chunk, size)
            found = first_separator(chunk, separator)
            end, after = found or (len(chunk) - reach * more,) * 2
            stream.give_back(chunk, after)
            self.line += count_newlines(chunk, 0, after)
            yield memoryview(chunk)[:end]
            if found or not more:
                return
