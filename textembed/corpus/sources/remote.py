"""Files behind fsspec URLs, such as s3://bucket/corpus/ or https://host/corpus.jsonl.gz."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from textembed.errors import InputError, UsageError
from textembed.support.files import unreadable

# What the common file systems call the field that changes with a file's content.
_STAMPS = ("ETag", "etag", "md5Hash", "blob_id", "Content-MD5", "Last-Modified", "LastModified", "mtime", "updated")


def is_url(path: str) -> bool:
    scheme, found, _ = path.partition("://")
    return bool(found) and len(scheme) > 1 and "/" not in scheme


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def list_url(url: str, is_hidden: Callable[[str], bool]) -> list[tuple[str, str, int | None, str]]:
    """The name, URL, size and stamp of each file that `url` names: a file, a folder or a glob pattern."""
    with _reported(url):
        system, path = _resolve(url)
        # Over HTTP every page would pass for a folder, and `?` starts a query.
        if is_web(url) or ("*" not in path and not system.isdir(path)):
            return [_entry(url, system.info(path))]
        root = path.partition("*")[0].rpartition("/")[0] if "*" in path else path.rstrip("/")
        found = system.glob(path, detail=True) if "*" in path else system.find(path, detail=True)
        _, chained, outer = url.partition("::")
        entries = []
        for name in sorted(found, key=lambda name: name.split("/")):
            if found[name]["type"] == "file" and not any(map(is_hidden, name[len(root) :].split("/"))):
                entries.append(_entry(system.unstrip_protocol(name) + chained + outer, found[name]))
        return entries


@contextmanager
def open_url(url: str, *, seekable: bool) -> Iterator[IO[bytes]]:
    with _reported(url):
        system, path = _resolve(url)
        # A block size of 0 streams in one request, which also suits a server that ignores ranges.
        file = system.open(path, "rb", block_size=0 if is_web(url) and not seekable else None)
    with file:
        yield file


def _entry(url: str, info: dict[str, Any]) -> tuple[str, str, int | None, str]:
    return _shown(url).partition("::")[0], url, info.get("size"), str(next(filter(None, map(info.get, _STAMPS)), ""))


def _shown(url: str) -> str:
    """Without a password or a signed query, which do not belong in messages or manifests."""
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", url.partition("?")[0])


def _resolve(url: str) -> tuple[Any, str]:
    import fsspec

    try:
        return cast(tuple[Any, str], fsspec.url_to_fs(url))
    except (ImportError, ValueError) as error:
        remedy = '; in the clone, run pip install ".[http]"' if is_web(url) else ""
        raise UsageError(f"cannot open {_shown(url)}: {error}{remedy}") from None


@contextmanager
def _reported(url: str) -> Iterator[None]:
    try:
        yield
    except (UsageError, InputError):
        raise
    # Each file system has exceptions of its own.
    except Exception as error:
        message = str(unreadable(_shown(url), error.__cause__ if isinstance(error.__cause__, Exception) else error))
        raise InputError(re.sub(r"\w+://[^\s']+", lambda found: _shown(found[0]), message)) from None
