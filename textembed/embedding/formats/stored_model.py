"""A model as files hold it, and our own two containers for one: the model folder and a single safetensors file.

vocab.json       the vocabulary
embeddings.npy   (V, C)
positions.npy    (rows, C), where positions are learned or sinusoidal
norm.npy         (3, C), where LayerNorm follows: the token-type row, the gain and the bias
model.json       the format version, the vocabulary's fingerprint, and the settings

The single file holds the arrays under the same names, and the two JSON files as its metadata.
"""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from textembed.embedding.formats.arrays import Safetensors
from textembed.embedding.positions import KINDS, Learned, Positions, Sinusoidal, sinusoidal
from textembed.embedding.tables import Floats, Stored, as_table, widen
from textembed.errors import ModelError, TextembedError, option
from textembed.ids.npy import npy_header
from textembed.support.files import StrPath, map_npy, read_text
from textembed.support.outputs import Outputs, atomic_write
from textembed.tokenizer import Tokenizer

FORMAT = "textembed-model"
# Version 2 has a scale, which a reader of version 1 would pass over. Only the models that need it get it.
VERSIONS = (1, 2)
DESCRIPTION_FILE = "model.json"
VOCABULARY_FILE = "vocab.json"
ARRAYS = ("embeddings", "positions", "norm")


@dataclass(frozen=True, eq=False)
class Norm:
    """BERT's last step, `LayerNorm(E + P + type row)`. `rows` is the type row, the gain and the bias: `(3, C)`."""

    rows: Floats
    epsilon: float


class Contents(NamedTuple):
    """What every format is read into, and what is written: the arguments of `Model`, which checks that they fit."""

    tokenizer: Tokenizer
    table: Stored
    name: str
    positions: Positions = None
    norm: Norm | None = None
    settings: Mapping[str, Any] = {}
    trained: bool = True
    finished: bool = True
    scale: float = 1.0


def has_ordinary_rows(tokenizer: Tokenizer, rows: int) -> bool:
    """Whether only added tokens lie past this many rows. People add a [PAD] and leave the table as it is."""
    added = {token_id for token_id, _ in tokenizer._tables.added}
    return all(token_id in added or tokenizer.token(token_id) is None for token_id in range(rows, tokenizer.size))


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
    if description.get("version") not in VERSIONS:
        raise ModelError(
            f"{name} has format version {description.get('version')!r}, "
            f"and this textembed reads up to {VERSIONS[-1]}; upgrade it"
        )
    return description


def model_files(folder: Path) -> list[Path]:
    return [folder / name for name in (DESCRIPTION_FILE, VOCABULARY_FILE, *(f"{name}.npy" for name in ARRAYS))]


def read_description(folder: Path) -> dict[str, Any]:
    return parse_description(read_text(folder / DESCRIPTION_FILE), folder / DESCRIPTION_FILE)


def read_folder(folder: Path, name: str) -> Contents:
    paths = {key: folder / f"{key}.npy" for key in ARRAYS}
    description = read_description(folder)
    arrays = {key: map_npy(path, ModelError) for key, path in paths.items() if path.exists()}
    return _contents(description, arrays, Tokenizer.load(os.path.join(name, VOCABULARY_FILE)), name)


def write_folder(model: Contents, folder: Path, *, force: bool) -> None:
    description, arrays = _stored(model)
    with Outputs(force=force) as outputs:
        draft = outputs.folder(folder)
        model.tokenizer.save(draft / VOCABULARY_FILE)
        (draft / DESCRIPTION_FILE).write_text(description, "utf-8")
        for name in ARRAYS:
            if name in arrays:
                with (draft / f"{name}.npy").open("wb") as file:
                    # `numpy.save` would hide the cause of a failed write, such as a full disk.
                    file.writelines([npy_header("float32", arrays[name].shape), arrays[name].data])
            else:
                outputs.remove(folder / f"{name}.npy")


def read_single_file(file: Safetensors, name: str) -> Contents:
    from textembed.vocab.reading import read_spec

    description = parse_description(str(file.metadata[DESCRIPTION_FILE]), file.path)
    arrays = {key: file.tensor(key) for key in ARRAYS if key in file.names}
    spec = read_spec([str(file.metadata.get(VOCABULARY_FILE)).encode(errors="replace")], name)
    return _contents(description, arrays, Tokenizer._from_spec(spec, name), name)


def write_single_file(model: Contents, path: StrPath, *, force: bool) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save

    from textembed.vocab.tokenizer_json import to_json

    description, arrays = _stored(model)
    try:
        content = save(arrays, {DESCRIPTION_FILE: description, VOCABULARY_FILE: to_json(model.tokenizer._spec)})
    except SafetensorError as error:
        # The vocabulary goes in the header, which the format limits to 100 MB.
        raise ModelError(f"cannot write {path} ({error}); save a model folder with {option('Model.save')}") from None
    with atomic_write(path, force=force) as file:
        file.write(content)


def _stored(model: Contents) -> tuple[str, dict[str, Floats]]:
    """The text of model.json, and some of ARRAYS."""
    arrays = {"embeddings": model.table}
    positions = {"kind": KINDS[type(model.positions)], **(vars(model.positions) if model.positions else {})}
    if isinstance(model.positions, Learned):
        arrays["positions"] = positions.pop("table")
    if isinstance(model.positions, Sinusoidal):
        arrays["positions"] = sinusoidal(model.positions.saved_rows, model.table.shape[1])
    if model.norm:
        arrays["norm"] = as_table(model.norm.rows, "the norm")
    description = {
        "format": FORMAT,
        "version": 1,
        "vocabulary": model.tokenizer.fingerprint,
        "positions": positions,
        "norm_epsilon": model.norm and model.norm.epsilon,
        "trained": model.trained,
        "finished": model.finished,
        "settings": model.settings,
    }
    if model.scale != 1:
        description |= {"version": 2, "scale": model.scale}
    return json.dumps(description, indent=2) + "\n", {name: widen(array) for name, array in arrays.items()}


def _contents(description: dict[str, Any], arrays: Mapping[str, Stored], tokenizer: Tokenizer, name: str) -> Contents:
    try:
        if description["vocabulary"] != tokenizer.fingerprint:
            raise ModelError("its table was made for another vocabulary; put its own vocab.json back")
        epsilon = description["norm_epsilon"]
        return Contents(
            tokenizer,
            arrays["embeddings"],
            name,
            _positions(arrays, **description["positions"]),
            None if epsilon is None else Norm(widen(as_table(arrays["norm"], "the norm")), float(epsilon)),
            dict(description["settings"] or {}),
            bool(description["trained"]),
            bool(description["finished"]),
            float(description["scale"]) if description["version"] > 1 else 1.0,
        )
    except TextembedError as error:
        raise ModelError(f"{name}: {error}") from None
    except KeyError as error:
        raise ModelError(f"the model {name} is damaged: {error} is missing; save it again") from None
    except (TypeError, ValueError) as error:
        raise ModelError(f"the model {name} has damaged settings ({error}); save it again") from None


def _positions(arrays: Mapping[str, Stored], kind: str, **settings: Any) -> Positions:
    if kind not in KINDS.values():
        raise ValueError(f"positions of the kind {kind!r}")
    make: Callable[..., Positions] = next(each for each in KINDS if KINDS[each] == kind)
    return make(arrays["positions"], **settings) if make is Learned else make(**settings)
