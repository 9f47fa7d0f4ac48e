"""Read text and `.npy` files as people save them, say why one cannot be read, and find the cache."""

import codecs
import io
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textembed.errors import InputError, TextembedError, UsageError, option
from textembed.support.inputs import open_input

if TYPE_CHECKING:
    import numpy as np

StrPath = str | os.PathLike[str]

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_ANY_MARK = tuple(_MARKS)
HEAD_SIZE = 16
# Whether a file is text is judged by this much of its start, as git does.
SAMPLE_SIZE = 8000
# Binary formats that may have no control character near their start.
_MAGIC = b"%PDF-", b"\x93NUMPY"
# The control characters that text has no use for.
_CONTROLS = r"[\x00-\x06\x0e-\x19\x1c-\x1f]"


def codec_name(encoding: str) -> str:
    """Python's name for a text encoding."""
    try:
        "".encode(encoding)
    except LookupError:
        raise UsageError(f"unknown encoding {encoding!r}; try utf-8, utf-16-le, cp1252 or latin-1") from None
    return codecs.lookup(encoding).name


def encoding_of(name: str, head: bytes, encoding: str | None) -> tuple[str, int]:
    """The encoding of a file whose first HEAD_SIZE bytes are `head`, and the size of its byte-order mark."""
    if head.startswith(_ANY_MARK):
        mark = next(filter(head.startswith, _MARKS))
        return _MARKS[mark], len(mark)
    if encoding:
        return codec_name(encoding), 0
    # Unmarked UTF-16 is often valid UTF-8 too, and would be read with a NUL beside every letter.
    if codec := _unmarked_utf16(head):
        raise InputError(
            f"{name} looks like UTF-16 with no byte-order mark; pass {option('encoding', codec)} (or utf-8)"
        )
    return "utf-8", 0


def is_unmarked(head: bytes) -> bool:
    """Whether nothing at the start of a file suggests another encoding than plain UTF-8."""
    return not head.startswith(tuple(_MARKS)) and 0 not in head[:HEAD_SIZE]


def _unmarked_utf16(head: bytes) -> str | None:
    if 0 in head and len(head) >= 4:
        for order, letters, zeros in ("le", head[::2], head[1::2]), ("be", head[1::2], head[::2]):
            if all(letters) and not any(zeros):
                return f"utf-16-{order}"
    return None


def _sample_text(head: bytes, encoding: str | None) -> tuple[str, bool]:
    """The start of a file as text, and whether it is so only by a guess or with invalid bytes replaced."""
    marked = next((marked for mark, marked in _MARKS.items() if head.startswith(mark)), encoding)
    guessed = None if marked else _unmarked_utf16(head[:HEAD_SIZE])
    text = codecs.getincrementaldecoder(marked or guessed or "utf-8")("replace").decode(head)
    return text, bool(guessed) or "\ufffd" in text


def is_binary(head: bytes, encoding: str | None = None) -> bool:
    """Whether a file that starts so is no text: it has a NUL, or both control characters and invalid bytes."""
    if head.startswith(_MAGIC):
        return True
    if head.isascii() and 0 not in head:
        return False
    text, is_doubtful = _sample_text(head, encoding)
    return "\0" in text or (is_doubtful and bool(re.search(_CONTROLS, text)))


def refuse_binary(name: str, head: bytes, encoding: str | None, *, is_plain: bool = True) -> None:
    """Refuse what starts as a binary format does. Plain text may hold NULs, and JSON may be merely damaged."""
    start = head[:HEAD_SIZE]
    if start.isascii() and not start.startswith(_MAGIC) and not re.search(_CONTROLS.encode(), start):
        return
    if is_binary(head, encoding) and (not is_plain or _sample_text(head, encoding)[1]) and not _has_json(head):
        raise _not_text(name, head)


def _has_json(head: bytes) -> bool:
    return bool(re.search(rb'(?m)^\{ ?"|"\}\r?$', head))


def _not_text(place: str, head: bytes) -> InputError:
    if head.startswith(b"\x93NUMPY"):
        return InputError(f"{place} holds an array, not text; `decode` and {option('IdFile.open')} read saved IDs")
    for start, kind in (b"PAR1", "Parquet"), (b"ARROW1", "Arrow"):
        if head.startswith(start):
            return InputError(f"{place} is {kind}, not text; pass {option('input_format', kind.lower())}")
    return InputError(f"{place} is binary, not text; leave it out, or extract its text first")


