"""Static embedding models, whose sentence vector is the mean of their rows: model2vec's, and sentence-transformers'.

modules.json        the steps from text to vector: StaticEmbedding, with its folder, and perhaps Normalize
tokenizer.json      in that folder; sentence-transformers takes its `truncation`
model.safetensors   `embedding.weight`; or model2vec's `embeddings`, perhaps with `mapping` and `weights`
config.json         model2vec's `normalize` and `max_length`
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

import numpy as np

from textembed.embedding.formats.arrays import Safetensors
from textembed.embedding.formats.checkpoint import CONFIG_FILE, WEIGHTS_FILE, Fetch
from textembed.embedding.formats.stored_model import Contents, has_ordinary_rows, parse_object
from textembed.embedding.tables import Stored, as_table, look_up, widen
from textembed.errors import ModelError
from textembed.support.files import StrPath, read_text
from textembed.support.outputs import Outputs
from textembed.tokenizer import Tokenizer
from textembed.vocab.locate import SETTINGS_FILES, STATIC_FOLDER, read_file

MODULES_FILE = "modules.json"
VOCABULARY_FILE = "tokenizer.json"
SETTINGS_FILE = "config_sentence_transformers.json"
# model2vec's, where a config names none.
DEFAULT_MAX_LENGTH = 512


@dataclass(frozen=True)
class Pooling:
    """How a model makes a text's vector. It is kept in the model's `settings`, and so is saved with it.

    `library` is the one whose vectors are matched. `other_steps` names what the model does that textembed does not.
    """

    library: Literal["model2vec", "sentence-transformers"] | None = None
    normalize: bool = False
    max_length: int | None = None
    other_steps: str = ""

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], name: str) -> Self:
        rules = settings.get("pooling")
        # Settings are any JSON, so the key may mean something else.
        if not isinstance(rules, dict) or rules.keys() != cls.__dataclass_fields__.keys():
            return cls()
        if type(rules["normalize"]) is not bool:
            raise ModelError(f"{name}: normalize is {rules['normalize']!r}, and must be true or false")
        if (most := rules["max_length"]) is not None and (type(most) is not int or not 1 <= most < 1 << 40):
            raise ModelError(
                f"{name}: max_length is {most!r}, and must be a number of tokens from 1, or null for no limit"
            )
        return cls(**rules)

    @property
    def settings(self) -> dict[str, Any]:
        return {"pooling": asdict(self)}


def read_modules(fetch: Fetch) -> list[tuple[str, str]]:
    """The class and the folder of each step of a sentence-transformers model. Other models have none."""
    # On the Hub, a file's absence is remembered only once another file has fixed the commit.
    fetch(CONFIG_FILE)
    if (path := fetch(MODULES_FILE)) is None:
        return []
    try:
        return [(step["type"].rpartition(".")[2], str(step["path"])) for step in json.loads(read_text(path))]
    except ValueError, TypeError, KeyError, AttributeError, RecursionError:
        raise ModelError(f"{path} is not a JSON list of steps, each with a type and a path") from None


def static_folder(fetch: Fetch, modules: list[tuple[str, str]]) -> PurePosixPath | None:
    """Where a static model has its table and its vocabulary. None for any other model."""
    kind = _object(fetch(CONFIG_FILE)).get("model_type")
    if modules:
        return PurePosixPath(modules[0][1]) if modules[0][0] == "StaticEmbedding" else None
    # model2vec needs no list of steps, and its first releases wrote none.
    for folder in map(PurePosixPath, ("", STATIC_FOLDER) if kind in (None, "model2vec") else ()):
        weights = fetch(str(folder / VOCABULARY_FILE)) and fetch(str(folder / WEIGHTS_FILE))
        if weights and {"embeddings", "embedding.weight"}.intersection(Safetensors(weights).names):
            return folder
    return None


def read_static_model(fetch: Fetch, folder: PurePosixPath, modules: list[tuple[str, str]], name: str) -> Contents:
    if folder.is_absolute() or ".." in folder.parts:
        raise ModelError(f"{name}: {MODULES_FILE} names the folder {folder}, which lies outside the model")

    def needed(file: str) -> Path:
        if (path := fetch(str(folder / file))) is None:
            raise ModelError(f"{name} is a static model, but has no {folder / file}")
        return path

    # Both libraries read this file alone, whatever lies beside it.
    vocabulary = read_file(needed(VOCABULARY_FILE))
    tokenizer, tensors = Tokenizer(name, (vocabulary,)), Safetensors(needed(WEIGHTS_FILE))
    steps = [kind for kind, _ in modules[1:]]
    others = [f"a {kind} step" for kind in steps if kind != "Normalize"]
    if "embeddings" in tensors.names:
        table, config = _model2vec_table(tensors, name), _object(fetch(CONFIG_FILE))
        max_length = config.get("max_length", DEFAULT_MAX_LENGTH)
        rules = Pooling("model2vec", config.get("normalize") or False, max_length, " and ".join(others))
    elif "embedding.weight" in tensors.names:
        table, config = _table(tensors, "embedding.weight"), _object(fetch(SETTINGS_FILE))
        truncation = dict(parse_object(vocabulary.decode("utf-8-sig", "replace"), name).get("truncation") or {})
        prompts = config.get("prompts")
        others += ["a default prompt"] * bool(
            isinstance(prompts, dict) and prompts.get(config.get("default_prompt_name"))
        )
        others += ["a truncate_dim"] * bool(config.get("truncate_dim"))
        others += ["truncation on the left"] * (truncation.get("direction") == "Left")
        rules = Pooling(
            "sentence-transformers", "Normalize" in steps, truncation.get("max_length"), " and ".join(others)
        )
    else:
        raise ModelError(f"{tensors.path} has neither embeddings nor embedding.weight, so it is no dense static model")
    if len(table) > tokenizer.size or not has_ordinary_rows(tokenizer, len(table)):
        raise ModelError(
            f"{name} has {len(table):,} rows, and its {VOCABULARY_FILE} has {tokenizer.size:,} tokens; "
            "they were not made for each other"
        )
    return Contents(tokenizer, table, name, settings=rules.settings)


def _object(path: Path | None) -> dict[str, Any]:
    return parse_object(read_text(path), path) if path else {}


def _table(tensors: Safetensors, name: str) -> Stored:
    """Pooling reads each row many times, so half precision is widened once. An int8 table's scale is not stored."""
    return widen(as_table(tensors.tensor(name, integers=True), f"{name} in {tensors.path}"))


