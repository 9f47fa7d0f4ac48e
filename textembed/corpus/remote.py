"""Files behind fsspec URLs, such as s3://bucket/corpus/ or https://host/corpus.jsonl.gz."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from textembed.errors import InputError, UsageError
from textembed.files import unreadable

# What the common file systems call the field that changes with a file's content.
_STAMPS = ("ETag", "etag", "md5Hash", "blob_id", "Content-MD5", "Last-Modified", "LastModified", "mtime", "updated")


def list_url(url: str) -> list[tuple[str, str, int | None, str]]:
    """The name, URL, size and stamp of each file that `url` names: a file, a folder or a glob pattern."""
    with _reported(url):
        system, path = _resolve(url)
        # Over HTTP every page would pass for a folder, and `?` starts a query.
        is_web = url.rpartition("::")[2].startswith(("http://", "https://")) and "*" not in url
        if is_web or ("*" not in path and not system.isdir(path)):
            # A query may hold a signature, which does not belong in messages or manifests.
            return [_entry(url.partition("?")[0] if is_web else url, url, system.info(path))]
        root = path.partition("*")[0].rpartition("/")[0] if "*" in path else path.rstrip("/")
        found = system.glob(path, detail=True) if "*" in path else system.find(path, detail=True)
        _, chained, outer = url.partition("::")
        entries = []
        for name in sorted(found, key=lambda name: name.split("/")):
            if found[name]["type"] == "file" and "/." not in "/" + name[len(root) :]:
                address = system.unstrip_protocol(name) + chained + outer
                entries.append(_entry(address, address, found[name]))
        return entries


def open_url(url: str) -> IO[bytes]:
    with _reported(url):
        system, path = _resolve(url)
        return cast(IO[bytes], system.open(path, "rb"))


def _entry(name: str, url: str, info: dict[str, Any]) -> tuple[str, str, int | None, str]:
    return name.partition("::")[0], url, info.get("size"), str(next(filter(None, map(info.get, _STAMPS)), ""))


def _resolve(url: str) -> tuple[Any, str]:
    import fsspec

    try:
        return cast(tuple[Any, str], fsspec.url_to_fs(url))
    except (ImportError, ValueError) as error:
        raise UsageError(f"cannot open {url}: {error}") from None


@contextmanager
def _reported(url: str) -> Iterator[None]:
    try:
        yield
    except (UsageError, InputError):
        raise
    # Each file system has exceptions of its own.
    except Exception as error:
        raise unreadable(url.partition("?")[0], error) from None
