"""Read text and `.npy` files as people save them, say why one cannot be read, and find the cache."""

import codecs
import io
import os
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
    if 0 in head and len(head) >= 4:
        for order, letters, zeros in ("le", head[::2], head[1::2]), ("be", head[1::2], head[::2]):
            if all(letters) and not any(zeros):
                raise InputError(
                    f"{name} looks like UTF-16 with no byte-order mark; "
                    f"pass {option('encoding', f'utf-16-{order}')} (or utf-8)"
                )
    return "utf-8", 0


def undecodable(place: str, offset: int, encoding: str = "utf-8") -> InputError:
    if not offset and ".npy" in place:
        return InputError(f"{place} holds an array, not text; `decode` and {option('IdFile.open')} read saved IDs")
    return InputError(
        f"{place}: not valid {encoding.upper()} at byte {offset}; "
        f"if it is text, name its encoding with {option('encoding')} (such as cp1252), or save it as UTF-8"
    )


def unreadable(name: StrPath, error: Exception) -> InputError:
    reason = "no such file or folder" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", None)
    return InputError(f"cannot read {name}: {reason or error}")


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """`data` as text: by its byte-order mark, else by `encoding`, else as UTF-8. Line ends stay as they are."""
    codec, mark = encoding_of(name, data[:HEAD_SIZE], encoding)
    try:
        return data[mark:].decode(codec)
    except UnicodeDecodeError as error:
        raise undecodable(name, mark + error.start, codec) from None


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
    def _wait(readers: "list[Blocking]", writers: "list[Blocking]") -> None:
        import select

        select.select(readers, writers, [])
