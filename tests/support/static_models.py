"""Static models' folders, written by hand from the formats' descriptions."""

import json

import numpy as np
from safetensors.numpy import save_file

from support.models import WORDS, normal, word_tokenizer

TABLE = normal(len(WORDS), 6)


def steps(*kinds, folder="."):
    paths = [folder, *(f"{number}_{kind}" for number, kind in enumerate(kinds[1:], 1))]
    return [
        {"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in zip(paths, kinds, strict=True)
    ]


def write_model2vec(folder, tensors=None, tokenizer=None, **config):
    folder.mkdir(exist_ok=True)
    (tokenizer or word_tokenizer()).save(folder / "tokenizer.json", force=True)
    save_file(tensors or {"embeddings": TABLE}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "modules.json").write_text(json.dumps(steps("StaticEmbedding")))
    return folder


def write_sentence_transformer(folder, *later_steps, inner="", **config):
    (folder / inner).mkdir(parents=True)
    word_tokenizer().save(folder / inner / "tokenizer.json")
    save_file({"embedding.weight": TABLE}, folder / inner / "model.safetensors")
    (folder / "config_sentence_transformers.json").write_text(json.dumps(config))
    (folder / "modules.json").write_text(json.dumps(steps("StaticEmbedding", *later_steps, folder=inner)))
    return folder


def means(texts, table=TABLE, *, normalize=False):
    """The float64 mean of the rows of each text's known words."""
    rows = [[table[WORDS.index(word)] for word in text.split() if word in WORDS[2:]] for text in texts]
    vectors = np.array([np.mean(each or np.zeros_like(table[:1]), axis=0, dtype=float) for each in rows])
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths, lengths, 1) if normalize else vectors
