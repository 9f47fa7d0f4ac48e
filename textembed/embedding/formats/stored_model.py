"""A model as files hold it, and our own two containers for one: the model folder and a single safetensors file.

vocab.json       the vocabulary
embeddings.npy   (V, C)
positions.npy    (rows, C), where positions are learned or sinusoidal
norm.npy         (3, C), where LayerNorm follows: the token-type row, the gain and the bias
model.json       the format version, the vocabulary's fingerprint, and the settings

The single file holds the arrays under the same names, and the two JSON files as its metadata.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textembed.embedding.formats.arrays import Safetensors, map_npy
from textembed.errors import ModelError
from textembed.support.files import StrPath, read_text
from textembed.support.outputs import Outputs, atomic_write

FORMAT = "textembed-model"
VERSION = 1
DESCRIPTION_FILE = "model.json"
VOCABULARY_FILE = "vocab.json"
ARRAYS = ("embeddings", "positions", "norm")


@dataclass(frozen=True)
class StoredModel:
    """`description` is what model.json holds, and `arrays` has some of ARRAYS."""

    description: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def parse_object(text: str, name: StrPath) -> dict[str, Any]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{name} is not valid JSON: {error}") from None
    if not isinstance(content, dict):
        raise ModelError(f"{name} does not hold a JSON object")
    return content


def parse_description(text: str, name: StrPath) -> dict[str, Any]:
    description = parse_object(text, name)
    if description.get("format") != FORMAT:
        raise ModelError(f"{name} does not describe a textembed model")
    if description.get("version") != VERSION:
        raise ModelError(
            f"{name} has format version {description.get('version')!r}, and this textembed reads {VERSION}; upgrade it"
        )
    return description


def description_text(stored: StoredModel) -> str:
    return json.dumps({"format": FORMAT, "version": VERSION, **stored.description}, indent=2) + "\n"


def model_files(folder: Path) -> list[Path]:
    return [folder / name for name in (DESCRIPTION_FILE, VOCABULARY_FILE, *(f"{name}.npy" for name in ARRAYS))]


def read_description(folder: Path) -> dict[str, Any]:
    return parse_description(read_text(folder / DESCRIPTION_FILE), folder / DESCRIPTION_FILE)


def read_folder(folder: Path) -> StoredModel:
    paths = {name: folder / f"{name}.npy" for name in ARRAYS}
    return StoredModel(read_description(folder), {name: map_npy(path) for name, path in paths.items() if path.exists()})


def write_folder(stored: StoredModel, save_vocabulary: Callable[[Path], object], folder: Path, *, force: bool) -> None:
    with Outputs(force=force) as outputs:
        draft = outputs.folder(folder)
        save_vocabulary(draft / VOCABULARY_FILE)
        (draft / DESCRIPTION_FILE).write_text(description_text(stored), "utf-8")
        for name in ARRAYS:
            if (array := stored.arrays.get(name)) is not None:
                with (draft / f"{name}.npy").open("wb") as file:
                    # `numpy.save` would hide the cause of a failed write, such as a full disk.
                    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
                    file.write(array.data)
            else:
                outputs.remove(folder / f"{name}.npy")


def read_single_file(file: Safetensors) -> tuple[StoredModel, str]:
    """The model, and the text of its vocabulary."""
    description = parse_description(str(file.metadata[DESCRIPTION_FILE]), file.path)
    arrays = {name: file.tensor(name) for name in ARRAYS if name in file.names}
    return StoredModel(description, arrays), str(file.metadata.get(VOCABULARY_FILE))


def write_single_file(stored: StoredModel, vocabulary: str, path: StrPath, *, force: bool) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save

    try:
        content = save(stored.arrays, {DESCRIPTION_FILE: description_text(stored), VOCABULARY_FILE: vocabulary})
    except SafetensorError as error:
        # The vocabulary goes in the header, which the format limits to 100 MB.
        raise ModelError(f"cannot write {path} ({error}); save a model folder with embed --save-model") from None
    with atomic_write(path, force=force) as file:
        file.write(content)
