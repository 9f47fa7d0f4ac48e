"""The files in a tar or zip archive. They are streamed in their stored order, and nothing is written to disk."""

import io
import re
import stat
import tarfile
import zipfile
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import IO, Any, Self, cast

from textembed.corpus import limits
from textembed.corpus.sources import Source
from textembed.corpus.sources.opening import open_bytes
from textembed.corpus.sources.streams import Stream, damaged
from textembed.errors import InputError, TextembedError
from textembed.support.files import Seekable

# Office, OpenDocument and EPUB files are zips of markup, each with one of these.
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype"}
# Of a header with a long name or attributes, which `tarfile` reads whole.
_LONGEST_HEADER = 1 << 24
# The header of a regular file in a tar, as GNU and BSD tar write it. The layout is in `man 5 tar`.
_USUAL_HEADER = re.compile(
    rb"""(?P<name>.{100}) (?:[0-7]{6}[0-7 ]\0){3} (?P<size>[0-7]{11})[\0 ] [0-7]{11}[\0 ] (?P<sum>[0-7]{6})\0[ ]
    0 .{172} (?:[0-7]{6}[0-7 ]\0|\0{8}){2} (?P<folder>.{155}) .{12}""",
    re.DOTALL | re.VERBOSE,
)


class Member(Source):
    """A file in an archive, at a tar's offset or a zip's index `key`. Its `size` is what it unpacks to."""

    def __init__(self, archive: Archive, inside: str, size: int, key: int) -> None:
        super().__init__(f"{archive.source.name}/{inside}", archive.source.path, size, archive.source.stamp)
        self.archive = archive
        self.key = key

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            archive = self.archive if self.archive.file else stack.enter_context(self.archive.opened())
            with _reported(self.name):
                file = stack.enter_context(archive.open_member(self, seekable))
            yield file

    def read_whole(self, room: memoryview) -> None:
        """Only while its archive is open."""
        with _reported(self.name), self.archive.open_member(self, seekable=False) as file:
            if file.readinto(room) != self.size:
                raise EOFError


class Archive:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.kind = source.content
        # Whether it can be read only from its start, so that one worker must read it all.
        self.is_sequential = source.is_compressed or source.size is None or (self.kind == "tar" and not source.is_local)
        # Only the copy that `opened` gives has it: the tar's bytes, or a ZipFile.
        self.file: Any = None

    @contextmanager
    def opened(self) -> Iterator[Self]:
        opened = copy(self)
        with ExitStack() as stack:
            stored = None
            if self.is_sequential:
                opened.file = stack.enter_context(_Rewinding(self.source))
            else:
                opened.file = stored = stack.enter_context(self.source.open(seekable=True))
            if self.kind == "zip":
                with _reported(self.source.name):
                    opened.file = stack.enter_context(zipfile.ZipFile(opened.file))
            yield opened
            if stored:
                self.source.check_unchanged(stored)

    def members(self, left_out: Counter[str], look: Callable[[str, Member], bool]) -> list[tuple[str, Member]]:
        """The files that `look` wants, each with its path inside. While `look` has a file, it is cheap to open."""
        name, found, total = self.source.name, dict[str, Member](), 0
        most = max(limits.ARCHIVE_SIZE, limits.ARCHIVE_RATIO * (self.source.size or 0))
        with self.opened() as opened, _reported(name):
            entries = opened._tar_entries() if self.kind == "tar" else opened._zip_entries()
            for count, (path, size, key, reason) in enumerate(entries):
                if (total := total + size) > most or count >= limits.ARCHIVE_FILES:
                    excess = f"expands to over {most >> 30:,} GiB" if total > most else f"has over {count:,} entries"
                    raise InputError(f"{name} {excess}, which is past the limit; unpack it, and name the folder")
                path = "/".join([each for each in path.split("/") if each not in ("", ".", "..")])
                if reason:
                    left_out[reason] += 1
                elif key >= 0 and look(path, member := Member(opened, path, size, key)):
                    member.archive = self
                    # As when it is unpacked, a later file of the same name replaces an earlier one.
                    found.pop(path, None)
                    found[path] = member
        return list(found.items())

    def open_member(self, member: Member, seekable: bool) -> IO[bytes]:
        size = member.length
        if self.kind == "zip":
            if (entry := self.file.infolist()[member.key]).flag_bits & 1:
                raise InputError(f"{member.name} is encrypted; unpack the archive, and name the folder")
            file = self.file.open(entry)
        else:
            file = _Window(self.file, member.key, size)
        if not seekable or not self.is_sequential:
            return cast("IO[bytes]", file)
        # Each step back would mean decompressing the archive from its start.
        if size > limits.LONGEST_MEMBER:
            raise InputError(
                f"{member.name} is over {limits.LONGEST_MEMBER >> 20} MiB and cannot be streamed from this "
                "archive; unpack that, and name the folder"
            )
        with file:
            return io.BytesIO(file.read())

    def _tar_entries(self) -> Iterator[tuple[str, int, int, str | None]]:
        """Each one's path, size and key (-1 for a folder), and any reason to leave it out."""
        name, is_closed = self.source.name, False

        class Entry(tarfile.TarInfo):
            """`tarfile` takes a damaged or missing header for the archive's end, without a word."""

            @classmethod
            def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
                nonlocal is_closed
                try:
                    entry, is_closed = super().fromtarfile(archive), False
                except tarfile.HeaderError as error:
                    # Blocks of zeros close an archive, and another may follow.
                    is_closed |= str(error) == "end of file header"
                    if str(error) == "end of file header" or (is_closed and str(error) == "empty header"):
                        raise
                    raise InputError(f"{name} is cut off or damaged; copy or download it again") from None
                return entry

        file = cast("IO[bytes]", _Window(self.file, 0, 1 << 62, most=_LONGEST_HEADER))
        with tarfile.TarFile(fileobj=file, tarinfo=Entry, ignore_zeros=True) as archive:
            while entry := archive.next():
                cast(Any, archive).members.clear()
                reason = "link" if entry.issym() or entry.islnk() else None
                if entry.issparse() or not (reason or entry.isfile() or entry.isdir()):
                    reason = "binary"
                yield entry.name, entry.size, entry.offset_data if entry.isfile() else -1, reason
                # Any other global attribute might apply to the files that follow.
                if archive.pax_headers.keys() <= {"comment"}:
                    archive.offset = yield from self._usual_entries(archive.offset)
                # Else `tarfile` would read the last byte of that file again, which is a step back.
                file.seek(archive.offset)

    def _usual_entries(self, offset: int) -> Generator[tuple[str, int, int, None], None, int]:
        """Returns where the first other header is. `tarfile` would take longer over these than encoding does."""
        while match := _USUAL_HEADER.fullmatch(header := self._peek(offset, tarfile.BLOCKSIZE)):
            name, digits, checksum, folder = match.groups()
            # The sum counts its own eight bytes as spaces, and they end in a NUL and a space.
            if int(checksum, 8) != sum(header.translate(None, b"\0")) - sum(checksum) + 7 * ord(" "):
                break
            path = folder.partition(b"\0")[0] + b"/" + name.partition(b"\0")[0]
            size, offset = int(digits, 8), offset + tarfile.BLOCKSIZE
            yield path.decode(tarfile.ENCODING, "surrogateescape"), size, offset, None
            offset += size + -size % tarfile.BLOCKSIZE
        return offset

    def _peek(self, offset: int, size: int) -> bytes:
        """Bytes of a tar, which can then be read again at no cost."""
        self.file.seek(offset)
        return bytes(self.file.peek(size) if self.is_sequential else self.file.read(size))

    def _zip_entries(self) -> Iterator[tuple[str, int, int, str | None]]:
        if not _DOCUMENT_PARTS.isdisjoint(self.file.namelist()):
            raise InputError(f"{self.source.name} is an office document or an e-book, not text; export it as text")
        for index, entry in enumerate(self.file.infolist()):
            reason = "link" if stat.S_ISLNK(entry.external_attr >> 16) else None
            yield entry.filename.replace("\\", "/"), entry.file_size, -1 if entry.is_dir() else index, reason


