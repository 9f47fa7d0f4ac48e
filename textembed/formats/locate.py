"""From whatever `-v` takes to the files that hold the vocabulary."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from textembed.errors import VocabularyError

BUILT_IN = Path(__file__).parent.parent / "data" / "builtin.json"
BUILT_IN_NAME = "built-in"
# The largest published file has about 35 MB.
MAX_FILE_SIZE = 1 << 28
CONFIG = "tokenizer_config.json"
# Where older releases of transformers kept what they now put in CONFIG.
ADDED_TOKENS, SPECIAL_TOKENS = "added_tokens.json", "special_tokens_map.json"
# What a model's folder may hold, the most complete description first.
USUAL_FILES = ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt")
# How the names of GPT-2's two files end: on the Hub, and in OpenAI's own release.
PAIRED_FILES = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))


class VocabularySource:
    """A `name` to show, and the `paths` whose contents `read_spec` takes."""

    def __init__(self, name: str, paths: tuple[Path, ...]) -> None:
        self.name = name
        self.paths = paths

    def read(self) -> list[bytes]:
        """The contents of `paths`."""
        return [read_file(path) for path in self.paths]


def locate(source: str | os.PathLike[str] | None = None) -> VocabularySource:
    """Find a file, a model's folder, one of OpenAI's encodings or a model on the Hub, in that order.

    None stands for TEXTEMBED_VOCAB, else ./vocab.json, else the built-in vocabulary.
    """
    if source is None:
        return _default()
    name = os.fspath(source)
    if not name:
        raise VocabularyError("the vocabulary's name is empty; give a file, a model's folder or a Hub name")
    path = Path(os.path.expanduser(name))
    if os.path.isdir(path):
        return VocabularySource(name, _in_folder(path))
    if os.path.exists(path):
        return VocabularySource(name, _with_companions(path))
    if name == BUILT_IN_NAME:
        return VocabularySource(name, (BUILT_IN,))
    return VocabularySource(name, _downloaded(name, is_path=not isinstance(source, str)))


def _default() -> VocabularySource:
    if chosen := os.environ.get("TEXTEMBED_VOCAB"):
        try:
            return locate(chosen)
        except VocabularyError as error:
            raise VocabularyError(f"{error} (the name comes from TEXTEMBED_VOCAB)") from None
    if os.path.isfile("vocab.json"):
        return VocabularySource("./vocab.json", _with_companions(Path("vocab.json").absolute()))
    return VocabularySource(BUILT_IN_NAME, (BUILT_IN,))


def _in_folder(folder: Path) -> tuple[Path, ...]:
    return _model_files(f"the folder {folder}", partial(_file_in, folder))


def _file_in(folder: Path, name: str) -> Path | None:
    return folder / name if os.path.isfile(folder / name) else None


def _downloaded(name: str, *, is_path: bool) -> tuple[Path, ...]:
    from textembed.formats import hub, publisher

    if is_path or not hub.is_hub_name(name):
        raise VocabularyError(f"there is no vocabulary file or folder {name}")
    if f"{name}_base" in publisher.SHA256:
        raise VocabularyError(f"there is no vocabulary {name}; OpenAI's is called {name}_base")
    if name in publisher.SHA256:
        return (publisher.fetch_ranks(name),)
    return _model_files(f"{name} on the Hugging Face Hub", lambda file: hub.fetch(name, file, optional=True))


def _model_files(place: str, find: Callable[[str], Path | None]) -> tuple[Path, ...]:
    for name in USUAL_FILES:
        if main := find(name):
            merges = find("merges.txt") if name == "vocab.json" else None
            return (main, *filter(None, [merges]), *_settings(name, find))
    raise VocabularyError(f"{place} has none of {', '.join(USUAL_FILES)}; name the vocabulary's file")


def _settings(main: str, find: Callable[[str], Path | None]) -> list[Path]:
    """CONFIG, after the files that it may leave its added tokens to."""
    if not (config := find(CONFIG)):
        return []
    if main != "tokenizer.json" and (added := find(ADDED_TOKENS)):
        return [added, *filter(None, [find(SPECIAL_TOKENS)]), config]
    return [config]


def _with_companions(path: Path) -> tuple[Path, ...]:
    paths = [path]
    for endings in PAIRED_FILES:
        for ending in endings:
            if path.name.endswith(ending):
                pair = [path.with_name(path.name.removesuffix(ending) + each) for each in endings]
                if all(map(os.path.isfile, pair)):
                    paths = pair
    # A `.model` file that is named by itself gives what sentencepiece gives.
    if paths[0].name in USUAL_FILES and path.suffix != ".model":
        paths += _settings(paths[0].name, partial(_file_in, path.parent))
    return tuple(paths)


def read_file(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            # A pipe's size is known only by reading it.
            data = b"" if status.st_size > MAX_FILE_SIZE else file.read(-1 if status.st_size else MAX_FILE_SIZE + 1)
    except OSError as error:
        raise VocabularyError(f"cannot read the vocabulary {path}: {error.strerror}") from None
    if max(status.st_size, len(data)) > MAX_FILE_SIZE:
        raise VocabularyError(f"{path} is too large for a vocabulary: the limit is {MAX_FILE_SIZE >> 20} MiB")
    return data
