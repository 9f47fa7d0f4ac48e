"""Keep compiled tables in the user's cache folder, and map them back into memory.

    | checksum of the rest: 16 bytes | header's size: 8 | header: JSON | arrays, each 64-byte aligned | slack |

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

import xxhash

from textembed.engine.tables import Tables
from textembed.errors import OutputError
from textembed.support.cache_folder import cache_folder

ALIGNMENT = 64
MOST_FILES = 64


def content_key(parts: Iterable[bytes]) -> str:
    return xxhash.xxh3_128_hexdigest(b"".join(map(xxhash.xxh3_128_digest, parts)))


def cached_tables(key: str, compile_tables: Callable[[], Tables]) -> Tables:
    path = cache_folder() / "tables" / key
    label = f"{key} {_code_stamp()}"
    with suppress(OSError, ValueError):
        return _read(path, label)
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
            elif entry.name != "__pycache__" and entry.is_dir():
                found += _code_files(f"{folder}/{entry.name}")
    finally:
        os.close(descriptor)
    return found


def _read(path: Path, label: str) -> Tables:
    with open(path, "rb") as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if xxhash.xxh3_128_digest(data[16:]) != data[:16]:
        raise ValueError("damaged")
    start = 24 + int.from_bytes(data[16:24], "little")
    header = json.loads(bytes(data[24:start]))
    if header["label"] != label:
        raise ValueError("stale")
    tables = Tables()
    tables.settings = header["settings"]
    for name, size in header["arrays"].items():
        start += -start % ALIGNMENT
        tables.arrays[name] = data[start : start + size]
        start += size
    return tables


def _write(path: Path, label: str, tables: Tables) -> None:
    from textembed.support.outputs import atomic_write

    arrays = {name: memoryview(array).cast("B") for name, array in tables.arrays.items()}
    sizes = {name: len(array) for name, array in arrays.items()}
    header = json.dumps({"label": label, "settings": tables.settings, "arrays": sizes}).encode()
    parts: list[bytes | memoryview] = [len(header).to_bytes(8, "little"), header]
    end = 24 + len(header)
    for array in arrays.values():
        parts += [bytes(-end % ALIGNMENT), array]
        end += -end % ALIGNMENT + len(array)
    parts.append(bytes(ALIGNMENT))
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
