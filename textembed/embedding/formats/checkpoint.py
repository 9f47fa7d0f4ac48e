"""The input layer of a transformers checkpoint: `config.json`, and safetensors in one file or in shards.

GPT-2            wte[id] + wpe[position]
BERT, RoBERTa    LayerNorm(word[id] + position[position] + type[0]); RoBERTa counts from after its padding row
T5, Llama        the token's row alone; positions enter in attention
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from textembed.embedding.formats.arrays import Safetensors
from textembed.embedding.formats.stored_model import parse_object
from textembed.errors import ModelError
from textembed.support.files import read_text

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
INDEX_FILE = "model.safetensors.index.json"

# Gives a checkpoint's file by name, downloading it if need be; None where there is no such file.
Fetch = Callable[[str], Path | None]

_ROBERTA = ("roberta", "xlm-roberta", "camembert")
_BERT = ("bert", "distilbert", *_ROBERTA)
# Each family's name for the token table, and then the names of the tensors that may be tied to it.
_TOKEN_TABLES = {
    ("gpt2",): ("wte.weight", "lm_head.weight"),
    _BERT: ("embeddings.word_embeddings.weight", "predictions.decoder.weight", "lm_head.decoder.weight"),
    ("t5", "mt5"): ("shared.weight", "lm_head.weight"),
    ("llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "phi3", "olmo", "olmo2", "smollm3"): (
        "embed_tokens.weight",
        "lm_head.weight",
    ),
}
ARCHITECTURES = {kind: names for kinds, names in _TOKEN_TABLES.items() for kind in kinds}


@dataclass(frozen=True)
class InputLayer:
    """`norm` is the token-type row (None where there is none), the gain and the bias."""

    architecture: str
    table: NDArray[Any]
    positions: NDArray[Any] | None = None
    padding_id: int | None = None
    norm: tuple[NDArray[Any] | None, NDArray[Any], NDArray[Any]] | None = None
    epsilon: float = 0.0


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
    if (positions := config.get("position_embedding_type") or "absolute") != "absolute" and kind in _BERT:
        raise ModelError(f"{name} is a {kind} with {positions!r} positions, and textembed knows only absolute ones")
    return config


def read_input_layer(fetch: Fetch, config: dict[str, Any], name: str) -> InputLayer:
    tensors = _Tensors(fetch, name)
    kind = config["model_type"]
    own, *tied = ARCHITECTURES[kind]
    # A safetensors file keeps just one name of a tensor that has several.
    aliases = ["encoder.embed_tokens.weight", "decoder.embed_tokens.weight"] if own == "shared.weight" else []
    is_tied = config.get("tie_word_embeddings", own != "embed_tokens.weight")
    table = tensors.get(own, *aliases, *(tied if is_tied else ()))
    if kind == "gpt2":
        return InputLayer(kind, table, tensors.get("wpe.weight"))
    if kind not in _BERT:
        return InputLayer(kind, table)
    epsilon = config.get("layer_norm_eps", 1e-12)
    if not isinstance(epsilon, int | float):
        raise ModelError(f"{name}: layer_norm_eps is {epsilon!r}, which is no number")
    return InputLayer(
        kind,
        table,
        tensors.get("embeddings.position_embeddings.weight"),
        padding_id=config.get("pad_token_id", 1) if kind in _ROBERTA else None,
        norm=(
            None if kind == "distilbert" else tensors.get("embeddings.token_type_embeddings.weight")[:1],
            tensors.get("embeddings.LayerNorm.weight", "embeddings.LayerNorm.gamma"),
            tensors.get("embeddings.LayerNorm.bias", "embeddings.LayerNorm.beta"),
        ),
        epsilon=epsilon,
    )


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

    def get(self, *endings: str) -> NDArray[Any]:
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
