"""From whatever `Model.load` takes to the contents of a model, with its own vocabulary."""

import os
from pathlib import Path

from textembed.corpus.block import Progress
from textembed.embedding.formats import checkpoint, static_model
from textembed.embedding.formats.arrays import Safetensors
from textembed.embedding.formats.stored_model import (
    DESCRIPTION_FILE,
    Contents,
    has_ordinary_rows,
    read_folder,
    read_single_file,
)
from textembed.errors import ModelError, VocabularyError, option
from textembed.support.files import without_secrets
from textembed.tokenizer import Tokenizer
from textembed.vocab import hub
from textembed.vocab.locate import USUAL_FILES

# Tables are rounded up for speed; Qwen's 399 spare rows are among the most.
_MOST_SPARE_ROWS = 1024


def read_model(
    source: str, tokenizer: Tokenizer | None, encoding: str | None, threads: int | None, progress: Progress | None
) -> Contents:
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
        raise ModelError(f"there is no model file or folder {without_secrets(source)!r}")
    if tokenizer is not None and tokenizer.fingerprint != model.tokenizer.fingerprint:
        raise ModelError(
            f"{source} brings its own vocabulary, and {tokenizer.name} is another; leave out {option('tokenizer')}"
        )
    return model


def _from_hub(name: str, progress: Progress | None) -> Contents:
    repository = hub.Repository(name, progress)
    try:
        return _from_checkpoint(repository.find, name, name, None)
    except VocabularyError as error:
        raise ModelError(str(error)) from None
    except ModelError as error:
        raise ModelError(f"{error}{repository.hint()}") from None


def _from_folder(folder: Path, name: str, tokenizer: Tokenizer | None, weights: Path | None = None) -> Contents:
    if (folder / DESCRIPTION_FILE).exists() and weights is None:
        return read_folder(folder, name)

    def fetch(file: str) -> Path | None:
        path = weights if weights and file == checkpoint.WEIGHTS_FILE else folder / file
        return path if path.is_file() else None

    return _from_checkpoint(fetch, name, folder, None if any(map(fetch, USUAL_FILES)) else tokenizer)


def _from_safetensors(path: Path, name: str, tokenizer: Tokenizer | None) -> Contents:
    file = Safetensors(path)
    if DESCRIPTION_FILE in file.metadata:
        return read_single_file(file, name)
    if not path.with_name(checkpoint.CONFIG_FILE).exists():
        raise ModelError(f"{name} needs its checkpoint's {checkpoint.CONFIG_FILE} beside it, to tell its architecture")
    is_shard = path.with_name(checkpoint.INDEX_FILE).exists() and "-of-" in path.name
    return _from_folder(path.parent, name, tokenizer, None if is_shard else path)


def _from_checkpoint(fetch: checkpoint.Fetch, name: str, home: str | Path, given: Tokenizer | None) -> Contents:
    """`given` stands in where the checkpoint has no vocabulary of its own at `home`."""
    modules = static_model.read_modules(fetch)
    if (folder := static_model.static_folder(fetch, modules)) is not None:
        return static_model.read_static_model(fetch, folder, modules, name)
    config = checkpoint.read_config(fetch, name)
    tokenizer = given or Tokenizer.load(home)
    table, positions, norm, scale = checkpoint.read_input_layer(fetch, config, name)
    if not has_ordinary_rows(tokenizer, len(table)) or (given and len(table) > tokenizer.size + _MOST_SPARE_ROWS):
        raise ModelError(
            f"{name} has {len(table):,} rows, and the vocabulary {tokenizer.name} has {tokenizer.size:,} tokens; "
            "they were not made for each other"
        )
    settings = {"architecture": config["model_type"]}
    if modules:
        settings |= static_model.Pooling(other_steps="transformer layers").settings
    return Contents(tokenizer, table[: tokenizer.size], name, positions, norm, settings, scale=scale)


def _from_word_vectors(
    path: Path, name: str, encoding: str | None, threads: int | None, progress: Progress | None
) -> Contents:
    from textembed.embedding.formats.word_vectors import read_word_vectors, word_list_spec

    if path.suffix == ".npy":
        raise ModelError(
            f"{name} is a table with no vocabulary; "
            f"name its model folder, or give it to {option('InputEmbedding(table=...)')}"
        )
    if path.suffix in (".json", ".tiktoken"):
        raise ModelError(f"{name} holds no vectors; name a model folder, a checkpoint, or a word2vec or GloVe file")
    vocab, table = read_word_vectors(os.fspath(path), encoding=encoding, threads=threads, progress=progress)
    return Contents(Tokenizer._from_spec(word_list_spec(vocab, name), name), table, name)