def undecodable(place: str, offset: int, encoding: str = "utf-8", data: bytes = b"") -> InputError:
    """`data` holds the bytes around the fault, which show whether another encoding could help."""
    if encoding == "utf-8" and re.search(_CONTROLS.encode(), data):
        return InputError(f"{place}: not valid UTF-8 at byte {offset}; it holds binary data, so leave it out")
    return InputError(
        f"{place}: not valid {encoding.upper()} at byte {offset}; "
        f"if it is text, name its encoding with {option('encoding')} (such as cp1252), or save it as UTF-8"
    )


def unreadable(name: StrPath, error: Exception) -> InputError:
    reason = "no such file or folder" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", None)
    return InputError(f"cannot read {name}: {without_secrets(str(reason or error)) or type(error).__name__}")


def without_secrets(text: str) -> str:
    """`text`, whose URLs have lost their user, password and query. These do not belong in messages or manifests."""
    if "://" not in text:
        return text
    # In these schemes, what comes before the @ is a container or a repository.
    text = re.sub(r"(?<!\w)(?!abfs|az:|hf:|github:)(\w+://)(?:[^/\s]*@|[^/\s:]*:(?!\d+/|:)\S*@)", r"\1", text)
    # Elsewhere than on the web, a ? may be part of a pattern.
    return re.sub(r"(https?://[^\s?#]*)[?#](?:(?!::)\S)*|(://[^\s?]*)\?\S*?=(?:(?!::)\S)*", r"\1\2", text)


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """`data` as text: by its byte-order mark, else by `encoding`, else as UTF-8. Line ends stay as they are."""
    refuse_binary(name, data[:SAMPLE_SIZE], encoding)
    codec, mark = encoding_of(name, data[:HEAD_SIZE], encoding)
    try:
        return data[mark:].decode(codec)
    except UnicodeDecodeError as error:
        raise undecodable(name, mark + error.start, codec, data) from None


def read_text(path: StrPath, encoding: str | None = None) -> str:
    """The whole text of a small file, by the rules of `decode_text`."""
    try:
        with open_input(path) as file:
            data = file.read()
    except OSError as error:
        raise unreadable(path, error) from None
    return decode_text(data, os.fspath(path), encoding)


def map_npy(
    path: StrPath, failure: type[TextembedError] = InputError, remedy: str = "write it with numpy.save"
) -> "np.memmap[Any, Any]":
    """The array in a `.npy` file, read-only. `remedy` is for a file of another kind. Pickled objects are refused."""
    import numpy as np

    try:
        with open_input(path, "mapped") as file:
            if not file.read(HEAD_SIZE).startswith(np.lib.format.MAGIC_PREFIX):
                raise failure(f"{path} is not a .npy file; {remedy}")
            return np.lib.format.open_memmap(path, "r")
    except TextembedError:
        raise
    except OSError as error:
        raise failure(str(unreadable(path, error))) from None
    except Exception as error:  # NumPy parses the header as Python source, which can fail in many ways
        raise failure(f"{path} is cut off or damaged, or is no .npy file of numbers ({error})") from None


def cache_folder() -> Path:
    """TEXTEMBED_CACHE, else the platform's usual place. The folder may not exist yet."""
    # These are platformdirs' answers; importing it would take half of a one-liner's start-up budget.
    if chosen := os.environ.get("TEXTEMBED_CACHE"):
        return Path(os.path.expanduser(chosen))
    base = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(base), "textembed")


class Seekable(io.RawIOBase):
    """A file whose `seek` only notes where the next read starts."""

    position = 0

    def size(self) -> int:
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        start = self.size() if whence == io.SEEK_END else self.position if whence == io.SEEK_CUR else 0
        self.position = max(start + offset, 0)
        return self.position


class Blocking(io.RawIOBase):
    """A standard stream that waits until it is ready, even if a program that shares it has made it non-blocking."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def fileno(self) -> int:
        return int(self._file.fileno())

    def isatty(self) -> bool:
        return bool(self._file.isatty())

    def readable(self) -> bool:
        return bool(self._file.readable())

    def writable(self) -> bool:
        return bool(self._file.writable())

    def readinto(self, room: Any) -> int:
        while (count := self._file.readinto(room)) is None:
            self._wait([self], [])
        return int(count)

    def write(self, data: Any) -> int:
        while (count := self._file.write(data)) is None:
            self._wait([], [self])
        return int(count)

    @staticmethod
    def _wait(readers: list[Blocking], writers: list[Blocking]) -> None:
        import select

        select.select(readers, writers, [])
