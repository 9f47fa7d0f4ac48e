"""From whatever `Tokenizer.load` takes to the files that hold the vocabulary."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from textembed.errors import VocabularyError
from textembed.support.inputs import Kind, open_input

BUILT_IN = Path(__file__).parent.parent / "data" / "builtin.json"
BUILT_IN_NAME = "built-in"
# The largest published file has about 35 MB.
MAX_FILE_SIZE = 1 << 28
# What a model keeps beside its vocabulary, and is read with it.
SETTINGS_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "config.json",
    "chat_template.jinja",
)
# The folder of a model's other chat templates. On the Hub only this one is asked for: the others are never chosen.
TEMPLATES_FOLDER = "additional_chat_templates"
HUB_TEMPLATES = ("tool_use.jinja",)
# What a model's folder may hold, the most complete description first.
USUAL_FILES = ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt", "tekken.json")
# Where sentence-transformers may keep a static model's files.
STATIC_FOLDER = "0_StaticEmbedding"
_SOUGHT_FILES = (*USUAL_FILES, f"{STATIC_FOLDER}/tokenizer.json")
# How the names of GPT-2's two files end: on the Hub, and in OpenAI's own release.
PAIRED_FILES = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))

# Gives a model's file by name, downloading it if need be; None where there is no such file.
Find = Callable[[str], Path | None]


class VocabularySource:
    """A `name` to show, the vocabulary's `files` (one, or a pair with its merges), and its model's `settings`.

    `variant` names one of OpenAI's encodings that shares its rank file with another.
    """

    def __init__(
        self, name: str, files: tuple[Path, ...], settings: dict[str, Path] | None = None, variant: str = ""
    ) -> None:
        self.name = name
        self.files = files
        # A vocab.json with no merges is one of ours, and no part of a model that happens to lie beside it.
        is_ours = [file.name for file in files] == ["vocab.json"]
        self.settings = settings if settings and not is_ours else {}
        self.variant = variant

    @property
    def paths(self) -> tuple[Path, ...]:
        """Every file that is read."""
        return (*self.files, *self.settings.values())

    def read(self) -> list[bytes]:
        """The contents that `read_spec` takes."""
        contents = [read_file(path) for path in self.files]
        return [*contents, self.variant.encode()] if self.variant else contents

    def read_settings(self) -> dict[str, bytes]:
        """The contents of the model's SETTINGS_FILES and other chat templates, by their names in its folder."""
        return {name: read_file(path) for name, path in self.settings.items()}


def locate(source: str | os.PathLike[str] | None = None) -> VocabularySource:
    """Find a file, a model's folder, one of OpenAI's encodings or models, or a model on the Hub, in that order.

    None stands for TEXTEMBED_VOCAB, else ./vocab.json, else the built-in vocabulary.
    """
    if source is None:
        return _default()
    name = os.fspath(source)
    if not name:
        raise VocabularyError("the vocabulary's name is empty; give a file, a model's folder or a Hub name")
    path = Path(os.path.expanduser(name))
    if os.path.isdir(path):
        # The table of one of our model folders fits its vocab.json, whatever has been saved beside that.
        if _file_in(path, "model.json") and _file_in(path, "embeddings.npy") and (own := _file_in(path, "vocab.json")):
            return VocabularySource(name, (own,))
        if not (files := _vocabulary_files(partial(_file_in, path))):
            raise _no_vocabulary(f"the folder {path}")
        return VocabularySource(name, files, _settings_in(path))
    if os.path.exists(path):
        return _of_file(name, path)
    if name == BUILT_IN_NAME:
        return VocabularySource(name, (BUILT_IN,))
    return _downloaded(name, is_path=not isinstance(source, str))


