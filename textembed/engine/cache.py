"""Keep compiled tables in the user's cache folder, and map them back into memory.

    | checksum of the rest: 16 bytes | header's size: 8 | header: label, JSON | arrays, each 64-byte aligned | slack |

A file that is damaged, or was written by other code than this, is passed over and written anew. Kernels trust
their tables, so the checksum is verified on every load.
"""

import json
import mmap
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, cast, dataclass_transform

import xxhash

from textembed.errors import OutputError
from textembed.support.files import cache_folder

ALIGNMENT = 64
MOST_FILES = 64
# No code in these folders has a part in compiling, and looking at their files would slow every start.
_UNSTAMPED = {"__pycache__", "budgeting", "embedding", "ids", "inspection", "packing", "similarity", "training"}

Array = bytes | memoryview
_RECORD_CLASSES: dict[str, type["Record"]] = {}


@dataclass_transform()
class Record:
    """A part of the tables. It is declared like a dataclass, which would take too long to import.

    A field holds an `Array`, another record or what JSON can hold. A tuple comes back from the cache as a list.
    """

    _fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls._fields += tuple(cls.__annotations__)
        _RECORD_CLASSES[f"{cls.__module__}.{cls.__name__}"] = cls

    def __init__(self, *values: object, **named: object) -> None:
        vars(self).update(zip(self._fields, values, strict=False), **named)


def content_key(parts: Iterable[bytes]) -> str:
    return xxhash.xxh3_128_hexdigest(b"".join(map(xxhash.xxh3_128_digest, parts)))


def cached_tables[Tables: "Record"](key: str, compile_tables: Callable[[], Tables]) -> Tables:
    path = cache_folder() / "tables" / key
    label = json.dumps({"label": f"{key} {_code_stamp()}"}).encode()
    with suppress(OSError, ValueError):
        return cast(Tables, _read(path, label))
    tables = compile_tables()
    with suppress(OSError, OutputError):
        _write(path, label, tables)
    return tables


@cache
def _code_stamp() -> str:
    """Changes whenever the code that lays out tables does, with no version number to forget."""
    return xxhash.xxh3_64_hexdigest("".join(sorted(_code_files(str(Path(__file__).parent.parent)))).encode())


def _code_files(folder: str) -> list[str]:
    """The name, size and time of each module and data file, at any depth."""
    found = []
    # Through a descriptor, the system need not look the whole path up again for each file.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        for entry in os.scandir(descriptor):
            if entry.name.endswith((".py", ".so", ".json")):
                status = entry.stat()
                found.append(f"{entry.name} {status.st_size} {status.st_mtime_ns}\n")
            elif entry.name not in _UNSTAMPED and entry.is_dir():
                found += _code_files(f"{folder}/{entry.name}")
    finally:
        os.close(descriptor)
    return found


def _read(path: Path, label: bytes) -> object:
    with open(path, "rb") as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if xxhash.xxh3_128_digest(data[16:]) != data[:16]:
        raise ValueError("damaged")
    if data[24 : 24 + len(label)] != label:
        raise ValueError("stale")
    header_end = 24 + int.from_bytes(data[16:24], "little")
    arrays = data[header_end + -header_end % ALIGNMENT :]

    def restore(node: dict[str, Any]) -> object:
        kind = node.pop("class")
        if kind == "array":
            return arrays[node["start"] : node["stop"]]
        return dict(node["items"]) if kind == "dict" else _RECORD_CLASSES[kind](**node)

    return json.loads(bytes(data[24 + len(label) : header_end]), object_hook=restore)


def _write(path: Path, label: bytes, tables: Record) -> None:
    from textembed.support.outputs import atomic_write

    arrays: list[Array] = []
    # By identity: an array that several records hold is stored once.
    starts: dict[int, int] = {}

    def flatten(value: object) -> object:
        if isinstance(value, bytes | memoryview):
            if id(value) not in starts:
                starts[id(value)] = sum(map(len, arrays))
                arrays.extend([value, bytes(-len(value) % ALIGNMENT)])
            return {"class": "array", "start": starts[id(value)], "stop": starts[id(value)] + len(value)}
        if isinstance(value, Record):
            fields = {name: flatten(field) for name, field in vars(value).items()}
            return {"class": f"{value.__module__}.{type(value).__name__}", **fields}
        if isinstance(value, dict):
            return {"class": "dict", "items": flatten(list(value.items()))}
        return list(map(flatten, value)) if isinstance(value, list | tuple) else value

    header = label + json.dumps(flatten(tables)).encode()
    padding = bytes(-(24 + len(header)) % ALIGNMENT)
    parts = [len(header).to_bytes(8, "little"), header, padding, *arrays, bytes(ALIGNMENT)]
    checksum = xxhash.xxh3_128()
    for part in parts:
        checksum.update(part)
    with atomic_write(path, force=True) as file:
        file.writelines([checksum.digest(), *parts])
    ours = filter(_is_ours, os.scandir(path.parent))
    for stale in sorted(ours, key=lambda entry: entry.stat().st_mtime)[:-MOST_FILES]:
        os.remove(stale)


def _is_ours(entry: os.DirEntry[str]) -> bool:
    """The cache may have been pointed at a folder of the user's. Our files name themselves in their header."""
    start = os.fsencode(f'{{"label": "{entry.name} ')
    with suppress(OSError):
        if entry.is_file(follow_symlinks=False):
            with open(entry, "rb") as file:
                return file.read(24 + len(start))[24:] == start
    return False
