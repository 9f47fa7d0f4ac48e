"""Write files whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, Self

from textembed.errors import OutputError, UsageError, option
from textembed.support.drafts import Draft, Leftovers, delete, hidden, is_draft, keep_access, strictest, taking_turns
from textembed.support.files import StrPath
from textembed.support.inputs import check_mapped_inputs, is_input, is_written, note_output, note_written

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")


def unwritable(name: StrPath, error: OSError) -> OutputError:
    remedy = "; free some space or write elsewhere" if error.errno in _NO_ROOM else ""
    return OutputError(f"cannot write {name}: {error.strerror or error}{remedy}")


def check_name(path: StrPath) -> None:
    """Refuse a name that would be taken literally, and is surely not meant so."""
    name = os.fspath(path)
    if name == "-":
        raise UsageError(
            f"- is not a name to save under; name a file, or leave out {option('path')} where the command can print"
        )
    if (expanded := os.path.expanduser(name)) != name:
        raise UsageError(f"the ~ in {name} has not been expanded; write {expanded}")


def make_folder(folder: Path) -> None:
    """With all that lead to it, which may be too many for the recursion of `mkdir(parents=True)`."""
    for each in reversed([*takewhile(lambda each: not each.is_dir(), (folder, *folder.parents))]):
        each.mkdir(exist_ok=True)


def check_file(path: StrPath, *, force: bool = False) -> None:
    """Fail before any work if no file may be written at `path`."""
    if os.path.isdir(path):
        raise OutputError(f"cannot write {path}: it is a folder; name a file")
    note_output(path)
    refuse_existing(path, force=force)


def check_room(path: Path, size: int, what: str, remedy: str) -> None:
    """Fail before any work if `what`, of `size` bytes, would not fit on the disk."""
    import shutil

    if size > shutil.disk_usage(path.parent).free:
        raise OutputError(f"cannot write {path}: {what} takes {size / 1e9:,.1f} GB, more than is free; {remedy}")


def check_folder(path: StrPath) -> None:
    if os.path.exists(path) and not os.path.isdir(path):
        raise OutputError(f"cannot write the folder {path}: a file has that name")


def refuse_existing(*paths: StrPath, force: bool = False) -> None:
    """Fail before any work if one of `paths` is a file, or a folder with something in it, and `force` is not set."""
    for path in paths:
        check_name(path)
        if not force and (os.path.isfile(path) or (os.path.isdir(path) and not _is_vacant(path))):
            raise OutputError(f"{path} already exists; pass {option('force', True)} to replace it")


def _is_vacant(folder: StrPath) -> bool:
    """Whether it holds only drafts and what this run has put there, such as the X that goes beside a model."""
    return all(is_draft(name) or is_written(os.path.join(folder, name)) for name in os.listdir(folder))


@contextmanager
def atomic_write(path: StrPath, *, force: bool = False) -> Iterator[BinaryIO]:
    """A binary file that appears at `path` only if the `with` block ends without an error."""
    with Outputs(force=force) as outputs:
        yield outputs.open(path)


class Outputs:
    """Files and folders that are written under hidden names, and then renamed: all of them, or none.

    An input of the run is never replaced or removed, and no file becomes readable to more people than before.
    """

    def __init__(self, *, force: bool = False) -> None:
        self._force = force
        self._name: StrPath = "the output"
        self._files: list[BinaryIO] = []
        self._drafts: dict[Path, Draft] = {}  # by target
        self._stale: list[Path] = []
        self._new_parents: list[Path] = []
        self._leftovers = Leftovers()

    def open(self, path: StrPath) -> BinaryIO:
        """A new binary file for `path`. It is closed when the `with` block ends."""
        # A device, a named pipe or a file that the shell has opened must be written to, not replaced.
        if not (is_stream := os.fspath(path).startswith(_DESCRIPTORS)):
            check_file(path, force=self._force)
            is_stream = os.path.exists(path) and not os.path.isfile(path)
        try:
            if is_stream:
                self._files.append(open(path, "ab"))  # noqa: SIM115
            else:
                self._files.append(open(os.dup(self._draft(path, is_folder=False).descriptor), "wb"))  # noqa: SIM115
        except OSError as error:
            raise unwritable(path, error) from None
        return self._files[-1]

    def folder(self, path: StrPath) -> Path:
        """An empty folder to fill. Where `path` exists, the new files join it and its other files stay."""
        check_folder(path)
        try:
            return self._draft(path, is_folder=True).path
        except OSError as error:
            raise unwritable(path, error) from None

    def remove(self, path: StrPath) -> None:
        """Delete the file `path`, if another run left it, at the moment that the new files appear. An input stays."""
        self._stale.append(Path(os.path.realpath(Path(path).parent), Path(path).name))
        self._leftovers.remove(self._stale[-1])
        if os.path.isfile(path) and not is_input(path):
            refuse_existing(path, force=self._force)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                for file in self._files:
                    file.close()
                self._commit()
            elif isinstance(error, OSError) and error.errno in _NO_ROOM:
                raise error
        except OSError as failure:
            raise unwritable(self._name, failure) from None
        finally:
            self._discard()

    def _draft(self, path: StrPath, *, is_folder: bool) -> Draft:
        refuse_existing(path, force=self._force)
        target = Path(os.path.realpath(path))
        if target in self._drafts:
            raise UsageError(f"{path} is named for two outputs; give each its own name")
        if not self._drafts:
            self._name = path
        self._new_parents[:0] = [parent for parent in target.parents if not parent.exists()]
        make_folder(target.parent)
        self._leftovers.remove(target)
        # A folder that exists may be the only place that can be written, or another file system than its parent.
        place = target
        if target.is_dir():
            self._leftovers.remove(place := target / "new")
        draft = self._drafts[target] = Draft(place, is_folder=is_folder, private=self._force)
        return draft

    def _commit(self) -> None:
        if not self._drafts:
            return
        check_mapped_inputs()
        # What is there now decides, since another run may have finished meanwhile.
        with taking_turns(next(iter(self._drafts)).parent):
            news: dict[Path, tuple[Path, int]] = {}
            for target, draft in self._drafts.items():
                refuse_existing(target, force=self._force)
                if draft.is_folder and target.is_dir():
                    news |= {target / new.name: (new, new.stat().st_mode) for new in draft.path.iterdir()}
                else:
                    news[target] = draft.path, draft.usual_mode
            stale = [path for path in self._stale if path not in news and path.is_file() and not is_input(path)]
            refuse_existing(*stale, force=self._force)
            model = strictest([*news, *stale])
            for target, (new, usual_mode) in news.items():
                check_file(target, force=True)
                keep_access(new, target, model, usual_mode)
            _rename_together({target: new for target, (new, _) in news.items()} | dict.fromkeys(stale))
            for target in (*news, *self._stale):
                self._leftovers.remove(target, "old")
        note_written(*news, *self._new_parents)
        self._new_parents.clear()

    def _discard(self) -> None:
        for file in self._files:
            with suppress(OSError):
                file.close()
        while self._drafts:
            self._drafts.popitem()[1].discard()
        for parent in self._new_parents:
            with suppress(OSError):
                parent.rmdir()


def _rename_together(moves: dict[Path, Path | None]) -> None:
    """Give each target its draft's content, or delete it where there is none. Any failure undoes it all."""
    if len(moves) == 1:
        [(target, draft)] = moves.items()
        if draft:
            os.replace(draft, target)
            return
    earlier = {target: hidden(target, "old") for target in moves if os.path.lexists(target)}
    renames = [*earlier.items(), *((draft, target) for target, draft in moves.items() if draft)]
    try:
        for old, new in renames:
            os.replace(old, new)
    except BaseException:
        for old, new in reversed(renames):
            if os.path.lexists(new) and not os.path.lexists(old):
                os.replace(new, old)
        raise
    for backup in earlier.values():
        delete(backup)
