"""Files of a model on the Hugging Face Hub, named "org/name" or "org/name@revision".

huggingface_hub downloads them into its own cache. A note in ours says where each one is, or that the repository
lacks it, so later uses import nothing, touch no network and never see a file change.
"""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, overload

import xxhash

from textembed.errors import OutputError, TextembedError, VocabularyError
from textembed.formats.cache_folder import cache_folder

Progress = Callable[[int, int | None], None]

# The Hub still redirects these old names; its mirrors do not.
_OWNERS = {
    "gpt2": "openai-community/",
    "distilgpt2": "distilbert/",
    "distilbert-": "distilbert/",
    "bert-": "google-bert/",
    "roberta-": "FacebookAI/",
    "xlm-roberta-": "FacebookAI/",
    "t5-": "google-t5/",
}
_FILE_SUFFIXES = (".json", ".txt", ".model", ".tiktoken", ".bpe", ".bin", ".vec", ".npy", ".safetensors", ".gz")
_ABSENT = "absent"
_SEEN = "seen"


def is_hub_name(name: str) -> bool:
    """Whether a name that is no local file should be looked for on the Hub, or is a path with a slip in it."""
    repository = name.partition("@")[0]
    if repository.lower().endswith(_FILE_SUFFIXES):
        return False
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*(@\w[\w./-]*)?", name, re.ASCII) is not None


@overload
def fetch(name: str, filename: str, progress: Progress | None = None, *, optional: Literal[False] = False) -> Path: ...
@overload
def fetch(name: str, filename: str, progress: Progress | None = None, *, optional: bool) -> Path | None: ...
def fetch(name: str, filename: str, progress: Progress | None = None, *, optional: bool = False) -> Path | None:
    """The local copy of a repository's file; None if it is `optional` and the repository lacks it.

    Without `progress`, huggingface_hub draws its own bar when stderr is a terminal.
    """
    repository, _, revision = name.partition("@")
    if "/" not in repository:
        repository = next((owner for start, owner in _OWNERS.items() if repository.startswith(start)), "") + repository
    notes = cache_folder() / "hub" / _key(f"{repository}@{revision or 'main'}")
    note = notes / _key(filename)
    place = ""
    with contextlib.suppress(OSError, ValueError):
        place = os.fsdecode(note.read_bytes())
    # A mirror answers alike for a missing file and a missing model, so an absence counts once the model was seen.
    if not (os.path.exists(notes / _SEEN) if place == _ABSENT else os.path.isfile(place)):
        place = _download(repository, revision or None, filename, progress) or _ABSENT
        _remember(note, place)
        if place != _ABSENT:
            _remember(notes / _SEEN, "")
    if place != _ABSENT:
        return Path(place)
    if optional:
        return None
    raise VocabularyError(f"{name} on the Hugging Face Hub has no file {filename}")


def _key(name: str) -> str:
    return xxhash.xxh3_128_hexdigest(os.fsencode(name))


def _remember(note: Path, place: str) -> None:
    from textembed.outputs import atomic_write

    with contextlib.suppress(OSError, OutputError):
        note.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(note, force=True) as file:
            file.write(os.fsencode(place))


def _download(repository: str, revision: str | None, filename: str, progress: Progress | None) -> str | None:
    import huggingface_hub
    from huggingface_hub import errors

    try:
        bar = _reporting_bar(progress) if progress else None
        return os.path.abspath(huggingface_hub.hf_hub_download(repository, filename, revision=revision, tqdm_class=bar))
    except Exception as error:  # Those of its HTTP client pass through it, and the client changes with its release.
        if isinstance(error, errors.EntryNotFoundError) and _status(error) == 404:
            return None
        raise _explained(error, repository, revision) from error


def _status(error: Exception) -> int | None:
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    return getattr(response, "status_code", None)


def _explained(error: Exception, repository: str, revision: str | None) -> TextembedError:
    from huggingface_hub import errors

    status = _status(error)
    if isinstance(error, errors.GatedRepoError):
        message = f"{repository} is gated; accept its terms on its Hugging Face page, then run `hf auth login`"
    elif isinstance(error, errors.RevisionNotFoundError):
        message = f"{repository} on the Hugging Face Hub has no revision {revision}"
    elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError) or status in (401, 403, 404):
        message = (
            f"{repository} is not a file or folder here, nor a model that you can read on the Hugging Face Hub; "
            "check the name, and for a private model run `hf auth login`"
        )
    elif status:
        message = f"the Hugging Face Hub answered with error {status} for {repository}; try again later"
    elif isinstance(error, errors.LocalEntryNotFoundError):
        is_offline = isinstance(error.__cause__, errors.OfflineModeIsEnabled)
        reason = "HF_HUB_OFFLINE is set" if is_offline else "the Hugging Face Hub cannot be reached (offline?)"
        message = f"{repository} is not a file or folder here and has not been downloaded, and {reason}"
        message += "; go online once, or give a local path"
    else:
        message = f"cannot download {repository}: {str(error).strip().partition(chr(10))[0] or type(error).__name__}"
    return VocabularyError(message)


def _reporting_bar(progress: Progress) -> Any:
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call,unused-ignore]

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(int(self.n), self.total and int(self.total))

    return Bar
