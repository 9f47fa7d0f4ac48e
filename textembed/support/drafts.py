"""Hidden files and folders that stand in for an output until it is whole, and who may read them.

A run holds a lock on each of its drafts. The system frees the locks of a run that is killed, so a draft that
nobody holds is known to be abandoned.
"""

import fcntl
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HIDDEN = re.compile(r"\.(?P<name>.*)\.textembed-[0-9a-f]{8}\.(?P<kind>tmp|old)", re.DOTALL)
# Leaves room for the rest of a hidden name within 255 bytes.
_NAME_LENGTH = 50
# Renaming takes a moment. A lock that lasts longer is another program's, such as `flock DIR textembed ...`.
_PATIENCE_SECONDS = 5


class Draft:
    """An empty file or folder beside `target`. A `private` one can be read by its owner alone."""

    def __init__(self, target: Path, *, is_folder: bool = False, private: bool = False) -> None:
        self.is_folder = is_folder
        while True:
            self.path = hidden(target, "tmp")
            if is_folder:
                self.path.mkdir()
            flags = os.O_RDONLY if is_folder else os.O_WRONLY | os.O_CREAT | os.O_EXCL
            self.descriptor = os.open(self.path, flags, 0o666)
            with suppress(OSError):
                fcntl.flock(self.descriptor, fcntl.LOCK_EX)
            # Until it was locked, another run could take it for abandoned.
            if self.path.exists():
                break
            os.close(self.descriptor)
        #: The permissions of a new file or folder here.
        self.usual_mode = stat.S_IMODE(os.fstat(self.descriptor).st_mode)
        if private:
            with suppress(OSError):
                self.path.chmod(self.usual_mode & ~0o077)

    def discard(self) -> None:
        """Delete it, unless it has been renamed."""
        delete(self.path)
        os.close(self.descriptor)


def hidden(path: Path, kind: str) -> Path:
    """A new name beside `path`: "tmp" for its draft, "old" for its earlier content while it is being replaced."""
    return path.with_name(f".{path.name[:_NAME_LENGTH]}.textembed-{os.urandom(4).hex()}.{kind}")


def is_draft(name: str) -> bool:
    return bool(_HIDDEN.fullmatch(name))


class Leftovers:
    """What killed runs have left beside some outputs. Each folder is listed once."""

    def __init__(self) -> None:
        self._found: dict[Path, list[re.Match[str]]] = {}

    def remove(self, target: Path, kind: str = "tmp") -> None:
        folder = target.parent
        if folder not in self._found:
            self._found[folder] = []
            with suppress(OSError):
                self._found[folder] = [*filter(None, map(_HIDDEN.fullmatch, os.listdir(folder)))]
        for match in self._found[folder]:
            if match.group("name", "kind") == (target.name[:_NAME_LENGTH], kind):
                with suppress(OSError), _opened(folder / match[0]) as descriptor:
                    fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    delete(folder / match[0])


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private temporary folder in `parent`. If the run is killed, the next one there removes it."""
    Leftovers().remove(parent / "scratch")
    draft = Draft(parent / "scratch", is_folder=True, private=True)
    try:
        yield draft.path
    finally:
        draft.discard()


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """Keep other runs from renaming their drafts in `folder`, where its file system has locks."""
    # A draft folder is locked already, by this run.
    if is_draft(folder.name) or not os.access(folder, os.R_OK):
        yield
        return
    with _opened(folder) as descriptor:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with suppress(OSError):
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.002)
        yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def strictest(paths: Iterable[Path]) -> Path | None:
    """Of the files that exist, the one that gives least access to others than its owner."""
    return min(filter(Path.is_file, paths), key=lambda path: (path.stat().st_mode & 0o077).bit_count(), default=None)


def keep_access(new: Path, target: Path, strictest: Path | None, usual_mode: int) -> None:
    """Give `new` the permissions of the `target` that it replaces, or else none that the `strictest` old file lacks."""
    old = target if target.is_file() else strictest
    mode = usual_mode
    if old:
        status = old.stat()
        mode = status.st_mode if old == target else mode & (status.st_mode | 0o700)
        if status.st_gid != new.stat().st_gid:
            try:
                os.chown(new, -1, status.st_gid)
            except OSError:
                # The group is now another, whose members get what everyone had.
                mode &= ~0o070 | (mode & 0o007) << 3
    # Some file systems have no permissions.
    with suppress(OSError):
        new.chmod(stat.S_IMODE(mode))


def delete(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            import shutil

            shutil.rmtree(path)
        else:
            path.unlink()