def _default() -> VocabularySource:
    if chosen := os.environ.get("TEXTEMBED_VOCAB"):
        try:
            return locate(chosen)
        except VocabularyError as error:
            raise VocabularyError(f"{error} (the name comes from TEXTEMBED_VOCAB)") from None
    if os.path.isfile("vocab.json"):
        return _of_file("./vocab.json", Path("vocab.json").absolute())
    return VocabularySource(BUILT_IN_NAME, (BUILT_IN,))


def _file_in(folder: Path, name: str) -> Path | None:
    return folder / name if os.path.isfile(folder / name) else None


def _downloaded(name: str, *, is_path: bool) -> VocabularySource:
    from textembed.support.files import without_secrets
    from textembed.vocab import hub, publisher

    if not is_path and not hub.is_file_name(name) and (encoding := publisher.encoding_of(name)):
        ranks = publisher.fetch_ranks(publisher.VARIANTS.get(encoding, encoding))
        return VocabularySource(name, (ranks,), variant=encoding if encoding in publisher.VARIANTS else "")
    if is_path or not hub.is_hub_name(name):
        raise VocabularyError(f"there is no vocabulary file or folder {without_secrets(name)}")
    if f"{name}_base" in publisher.SHA256:
        raise VocabularyError(f"there is no vocabulary {name}; OpenAI's is called {name}_base")
    repository = hub.Repository(name)
    # The first file that is found fixes the commit, and those that were passed over are then asked for at that one.
    has_commit = repository.commit or any(map(repository.find, _SOUGHT_FILES))
    if not has_commit or not (files := _vocabulary_files(repository.find)):
        raise _no_vocabulary(f"{name} on the Hugging Face Hub", repository.hint())
    return VocabularySource(name, files, _settings(repository.find, HUB_TEMPLATES))


def _vocabulary_files(find: Find) -> tuple[Path, ...]:
    for name in _SOUGHT_FILES:
        if main := find(name):
            merges = find("merges.txt") if name == "vocab.json" else None
            return (main, merges) if merges else (main,)
    return ()


def _no_vocabulary(place: str, hint: str = "") -> VocabularyError:
    return VocabularyError(f"{place} has none of {', '.join(USUAL_FILES)}{hint}; name the vocabulary's file")


def _settings(find: Find, templates: Iterable[str]) -> dict[str, Path]:
    names = (*SETTINGS_FILES, *(f"{TEMPLATES_FOLDER}/{name}" for name in templates))
    return {name: path for name in names if (path := find(name))}


def _settings_in(folder: Path) -> dict[str, Path]:
    try:
        templates = sorted(name for name in os.listdir(folder / TEMPLATES_FOLDER) if name.endswith(".jinja"))
    except OSError:
        templates = []
    return _settings(partial(_file_in, folder), templates)


def _of_file(name: str, path: Path) -> VocabularySource:
    paths = [path]
    for endings in PAIRED_FILES:
        for ending in endings:
            if path.name.endswith(ending):
                pair = [path.with_name(path.name.removesuffix(ending) + each) for each in endings]
                if all(map(os.path.isfile, pair)):
                    paths = pair
    # A `.model` file that is named by itself gives what sentencepiece gives.
    is_of_model = paths[0].name in USUAL_FILES and path.suffix != ".model"
    return VocabularySource(name, tuple(paths), _settings_in(path.parent) if is_of_model else None)


def read_file(path: Path, kind: Kind = "loaded") -> bytes:
    try:
        with open_input(path, kind) as file:
            status = os.fstat(file.fileno())
            # A pipe's size is known only by reading it.
            data = b"" if status.st_size > MAX_FILE_SIZE else file.read(-1 if status.st_size else MAX_FILE_SIZE + 1)
    except OSError as error:
        raise VocabularyError(f"cannot read the vocabulary {path}: {error.strerror}") from None
    if max(status.st_size, len(data)) > MAX_FILE_SIZE:
        raise VocabularyError(f"{path} is too large for a vocabulary: the limit is {MAX_FILE_SIZE >> 20} MiB")
    return data
