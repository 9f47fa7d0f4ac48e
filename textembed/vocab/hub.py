"""Files of a model on the Hugging Face Hub, named "org/name" or "org/name@revision".

huggingface_hub downloads them into its own cache. The first download fixes the commit that all others come from,
since a vocabulary of one commit may not fit the weights of the next. A note in our cache keeps that commit and which
files it has, so later uses import nothing and touch no network:

    {"snapshot": ".../models--org--name/snapshots/COMMIT", "files": {"tokenizer.json": "present", ...}}
"""

import contextlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

import xxhash

from textembed.errors import OutputError, VocabularyError
from textembed.support.files import cache_folder

Progress = Callable[[int, int | None], None]

# The first models had no organisation. The Hub still redirects their names; its mirrors do not.
_FIRST_MODELS = {
    "openai-community": """gpt2 gpt2-medium gpt2-large gpt2-xl openai-gpt
        roberta-base-openai-detector roberta-large-openai-detector""",
    "google-bert": """bert-base-uncased bert-base-cased bert-large-uncased bert-large-cased bert-base-chinese
        bert-base-multilingual-uncased bert-base-multilingual-cased bert-base-cased-finetuned-mrpc
        bert-base-german-cased bert-base-german-dbmdz-cased bert-base-german-dbmdz-uncased
        bert-large-uncased-whole-word-masking bert-large-uncased-whole-word-masking-finetuned-squad
        bert-large-cased-whole-word-masking bert-large-cased-whole-word-masking-finetuned-squad""",
    "distilbert": """distilgpt2 distilroberta-base distilbert-base-uncased distilbert-base-cased
        distilbert-base-multilingual-cased distilbert-base-german-cased distilbert-base-uncased-distilled-squad
        distilbert-base-cased-distilled-squad distilbert-base-uncased-finetuned-sst-2-english""",
    "FacebookAI": """roberta-base roberta-large roberta-large-mnli xlm-roberta-base xlm-roberta-large
        xlm-roberta-large-finetuned-conll02-dutch xlm-roberta-large-finetuned-conll02-spanish
        xlm-roberta-large-finetuned-conll03-english xlm-roberta-large-finetuned-conll03-german
        xlm-mlm-en-2048 xlm-mlm-ende-1024 xlm-mlm-enfr-1024 xlm-mlm-enro-1024 xlm-mlm-17-1280 xlm-mlm-100-1280
        xlm-mlm-xnli15-1024 xlm-mlm-tlm-xnli15-1024 xlm-clm-ende-1024 xlm-clm-enfr-1024""",
    "google-t5": "t5-small t5-base t5-large t5-3b t5-11b",
    "albert": """albert-base-v1 albert-large-v1 albert-xlarge-v1 albert-xxlarge-v1
        albert-base-v2 albert-large-v2 albert-xlarge-v2 albert-xxlarge-v2""",
    "xlnet": "xlnet-base-cased xlnet-large-cased",
    "almanach": "camembert-base",
    "Salesforce": "ctrl",
    "transfo-xl": "transfo-xl-wt103",
}
_FILE_SUFFIXES = (".json", ".txt", ".model", ".tiktoken", ".bpe", ".bin", ".vec", ".npy", ".safetensors", ".gz")
# What a note says of a file. One that the Hub's cache lacked offline is asked for at the first use online.
_PRESENT, _ABSENT, _NOT_CACHED = "present", "absent", "not cached"
# The notes that could not be written, so that a process stays with one commit all the same.
_unwritten: dict[Path, bytes] = {}


def is_hub_name(name: str) -> bool:
    """Whether a name that is no local file should be looked for on the Hub, or is a path with a slip in it."""
    if is_file_name(name.partition("@")[0]):
        return False
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*(@\w[\w./-]*)?", name, re.ASCII) is not None


def is_file_name(name: str) -> bool:
    return name.lower().endswith(_FILE_SUFFIXES)


