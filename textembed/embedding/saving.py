"""Stream X, or the documents' means, into `.npy` files. All the files appear together, or none does."""

import math
import os
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import BinaryIO

from textembed.corpus import Progress
from textembed.embedding.embedded import PADDING, PARTS, Embedded, PartName, check_parts
from textembed.embedding.pooling import Pooled
from textembed.errors import UsageError, option
from textembed.ids.npy import NpyWriter, npy_header, sidecar
from textembed.support.files import StrPath
from textembed.support.inputs import note_output, tracked
from textembed.support.outputs import Outputs, check_room, refuse_existing
from textembed.support.workers import ordered_map


def embedding_paths(path: StrPath, *, force: bool = False) -> dict[str, Path]:
    """`X.npy`, and the mask, E and P that may lie beside it. It fails if any is there and `force` is not set."""
    if not os.fspath(path).lower().endswith(".npy"):
        raise UsageError(f"vectors are saved as a .npy file, not as {path}; for text, redirect the output with >")
    paths = {"X": Path(path)} | {name: sidecar(path, f"{name}.npy") for name in ("mask", "E", "P")}
    note_output(path)
    refuse_existing(*paths.values(), force=force)
    return paths


@tracked
def write_embedding(
    result: Embedded | Pooled,
    path: StrPath,
    *,
    parts: Collection[PartName] = (),
    force: bool = False,
    progress: Progress | None = None,
) -> list[Path]:
    """Write `X.npy` with `X.mask.npy`, and `X.E.npy` and `X.P.npy` if they are among `parts`; or the means alone.

    Positions without a text go to `path` itself. Return the files. Memory does not grow with X.
    """
    if not isinstance(result, Embedded | Pooled):
        raise UsageError("write_embedding takes what embed, windows or pool_stream gives; for an array, use numpy.save")
    check_parts(parts)
    paths = embedding_paths(path, force=force)
    wanted = ["X"] if isinstance(result, Pooled) else [name for name in paths if name in ("X", "mask", *parts)]
    if isinstance(result, Embedded) and not result.has_tokens:
        wanted, paths["P"], paths["X"] = ["P"], paths["X"], paths["P"]
    with Outputs(force=force) as outputs:
        files = {name: outputs.open(paths[name]) for name in wanted}
        for name in paths.keys() - files.keys():
            outputs.remove(paths[name])
        if isinstance(result, Pooled):
            writer = NpyWriter(files["X"], "float32")
            for means in result:
                writer.write(means.data)
            writer.finish(result.shape)
        else:
            size = 4 * math.prod(result.shape) * len(files.keys() - {"mask"})
            check_room(
                paths["X"],
                size,
                str(result.shape),
                f"pass {option('max_len')} with {option('truncate', True)}, or {option('InputEmbedding.pool')}",
            )
            _write_parts(result, files, progress)
    return [paths[name] for name in wanted]


def _write_parts(embedded: Embedded, files: dict[str, BinaryIO], progress: Progress | None) -> None:
    if "mask" in files:
        files["mask"].write(npy_header("bool", embedded.shape[:2]))
        for tile in embedded.tiles():
            files["mask"].write((embedded.ids(tile) != PADDING).data)
    parts = [part for part in PARTS if part in files]
    done, total = 0, 4 * math.prod(embedded.shape) * len(parts)
    for part in parts:
        files[part].write(npy_header("float32", embedded.shape))
        for rows in ordered_map(partial(embedded.compute, part), embedded.tiles(), embedded.threads):
            done += files[part].write(rows.data)
            if progress:
                progress(done, total)