class _Window(Seekable):
    """`length` bytes of `file`, from `start` on. With `most`, no read may be longer, and the file may end early."""

    def __init__(self, file: Any, start: int, length: int, most: int | None = None) -> None:
        self._file, self._start, self._length, self._most = file, start, length, most

    def size(self) -> int:
        return self._length

    def read(self, size: int = -1) -> bytes:
        if self._most and not 0 <= size <= self._most:
            raise ValueError("a header is too long")
        return super().read(size)

    def readinto(self, room: Any) -> int:
        room = memoryview(room).cast("B")[: max(self._length - self.position, 0)]
        self._file.seek(self._start + self.position)
        count = int(self._file.readinto(room))
        if count < len(room) and not self._most:
            raise EOFError
        self.position += count
        return count


class _Rewinding(Seekable):
    """A source's decompressed bytes. Going back means starting again."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._stack = ExitStack()
        self._stream: Stream | None = None
        self._skipped = memoryview(bytearray(1 << 18))

    def size(self) -> int:
        return self._reach(1 << 62).offset

    def readinto(self, room: Any) -> int:
        stream, room, count = self._reach(self.position), memoryview(room), 0
        while count < len(room) and (more := stream.readinto(room[count:])):
            count += more
        self.position += count
        return count

    def peek(self, size: int) -> bytes:
        return self._reach(self.position).peek(size)

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def _reach(self, position: int) -> Stream:
        if self._stream is None or self._stream.offset > position:
            self._stack.close()
            self._stream, _ = self._stack.enter_context(open_bytes(self._source))
        stream = self._stream
        while stream.offset < position and stream.readinto(self._skipped[: position - stream.offset]):
            pass
        return stream


@contextmanager
def _reported(name: str) -> Iterator[None]:
    try:
        yield
    except TextembedError, MemoryError:
        raise
    except tarfile.ReadError, zipfile.BadZipFile:
        raise InputError(f"{name} is cut off or damaged; copy or download it again") from None
    except Exception as error:  # each decompressor has exceptions of its own
        raise damaged(name, error) from None
