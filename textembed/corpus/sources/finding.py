"""Turn a path into a file, or into the files of a folder, less those that are left out by their names."""

import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from operator import attrgetter
from typing import TYPE_CHECKING, cast

from textembed.corpus.sources import STDIN, Source
from textembed.corpus.sources.remote import is_url, list_url
from textembed.errors import InputError, UsageError
from textembed.support.files import SAMPLE_SIZE, StrPath, unreadable
from textembed.support.inputs import both_input_and_output, identity, note_input, redirected_files

if TYPE_CHECKING:
    from textembed.corpus.sources.git import IgnoreRules

# A file, after its path inside the folder that was named.
Found = tuple[str, Source]
# How our arrays, pictures, vocabularies and descriptions begin. An empty file has nothing to lose.
_OUTPUT_START = rb'\x93NUMPY|\x89PNG|<\?xml|\{\s*"(format_)?version":|\Z'


class Filter:
    """What folders leave out. `exclude` holds paths, of which a string is a glob too."""

    def __init__(
        self, include: Sequence[str] = (), exclude: Sequence[StrPath] = (), *, no_ignore: bool = False
    ) -> None:
        self._include = include
        self._exclude = [glob for glob in exclude if isinstance(glob, str)]
        self._no_ignore = no_ignore
        self.paths = [path for path in exclude if not isinstance(path, str)]
        self.outputs: set[object] = {*map(os.path.realpath, exclude), *redirected_files()}
        self.left_out: Counter[str] = Counter()

    def git_rules(self, folder: str) -> "IgnoreRules | None":
        from textembed.corpus.sources.git import IgnoreRules

        return None if self._no_ignore else IgnoreRules.of_named(os.path.realpath(folder))

    def for_walk(self, folder: str) -> Callable[[str, bool], str | None]:
        """Gives the globs' reason to leave out a path inside `folder`, given whether it is a folder itself."""
        if not self._include and not self._exclude:
            return lambda path, is_folder: None
        from textembed.corpus.sources.globs import typed_patterns

        include, exclude = typed_patterns(self._include, folder), typed_patterns(self._exclude, folder)

        def reason(path: str, is_folder: bool) -> str | None:
            if exclude.verdict(path, True) if is_folder else exclude.covers(path):
                return "excluded"
            return None if is_folder or not self._include or include.covers(path) else "not included"

        return reason

    def for_listing(self, folder: str) -> Callable[[str], bool]:
        """Whether to keep a file, where all those under `folder` come as one list of paths."""
        by_globs, hidden = self.for_walk(folder), set[tuple[str, ...]]()

        def keeps(path: str) -> bool:
            names = path.split("/")
            if any(are_hidden := list(map(_is_hidden, names))):
                depth = are_hidden.index(True) + 1
                self.left_out["hidden"] += tuple(names[:depth]) not in hidden
                hidden.add(tuple(names[:depth]))
            elif reason := by_globs(path, False):
                self.left_out[reason] += 1
            else:
                return True
            return False

        return keeps


def named_file(path: str, outputs: set[object]) -> Source:
    if path == STDIN:
        return _stdin(outputs)
    if identity(status := os.stat(path)) in outputs:
        raise both_input_and_output(path)
    return _local(path, os.path.abspath(path), status)


def one_file(path: str) -> Source:
    """A file or a URL that is not a corpus, and is read whatever it holds."""
    filter = Filter()
    try:
        source = url_files(path, filter)[0][0][1] if is_url(path) else named_file(path, filter.outputs)
    except OSError as error:
        raise unreadable(path, error) from None
    source.content = "text"
    return source


def url_files(url: str, filter: Filter) -> tuple[list[Found], bool]:
    """The files that a URL names, and whether it is a folder, and not a file or a pattern."""
    entries, is_folder = list_url(url)
    keeps = filter.for_listing(url)
    found = [(path, _remote(Source(*entry), filter.outputs)) for path, entry in entries if not path or keeps(path)]
    return found, is_folder


