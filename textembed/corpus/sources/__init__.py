"""Where the bytes come from: files, folders, URLs and pipes."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from copy import copy
from itertools import groupby
from typing import IO, Any, Self, cast

from textembed.corpus.sources.remote import is_url, open_url
from textembed.errors import InputError
from textembed.support.files import Blocking, StrPath, unreadable
from textembed.support.inputs import changed, version

_COMPRESSION_BY_SUFFIX = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst", ".zstd": "zst"}
STDIN = "-"


class Source:
    """One input file, or the bytes `start:stop` of one."""

    # A key of `FORMATS`.
    format = "text"
    # Whether it is read as text only because nothing says otherwise.
    is_doubtful = False
    # What its first bytes show, once they have been looked at: text, json, binary, tar or zip.
    content = ""
    # Whether that is sure to be text, as far as the listing of its folder could tell.
    starts_as_text = False
    is_compressed = False
    # Whether it is a local file, or one in an archive, whose stored bytes are its text.
    is_plain = False
    # The `Archive` that it is in.
    archive: Any = None
    start = 0
    stop: int | None = None
    # Where a range of text is part of one document: whether that begins and ends with it.
    begins = ends = True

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
        self.index = 0
        stem, dot, ending = name.rpartition("/")[2].lower().rpartition(".")
        self.compression = _COMPRESSION_BY_SUFFIX.get(dot + ending)
        self.suffix = os.path.splitext(stem)[1] if self.compression else dot + ending if stem else ""

    def __copy__(self) -> Self:
        """Several times as fast as the default, which counts for an archive of small files."""
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        return twin

    @property
    def is_local(self) -> bool:
        """Whether `path` is the file itself, on this machine."""
        return self.archive is None and self.path.startswith("/")

    @property
    def length(self) -> int:
        """The stored bytes to read, or 0 if that is not known."""
        return ((self.size or 0) if self.stop is None else self.stop) - self.start

    def narrowed(self, start: int, stop: int, *, begins: bool = True, ends: bool = True) -> Source:
        """The bytes `start:stop` of the same file."""
        part = copy(self)
        part.start, part.stop, part.begins, part.ends = start, stop, begins, ends
        return part

    def rereadable(self, folder: StrPath) -> Source:
        """This source; or if it is a pipe, the same input from a copy in `folder`."""
        if self.size is not None:
            return self
        import shutil

        from textembed.support.outputs import atomic_write

        kept = copy(self)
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

    def open(self, *, seekable: bool = False) -> AbstractContextManager[IO[bytes]]:
        if self.path == STDIN:
            if sys.stdin is None:
                raise InputError("standard input is closed; name a file to read")
            # A buffered read would swallow the first Ctrl-D.
            file = open(sys.stdin.fileno(), "rb", 0, closefd=False) if sys.stdin.isatty() else sys.stdin.buffer  # noqa: SIM115
            return cast("IO[bytes]", Blocking(file))
        if is_url(self.path):
            return open_url(self.path, self.size)
        try:
            # Naming a buffer size saves a system call for each file.
            return open(self.path, "rb", buffering=8192)
        except OSError as error:
            raise unreadable(self.name, error) from None

    def read_whole(self, room: memoryview) -> None:
        """A local file that fills `room`. For a small one, a file object would cost more than the reading."""
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                if os.readv(descriptor, [room]) != self.size or version(os.fstat(descriptor)) != self.version:
                    raise changed(self.name)
            finally:
                os.close(descriptor)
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


def in_turn(sources: Iterable[Source]) -> Iterator[Source]:
    """The same sources, to be read one after another. An archive stays open for all its files."""
    for archive, group in groupby(sources, lambda source: source.archive):
        if archive is None:
            yield from group
            continue
        with archive.opened() as opened:
            for member in map(copy, group):
                member.archive = opened
                yield member
