"""Files over HTTP. A request that fails is tried again, and a download that breaks off goes on where it stopped."""

import re
from fnmatch import fnmatchcase
from functools import cache
from http import HTTPStatus
from os import getpid
from typing import Any
from urllib.parse import unquote, urljoin

from textembed.errors import InputError, UsageError
from textembed.support.files import Seekable, without_secrets
from textembed.support.inputs import changed

# How long a server may be silent. A download as a whole may take any time.
IDLE_SECONDS = 60
RETRIES = 4
# The pause before a retry is this, doubled each time.
PAUSE_SECONDS = 0.25
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
_LONGEST_PAGE = 1 << 26


def list_web(url: str) -> list[tuple[str, int | None, str]]:
    """The URL, size and stamp of a file; or of those that match it, if it is a pattern and its folder has an index."""
    folder, _, pattern = url.rpartition("/")
    try:
        return [_describe(url)]
    except FileNotFoundError:
        if "=" in url or not re.search(r"[*?[]", pattern):
            raise
    with _request("GET", f"{folder}/") as response:
        page = response.raw.read(_LONGEST_PAGE, decode_content=True).decode(errors="replace")
    links = {
        urljoin(f"{folder}/", link).removeprefix(f"{folder}/") for link in re.findall(r"""href=["'](.*?)["']""", page)
    }
    names = sorted(link for link in links if link and "/" not in link and fnmatchcase(unquote(link), pattern))
    if not names:
        raise FileNotFoundError
    return [_describe(f"{folder}/{name}") for name in names]


def _describe(url: str) -> tuple[str, int | None, str]:
    # A signed URL is good for GET alone.
    response = _request("HEAD", url, may_fail=True)
    if not response.ok or not _length(response):
        response.close()
        response = _request("GET", url)
    with response:
        return url, _length(response), _stamp(response)


class WebFile(Seekable):
    """The bytes as they are sent. A gzip `Content-Encoding` is undone later, like any other compression."""

    def __init__(self, url: str, size: int | None) -> None:
        self._url = url
        self._name = without_secrets(url)
        self._size = size
        self._stamp: str | None = None
        self._response: Any = None
        # The offset in the file of the response's next byte.
        self._at = 0

    def size(self) -> int:
        return self._size or 0

    def read(self, size: int = -1) -> bytes:
        """All that was asked for, as Parquet and zip readers expect."""
        data = bytearray()
        while size != len(data) and (more := super().read(size - len(data) if size > 0 else 1 << 20)):
            data += more
        return bytes(data)

    def readinto(self, room: Any) -> int:
        from urllib3.exceptions import HTTPError, ReadTimeoutError

        if not len(room) or (self._stamp is not None and self._size is not None and self.position >= self._size):
            return 0
        for _ in range(RETRIES + 1):
            cause = "the connection closed"
            try:
                if self._response is None or self._at != self.position:
                    self._connect()
                # What has come is taken at once, so that it is not lost if the connection then breaks.
                data = self._response.raw.read1(len(room), decode_content=False)
                if data or self._size is None:
                    room[: len(data)] = data
                    self._at = self.position = self.position + len(data)
                    return len(data)
            except HTTPError as error:
                if isinstance(error, ReadTimeoutError):
                    cause = f"the server was silent for {IDLE_SECONDS} s"
            self._disconnect()
        raise InputError(f"{self._name} is cut off: {cause} after {self.position:,} bytes, {RETRIES + 1} times")

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _disconnect(self) -> None:
        if self._response is not None:
            self._response.close()
        self._response = None

    def _connect(self) -> None:
        self._disconnect()
        response = self._response = _request("GET", self._url, start=self.position)
        coding = response.headers.get("Content-Encoding", "identity").lower()
        if coding not in ("identity", "gzip", "x-gzip", "zstd", "aws-chunked", ""):
            raise InputError(f"cannot read {self._name}: it is sent as {coding}; download it, and name the file")
        part = re.match(r"bytes (\d+)-\d+/(\d+)?", response.headers.get("Content-Range", ""))
        part = part if response.status_code == HTTPStatus.PARTIAL_CONTENT else None
        size = _length(response) if part is None else int(part[2]) if part[2] else None
        is_first = self._stamp is None
        if not is_first and (_stamp(response) != self._stamp or size not in (None, self._size)):
            raise changed(self._name)
        # A server that compresses as it sends may have given HEAD the plain size. The compression shows a cut too.
        if is_first and (size is not None or coding in ("gzip", "x-gzip", "zstd")):
            self._size = size
        self._stamp, self._at = _stamp(response), int(part[1]) if part else 0
        if self._at > self.position:
            raise InputError(f"cannot read {self._name}: the server sent another range than was asked for")
        # A server need not honour a range.
        while self._at < self.position:
            if not (skipped := response.raw.read1(min(self.position - self._at, 1 << 20), decode_content=False)):
                from urllib3.exceptions import ProtocolError

                raise ProtocolError
            self._at += len(skipped)


def _length(response: Any) -> int | None:
    return int(length) if (length := response.headers.get("Content-Length", "")).isdecimal() else None


def _stamp(response: Any) -> str:
    return str(response.headers.get("ETag") or response.headers.get("Last-Modified") or "")


@cache
def _session(process: int) -> Any:
    """One for each process, since a forked one must not share connections."""
    try:
        from requests import Session
        from requests.adapters import HTTPAdapter
        from urllib3 import Retry
    except ImportError:
        raise UsageError('reading over HTTP needs Requests: in the clone, run pip install ".[http]"') from None
    session = Session()
    retry = Retry(RETRIES, backoff_factor=PAUSE_SECONDS, status_forcelist=_PASSING_FAULTS, raise_on_status=False)
    for scheme in "http://", "https://":
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def _request(method: str, url: str, *, start: int = 0, may_fail: bool = False) -> Any:
    """The libraries' messages are never shown, because they quote the URL with its secrets."""
    session, name = _session(getpid()), without_secrets(url)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    # Requests would pass over a token that has no colon after it.
    url = re.sub(r"^(\w+://[^/:@]+)@", r"\1:@", url)
    try:
        response = session.request(method, url, headers=headers, stream=True, timeout=IDLE_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {name}: {_cause(error)}") from None
    if response.ok or may_fail:
        return response
    response.close()
    if response.status_code == HTTPStatus.NOT_FOUND:
        raise FileNotFoundError
    raise InputError(f"cannot read {name}: the server answers {response.status_code} {response.reason or ''}".strip())


def _cause(error: BaseException) -> str:
    if isinstance(error, ValueError):
        return "it is not a valid URL; in a password, write / as %2F, ? as %3F and # as %23"
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return f"the server was silent for {IDLE_SECONDS} s"
    return getattr(error, "strerror", None) or f"the request failed ({type(error).__name__})"
