"""From whatever `-m` takes to a model, with its own vocabulary."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from textembed.corpus.block import Progress
from textembed.embedding.formats import checkpoint
from textembed.embedding.formats.arrays import Safetensors
from textembed.embedding.formats.stored_model import DESCRIPTION_FILE, VOCABULARY_FILE, read_folder, read_single_file
from textembed.embedding.model import Model, Norm
from textembed.embedding.positions import Learned
from textembed.embedding.tables import as_table, widen
from textembed.errors import ModelError, VocabularyError
from textembed.tokenizer import Tokenizer
from textembed.vocab import hub
from textembed.vocab.locate import USUAL_FILES

# Tables are rounded up for speed; Qwen's 399 spare rows are among the most.
_MOST_SPARE_ROWS = 1024


def load_model(
    source: str, tokenizer: Tokenizer | None, encoding: str | None, threads: int | None, progress: Progress | None
) -> Model:
    path = Path(os.path.expanduser(source))
    if source and path.is_dir():
        model = _from_folder(path, source, tokenizer)
    elif path.is_file() and path.name in (DESCRIPTION_FILE, checkpoint.CONFIG_FILE):
        model = _from_folder(path.parent, os.path.dirname(source) or os.curdir, tokenizer)
    elif path.is_file() and path.suffix == ".safetensors":
        model = _from_safetensors(path, source, tokenizer)
    elif path.is_file():
        model = _from_word_vectors(path, source, encoding, threads, progress)
    elif source and path.exists():
        raise ModelError(f"{source} is a pipe or a device, and a model is read more than once; save it to a file")
    elif hub.is_hub_name(source):
        model = _from_hub(source, progress)
    else:
        raise ModelError(f"there is no model file or folder {source!r}")
    if tokenizer is not None and tokenizer.fingerprint != model.tokenizer.fingerprint:
        raise ModelError(f"{source} brings its own vocabulary, and {tokenizer.name} is another; leave out -v")
    return model


def _from_hub(name: str, progress: Progress | None) -> Model:
    repository = hub.Repository(name, progress)
    try:
        return _from_checkpoint(repository.find, name, name, None)
    except VocabularyError as error:
        raise ModelError(str(error)) from None
    except ModelError as error:
        raise ModelError(f"{error}{repository.hint()}") from None


def _from_folder(folder: Path, name: str, tokenizer: Tokenizer | None, weights: Path | None = None) -> Model:
    if (folder / DESCRIPTION_FILE).exists() and weights is None:
        stored = read_folder(folder)
        return Model.from_stored(stored, Tokenizer.load(os.path.join(name, VOCABULARY_FILE)), name)

    def fetch(file: str) -> Path | None:
        path = weights if weights and file == checkpoint.WEIGHTS_FILE else folder / file
        return path if path.is_file() else None

    return _from_checkpoint(fetch, name, folder, None if any(map(fetch, USUAL_FILES)) else tokenizer)


def _from_safetensors(path: Path, name: str, tokenizer: Tokenizer | None) -> Model:
    file = Safetensors(path)
    if DESCRIPTION_FILE in file.metadata:
        from textembed.vocab.reading import read_spec

        stored, vocabulary = read_single_file(file)
        spec = read_spec([vocabulary.encode(errors="replace")], name)
        return Model.from_stored(stored, Tokenizer.from_spec(spec, name), name)
    if not path.with_name(checkpoint.CONFIG_FILE).exists():
        raise ModelError(f"{name} needs its checkpoint's {checkpoint.CONFIG_FILE} beside it, to tell its architecture")
    is_shard = path.with_name(checkpoint.INDEX_FILE).exists() and "-of-" in path.name
    return _from_folder(path.parent, name, tokenizer, None if is_shard else path)


def _from_checkpoint(fetch: checkpoint.Fetch, name: str, home: str | Path, given: Tokenizer | None) -> Model:
    """`given` stands in where the checkpoint has no vocabulary of its own at `home`."""
    config = checkpoint.read_config(fetch, name)
    tokenizer = given or Tokenizer.load(home)
    layer = checkpoint.read_input_layer(fetch, config, name)
    table = as_table(layer.table, f"the table of {name}")
    if not given and len(table) < tokenizer.size:
        tokenizer = _within_table(tokenizer, len(table))
    if len(table) < tokenizer.size or (given and len(table) > tokenizer.size + _MOST_SPARE_ROWS):
        raise ModelError(
            f"{name} has {len(table):,} rows, and the vocabulary {tokenizer.name} has {tokenizer.size:,} tokens; "
            "they were not made for each other"
        )
    return Model(
        tokenizer,
        table[: tokenizer.size],
        None if layer.positions is None else Learned(layer.positions, layer.padding_id),
        norm=_norm(layer, table.shape[1], name),
        settings={"architecture": layer.architecture},
        name=name,
    )


def _within_table(tokenizer: Tokenizer, rows: int) -> Tokenizer:
    """A config may name special tokens that the model never had rows for, and so cannot have used."""
    spec = tokenizer.spec
    markers = {*spec.template.single, *spec.template.pair}
    unused = {
        token.content for token in spec.added_tokens if token.special and token.id >= rows and token.id not in markers
    }
    added = tuple(token for token in spec.added_tokens if token.content not in unused)
    roles = {role: None if token in unused else token for role, token in spec.roles.items()}
    return Tokenizer.from_spec(replace(spec, added_tokens=added, roles=roles), tokenizer.name)


def _norm(layer: checkpoint.InputLayer, dim: int, name: str) -> Norm | None:
    if layer.norm is None:
        return None
    rows = [np.zeros(dim) if row is None else row for row in layer.norm]
    if any(row.size != dim for row in rows):
        raise ModelError(f"the LayerNorm or token types of {name} do not fit its table of {dim:,} columns")
    return Norm(np.concatenate([widen(as_table(row.reshape(1, dim), name)) for row in rows]), layer.epsilon)


def _from_word_vectors(
    path: Path, name: str, encoding: str | None, threads: int | None, progress: Progress | None
) -> Model:
    from textembed.embedding.formats.word_list import word_list_spec
    from textembed.embedding.formats.word_vectors import read_word_vectors

    if path.suffix == ".npy":
        raise ModelError(f"{name} is a table with no vocabulary; name its model folder, or give it to embed's --table")
    if path.suffix in (".json", ".tiktoken"):
        raise ModelError(f"{name} holds no vectors; name a model folder, a checkpoint, or a word2vec or GloVe file")
    vocab, table = read_word_vectors(os.fspath(path), encoding=encoding, threads=threads, progress=progress)
    return Model(Tokenizer.from_spec(word_list_spec(vocab, name), name), table, name=name)
