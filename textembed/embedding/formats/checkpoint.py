"""The input layer of a transformers checkpoint: `config.json`, and safetensors in one file or in shards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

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
class Architecture:
    """Which steps of `X = LayerNorm(table[id] + positions[place] + token_types[0])` a family has, and their tensors.

    Tensors go by the ends of their names. A safetensors file keeps just one name of a tensor that has several, so the
    table may go by any of `table` or, where the config ties them (by default, if `is_tied`), by that of a `head`.
    """

    table: tuple[str, ...]
    head: tuple[str, ...] = ("lm_head.weight",)
    is_tied: bool = True
    positions: str | None = None
    counts_after_padding: bool = False
    token_types: str | None = None
    norm: str | None = None


_BERT = Architecture(
    ("embeddings.word_embeddings.weight",),
    head=("predictions.decoder.weight", "lm_head.decoder.weight"),
    positions="embeddings.position_embeddings.weight",
    token_types="embeddings.token_type_embeddings.weight",
    norm="embeddings.LayerNorm",
)
_FAMILIES = {
    "gpt2": Architecture(("wte.weight",), positions="wpe.weight"),
    "bert": _BERT,
    "distilbert": replace(_BERT, token_types=None),
    "roberta xlm-roberta camembert": replace(_BERT, counts_after_padding=True),
    "t5 mt5": Architecture(("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")),
    "llama mistral mixtral qwen2 qwen2_moe qwen3 qwen3_moe phi3 olmo olmo2 smollm3": Architecture(
        ("embed_tokens.weight",), is_tied=False
    ),
}
# By the config's `model_type`.
ARCHITECTURES = {kind: family for kinds, family in _FAMILIES.items() for kind in kinds.split()}


def read_config(fetch: Fetch, name: str) -> dict[str, Any]:
    """The configuration of a checkpoint whose input layer we know. No weights are touched."""
    if (path := fetch(CONFIG_FILE)) is None:
        raise ModelError(f"{name} has neither model.json nor {CONFIG_FILE}, so it is no model folder or checkpoint")
    config = parse_object(read_text(path), path)
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in ARCHITECTURES:
        raise ModelError(
            f"{name} has the architecture {kind!r}, whose input layer textembed does not know; "
            f"it knows {', '.join(ARCHITECTURES)}"
        )
    positions = config.get("position_embedding_type") or "absolute"
    if positions != "absolute" and ARCHITECTURES[kind].positions:
        raise ModelError(f"{name} is a {kind} with {positions!r} positions, and textembed knows only absolute ones")
    return config


def read_input_layer(fetch: Fetch, config: dict[str, Any], name: str) -> tuple[Stored, Learned | None, Norm | None]:
    tensors, family = _Tensors(fetch, name), ARCHITECTURES[config["model_type"]]
    head = family.head if config.get("tie_word_embeddings", family.is_tied) else ()
    table = as_table(tensors.get(*family.table, *head), f"the table of {name}")
    padding_id = config.get("pad_token_id", 1) if family.counts_after_padding else None
    positions = Learned(tensors.get(family.positions), padding_id) if family.positions else None
    if not family.norm:
        return table, positions, None
    epsilon, dim = config.get("layer_norm_eps", 1e-12), table.shape[1]
    if not isinstance(epsilon, int | float):
        raise ModelError(f"{name}: layer_norm_eps is {epsilon!r}, which is no number")
    rows = [
        tensors.get(family.token_types)[:1] if family.token_types else np.zeros(dim),
        tensors.get(f"{family.norm}.weight", f"{family.norm}.gamma"),
        tensors.get(f"{family.norm}.bias", f"{family.norm}.beta"),
    ]
    if any(row.size != dim for row in rows):
        raise ModelError(f"the LayerNorm or token types of {name} do not fit its table of {dim:,} columns")
    return table, positions, Norm(np.vstack([widen(as_table(row.reshape(1, dim), name)) for row in rows]), epsilon)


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

    def get(self, *endings: str) -> Stored:
        """The tensor with the first of these names that there is, after any prefix such as `transformer.`."""
        for ending in endings:
            if found := [name for name in self.files if f".{name}".endswith(f".{ending}")]:
                name = min(found, key=len)
                return self._shard(self.files[name]).tensor(name)
        raise ModelError(f"{self.name} has no tensor {endings[0]}, which its architecture needs")

    def _shard(self, file: str) -> Safetensors:
        if file not in self.opened:
            if (path := self.fetch(file)) is None:
                raise ModelError(f"{self.name} lacks its shard {file}; download it")
            self.opened[file] = Safetensors(path)
        return self.opened[file]


def _is_plain_name(file: object) -> bool:
    return isinstance(file, str) and Path(file).name == file
