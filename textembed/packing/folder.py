"""A pack's folder: its lock, the work of an unfinished run, and the step that makes that work the pack.

    folder/.lock                      held while a run lasts
    folder/.unfinished/plan.json      the inputs, vocabulary and options that the work is for
    folder/.unfinished/<hash>/        runs, shards, and last of all the manifest

The hash of the plan keeps a worker that is still busy with an abandoned run from writing into a new one.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import xxhash

from textembed.errors import InputError, OutputError, UsageError, option
from textembed.ids.manifest import MANIFEST, WORK, Manifest, read_manifest
from textembed.support.drafts import delete, is_draft, keep_access, strictest
from textembed.support.files import StrPath
from textembed.support.inputs import both_input_and_output, is_input
from textembed.support.outputs import atomic_write, check_folder, make_folder, unwritable

_LOCK = ".lock"
_PLAN = "plan.json"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create the folder, and keep other runs out of it. The system frees the lock of a run that is killed."""
    import fcntl

    check_folder(folder)
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        make_folder(folder)
        with open(folder / _LOCK, "ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # A run that ended just now has deleted the file that was opened.
                is_ours = os.path.samestat(os.fstat(file.fileno()), os.stat(folder / _LOCK))
            except BlockingIOError, FileNotFoundError:
                is_ours = False
            if not is_ours:
                raise OutputError(f"another run is writing {folder}; wait for it, or choose another folder")
            try:
                yield
            finally:
                # One with something in it is the user's.
                if not os.fstat(file.fileno()).st_size:
                    (folder / _LOCK).unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(folder, error) from None
    finally:
        for path in new:
            with suppress(OSError):
                path.rmdir()


def how_to_resume() -> str:
    return f"The finished work is kept; add {option('resume', True)} to go on."


def can_resume(folder: StrPath) -> bool:
    return Path(folder, WORK, _PLAN).exists()


class Workspace:
    """The unfinished work in a locked folder. `plan` holds the vocabulary, the options and the inputs."""

    def __init__(self, folder: Path, plan: dict[str, Any]) -> None:
        self.folder = folder
        self.plan = plan
        self.is_resumed = False
        if is_input(folder / MANIFEST):
            raise both_input_and_output(folder / MANIFEST)
        self._root = folder.absolute() / WORK
        self.work = self._root / xxhash.xxh3_64_hexdigest(json.dumps(_essence(plan)).encode())

    def open(self, *, resume: bool, force: bool) -> Manifest | None:
        """Start or take up the work. Gives the manifest if `resume` finds nothing left to do."""
        if can_resume(self.folder):
            if resume:
                self.is_resumed = True
                self._take_up()
                return self.publish() if (self.work / MANIFEST).exists() else None
            if not force:
                raise OutputError(
                    f"{self.folder} holds an unfinished pack; "
                    f"pass {option('resume', True)} to go on, or {option('force', True)} to start again"
                )
        elif resume and (self.folder / MANIFEST).exists():
            manifest = read_manifest(self.folder)
            self._require_same(self.plan | manifest._asdict())
            self.remove()
            return manifest
        elif not force and any(not name.startswith(".") for name in os.listdir(self.folder)):
            raise OutputError(f"{self.folder} already exists; pass {option('force', True)} to replace the pack in it")
        self.remove()
        self.work.mkdir(parents=True)
        if (old := strictest(self._old_files())) and not old.stat().st_mode & 0o004:
            # A folder is searched by those who may read the file.
            mode = old.stat().st_mode & 0o070
            keep_access(self._root, self._root, old, 0o700)
            with suppress(OSError):
                self._root.chmod(0o700 | mode | (mode & 0o040) >> 2)
        with atomic_write(self._root / _PLAN) as file:
            file.write(json.dumps(self.plan).encode())
        return None

    def finished_size(self) -> int:
        """The bytes of finished runs and shards."""
        return sum(path.stat().st_size for path in self.work.rglob("[!.]*") if path.is_file())

    def publish(self) -> Manifest:
        """Move the finished files into place. If this is cut short, doing it again completes it."""
        manifest = read_manifest(self.work)
        names = {file.name for file in manifest.files()}
        for name in names:
            if is_input(self.folder / name):
                self.remove()
                raise both_input_and_output(self.folder / name)
        old = self._old_files()
        model = strictest([*old, *(self.folder / name for name in names)])
        for name in (*names, MANIFEST):
            if (new := self.work / name).exists():
                keep_access(new, self.folder / name, model, new.stat().st_mode)
        for path in {*old} - {self.folder / name for name in (*names, MANIFEST)}:
            if not is_input(path):
                self._delete(path)
        (self.folder / MANIFEST).unlink(missing_ok=True)
        for name in sorted(names):
            if (self.work / name).exists():
                (self.folder / name).parent.mkdir(exist_ok=True)
                os.replace(self.work / name, self.folder / name)
        os.replace(shutil.copy(self.work / MANIFEST, self.work / f"{MANIFEST}.copy"), self.folder / MANIFEST)
        self.remove()
        return manifest

    def remove(self) -> None:
        # Without its plan, what is left is plainly rubbish.
        (self._root / _PLAN).unlink(missing_ok=True)
        with suppress(OSError):
            for path in self._root.iterdir():
                if re.fullmatch("[0-9a-f]{16}", path.name) or is_draft(path.name):
                    delete(path)
            self._root.rmdir()

    def _old_files(self) -> list[Path]:
        """The files of the pack that is being replaced."""
        with suppress(InputError):
            return [
                self.folder / name for name in (MANIFEST, *(file.name for file in read_manifest(self.folder).files()))
            ]
        return []

    def _delete(self, path: Path) -> None:
        if path.parent.resolve().is_relative_to(self.folder.resolve()):
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()

    def _take_up(self) -> None:
        try:
            self._require_same(json.loads((self._root / _PLAN).read_bytes()))
        except json.JSONDecodeError, UnicodeError, LookupError, TypeError:
            raise OutputError(
                f"the unfinished pack in {self.folder} is damaged; pass {option('force', True)} to start again"
            ) from None
        self.work.mkdir(exist_ok=True)
        for draft in self.work.rglob(".*.tmp"):
            draft.unlink(missing_ok=True)

    def _require_same(self, earlier: dict[str, Any]) -> None:
        if change := _change(earlier, self.plan):
            raise UsageError(
                f"cannot resume {self.folder}: {change}; "
                f"put that back, or pass {option('force', True)} without {option('resume', True)} to start again"
            )


def _essence(plan: dict[str, Any]) -> dict[str, Any]:
    """The plan without the names that depend on how a path was spelled."""
    inputs = [[os.path.basename(file["name"]), file["size"], file["stamp"]] for file in plan["inputs"]]
    return plan | {"vocabulary": plan["vocabulary"].get("digest"), "inputs": inputs}


def _change(earlier: dict[str, Any], plan: dict[str, Any]) -> str | None:
    old, new = _essence(earlier), _essence(plan)
    if old["vocabulary"] != new["vocabulary"]:
        return f"the vocabulary has changed from what {earlier['vocabulary']['name']} was"
    for name, value in plan["options"].items():
        # An option that a finished pack does not know was off.
        if (was := earlier["options"].get(name, value and None)) != value:
            return f"the option {name} was {was!r}, and is now {value!r}"
    if len(old["inputs"]) != len(new["inputs"]):
        return f"the input had {len(old['inputs']):,} files, and now has {len(new['inputs']):,}"
    for file, before, now in zip(plan["inputs"], old["inputs"], new["inputs"], strict=True):
        if before != now:
            return f"the input {file['name']} has changed"
        if file["size"] is None:
            return f"{file['name']} can be read only once, so nothing shows that it is the same input"
    return "it was begun by another version of textembed" if old["division"] != new["division"] else None
