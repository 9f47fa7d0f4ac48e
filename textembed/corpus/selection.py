"""Which files a corpus reads, and in which format.

A file that is named is read. A folder, or a named archive, is one of two things:

    a dataset   record files and their companions, which are left out
    a tree      anything else: its text files, and the records of those data files that have the field
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from itertools import islice
from typing import Any, cast

from textembed.corpus.formats import FORMAT_BY_SUFFIX, FORMATS
from textembed.corpus.settings import Settings, Skipped
from textembed.corpus.sources import STDIN, Source, in_turn
from textembed.corpus.sources.finding import Filter, Found, named_file, url_files, walk
from textembed.corpus.sources.opening import archive_kind, first_bytes
from textembed.corpus.sources.remote import is_url
from textembed.errors import InputError, UsageError, option
from textembed.support.files import StrPath, is_binary, is_unmarked, unreadable, without_secrets

_COMPANION = re.compile(
    r"(.*/)?(_.*|(dataset_infos?|dataset_dict|state)\.json|cache-[0-9a-f]{16}\w*\.arrow)", re.DOTALL
)
_NOTICE = re.compile(r"(.*/)?(readme|licen[cs]e)([-_.][^/]*)?", re.DOTALL | re.IGNORECASE)
_SHARD_SUFFIX = re.compile(r"|\.txt|\..*\d")
_JSON_START = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*+[{[]")
# Neither JSON nor a binary format begins with one of these.
_ORDINARY_STARTS = {bytes([byte]) for byte in range(0x21, 0x7F) if byte not in b"{[%"}
# The longest data file that is searched for the field's name.
_SEARCHED = 1 << 22
# Whether a data file has the field is judged by this many parts, which grow with the file.
_SAMPLE_PARTS, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 8, 1 << 10, 1 << 16


class Selection:
    """`left_out` counts by reason, and a folder that is left out counts once."""

    def __init__(self, settings: Settings, has_field: bool, filter: Filter) -> None:
        if settings.input_format not in (None, *FORMATS):
            raise UsageError(f"unknown input format {settings.input_format!r}; choose from {', '.join(FORMATS)}")
        self._settings = settings
        self._has_field = has_field or settings.whole
        self._filter = filter
        self.left_out = filter.left_out
        self.read_as_text = 0

    def sources(self, paths: Iterable[StrPath]) -> list[Source]:
        sources: list[Source] = []
        for path in [os.fspath(path) for path in paths]:
            before, name = self.left_out.copy(), without_secrets(path)
            try:
                found = self._at(path, name)
            except OSError as error:
                raise unreadable(
                    name if isinstance(error, FileNotFoundError) else error.filename or name, error
                ) from None
            if not found:
                reasons = summary(self.left_out - before, 0) or "this command's own output is left out"
                raise InputError(f"{name} holds no files to read; {reasons}")
            sources += found
        if sum(source.path == STDIN for source in sources) > 1:
            raise UsageError("standard input can be read only once; give - once")
        for index, source in enumerate(sources):
            source.index = index
        return sources

    def _at(self, path: str, name: str) -> list[Source]:
        if is_url(path):
            found, is_folder = url_files(path, self._filter)
            if is_folder:
                return self._folder(name, found)
            return [source for _, named in found for source in self._named(named)]
        if path == STDIN or not os.path.isdir(path):
            return self._named(named_file(path, self._filter.outputs))
        rules = self._filter.git_rules(path)
        # A dataset is read whole, though git usually ignores its files.
        with suppress(OSError, InputError):
            if rules and self._is_dataset(walk(path, Filter(exclude=self._filter.paths), None, at_once=1)):
                rules = None
        found = list(walk(path, self._filter, rules))
        return self._folder(name, self._without_packed(found) if rules else found)

    def _without_packed(self, found: list[Found]) -> list[Found]:
        """A repository's compressed files are fixtures and builds, unless they hold records or are its bulk."""
        packed = {file for _, file in found if file.compression and not self._record_format(file)}
        if not packed or 2 * sum(file.length for file in packed) > sum(file.length for _, file in found):
            return found
        self.left_out["archive"] += len(packed)
        return [(path, file) for path, file in found if file not in packed]

    def _named(self, source: Source) -> list[Source]:
        source.format = self._format(source) or ("jsonl" if self._has_field else "text")
        # A pipe can be read only once, and looking at a remote file takes a request.
        is_worth_a_look = (
            source.size is not None if source.is_local else not self._format_by_name(source) and source.suffix != ".txt"
        )
        if source.path == STDIN or not is_worth_a_look or self._content(source) not in ("tar", "zip"):
            if source.content == "binary" and not self._settings.input_format:
                head = first_bytes(source)
                signed = (name for name, format in FORMATS.items() if head.startswith(format.signatures))
                source.format = next(signed, source.format)
            source.is_doubtful = source.format == "text" and source.content != "text"
            return [source]
        from textembed.corpus.sources.archives import Archive

        def look(path: str, member: Source) -> bool:
            return keeps(path) and bool(self._content(member))

        keeps = self._filter.for_listing(source.name)
        archive = Archive(source)
        return self._folder(source.name, [*archive.members(self.left_out, look)])

    def _folder(self, name: str, found: list[Found]) -> list[Source]:
        if not self._is_dataset(found):
            return self._tree(name, [source for _, source in found])
        records = [source for path, source in found if not self._is_companion(path, source)]
        self.left_out["companion"] += len(found) - len(records)
        for source in records:
            source.format = self._record_format(source) or source.format
        return records

    def _is_dataset(self, found: Iterable[Found]) -> bool:
        has_records = False
        for path, source in found:
            if not self._is_companion(path, source):
                if not self._record_format(source):
                    return False
                has_records = True
        return has_records

    def _is_companion(self, path: str, source: Source) -> bool:
        return bool(_COMPANION.fullmatch(path) or (_NOTICE.fullmatch(path) and not self._format_by_name(source)))

    def _tree(self, name: str, sources: list[Source]) -> list[Source]:
        data: list[Source] = []
        kept: list[Source] = []
        fieldless: list[Source] = []
        for source in sources:
            if (content := self._content(source)) == "text" and self._format(source) in (None, "text"):
                kept.append(source)
            elif content in ("tar", "zip"):
                self.left_out["archive"] += 1
            elif (format := self._record_format(source)) and (content != "binary" or FORMATS[format].signatures):
                source.format = format
                # An empty shard has no records; as text, it would be one empty document.
                if source.size != 0 or format != "jsonl":
                    (data if self._may_have_field(source) else fieldless).append(source)
                kept.append(source)
            elif content == "binary":
                self.left_out["binary"] += 1
            else:
                kept.append(source)
        fieldless += [source for source, opened in zip(data, in_turn(data), strict=True) if not self._has_text(opened)]
        if fieldless and 2 * sum(source.length for source in fieldless) > sum(source.length for source in kept):
            raise UsageError(
                f"most of {name} is in data files that have no field {self._settings.field!r}, such as "
                f"{max(fieldless, key=lambda source: source.length).name}; name their field with {option('field')}, "
                f"read them as text with {option('input_format', 'text')}, or leave them out with {option('exclude')}"
            )
        # Shards are often named `part-00000` or `wiki_00`. Where they are the bulk, they are judged as if named.
        shards = [source for source in kept if source.content == "json" and _SHARD_SUFFIX.fullmatch(source.suffix)]
        if shards and 2 * sum(source.length for source in shards) > sum(source.length for source in kept):
            for source in shards:
                source.is_doubtful = source.format == "text"
        for source in fieldless:
            source.format = "text"
        binary = {source for source in fieldless if source.content == "binary"}
        self.left_out["binary"] += len(binary)
        self.read_as_text += len(fieldless) - len(binary)
        return [source for source in kept if source not in binary]

    def _has_text(self, source: Source) -> bool:
        from textembed.corpus.formats.faults import MissingField
        from textembed.corpus.long_documents import character_start
        from textembed.corpus.reader import Reader

        settings = copy(self._settings)
        settings.explains = False
        settings.block_size, settings.skip = min(max(source.length >> 6, _SMALLEST_SAMPLE), _LARGEST_SAMPLE), False
        parts = cast(Any, Reader(settings, lambda text: character_start(text, max(len(text) - 1, 0))).parts([source]))
        try:
            for part in islice(parts, _SAMPLE_PARTS):
                part.tally = Skipped()
                if (block := part.block()).ends or block.unfinished:
                    return True
        except InputError as error:
            # Settings are often not quite JSON. Any other fault is for the reader to report, and not to be hidden.
            return not isinstance(error, MissingField) and (source.suffix != ".json" or source.is_compressed)
        finally:
            parts.close()
        return False

    def _format(self, source: Source) -> str | None:
        return self._settings.input_format or FORMAT_BY_SUFFIX.get(source.suffix)

    def _format_by_name(self, source: Source) -> str | None:
        """The record format that the extension promises."""
        format = FORMAT_BY_SUFFIX.get(source.suffix)
        return None if format == "text" else format

    def _record_format(self, source: Source) -> str | None:
        """Of a file in a folder."""
        format = self._format(source)
        if format is None and self._has_field and self._content(source) == "json":
            return "jsonl"
        return None if format == "text" else format

    def _content(self, source: Source) -> str:
        if source.starts_as_text and not source.compression and not self._settings.encoding:
            source.content, source.is_plain = "text", True
        elif not source.content:
            try:
                head = first_bytes(source)
            except InputError:
                # It will be reported in its turn, when the file is read.
                source.content = "text"
                return source.content
            # Nearly every file of an archive is settled by this one test.
            is_ordinary = head[:1] in _ORDINARY_STARTS and head.isascii() and 0 not in head
            source.content = "text" if is_ordinary else archive_kind(head) or self._kind_of_text(head)
            is_at_hand = (source.is_local or source.archive is not None) and not source.is_compressed
            is_utf8 = not self._settings.encoding and (is_ordinary or is_unmarked(head))
            source.is_plain = is_at_hand and is_utf8 and source.content in ("text", "json")
        return source.content

    def _may_have_field(self, source: Source) -> bool:
        """Most data files in a repository never spell the field's name, and so need no parsing."""
        name = self._settings.key.lower().rpartition(b".")[2]
        is_searchable = source.is_plain and source.is_local and source.length <= _SEARCHED and name.isalnum()
        if self._settings.whole or not is_searchable:
            return True
        source.read_whole(memoryview(data := bytearray(source.length)))
        return (name + b'"' if source.format in ("json", "jsonl") else name) in data.lower()

    def _kind_of_text(self, head: bytes) -> str:
        if 0 in (self._settings.separator or b"") and not head.startswith((b"\xff\xfe", b"\xfe\xff")):
            head = head.replace(b"\0", b"\n")
        return "binary" if is_binary(head, self._settings.encoding) else "json" if _JSON_START.match(head) else "text"


def summary(left_out: Mapping[str, int], read_as_text: int) -> str:
    """One line, which is empty if every file is read as its name says."""
    # What is said of one, and of several.
    wording = {
        "hidden": ("hidden",) * 2,
        "ignored": (f"ignored by git (see {option('no_ignore', True)})",) * 2,
        "excluded": (f"by {option('exclude')}",) * 2,
        "not included": (f"outside {option('include')}",) * 2,
        "binary": ("binary",) * 2,
        "archive": ("archive (read only if named)", "archives (read only if named)"),
        "link": ("link", "links"),
        "companion": ("companion of the dataset", "companions of the dataset"),
    }
    counts = [f"{count:,} {words[count > 1]}" for reason, words in wording.items() if (count := left_out.get(reason))]
    clauses = [f"left out: {', '.join(counts)}"] if counts else []
    if read_as_text:
        clauses.append(f"read as text: {read_as_text:,} data file{'s' * (read_as_text > 1)} without the field")
    return "; ".join(clauses)
