"""Turn the paths that a user gives into a list of files, each with its format."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator

from textembed.corpus.formats import FORMAT_BY_SUFFIX, FORMATS
from textembed.corpus.sources import STDIN, Source
from textembed.corpus.sources.remote import is_url, list_url
from textembed.errors import InputError, UsageError
from textembed.support.files import StrPath, unreadable
from textembed.support.inputs import both_input_and_output, identity, note_input, redirected_files

# How our arrays, pictures, vocabularies and descriptions begin. An empty file has nothing to lose.
_OUTPUT_START = rb'\x93NUMPY|\x89PNG|<\?xml|\{\s*"(format_)?version":|\Z'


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
        source.format = input_format or FORMAT_BY_SUFFIX.get(source.suffix, "jsonl" if has_records else "text")
        source.is_doubtful = source.suffix == ".json" and source.format == "text" and not input_format
    return sources


def _sources_at(path: str, excluded: set[object]) -> Iterable[Source]:
    if path == STDIN:
        return [_stdin(excluded)]
    if is_url(path):
        return (_remote(Source(*found), excluded) for found in list_url(path, _is_hidden))
    if os.path.isdir(path):
        return _walk(path, os.path.realpath(path), excluded)
    if identity(status := os.stat(path)) in excluded:
        raise both_input_and_output(path)
    return [_local(path, os.path.abspath(path), status)]


def _is_hidden(name: str) -> bool:
    """Also what Windows hides by an attribute that a copy loses, and the empty file that marks Spark's output."""
    return name.startswith(".") or name.lower() in ("desktop.ini", "thumbs.db", "_success")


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
        if path in excluded and not _is_hidden(entry.name):
            _protect_unless_ours(path)
        if _is_hidden(entry.name) or path in excluded or path in above:
            continue
        if entry.is_dir():
            above[path] = _listing(name, path)
        elif entry.is_file():
            if identity(status := entry.stat()) not in excluded:
                yield _local(name, path, status)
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


def refuse_repeats(sources: Iterable[Source]) -> None:
    """A file that is read twice would put validation documents into training too. Any path or link to it counts."""
    seen: dict[object, Source] = {}
    for source in sources:
        if source.size != 0 and (first := seen.setdefault(_identity(source), source)) is not source:
            cause = "is given twice" if first.name == source.name else f"is the same file as {first.name}"
            raise UsageError(f"{source.name} {cause}, so validation text would be trained on too; give it once")


def _identity(source: Source) -> object:
    path = source.path.removeprefix("file://").removeprefix("local://")
    if is_url(path):
        return path
    try:
        status = os.fstat(sys.stdin.fileno()) if path == STDIN else os.stat(path)
    except (OSError, AttributeError):
        # The reader will say what is wrong with it.
        return path
    # Some network file systems give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
