"""Check a pack against its manifest."""

from pathlib import Path

from textembed.corpus import Progress
from textembed.errors import InputError, option
from textembed.ids.manifest import Manifest, read_manifest
from textembed.packing.checksums import fault_of
from textembed.support.files import StrPath
from textembed.support.workers import ordered_map

_MOST_NAMED = 3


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
