"""Find the IDs and the document boundaries in a pack, whatever its layout."""

import resource
from pathlib import Path

import numpy as np

from textembed.errors import InputError, UsageError, option
from textembed.ids.arrays import Chain, Integers, OpenedFile, Stored
from textembed.ids.manifest import MANIFEST, Manifest, Shard, read_manifest
from textembed.ids.npy import HEADER_SIZE
from textembed.ids.saved import Saved
from textembed.support.inputs import changed


def load_pack(folder: Path, split: str | None) -> Saved:
    manifest = read_manifest(folder)
    shards = [shard for shard in manifest.shards if split in (None, shard.split)]
    if not shards:
        present = " and ".join(dict.fromkeys(shard.split for shard in manifest.shards))
        raise UsageError(f"{folder} has no {split!r} split, only {present}; {option('val')} makes a validation split")
    saved = _joined(folder, manifest, shards)
    if read_manifest(folder) != manifest:
        raise changed(folder)
    return saved


def load_shard(path: Path) -> Saved | None:
    """The file, if it is a shard of a pack. A document that it shares with another shard is cut at its edge."""
    for folder in path.absolute().parents[:2]:
        if not (folder / MANIFEST).is_file():
            continue
        try:
            manifest = read_manifest(folder)
        except InputError:
            # Many other programs write a file of that name, and a .npy file can be read without it.
            if path.suffix == ".npy":
                continue
            raise
        for index, shard in enumerate(manifest.shards):
            if folder / shard.files[0].name == path.absolute():
                return _alone(folder, manifest, index)
    return None


def _alone(folder: Path, manifest: Manifest, index: int) -> Saved:
    saved = _joined(folder, manifest, [manifest.shards[index]])
    before = _joined(folder, manifest, manifest.shards[max(index - 1, 0) : index])
    if _is_closed(saved) and _is_closed(before):
        return saved
    # Without both of its ends, a document may lack its marker, so all markers stay.
    ends = np.append(saved.ends(0, saved.documents), np.full(int(not _is_closed(saved)), len(saved.ids)))
    return Saved(saved.ids, len(ends), Chain([ends], ends.dtype).view, saved.vocabulary)


def _is_closed(saved: Saved) -> bool:
    return len(saved.ids) == (saved.ends(saved.documents - 1, saved.documents)[0] if saved.documents else 0)


def _joined(folder: Path, manifest: Manifest, shards: list[Shard]) -> Saved:
    for shard in shards:
        for file in shard.files[:2]:
            path = folder / file.name
            if not path.is_file() or path.stat().st_size != file.size:
                raise InputError(
                    f"{path} is missing or has the wrong size; check the pack with {option('verify_pack')}"
                )
    dtype, int64 = np.dtype(manifest.dtype), np.dtype(np.int64)
    # A shard takes up to three descriptors. Beyond a share of the limit, one that is replaced is an error.
    held = len(shards) <= resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 8

    def opened(shard: Shard, number: int) -> OpenedFile:
        return OpenedFile(folder / shard.files[number].name, held=held)

    ids = Chain([Stored(opened(shard, 0), shard.header, shard.tokens, dtype) for shard in shards], dtype)
    # Each shard's offsets count from its own start, and begin with a 0 that ends nothing.
    local = Chain([Stored(opened(shard, 1), HEADER_SIZE + 8, shard.documents, int64) for shard in shards], int64)

    def ends(start: int, stop: int) -> Integers:
        spans = list(local.spans(start, stop))
        shifts = np.repeat([ids.starts[index] for index, _, _ in spans], [end - first for _, first, end in spans] or 0)
        return local.read(start, stop) + shifts.astype(int64)

    framing = int(manifest.eot_place == "before"), int(manifest.eot_place == "after")
    return Saved(ids, len(local), ends, manifest.vocabulary, framing)
