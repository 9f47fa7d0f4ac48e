"""OpenAI's rank files, downloaded once from OpenAI and checked by hash."""

import contextlib
from pathlib import Path

import xxhash

from textembed.errors import OutputError, VocabularyError
from textembed.formats.cache_folder import cache_folder

ADDRESS = "https://openaipublic.blob.core.windows.net/encodings/{name}.tiktoken"
SHA256 = {
    "r50k_base": "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    "p50k_base": "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}
TIMEOUT_SECONDS = 30
# The largest of them has 3.6 MB.
MAX_BYTES = 1 << 24


def fetch_ranks(name: str) -> Path:
    """The local copy of a file in SHA256. It is named by a quick hash, so a damaged one is seen and replaced."""
    folder = cache_folder() / "downloads" / name
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            if path.name == _file_name(path.read_bytes()):
                return path
    data = _download(name)
    from textembed.outputs import atomic_write

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / _file_name(data), force=True) as file:
            file.write(data)
        return folder / _file_name(data)
    except (OSError, OutputError):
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
