"""Find the IDs and the document boundaries in a `.npy` file or a pack, and check that its files agree."""

import resource
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textembed.errors import InputError, UsageError, option
from textembed.ids.arrays import Chain, Integers, OpenedFile, Stored
from textembed.ids.description import read_description
from textembed.ids.manifest import MANIFEST, MASK_ENDING, Manifest, Shard, read_manifest
from textembed.ids.npy import FORMAT_VERSION, HEADER_SIZE, LOSS_MASK, id_paths, sidecar
from textembed.support.files import map_npy
from textembed.support.inputs import changed


class Saved(NamedTuple):
    """IDs as a file or a pack holds them."""

    ids: Chain
    # For each piece of `ids`, where the documents that end in it do so, counted from its start.
    local_ends: Chain
    vocabulary: dict[str, Any] | None
    # How many IDs before and after each document only separate it from the others.
    framing: tuple[int, int] = (0, 0)
    # For conversations: whether each ID is trained on.
    loss_mask: Chain | None = None

    @property
    def documents(self) -> int:
        return len(self.local_ends)

    def ends(self, start: int, stop: int) -> Integers:
        """Where the documents `start:stop` end in `ids`."""
        spans = list(self.local_ends.spans(start, stop))
        shifts = np.array([self.ids.starts[index] for index, _, _ in spans], np.int64)
        return self.local_ends.read(start, stop) + shifts.repeat([end - first for _, first, end in spans] or 0)

    def ends_within(self, start: int, stop: int) -> list[int]:
        """The ends of documents that lie after the ID `start` and before `stop`."""
        found: list[int] = []
        for index, first, end in self.ids.spans(start + 1, stop):
            # A document that fills its shard ends where the next shard starts.
            for piece in range(index - (index > 0 and first == 0), index + 1):
                ends, shift = self.local_ends.piece(piece), self.ids.starts[piece]
                low, high = ends.searchsorted([self.ids.starts[index] - shift + at for at in (first, end)]).tolist()
                found += (ends[low:high] + shift).tolist()
        return found


def load_npy(path: Path) -> Saved:
    _, offsets, mask, meta = id_paths(path)
    file = OpenedFile(path)
    array = _load(path, "iu", "IDs")
    description = read_description(meta, FORMAT_VERSION) if meta.exists() else None
    if array.ndim == 1:
        ids: Stored | Integers = Stored(file, array.offset, array.size, array.dtype)
        ends = _ends(offsets, array.size) if offsets.exists() else np.array([array.size])
    elif array.ndim == 2:
        ids, ends = _rows(file, array, mask)
    else:
        raise InputError(f"{path} has the shape {array.shape}; IDs are a flat array, or (B, T)")
    loss_mask = _loss_mask(sidecar(path, LOSS_MASK), ids.size)
    # The array is replaced before the files beside it, so if it is still there, they are its own.
    file.check(path.stat())
    if description and (description.get("documents"), description.get("tokens")) != (len(ends), ids.size):
        beside = offsets if array.ndim == 1 else mask
        if not beside.exists():
            raise InputError(f"{beside} is missing, and {path} cannot be divided into its documents without it")
        raise InputError(f"{path} is not the array that {meta} describes; encode again, or remove the stale file")
    vocabulary = description["vocabulary"] if description else None
    return Saved(Chain([ids], array.dtype), Chain([ends], ends.dtype), vocabulary, loss_mask=loss_mask)


def _loss_mask(path: Path, tokens: int) -> Chain | None:
    if not path.exists():
        return None
    file, mask = OpenedFile(path), _load(path, "biu", "a mask")
    if mask.shape != (tokens,):
        raise InputError(f"{path} has the shape {mask.shape}, and there are {tokens:,} IDs; encode again")
    return Chain([Stored(file, mask.offset, tokens, mask.dtype)], mask.dtype)


def _load(path: Path, kinds: str, content: str) -> np.memmap[Any, Any]:
    array = map_npy(path, remedy="no pack's manifest.json beside it describes it either")
    if array.dtype.kind not in kinds:
        raise InputError(f"{path} holds {array.dtype} values, and {content} must be whole numbers")
    return array


def _ends(path: Path, tokens: int) -> Integers:
    offsets = _load(path, "iu", "offsets")
    fits = offsets.ndim == 1 and offsets.size and offsets[0] == 0 and offsets[-1] == tokens
    if not fits or (offsets[1:] < offsets[:-1]).any():
        raise InputError(f"{path} does not fit its IDs: offsets must rise from 0 to {tokens:,}; encode again")
    return np.asarray(offsets[1:], np.int64)


def _rows(file: OpenedFile, array: np.memmap[Any, Any], mask_path: Path) -> tuple[Stored | Integers, Integers]:
    rows, columns = array.shape
    if not mask_path.exists():
        ids = Stored(file, array.offset, array.size, array.dtype) if array.flags.c_contiguous else array.ravel()
        if rows > max(array.size, 1 << 24):
            raise InputError(f"{file.name} has the shape {array.shape}: {rows:,} documents, and no IDs")
        return ids, np.arange(1, rows + 1) * columns
    mask = _load(mask_path, "biu", "a mask")
    if mask.shape != array.shape:
        raise InputError(f"{mask_path} has the shape {mask.shape}, and its IDs {array.shape}; encode again")
    if mask.dtype != bool and mask.size and not 0 <= mask.min() <= mask.max() <= 1:
        raise InputError(f"{mask_path} holds values other than 0 and 1")
    real = np.asarray(mask, bool)
    return np.asarray(array)[real], np.cumsum(np.count_nonzero(real, axis=1))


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
    return saved._replace(local_ends=Chain([ends], ends.dtype), framing=(0, 0))


def _is_closed(saved: Saved) -> bool:
    return len(saved.ids) == (saved.ends(saved.documents - 1, saved.documents)[0] if saved.documents else 0)


def _joined(folder: Path, manifest: Manifest, shards: list[Shard]) -> Saved:
    has_mask = bool(shards) and all(shard.files[-1].name.endswith(MASK_ENDING) for shard in shards)
    for shard in shards:
        for file in shard.files[: 2 + has_mask]:
            path = folder / file.name
            if not path.is_file() or path.stat().st_size != file.size:
                raise InputError(
                    f"{path} is missing or has the wrong size; check the pack with {option('verify_pack')}"
                )
    dtype, int64 = np.dtype(manifest.dtype), np.dtype(np.int64)
    # A shard takes up to six descriptors. Beyond a share of the limit, one that is replaced is an error.
    held = len(shards) <= resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 8

    def opened(shard: Shard, number: int) -> OpenedFile:
        return OpenedFile(folder / shard.files[number].name, held=held)

    ids = Chain([Stored(opened(shard, 0), shard.header, shard.tokens, dtype) for shard in shards], dtype)
    # Each shard's offsets count from its own start, and begin with a 0 that ends nothing.
    local = Chain([Stored(opened(shard, 1), HEADER_SIZE + 8, shard.documents, int64) for shard in shards], int64)
    framing = int(manifest.eot_place == "before"), int(manifest.eot_place == "after")
    masks = [Stored(opened(shard, 2), HEADER_SIZE, shard.tokens, np.dtype(bool)) for shard in shards if has_mask]
    return Saved(ids, local, manifest.vocabulary, framing, Chain(masks, np.dtype(bool)) if masks else None)