def _model2vec_table(tensors: Safetensors, name: str) -> Stored:
    """A token's row is `embeddings[mapping[id]] * weights[id]`."""
    table = _table(tensors, "embeddings")
    if "mapping" in tensors.names:
        mapping = tensors.tensor("mapping", integers=True)
        is_whole = mapping.ndim == 1 and mapping.size and mapping.dtype.kind in "iu"
        if not is_whole or not 0 <= mapping.min() <= mapping.max() < len(table):
            raise ModelError(f"the mapping of {name} must name one of its {len(table):,} rows for each token")
        table = look_up(table, mapping)
    if "weights" in tensors.names:
        weights = tensors.tensor("weights", integers=True)
        if weights.shape != (len(table),):
            raise ModelError(f"the weights of {name} have shape {weights.shape}, and need ({len(table)},)")
        factors = widen(as_table(weights[:, None], f"the weights of {name}"))
        table = np.multiply(table, factors, out=table if table.flags.writeable else None)
    return table


def write_model2vec(model: Contents, rules: Pooling, folder: StrPath, *, force: bool) -> None:
    from safetensors.numpy import save

    from textembed.vocab.tokenizer_json import to_json

    tokenizer, (rows, dim) = model.tokenizer, model.table.shape
    tensors: dict[str, Stored] = {"embeddings": np.pad(widen(model.table), ((0, tokenizer.size - rows), (0, 0)))}
    if not all(tokenizer._tables.tokens.flags):
        # Without a mapping, model2vec wants as many rows as tokens, which IDs with gaps do not give.
        tensors["mapping"] = np.arange(tokenizer.size)
    vocabulary = json.loads(to_json(tokenizer._spec))
    if rules.max_length:
        cut = {"direction": "Right", "max_length": rules.max_length, "strategy": "LongestFirst", "stride": 0}
        vocabulary["truncation"] = cut
    steps = [("StaticEmbedding", "."), *[("Normalize", "1_Normalize")] * rules.normalize]
    files = {
        VOCABULARY_FILE: vocabulary,
        CONFIG_FILE: {
            "model_type": "model2vec",
            "architectures": ["StaticModel"],
            "hidden_dim": dim,
            "normalize": rules.normalize,
            "max_length": rules.max_length,
        },
        MODULES_FILE: [
            {"idx": number, "name": str(number), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for number, (kind, path) in enumerate(steps)
        ],
    }
    with Outputs(force=force) as outputs:
        draft = outputs.folder(folder)
        (draft / WEIGHTS_FILE).write_bytes(save(tensors))
        for file, content in files.items():
            (draft / file).write_text(json.dumps(content, ensure_ascii=False, indent=2) + "\n", "utf-8")
        # These would be read in place of the new files, or add another vocabulary's tokens to them.
        for earlier in {"model.json", *SETTINGS_FILES} - files.keys():
            outputs.remove(Path(folder, earlier))
