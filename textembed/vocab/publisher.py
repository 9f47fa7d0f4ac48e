"""OpenAI's rank files, downloaded once from OpenAI and checked by hash, and the models that use each."""

import contextlib
from pathlib import Path

import xxhash

from textembed.errors import OutputError, VocabularyError
from textembed.support.files import cache_folder

ADDRESS = "https://openaipublic.blob.core.windows.net/encodings/{name}.tiktoken"
SHA256 = {
    "r50k_base": "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    "p50k_base": "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}
# The encodings that differ from another only in their special tokens, and share its file.
VARIANTS = {"p50k_edit": "p50k_base", "o200k_harmony": "o200k_base"}
# The models of each encoding. A * stands for any ending, such as a date. The first match counts.
MODELS = {
    "o200k_harmony": "gpt-oss-*",
    "o200k_base": """gpt-5* gpt-4.5-* gpt-4.1 gpt-4.1-* gpt-4o gpt-4o-* chatgpt-4o-* ft:gpt-4o* ft:gpt-4.1*
        o1 o1-* o3 o3-* o4-mini o4-mini-*""",
    "cl100k_base": """gpt-4 gpt-4-* gpt-3.5 gpt-3.5-turbo gpt-3.5-turbo-* gpt-35-turbo gpt-35-turbo-*
        davinci-002 babbage-002 text-embedding-ada-002 text-embedding-3-small text-embedding-3-large
        ft:gpt-4* ft:gpt-3.5-turbo* ft:davinci-002* ft:babbage-002*""",
    "p50k_edit": "text-davinci-edit-001 code-davinci-edit-001",
    "p50k_base": """text-davinci-002 text-davinci-003 code-davinci-001 code-davinci-002 davinci-codex
        code-cushman-001 code-cushman-002 cushman-codex""",
    "r50k_base": """gpt-2 ada babbage curie davinci text-ada-001 text-babbage-001 text-curie-001 text-davinci-001
        text-similarity-ada-001 text-similarity-babbage-001 text-similarity-curie-001 text-similarity-davinci-001
        text-search-ada-doc-001 text-search-babbage-doc-001 text-search-curie-doc-001 text-search-davinci-doc-001
        code-search-ada-code-001 code-search-babbage-code-001""",
}
TIMEOUT_SECONDS = 30
# The largest of them has 3.6 MB.
MAX_BYTES = 1 << 24


def encoding_of(name: str) -> str | None:
    """The encoding that has this name, or that the model of this name uses."""
    if name in SHA256 or name in VARIANTS:
        return name
    # These mark a name on the Hub, or a path.
    if any(mark in name for mark in "/\\@"):
        return None
    for encoding, models in MODELS.items():
        if any(name.startswith(model[:-1]) if model.endswith("*") else name == model for model in models.split()):
            return encoding
    return None


def fetch_ranks(name: str) -> Path:
    """The local copy of a file in SHA256. It is named by a quick hash, so a damaged one is seen and replaced."""
    folder = cache_folder() / "downloads" / name
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            if path.name == _file_name(path.read_bytes()):
                return path
    data = _download(name)
    from textembed.support.outputs import atomic_write

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / _file_name(data), force=True) as file:
            file.write(data)
        return folder / _file_name(data)
    except OSError, OutputError:
        return _temporary_copy(data)


def _file_name(data: bytes) -> str:
    return f"{xxhash.xxh3_64_hexdigest(data)}.tiktoken"


def _download(name: str) -> bytes:
    import hashlib
    import http.client
    import urllib.request

    address = ADDRESS.format(name=name)
    try:
        with urllib.request.urlopen(address, timeout=TIMEOUT_SECONDS) as response:
            data: bytes = response.read(MAX_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise VocabularyError(
            f"cannot download {name} ({getattr(error, 'reason', error)}); it is needed once: "
            f"go online, or copy {address} here and give its path"
        ) from None
    if hashlib.sha256(data).hexdigest() != SHA256[name]:
        raise VocabularyError(
            f"what came from {address} is not {name}: its hash is wrong; try again, and check any proxy in between"
        )
    return data


def _temporary_copy(data: bytes) -> Path:
    import atexit
    import tempfile

    with tempfile.NamedTemporaryFile(suffix=".tiktoken", delete=False) as file:
        file.write(data)
    atexit.register(Path(file.name).unlink, missing_ok=True)
    return Path(file.name)
