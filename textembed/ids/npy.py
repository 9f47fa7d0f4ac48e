"""Stream IDs into `.npy` files. NumPy is not imported: that would take as long as encoding 50 MB."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Unpack

from textembed.corpus import CorpusLike
from textembed.errors import UsageError, option
from textembed.ids._rows import shifted
from textembed.ids.description import as_json, describe
from textembed.ids.stream import EncodeOptions, IdCounts, IdStream
from textembed.native._buffers import Buffer
from textembed.support.files import StrPath
from textembed.support.inputs import tracked
from textembed.support.outputs import Outputs, check_file, check_room, refuse_existing

if TYPE_CHECKING:
    from textembed.ids.padding import Padding
    from textembed.spec import Side
    from textembed.tokenizer import Tokenizer

FORMAT_VERSION = 1
LOSS_MASK = "loss_mask.npy"
# Fixed, so that the shape can be filled in at the end.
HEADER_SIZE = 128
_DESCRIPTIONS = {"bool": "|b1", "uint16": "<u2", "uint32": "<u4", "int64": "<i8", "float32": "<f4"}


def npy_header(dtype: str, shape: tuple[int, ...]) -> bytes:
    fields = f"{{'descr': '{_DESCRIPTIONS[dtype]}', 'fortran_order': False, 'shape': {shape}, }}"
    start = b"\x93NUMPY\1\0" + (HEADER_SIZE - 10).to_bytes(2, "little")
    return (start + fields.encode()).ljust(HEADER_SIZE - 1) + b"\n"


class NpyWriter:
    """An array whose shape is known only once its values have been written."""

    def __init__(self, file: BinaryIO, dtype: str) -> None:
        self._file = file
        self._dtype = dtype
        file.write(bytes(HEADER_SIZE))

    def write(self, values: Buffer | memoryview | bytes) -> None:
        self._file.write(values)

    def finish(self, shape: tuple[int, ...]) -> None:
        self._file.seek(0)
        self._file.write(npy_header(self._dtype, shape))


def sidecar(path: StrPath, ending: str) -> Path:
    """`ids.npy` and "mask.npy" give `ids.mask.npy`."""
    return Path(f"{os.path.splitext(path)[0]}.{ending}")


def id_paths(path: StrPath) -> tuple[Path, Path, Path, Path]:
    """The array, and the offsets, mask and description that may lie beside it."""
    return Path(path), sidecar(path, "offsets.npy"), sidecar(path, "mask.npy"), sidecar(path, "meta.json")


@tracked
def write_ids(
    tokenizer: "Tokenizer",
    corpus: CorpusLike,
    path: StrPath,
    *,
    pad: bool = False,
    pad_id: int | None = None,
    pad_side: "Side | None" = None,
    force: bool = False,
    **options: Unpack[EncodeOptions],
) -> IdCounts:
    """Encode a corpus into `ids.npy`, in little memory. All the files appear together, or none does.

    The array is flat, with document boundaries in `ids.offsets.npy`; with `pad` it is (B, T), with `ids.mask.npy`.
    Conversations also get `ids.loss_mask.npy`. `ids.meta.json` records the vocabulary.
    The other options are those of `IdStream`.
    """
    if not os.fspath(path).lower().endswith(".npy"):
        raise UsageError(f"IDs are saved as a .npy file, not as {path}; for text, redirect the output with >")
    array, offsets, mask, meta = id_paths(path)
    loss_mask = sidecar(path, LOSS_MASK)
    padding = None
    if pad or pad_side or pad_id is not None:
        from textembed.ids.padding import padding_for, refuse_conversations

        refuse_conversations(options.get("chat"))
        padding = padding_for(tokenizer, pad, pad_id, pad_side)
    stream = IdStream(tokenizer, corpus, **options)
    refuse_existing(array, offsets, mask, loss_mask, force=force)
    # It is written last, but must be refused before the work.
    check_file(meta, force=force)
    counts = stream.counts
    with Outputs(force=force) as outputs:
        ids = NpyWriter(outputs.open(array), tokenizer.dtype)
        trained = NpyWriter(outputs.open(loss_mask), "bool") if options.get("chat") else None
        if trained is None:
            outputs.remove(loss_mask)
        if padding is None:
            outputs.remove(mask)
            counts.shape = _write_flat(stream, ids, NpyWriter(outputs.open(offsets), "int64"), trained)
        else:
            outputs.remove(offsets)
            cell_size = 3 if tokenizer.dtype == "uint16" else 5
            counts.shape = _write_padded(stream, padding, ids, NpyWriter(outputs.open(mask), "bool"), array, cell_size)
        ids.finish(counts.shape)
        description = {
            "format_version": FORMAT_VERSION,
            "vocabulary": describe(tokenizer),
            "documents": counts.documents,
            "tokens": counts.tokens,
            "pad_id": padding and padding.id,
        }
        outputs.open(meta).write(as_json(description))
    counts.paths = array, mask if pad else offsets, *[loss_mask] * (trained is not None), meta
    return counts


def _write_flat(stream: IdStream, ids: NpyWriter, offsets: NpyWriter, trained: NpyWriter | None) -> tuple[int, ...]:
    tokens = 0
    offsets.write(bytes(8))
    for block in stream:
        ids.write(block.ids)
        offsets.write(shifted(block.ends, tokens))
        tokens += len(block.ids)
        if trained and block.mask:
            trained.write(block.mask)
    if trained:
        trained.finish((tokens,))
    offsets.finish((stream.counts.documents + 1,))
    return (tokens,)


def _write_padded(
    stream: IdStream, padding: "Padding", ids: NpyWriter, masks: NpyWriter, path: Path, cell_size: int
) -> tuple[int, ...]:
    from textembed.ids.padding import Padded

    with Padded(stream, padding) as rows:
        size = rows.shape[0] * rows.shape[1] * cell_size
        remedy = f"pass {option('max_len')} with {option('truncate', True)}, or leave out {option('pad', True)}"
        check_room(path, size, f"padding to {rows.shape}", remedy)
        for block, mask in rows:
            ids.write(block.ids)
            masks.write(mask)
    masks.finish(rows.shape)
    return rows.shape
