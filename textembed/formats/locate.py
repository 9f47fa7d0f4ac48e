"""From whatever `-v` takes to the files that hold the vocabulary."""

import os
from collections.abc import Collection
from pathlib import Path

from textembed.errors import VocabularyError

BUILT_IN = Path(__file__).parent.parent / "data" / "builtin.json"
CONFIG = "tokenizer_config.json"
# What a model's folder may hold, the most complete description first.
USUAL_FILES = ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt")
# How the names of GPT-2's two files end: on the Hub, and in OpenAI's own release.
PAIRED_FILES = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))


class VocabularySource:
    """A `name` to show, and the `paths` whose contents `read_spec` takes.

    `found_here` says that nobody asked for it: it was lying in the working folder.
    """

    def __init__(self, name: str, paths: tuple[Path, ...], *, found_here: bool = False) -> None:
        self.name = name
        self.paths = paths
        self.found_here = found_here


def locate(source: str | os.PathLike[str] | None = None) -> VocabularySource:
    """Find a file or a model's folder. None stands for TEXTEMBED_VOCAB, else ./vocab.json, else the built-in one."""
    if source is None:
        return _default()
    name = os.fspath(source)
    if not name:
        raise VocabularyError("The vocabulary's name is empty. Give a file, a model's folder or a Hub name.")
    path = Path(os.path.expanduser(name))
    if os.path.isdir(path):
        return VocabularySource(name, _in_folder(path))
    if os.path.exists(path):
        return VocabularySource(name, _with_companions(path))
    raise VocabularyError(f"There is no vocabulary file or folder {name}.")


def choose_files(present: Collection[str]) -> list[str]:
    """The files to read among those of a model's folder or repository; none if it has no vocabulary."""
    main = next((name for name in USUAL_FILES if name in present), None)
    if main is None:
        return []
    companions = ["merges.txt", CONFIG] if main == "vocab.json" else [CONFIG]
    return [main, *(name for name in companions if name in present)]


def _default() -> VocabularySource:
    if chosen := os.environ.get("TEXTEMBED_VOCAB"):
        try:
            return locate(chosen)
        except VocabularyError as error:
            raise VocabularyError(f"{error} (The name comes from TEXTEMBED_VOCAB.)") from None
    if os.path.isfile("vocab.json"):
        return VocabularySource("./vocab.json", _with_companions(Path("vocab.json").absolute()), found_here=True)
    return VocabularySource("built-in", (BUILT_IN,))


def _in_folder(folder: Path) -> tuple[Path, ...]:
    names = choose_files([name for name in (*USUAL_FILES, "merges.txt", CONFIG) if os.path.isfile(folder / name)])
    if not names:
        raise VocabularyError(f"The folder {folder} has none of {', '.join(USUAL_FILES)}. Name the vocabulary's file.")
    return tuple(folder / name for name in names)


def _with_companions(path: Path) -> tuple[Path, ...]:
    paths = [path]
    for endings in PAIRED_FILES:
        for ending in endings:
            if path.name.endswith(ending):
                pair = [path.with_name(path.name.removesuffix(ending) + each) for each in endings]
                if all(map(os.path.isfile, pair)):
                    paths = pair
    if paths[0].name in USUAL_FILES and os.path.isfile(path.with_name(CONFIG)):
        paths.append(path.with_name(CONFIG))
    return tuple(paths)
