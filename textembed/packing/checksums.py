"""Write files with their checksums, and check them against a manifest."""

from collections.abc import Iterable
from pathlib import Path

import xxhash

from textembed.corpus import Progress
from textembed.errors import InputError, option
from textembed.ids.manifest import Checked, Manifest, read_manifest
from textembed.native._buffers import Buffer
from textembed.support.files import StrPath, unreadable
from textembed.support.outputs import Outputs
from textembed.support.workers import ordered_map

Chunk = bytes | memoryview | Buffer
_MOST_NAMED = 3


class CheckedWriter:
    def __init__(self, outputs: Outputs, folder: Path, name: str) -> None:
        self._file = outputs.open(folder / name)
        self._name = name
        self._hash = xxhash.xxh3_128()
        self.size = 0

    def write(self, chunk: Chunk) -> None:
        self._hash.update(chunk)
        self.size += self._file.write(chunk)

    def checked(self) -> Checked:
        return Checked(self._name, self.size, self._hash.hexdigest())


def write_checked(outputs: Outputs, folder: Path, name: str, chunks: Iterable[Chunk]) -> Checked:
    writer = CheckedWriter(outputs, folder, name)
    for chunk in chunks:
        writer.write(chunk)
    return writer.checked()


def fault_of(folder: Path, file: Checked) -> str | None:
    """What is wrong with the file, if anything."""
    path = folder / file.name
    try:
        if not path.is_file():
            return "is missing"
        if (size := path.stat().st_size) != file.size:
            return f"has {size:,} bytes, not {file.size:,}"
        digest, room = xxhash.xxh3_128(), memoryview(bytearray(min(size, 1 << 19)))
        with open(path, "rb") as stored:
            while count := stored.readinto(room):
                digest.update(room[:count])
    except OSError as error:
        raise unreadable(path, error) from None
    return None if digest.hexdigest() == file.checksum else "has changed: its checksum differs"


def verify_pack(folder: StrPath, *, threads: int | None = None, progress: Progress | None = None) -> Manifest:
    """Read every file of a pack, and return its manifest. `InputError` names what is missing, changed or extra."""
    root = Path(folder)
    manifest = read_manifest(root)
    files, faults, done = manifest.files(), [], 0
    total = sum(file.size for file in files)
    for file, fault in zip(files, ordered_map(lambda file: fault_of(root, file), files, threads), strict=True):
        if fault:
            faults.append(f"{file.name} {fault}")
        done += file.size
        if progress:
            progress(done, total)
    # A trainer finds shards by their names, so it would read a stray one too.
    listed = {root / file.name for file in files}
    shards = [root / shard.files[0].name for shard in manifest.shards]
    for parent, suffix in {(shard.parent, shard.suffix) for shard in shards}:
        strays = sorted(path for path in parent.glob(f"[!.]*{suffix}") if path not in listed)
        faults += [f"{path.relative_to(root)} is not in the manifest" for path in strays]
    if faults:
        more = f", and {len(faults) - _MOST_NAMED:,} more" if len(faults) > _MOST_NAMED else ""
        raise InputError(
            f"{root} does not match its manifest: {'; '.join(faults[:_MOST_NAMED])}{more}. "
            f"Copy the pack again, or write it anew with {option('force', True)}."
        )
    return manifest
