"""Write files with their checksums, and check them."""

from collections.abc import Iterable
from pathlib import Path

import xxhash

from textembed.ids.manifest import Checked
from textembed.native._buffers import Buffer
from textembed.support.files import unreadable
from textembed.support.outputs import Outputs

Chunk = bytes | memoryview | Buffer


class CheckedWriter:
    def __init__(self, outputs: Outputs, folder: Path, name: str) -> None:
        self._file = outputs.open(folder / name)
        self._name = name
        self._hash = xxhash.xxh3_128()
        self.size = 0

    def write(self, chunk: Chunk) -> None:
        self._hash.update(chunk)
        self.size += self._file.write(chunk)

    def checked(self) -> Checked:
        return Checked(self._name, self.size, self._hash.hexdigest())


def write_checked(outputs: Outputs, folder: Path, name: str, chunks: Iterable[Chunk]) -> Checked:
    writer = CheckedWriter(outputs, folder, name)
    for chunk in chunks:
        writer.write(chunk)
    return writer.checked()


def fault_of(folder: Path, file: Checked) -> str | None:
    """What is wrong with the file, if anything."""
    path = folder / file.name
    try:
        if not path.is_file():
            return "is missing"
        if (size := path.stat().st_size) != file.size:
            return f"has {size:,} bytes, not {file.size:,}"
        digest, room = xxhash.xxh3_128(), memoryview(bytearray(min(size, 1 << 19)))
        with open(path, "rb") as stored:
            while count := stored.readinto(room):
                digest.update(room[:count])
    except OSError as error:
        raise unreadable(path, error) from None
    return None if digest.hexdigest() == file.checksum else "has changed: its checksum differs"
