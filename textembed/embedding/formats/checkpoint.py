"""The input layer of a transformers checkpoint: `config.json`, and safetensors in one file or in shards."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textembed.embedding.formats.arrays import Safetensors
from textembed.embedding.formats.stored_model import Norm, parse_object
from textembed.embedding.positions import Learned
from textembed.embedding.tables import Stored, as_table, widen
from textembed.errors import ModelError
from textembed.support.files import read_text

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
INDEX_FILE = "model.safetensors.index.json"

# Gives a checkpoint's file by name, downloading it if need be; None where there is no such file.
Fetch = Callable[[str], Path | None]


@dataclass(frozen=True)
class Setting:
    """A value in the config, with its default. With no `key`, the architecture fixes it."""

    key: str | None
    default: Any

    def read(self, config: dict[str, Any]) -> Any:
        return config.get(self.key, self.default) if self.key else self.default


@dataclass(frozen=True)
class Architecture:
    """Which steps of `X = LayerNorm(scale * table[id] + positions[place] + token_types[0])` a family has.

    Tensors go by the ends of their names. A safetensors file keeps just one name of a tensor that has several, so the
    table may go by any of `table` or, where the config ties them (by default, if `is_tied`), by that of a `head`.
    """

    table: tuple[str, ...]
    head: tuple[str, ...] = ("lm_head.weight",)
    is_tied: bool = True
    # A matrix that widens the rows, in those checkpoints that have it.
    projection: str | None = None
    # Whether the scale is the root of C, rather than 1.
    is_scaled: Setting = Setting(None, False)
    positions: str | None = None
    # The row of position 0, unless positions count from after the row of a `padding_id`.
    first_position: int = 0
    padding_id: Setting = Setting(None, None)
    token_types: str | None = None
    norm: str | None = None
    has_bias: Setting = Setting(None, True)
    epsilon: Setting = Setting("layer_norm_eps", 1e-12)


_BERT = Architecture(
    ("embeddings.word_embeddings.weight",),
    head=("predictions.decoder.weight", "lm_head.decoder.weight"),
    positions="embeddings.position_embeddings.weight",
    token_types="embeddings.token_type_embeddings.weight",
    norm="embeddings.LayerNorm",
)
_LLAMA = Architecture(("embed_tokens.weight",), is_tied=False)
_FAMILIES = {
    "gpt2": Architecture(("wte.weight",), positions="wpe.weight"),
    "gpt_neox": Architecture(("embed_in.weight",), head=("embed_out.weight", "lm_head.weight"), is_tied=False),
    "opt": Architecture(
        ("decoder.embed_tokens.weight",),
        projection="decoder.project_in.weight",
        positions="decoder.embed_positions.weight",
        first_position=2,
    ),
    "bert": _BERT,
    "distilbert": replace(_BERT, token_types=None),
    "roberta xlm-roberta camembert": replace(_BERT, padding_id=Setting("pad_token_id", 1)),
    "mpnet": replace(_BERT, token_types=None, padding_id=Setting(None, 1)),
    "modernbert": Architecture(
        ("embeddings.tok_embeddings.weight",),
        head=("decoder.weight",),
        norm="embeddings.norm",
        has_bias=Setting("norm_bias", False),
        epsilon=Setting("norm_eps", 1e-5),
    ),
    "bart": Architecture(
        ("encoder.embed_tokens.weight", "shared.weight", "decoder.embed_tokens.weight"),
        is_scaled=Setting("scale_embedding", False),
        positions="encoder.embed_positions.weight",
        first_position=2,
        norm="encoder.layernorm_embedding",
        epsilon=Setting(None, 1e-5),
    ),
    "t5 mt5": Architecture(("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")),
    "gemma gemma2 gemma3_text": replace(_LLAMA, is_tied=True, is_scaled=Setting(None, True)),
    "llama llama4_text mllama_text_model mistral mixtral phi3 olmo olmo2 smollm3 gpt_oss": _LLAMA,
    "deepseek_v2 deepseek_v3 deepseek_v32 qwen2 qwen2_moe qwen3 qwen3_moe": _LLAMA,
    "qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text qwen3_vl_text qwen3_vl_moe_text": _LLAMA,
}
# By the config's `model_type`.
ARCHITECTURES = {kind: family for kinds, family in _FAMILIES.items() for kind in kinds.split()}
# How a multimodal model marks the tensors of its text model, whose names may end as those of its other towers do.
_TEXT_TOWER = re.compile(r"\b(?:language|text)_model\.")


class InputLayer(NamedTuple):
    table: Stored
    positions: Learned | None
    norm: Norm | None
    scale: float


def read_config(fetch: Fetch, name: str) -> dict[str, Any]:
    """The configuration of a checkpoint whose input layer we know, or of its text model. No weights are touched."""
    if (path := fetch(CONFIG_FILE)) is None:
        raise ModelError(f"{name} has neither model.json nor {CONFIG_FILE}, so it is no model folder or checkpoint")
    config = parse_object(read_text(path), path)
    described = repr(config.get("model_type"))
    if isinstance(inner := config.get("text_config"), dict):
        described += f" around {inner.get('model_type')!r}"
        config = inner | ({"tie_word_embeddings": True} if config.get("tie_word_embeddings") else {})
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in ARCHITECTURES:
        raise ModelError(
            f"{name} has the architecture {described}, whose input layer textembed does not know; "
            f"it knows {', '.join(sorted(ARCHITECTURES))}"
        )
    positions = config.get("position_embedding_type") or "absolute"
    if positions != "absolute" and ARCHITECTURES[kind].positions:
        raise ModelError(f"{name} is a {kind} with {positions!r} positions, and textembed knows only absolute ones")
    return config


def read_input_layer(fetch: Fetch, config: dict[str, Any], name: str) -> InputLayer:
    tensors, family = _Tensors(fetch, name), ARCHITECTURES[config["model_type"]]
    head = family.head if config.get("tie_word_embeddings", family.is_tied) else ()
    table = tensors.table(*family.table, *head)
    if family.projection and tensors.find(family.projection):
        matrix = widen(tensors.table(family.projection))
        if matrix.shape[1] != table.shape[1]:
            raise ModelError(f"the projection of {name} does not fit its table of {table.shape[1]:,} columns")
        table = widen(table) @ matrix.T
    positions, dim = None, table.shape[1]
    if family.positions:
        positions = Learned(tensors.table(family.positions)[family.first_position :], family.padding_id.read(config))
    norm = _norm(tensors, family, config, dim) if family.norm else None
    return InputLayer(table, positions, norm, dim**0.5 if family.is_scaled.read(config) else 1.0)


def _norm(tensors: _Tensors, family: Architecture, config: dict[str, Any], dim: int) -> Norm:
    name, epsilon = tensors.name, family.epsilon.read(config)
    if not isinstance(epsilon, int | float):
        raise ModelError(f"{name}: {family.epsilon.key} is {epsilon!r}, which is no number")
    rows = [
        tensors.table(family.token_types)[0] if family.token_types else np.zeros(dim),
        tensors.get(f"{family.norm}.weight", f"{family.norm}.gamma"),
        tensors.get(f"{family.norm}.bias", f"{family.norm}.beta") if family.has_bias.read(config) else np.zeros(dim),
    ]
    if any(row.size != dim for row in rows):
        raise ModelError(f"the LayerNorm or token types of {name} do not fit its table of {dim:,} columns")
    return Norm(np.vstack([widen(as_table(row.reshape(1, dim), name)) for row in rows]), epsilon)


class _Tensors:
    """A checkpoint's tensors by the ends of their names. A shard is fetched when one of its tensors is wanted."""

    def __init__(self, fetch: Fetch, name: str) -> None:
        self.fetch = fetch
        self.name = name
        self.opened: dict[str, Safetensors] = {}
        if path := fetch(WEIGHTS_FILE):
            self.opened[WEIGHTS_FILE] = Safetensors(path)
            self.files = dict.fromkeys(self.opened[WEIGHTS_FILE].names, WEIGHTS_FILE)
        elif path := fetch(INDEX_FILE):
            files = parse_object(read_text(path), path).get("weight_map")
            if not isinstance(files, dict) or not all(map(_is_plain_name, files.values())):
                raise ModelError(f"{path} has no weight_map of files that lie beside it")
            self.files = files
        else:
            raise ModelError(
                f"{name} has no {WEIGHTS_FILE}. textembed never opens pickled weights such as pytorch_model.bin; "
                "save the model again with transformers' save_pretrained"
            )

    def find(self, ending: str) -> str | None:
        """The name that ends so, after any prefix such as `transformer.`."""
        found = [name for name in self.files if f".{name}".endswith(f".{ending}")]
        return min(found, key=lambda name: (not _TEXT_TOWER.search(name), len(name)), default=None)

    def get(self, *endings: str) -> Stored:
        """The tensor with the first of these names that there is."""
        for name in filter(None, map(self.find, endings)):
            return self._shard(self.files[name]).tensor(name)
        raise ModelError(f"{self.name} has no tensor {endings[0]}, which its architecture needs")

    def table(self, *endings: str) -> Stored:
        return as_table(self.get(*endings), f"{endings[0]} of {self.name}")

    def _shard(self, file: str) -> Safetensors:
        if file not in self.opened:
            if (path := self.fetch(file)) is None:
                raise ModelError(f"{self.name} lacks its shard {file}; download it")
            self.opened[file] = Safetensors(path)
        return self.opened[file]


def _is_plain_name(file: object) -> bool:
    return isinstance(file, str) and Path(file).name == file
