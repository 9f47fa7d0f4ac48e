"""Files behind fsspec URLs, such as s3://bucket/corpus/ or https://host/corpus.jsonl.gz."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from textembed.errors import InputError, UsageError
from textembed.support.files import unreadable, without_secrets

# What the common file systems call the field that changes with a file's content.
_STAMPS = ("ETag", "etag", "md5Hash", "blob_id", "Content-MD5", "Last-Modified", "LastModified", "mtime", "updated")
# A file's name as it is shown, its URL, its size and its stamp.
Entry = tuple[str, str, int | None, str]
_CACHES = re.compile(r"(?:(?:simple|file|block)cache::)*")


def is_url(path: str) -> bool:
    scheme, found, _ = path.partition("://")
    return bool(found) and len(scheme) > 1 and "/" not in scheme


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def list_url(url: str) -> tuple[list[tuple[str, Entry]], bool]:
    """The files of a folder or a pattern, each after its path inside; or one file. And whether it is a folder."""
    caches = cast("re.Match[str]", _CACHES.match(url))[0]
    with _reported(url):
        # A file on the web is streamed, so a cache would gain nothing.
        if is_web(bare := url.removeprefix(caches)):
            from textembed.corpus.sources.web import list_web

            return [("", (without_secrets(each), each, size, stamp)) for each, size, stamp in list_web(bare)], False
        system, path = _resolve(url)
        is_pattern = (magic := re.search(r"[*?[]", path)) and ("*" in path or not system.exists(path))
        if not is_pattern and not system.isdir(path):
            return [("", _entry(caches, bare, system.info(path)))], False
        root = path[: magic.start()].rpartition("/")[0] if magic and is_pattern else path.rstrip("/")
        found = system.glob(path, detail=True) if is_pattern else system.find(path, detail=True)
        if is_pattern and not found:
            raise FileNotFoundError
        own, chained, outer = bare.partition("::")
        # Where the host is no part of a path, as in ftp://, each file's URL needs it again.
        stem = (
            own.removesuffix("/").removesuffix(path.rstrip("/")) if own.rstrip("/").endswith(path.rstrip("/")) else ""
        )
        entries = []
        for name in sorted(found, key=lambda name: name.split("/")):
            if found[name]["type"] == "file":
                address = stem + name if stem else _unstripped(system, name)
                entries.append((name[len(root) :].lstrip("/"), _entry(caches, address + chained + outer, found[name])))
        return entries, not is_pattern


@contextmanager
def open_url(url: str, size: int | None) -> Iterator[IO[bytes]]:
    with _reported(url):
        if is_web(url):
            from textembed.corpus.sources.web import WebFile

            file: Any = WebFile(url, size)
        else:
            system, path = _resolve(url)
            file = system.open(path, "rb")
    with file:
        yield file


def _unstripped(system: Any, path: str) -> str:
    """A cache wraps the file system that knows the scheme."""
    return str(getattr(system, "fs", system).unstrip_protocol(path))


def _entry(caches: str, url: str, info: dict[str, Any]) -> Entry:
    stamp = str(next(filter(None, map(info.get, _STAMPS)), ""))
    return without_secrets(url).partition("::")[0], caches + url, info.get("size"), stamp


def _resolve(url: str) -> tuple[Any, str]:
    import fsspec

    try:
        options = {}
        if web := re.search("::(https?)://", url):
            from aiohttp import ClientTimeout

            from textembed.corpus.sources.web import IDLE_SECONDS

            # By default a download is given five minutes in all.
            timeout = ClientTimeout(sock_connect=IDLE_SECONDS, sock_read=IDLE_SECONDS)
            options[web[1]] = {"client_kwargs": {"timeout": timeout}}
        return cast(tuple[Any, str], fsspec.url_to_fs(url, **options))
    except (ImportError, ValueError) as error:
        raise UsageError(f"cannot open {without_secrets(url)}: {without_secrets(str(error))}") from None


@contextmanager
def _reported(url: str) -> Iterator[None]:
    try:
        yield
    except UsageError, InputError:
        raise
    except Exception as error:  # each file system has exceptions of its own
        cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
        raise unreadable(without_secrets(url), cause) from None
