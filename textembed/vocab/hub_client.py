"""The calls into huggingface_hub, and its errors in our words. Importing it is slow, so `hub` does so only at need."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import huggingface_hub
from huggingface_hub import constants, errors

from textembed.errors import VocabularyError

Progress = Callable[[int, int | None], None]

# A user may set a huge timeout to mean none, and above 24 days it overflows in the HTTP client.
LONGEST_TIMEOUT = 24 * 60 * 60


class UnreachableError(Exception):
    """The Hub gave no answer, or was not asked because HF_HUB_OFFLINE is set."""

    def __init__(self, *, is_on_purpose: bool) -> None:
        self.is_on_purpose = is_on_purpose


class NoRevisionError(VocabularyError):
    """The repository has no such branch, tag or commit."""


def download(repository: str, revision: str, filename: str, progress: Progress | None) -> str | None:
    """The file's path, which ends in `snapshots/COMMIT/filename`; None if the Hub says that there is no such file."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT)
    try:
        bar = _reporting_bar(progress) if progress else None
        return os.path.abspath(huggingface_hub.hf_hub_download(repository, filename, revision=revision, tqdm_class=bar))
    except Exception as error:  # Those of its HTTP client pass through it, and the client changes with its release.
        if isinstance(error, errors.EntryNotFoundError) and _status(error) == 404:
            return None
        raise _explained(error, repository, revision) from error


def look_in_cache(names: Sequence[str], revision: str, filename: str) -> tuple[bool, str | None]:
    """Whether the Hub's cache knows what `download` would give for a repository with these names, and what that is."""
    for name in names:
        found = huggingface_hub.try_to_load_from_cache(name, filename, revision=revision)
        if found is not None:
            return True, os.path.abspath(found) if isinstance(found, str) else None
    return False, None


def is_in_cache(repository: str) -> bool:
    return os.path.isdir(os.path.join(constants.HF_HUB_CACHE, "models--" + repository.replace("/", "--"), "snapshots"))


def _status(error: Exception) -> int | None:
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    return getattr(response, "status_code", None)


def _explained(error: Exception, repository: str, revision: str) -> Exception:
    status = _status(error)
    if isinstance(error, errors.GatedRepoError):
        message = f"{repository} is gated; accept its terms on its Hugging Face page, then run `hf auth login`"
    elif isinstance(error, errors.RevisionNotFoundError):
        return NoRevisionError(f"{repository} on the Hugging Face Hub has no revision {revision}")
    elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError) or status in (401, 403, 404):
        message = (
            f"{repository} is not a file or folder here, nor a model that you can read on the Hugging Face Hub; "
            "check the name, and for a private model run `hf auth login`"
        )
    elif status:
        message = f"the Hugging Face Hub answered with error {status} for {repository}; try again later"
    elif isinstance(error, errors.LocalEntryNotFoundError):
        return UnreachableError(is_on_purpose=isinstance(error.__cause__, errors.OfflineModeIsEnabled))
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