class Repository:
    """A model on the Hub, at the commit where it was first used.

    Without `progress`, huggingface_hub draws its own bar when stderr is a terminal.
    """

    def __init__(self, name: str, progress: Progress | None = None) -> None:
        given, _, revision = name.partition("@")
        self.name = _with_owner(given)
        # transformers keeps a model under the name that it was given.
        self._names = [self.name] if given == self.name else [self.name, given]
        self._revision = revision or "main"
        self._progress = progress
        self._note = cache_folder() / "hub" / f"{_key(f'{self.name}@{self._revision}')}.json"
        self._snapshot = ""
        self._files: dict[str, str] = {}
        # Set once the Hub has failed to answer, and its cache stands in for it.
        self._is_cut_off = False
        self._has_just_missed = False
        self._read_note()

    @property
    def commit(self) -> str:
        """Empty until a file has been found."""
        return os.path.basename(self._snapshot)

    def find(self, filename: str) -> Path | None:
        """The local copy of a file, downloaded if need be; None if the commit has no such file."""
        state = self._files.get(filename)
        if state == _ABSENT:
            found = None
        elif state and os.path.isfile(path := os.path.join(self._snapshot, filename)):
            found = Path(path)
        elif state == _NOT_CACHED and _is_offline() and os.path.isdir(self._snapshot):
            found, self._is_cut_off = None, True
        else:
            found = self._find_anew(filename)
        self._has_just_missed = found is None
        return found

    def hint(self) -> str:
        """To end a message about the file that `find` has just missed: why the repository may have it all the same."""
        if not self._has_just_missed:
            return ""
        if self._is_cut_off:
            return " (only the Hub's cache was looked in; go online once, without HF_HUB_OFFLINE)"
        if self.commit and self.commit != self._revision:
            return f" (at commit {self.commit[:7]}, where it was first used; for the newest, delete {self._note})"
        return ""

    def _find_anew(self, filename: str) -> Path | None:
        self._read_note()
        old_snapshot = self._snapshot_of_old_notes()
        self._snapshot = self._snapshot or old_snapshot
        asked = self.commit
        path, state = self._ask(filename, was_complete=bool(old_snapshot))
        snapshot = os.fspath(Path(path).parents[filename.count("/")]) if path else self._snapshot
        # A mirror answers alike for a missing file and a missing model, so an absence counts only at a commit.
        if not snapshot:
            return None
        self._read_note()
        if self.commit not in (asked, os.path.basename(snapshot)):
            return self.find(filename)  # Another process has fixed another commit meanwhile.
        if asked and asked != os.path.basename(snapshot):
            raise self._gone()
        self._snapshot, self._files[filename] = snapshot, state
        self._write_note()
        return Path(path) if path else None

    def _ask(self, filename: str, *, was_complete: bool) -> tuple[str | None, str]:
        """The file's path and state, from the Hub or its cache. `was_complete`: the model has worked without it."""
        from textembed.vocab import hub_client

        revision, is_expected = self.commit or self._revision, self._files.get(filename) == _PRESENT
        is_known, path = hub_client.look_in_cache(self._names, revision, filename) if self.commit else (False, None)
        try:
            if not is_known and self._is_cut_off:
                raise hub_client.UnreachableError(is_on_purpose=True)
            path = path if is_known else hub_client.download(self.name, revision, filename, self._progress)
        except hub_client.NoRevisionError as error:
            raise (self._gone() if self.commit else error) from None
        except hub_client.UnreachableError as error:
            is_known, path = hub_client.look_in_cache(self._names, revision, filename)
            # A file that is missed only because the network failed could change the IDs.
            may_lack = (error.is_on_purpose or was_complete) and not is_expected
            if not is_known and not (may_lack and any(map(hub_client.is_in_cache, self._names))):
                raise self._out_of_reach(filename, is_offline=error.is_on_purpose) from None
            self._is_cut_off = may_lack
            if not is_known:
                return None, _NOT_CACHED
        if is_expected and not path:
            raise self._gone()
        return path, _PRESENT if path else _ABSENT

    def _gone(self) -> VocabularyError:
        return VocabularyError(
            f"the Hugging Face Hub no longer has commit {self.commit[:7]} of {self.name}, where it was first used; "
            f"for the newest, whose IDs may differ, delete {self._note}"
        )

    def _out_of_reach(self, filename: str, *, is_offline: bool) -> VocabularyError:
        from textembed.vocab.hub_client import is_in_cache

        reason = "HF_HUB_OFFLINE is set" if is_offline else "the Hugging Face Hub cannot be reached (offline?)"
        what, remedy = f"{self.name} is not a file or folder here and", "give a local path"
        if self.commit or any(map(is_in_cache, self._names)):
            what = f"{filename} of {self.name}"
            if not is_offline and self._files.get(filename) != _PRESENT:
                remedy = "set HF_HUB_OFFLINE=1 to use only the files that are here"
        return VocabularyError(f"{what} has not been downloaded, and {reason}; go online once, or {remedy}")

    def _read_note(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            match json.loads(_unwritten.get(self._note) or self._note.read_bytes()):
                case {"snapshot": str(snapshot), "files": dict(files)}:
                    self._snapshot, self._files = snapshot, files

    def _write_note(self) -> None:
        from textembed.support.outputs import atomic_write

        data = json.dumps({"snapshot": self._snapshot, "files": self._files}).encode()
        try:
            self._note.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._note, force=True) as file:
                file.write(data)
            _unwritten.pop(self._note, None)
        except OSError, OutputError:
            _unwritten[self._note] = data

    def _snapshot_of_old_notes(self) -> str:
        """Release 0.1.0 noted each file's path apart. The vocabulary's commit is kept, so that IDs stay the same."""
        for filename in ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt"):
            for name in self._names:
                with contextlib.suppress(OSError):
                    note = self._note.with_name(_key(f"{name}@{self._revision}")) / _key(filename)
                    if snapshot := os.path.dirname(os.fsdecode(note.read_bytes())):
                        if not self._snapshot:
                            self._files[filename] = _PRESENT
                        return snapshot
        return ""


def _with_owner(name: str) -> str:
    for owner, models in _FIRST_MODELS.items():
        if name.lower() in models.split():
            return f"{owner}/{name.lower()}"
    return name


def _key(name: str) -> str:
    return xxhash.xxh3_128_hexdigest(os.fsencode(name))


def _is_offline() -> bool:
    """As huggingface_hub reads its variables."""
    value = os.environ.get("HF_HUB_OFFLINE") or os.environ.get("TRANSFORMERS_OFFLINE") or ""
    return value.upper() in ("1", "ON", "YES", "TRUE")
