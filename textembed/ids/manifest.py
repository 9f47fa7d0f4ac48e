"""A pack's manifest: what went in, what came out, and how to read and check it."""

import json
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import xxhash

from textembed.errors import InputError, option
from textembed.ids.description import as_json, damaged, read_description

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
# Where an unfinished run keeps its work, inside the pack's folder.
WORK = ".unfinished"
# Conversations have one more file for each shard: whether each token is trained on.
MASK_ENDING = ".mask.npy"
WIDTHS = {"uint16": 2, "uint32": 4, "int32": 4}


class Checked(NamedTuple):
    """A file of the pack. `checksum` is its XXH3-128, as `xxhsum -H2` prints it."""

    name: str
    size: int
    checksum: str


class Shard(NamedTuple):
    """`files` starts with the IDs, which follow `header` bytes, and the offsets of the documents that end here."""

    split: str
    tokens: int
    documents: int
    header: int
    files: list[Checked]


class Manifest(NamedTuple):
    """The content of a pack's `manifest.json`."""

    vocabulary: dict[str, Any]
    options: dict[str, Any]
    dtype: str
    # The end-of-text ID that was added to each document, and where: "before", "after", or None.
    eot_id: int | None
    eot_place: str | None
    documents: int
    tokens: int
    unknown: int
    skipped: int
    first_skipped: str | None
    shards: list[Shard]
    # Those that belong to no shard.
    other_files: list[Checked]
    inputs: list[dict[str, Any]]

    def files(self) -> list[Checked]:
        return [*(file for shard in self.shards for file in shard.files), *self.other_files]

    def as_dict(self) -> dict[str, Any]:
        shards = [shard._asdict() | {"files": [file._asdict() for file in shard.files]} for shard in self.shards]
        others = [file._asdict() for file in self.other_files]
        return {"format_version": FORMAT_VERSION} | self._asdict() | {"shards": shards, "other_files": others}

    def to_json(self) -> bytes:
        fields = self.as_dict()
        return as_json(fields | {"checksum": _checksum(fields)})


def read_manifest(folder: Path) -> Manifest:
    """The manifest of the pack in `folder`. One that has been changed is refused."""
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / WORK).is_dir():
            raise InputError(
                f"the pack in {folder} is unfinished; run the same pack command with {option('resume', True)}"
            )
        raise InputError(f"{folder} is not a pack: there is no {path}")
    fields = read_description(path, FORMAT_VERSION)
    try:
        is_intact = fields.pop("checksum") == _checksum(fields)
        del fields["format_version"]
        for shard in fields["shards"]:
            shard["files"] = [Checked(**file) for file in shard["files"]]
        fields["shards"] = [Shard(**shard) for shard in fields["shards"]]
        fields["other_files"] = [Checked(**file) for file in fields["other_files"]]
        manifest = Manifest(**fields)
        if is_intact and _is_sound(manifest):
            return manifest
    except LookupError, TypeError:
        pass
    raise damaged(path)


def _is_sound(manifest: Manifest) -> bool:
    # Replacing a pack deletes the files that it lists, so none may lie outside its folder.
    names = [PurePosixPath(file.name) for file in manifest.files()]
    counts = [count for shard in manifest.shards for count in (shard.tokens, shard.documents, shard.header)]
    return (
        manifest.dtype in WIDTHS
        and all(name.parts and not name.is_absolute() and ".." not in name.parts for name in names)
        and all(type(count) is int and count >= 0 for count in counts)
        and all(len(shard.files) >= 2 for shard in manifest.shards)
    )


def _checksum(fields: dict[str, Any]) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(fields, sort_keys=True).encode())
