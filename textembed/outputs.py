"""Write files whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from textembed.errors import OutputError, UsageError
from textembed.files import StrPath

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def unwritable(name: StrPath, error: OSError) -> OutputError:
    remedy = "; free some space or write elsewhere" if error.errno in _NO_ROOM else ""
    return OutputError(f"cannot write {name}: {error.strerror or error}{remedy}")


def check_name(path: StrPath) -> None:
    """Refuse a name that would be taken literally, and is surely not meant so."""
    name = os.fspath(path)
    if name == "-":
        raise UsageError("- is not a name to save under; name a file, or leave out -o where the command can print")
    if (expanded := os.path.expanduser(name)) != name:
        raise UsageError(f"the ~ in {name} has not been expanded; write {expanded}")


def check_file(path: StrPath, *, force: bool = False) -> None:
    """Fail before any work if no file may be written at `path`."""
    if os.path.isdir(path):
        raise OutputError(f"cannot write {path}: it is a folder; name a file")
    refuse_existing(path, force=force)


def refuse_existing(*paths: StrPath, force: bool = False) -> None:
    """Fail before any work if one of `paths` is a file, or a folder with something in it, and `force` is not set."""
    for path in paths:
        check_name(path)
        if not force and (os.path.isfile(path) or (os.path.isdir(path) and os.listdir(path))):
            raise OutputError(f"{path} already exists; pass --force to replace it")


@contextmanager
def atomic_write(path: StrPath, *, force: bool = False) -> Iterator[BinaryIO]:
    """A binary file that appears at `path` only if the `with` block ends without an error."""
    with Outputs(force=force) as outputs:
        yield outputs.open(path)


class Outputs:
    """Files and folders that are written under hidden names, and then renamed: all of them, or none."""

    def __init__(self, *, force: bool = False) -> None:
        self._force = force
        self._name: StrPath = "the output"
        self._files: list[BinaryIO] = []
        self._drafts: dict[Path, Path | None] = {}  # by target; None removes the target
        self._new_parents: list[Path] = []

    def open(self, path: StrPath) -> BinaryIO:
        """A new binary file for `path`. It is closed when the `with` block ends."""
        check_file(path, force=self._force)
        # A device or a named pipe must be written to, not replaced.
        is_stream = os.path.exists(path) and not os.path.isfile(path)
        try:
            self._files.append(open(path, "wb") if is_stream else open(self._draft(path), "xb"))  # noqa: SIM115
        except OSError as error:
            raise unwritable(path, error) from None
        return self._files[-1]

    def folder(self, path: StrPath) -> Path:
        """An empty folder to fill. Where `path` exists, the new files join it and its other files stay."""
        if os.path.exists(path) and not os.path.isdir(path):
            raise OutputError(f"cannot write the folder {path}: a file has that name")
        try:
            draft = self._draft(path)
            draft.mkdir()
        except OSError as error:
            raise unwritable(path, error) from None
        return draft

    def remove(self, path: StrPath) -> None:
        """Delete the file `path`, if an earlier run left it, at the moment that the new files appear."""
        if os.path.isfile(path):
            refuse_existing(path, force=self._force)
            self._drafts[Path(path)] = None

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

    def _draft(self, path: StrPath) -> Path:
        refuse_existing(path, force=self._force)
        target = Path(os.path.realpath(path))
        if target in self._drafts:
            raise UsageError(f"{path} is named for two outputs; give each its own name")
        if not self._drafts:
            self._name = path
        self._new_parents[:0] = [parent for parent in target.parents if not parent.exists()]
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = self._drafts[target] = _hidden(target / "new" if target.is_dir() else target)
        return draft

    def _commit(self) -> None:
        moves: dict[Path, Path | None] = {}
        for target, draft in self._drafts.items():
            if draft and draft.parent == target:
                moves |= {target / entry.name: entry for entry in draft.iterdir()}
            else:
                moves.setdefault(target, draft)
                refuse_existing(target, force=self._force)
        for target, draft in moves.items():
            if draft and draft.is_file() and target.is_file():
                draft.chmod(target.stat().st_mode)
        _rename_together(moves)
        self._new_parents.clear()

    def _discard(self) -> None:
        for file in self._files:
            with suppress(OSError):
                file.close()
        for draft in filter(None, self._drafts.values()):
            _delete(draft)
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
    earlier = {target: _hidden(target) for target in moves if os.path.lexists(target)}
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
        _delete(backup)


def _hidden(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.tmp")


def _delete(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            import shutil

            shutil.rmtree(path)
        else:
            path.unlink()