def walk(name: str, filter: Filter, rules: "IgnoreRules | None", *, at_once: int = 256) -> Iterator[Found]:
    """A folder's files in sorted order. `rules` are git's, for the folder itself. So many are examined `at_once`."""
    from textembed.corpus.sources._files import examine

    outputs, shown = filter.outputs, os.path.join(name, "")
    for batch in batched(_paths(name, filter, rules), at_once, strict=False):
        for (inside, path), seen in zip(batch, examine([path for _, path in batch], SAMPLE_SIZE), strict=True):
            status = cast("os.stat_result", seen or os.stat(path))
            if identity(status) not in outputs:
                source = _local(shown + inside, path, status)
                source.starts_as_text = seen is not None and seen.starts_as_text
                yield inside, source


def _paths(name: str, filter: Filter, rules: "IgnoreRules | None") -> Iterator[tuple[str, str]]:
    """Each file's path inside the folder, and its real path."""
    by_globs, outputs, shown = filter.for_walk(name), filter.outputs, os.path.join(name, "")
    # The folders down to the current one, each with its remaining entries. They may be too many for recursion.
    # Their paths have no symbolic links in them, so that a loop of those and an output can be recognised.
    above = {(folder := os.path.realpath(name)): (iter(_listing(folder)), "", rules)}
    while above:
        entries, prefix, rules = next(reversed(above.values()))
        for entry in entries:
            path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            inside, is_folder = prefix + entry.name, entry.is_dir()
            reason = "hidden" if _is_hidden(entry.name) else by_globs(inside, is_folder)
            if not reason and path in outputs:
                _protect_unless_ours(path)
                continue
            if rules and not reason:
                if rules.ignores(entry.name, is_folder and path == entry.path):
                    reason = "ignored"
                # To git a link is a file, so one to a folder brings nothing in.
                elif path != entry.path and not entry.is_file():
                    reason = "link"
            if reason:
                filter.left_out[reason] += 1
            elif is_folder and path not in above:
                listing = _listing(path)
                names = {each.name for each in listing}
                if ".git" in names:
                    inner = filter.git_rules(path)
                else:
                    inner = rules and rules.below(entry.name, path if ".gitignore" in names else None)
                above[path] = iter(listing), f"{inside}/", inner
                break
            elif entry.is_file():
                yield inside, path
            elif not os.path.exists(path):
                raise InputError(f"cannot read {shown}{inside}: it is a link to a file that does not exist")
        else:
            above.popitem()


def _listing(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=attrgetter("name"))


def _is_hidden(name: str) -> bool:
    """Also what Windows hides by an attribute that a copy loses, and the empty file that marks Spark's output."""
    return name.startswith(".") or name.lower() in ("desktop.ini", "thumbs.db", "_success")


def _stdin(outputs: set[object]) -> Source:
    source = Source("<stdin>", STDIN, None)
    try:
        status = os.fstat(descriptor := sys.stdin.fileno())
    except AttributeError, OSError, ValueError:
        return source
    if identity(status) in outputs:
        raise both_input_and_output("the file on standard input")
    return _watched(source, f"/dev/fd/{descriptor}", status)


def _remote(source: Source, outputs: set[object]) -> Source:
    """A URL may lead to a file on this machine, also at the end of a chain, as in `zip://a.txt::books.zip`."""
    chain, _, last = source.path.rpartition("::")
    if not os.path.isfile(path := re.sub("^(file|local)://", "", last)):
        return source
    if identity(status := os.stat(path)) in outputs:
        raise both_input_and_output(source.name)
    if chain:
        note_input(path, status, "text")
        return source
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
        if (
            source.size != 0
            and (first := seen.setdefault((_identity(source), getattr(source, "key", None)), source)) is not source
        ):
            cause = "is given twice" if first.name == source.name else f"is the same file as {first.name}"
            raise UsageError(f"{source.name} {cause}, so validation text would be trained on too; give it once")


def _identity(source: Source) -> object:
    path = source.path.removeprefix("file://").removeprefix("local://")
    if is_url(path):
        return path
    try:
        status = os.fstat(sys.stdin.fileno()) if path == STDIN else os.stat(path)
    except OSError, AttributeError:
        # The reader will say what is wrong with it.
        return path
    # Some network file systems give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
