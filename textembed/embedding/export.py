"""Write a model's table for other tools: word2vec's text or binary form, a single safetensors file, or model2vec."""

import os
from typing import Literal

from textembed.corpus.block import Progress
from textembed.embedding.formats.static_model import write_model2vec
from textembed.embedding.formats.stored_model import write_single_file
from textembed.embedding.formats.word_vectors import format_header, format_rows
from textembed.embedding.model import Model, as_model
from textembed.embedding.pooler import pooling_of
from textembed.errors import UsageError
from textembed.support.files import StrPath
from textembed.support.inputs import tracked
from textembed.support.outputs import atomic_write
from textembed.support.workers import ordered_map

_BLOCK_NUMBERS = 1 << 17


@tracked
def export_model(
    model: Model | StrPath,
    path: StrPath,
    *,
    to: Literal["word2vec", "safetensors", "model2vec"],
    binary: bool | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> None:
    """A safetensors file holds the whole model, and `Model.load` reads it back.

    A word2vec file holds each token, as the vocabulary spells it, with its row. It is `binary` by default where
    `path` ends in `.bin`. For model2vec, `path` is a folder, which sentence-transformers loads too.
    """
    if to == "model2vec":
        model = as_model(model)
        write_model2vec(model.contents(), pooling_of(model), path, force=force)
        return
    name = os.fspath(path).lower()
    if to not in ("word2vec", "safetensors"):
        raise UsageError(f"a model is exported to word2vec, safetensors or model2vec, not to {to!r}")
    if (to == "safetensors") != name.endswith(".safetensors") or name.endswith((".gz", ".bz2", ".xz", ".zst", ".npy")):
        usual = ".safetensors" if to == "safetensors" else ".txt or .vec, or in .bin for the binary form"
        raise UsageError(f"readers would mistake {path} for another format; end its name in {usual}")
    model = as_model(model)
    if to == "safetensors":
        write_single_file(model.contents(), path, force=force)
        return
    is_binary = name.endswith(".bin") if binary is None else binary
    tokens = [(token_id, token) for token_id in range(model.size) if (token := model.tokenizer.token(token_id))]
    step = max(_BLOCK_NUMBERS // model.dim, 1)

    def spell(start: int) -> bytes:
        ids, words = zip(*tokens[start : start + step], strict=True)
        return format_rows(words, model.rows(ids), binary=is_binary)

    with atomic_write(path, force=force) as file:
        file.write(format_header(len(tokens), model.dim))
        for number, rows in enumerate(ordered_map(spell, range(0, len(tokens), step), threads), 1):
            file.write(rows)
            if progress:
                progress(min(number * step, len(tokens)), len(tokens))
