"""Turn the paths that a user gives into a list of files, each with its format."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import IO, cast

from textembed.corpus.names import is_hidden, is_url
from textembed.errors import InputError, UsageError
from textembed.support.files import Blocking, StrPath, unreadable
from textembed.support.inputs import both_input_and_output, changed, identity, note_input, redirected_files, version

FORMATS = ("text", "jsonl", "csv", "tsv", "parquet")
_FORMAT_BY_SUFFIX = {
    ".txt": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_COMPRESSION_BY_SUFFIX = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst", ".zstd": "zst"}
STDIN = "-"
# How our arrays, pictures, vocabularies and descriptions begin. An empty file has nothing to lose.
_OUTPUT_START = rb'\x93NUMPY|\x89PNG|<\?xml|\{\s*"(format_)?version":|\Z'


class Source:
    """One input file, or the bytes `start:stop` of one."""

    def __init__(self, name: str, path: str, size: int | None, stamp: str = "") -> None:
        # As it is shown to the user.
        self.name = name
        # Absolute, so that it means the same on another machine of a cluster; or a URL, or STDIN.
        self.path = path
        # None for a pipe.
        self.size = size
        # Changes when the file does.
        self.stamp = stamp
        # A local file's `version` when it was listed.
        self.version: tuple[int, int] | None = None
        stem, suffix = os.path.splitext(name.lower())
        self.compression = _COMPRESSION_BY_SUFFIX.get(suffix)
        self.suffix = os.path.splitext(stem)[1] if self.compression else suffix
        self.format = "text"
        # Whether it is a `.json` file that is read as text only because nothing says otherwise.
        self.is_doubtful = False
        self.index = 0
        self.start = 0
        self.stop: int | None = None
        # Where a range of text is part of one document: whether that begins and ends with it.
        self.begins = self.ends = True

    @property
    def length(self) -> int:
        """The stored bytes to read, or 0 if that is not known."""
        return ((self.size or 0) if self.stop is None else self.stop) - self.start

    def rereadable(self, folder: StrPath) -> "Source":
        """This source; or if it is a pipe, the same input from a copy in `folder`."""
        if self.size is not None:
            return self
        import copy
        import shutil

        from textembed.support.outputs import atomic_write

        kept = copy.copy(self)
        kept.path = os.path.abspath(os.path.join(folder, f"input-{self.index}"))
        with self.open() as pipe, atomic_write(kept.path, force=True) as file:
            shutil.copyfileobj(pipe, file)
            self.check_unchanged(pipe)
            kept.size, kept.version = file.tell(), None
        return kept

    def check_unchanged(self, file: IO[bytes]) -> None:
        """After reading: fail if the open file is a local one that is no longer as it was listed."""
        if self.version and version(os.fstat((sys.stdin if self.path == STDIN else file).fileno())) != self.version:
            raise changed(self.name)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        if self.path == STDIN:
            if sys.stdin is None:
                raise InputError("standard input is closed; name a file to read")
            # A buffered read would swallow the first Ctrl-D.
            file = open(sys.stdin.fileno(), "rb", 0, closefd=False) if sys.stdin.isatty() else sys.stdin.buffer  # noqa: SIM115
            return cast("IO[bytes]", Blocking(file))
        if is_url(self.path):
            from textembed.corpus.remote import open_url

            return open_url(self.path, seekable=self.format == "parquet")
        try:
            # Naming a buffer size saves a system call for each file.
            return open(self.path, "rb", buffering=8192)
        except OSError as error:
            raise unreadable(self.name, error) from None

    def place(self, line: int) -> str:
        """`line` counts from `start`."""
        return f"{self.name}:{line + self._lines_before()}"

    def whole(self, line: int) -> str:
        """The place of a document that is the whole file."""
        return self.name

    def _lines_before(self) -> int:
        lines = 0
        if self.start:
            with self.open() as file:
                for left in range(self.start, 0, -(1 << 20)):
                    lines += file.read(min(left, 1 << 20)).count(b"\n")
        return lines


def find_sources(
    paths: Iterable[StrPath], *, exclude: Iterable[StrPath], input_format: str | None, has_field: bool
) -> list[Source]:
    """The files that `paths` name. A folder gives its files in sorted order, without hidden or excluded ones."""
    if input_format not in (None, *FORMATS):
        raise UsageError(f"unknown input format {input_format!r}; choose from {', '.join(FORMATS)}")
    excluded: set[object] = {*map(os.path.realpath, exclude), *redirected_files()}
    sources: list[Source] = []
    for path in [os.fspath(path) for path in paths]:
        try:
            found = list(_sources_at(path, excluded))
        except OSError as error:
            raise unreadable(path if isinstance(error, FileNotFoundError) else error.filename or path, error) from None
        if not found:
            raise InputError(f"{path} holds no files to read (hidden ones and this command's output are left out)")
        sources += found
    if sum(source.path == STDIN for source in sources) > 1:
        raise UsageError("standard input can be read only once; give - once")
    for index, source in enumerate(sources):
        source.index = index
        # Datasets often name compressed JSONL `.json.gz`.
        has_records = has_field or (source.suffix == ".json" and source.compression)
        source.format = input_format or _FORMAT_BY_SUFFIX.get(source.suffix, "jsonl" if has_records else "text")
        source.is_doubtful = source.suffix == ".json" and source.format == "text" and not input_format
    return sources


def _sources_at(path: str, excluded: set[object]) -> Iterable[Source]:
    if path == STDIN:
        return [_stdin(excluded)]
    if is_url(path):
        from textembed.corpus.remote import list_url

        return (_remote(Source(*found), excluded) for found in list_url(path))
    if os.path.isdir(path):
        return _walk(path, os.path.realpath(path), excluded)
    if identity(status := os.stat(path)) in excluded:
        raise both_input_and_output(path)
    return [_local(path, os.path.abspath(path), status)]


def _walk(name: str, folder: str, excluded: set[object]) -> Iterator[Source]:
    """`folder` has no symbolic links in it, so that a loop of them and an excluded file can be recognised."""
    # The folders down to the current one, each with its remaining entries. They may be too many for recursion.
    above = {folder: _listing(name, folder)}
    while above:
        name, entry = next(next(reversed(above.values())), ("", None))
        if entry is None:
            above.popitem()
            continue
        path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
        if path in excluded and not is_hidden(entry.name):
            _protect_unless_ours(path)
        if is_hidden(entry.name) or path in excluded or path in above:
            continue
        if entry.is_dir():
            above[path] = _listing(name, path)
        elif entry.is_file():
            if identity(entry.stat()) not in excluded:
                yield _local(name, path, entry.stat())
        elif not os.path.exists(path):
            raise InputError(f"cannot read {name}: it is a link to a file that does not exist")


def _listing(name: str, folder: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """A folder's entries in order, each with its name as it is shown."""
    prefix = os.path.join(name, "")
    with os.scandir(folder) as entries:
        return iter(sorted((prefix + entry.name, entry) for entry in entries))


def _stdin(excluded: set[object]) -> Source:
    source = Source("<stdin>", STDIN, None)
    try:
        status = os.fstat(descriptor := sys.stdin.fileno())
    except (AttributeError, OSError, ValueError):
        return source
    if identity(status) in excluded:
        raise both_input_and_output("the file on standard input")
    return _watched(source, f"/dev/fd/{descriptor}", status)


def _remote(source: Source, excluded: set[object]) -> Source:
    scheme, _, path = source.path.partition("://")
    if scheme not in ("file", "local") or not os.path.isfile(path):
        return source
    if identity(status := os.stat(path)) in excluded:
        raise both_input_and_output(source.name)
    return _watched(source, path, status)


def _protect_unless_ours(path: str) -> None:
    """A folder's file that is named as the output is one of its inputs, unless an earlier run wrote it."""
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if not re.match(_OUTPUT_START, file.read(64)):
                note_input(path, os.fstat(file.fileno()), "text")


def _local(name: str, path: str, status: os.stat_result) -> Source:
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    return _watched(Source(name, path, size, str(status.st_mtime_ns)), path, status)


def _watched(source: Source, path: str, status: os.stat_result) -> Source:
    source.version = note_input(path, status, "text")
    return source
