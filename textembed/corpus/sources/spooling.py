"""Make a piped or compressed file fit for a reader that moves about in it, as those of Parquet and Arrow do."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import IO

from textembed.corpus import limits
from textembed.corpus.sources import Source
from textembed.corpus.sources.opening import open_bytes
from textembed.corpus.sources.streams import Stream
from textembed.errors import InputError, OutputError


class _Copy(Source):
    def __init__(self, source: Source, file: IO[bytes]) -> None:
        super().__init__(source.name, "", file.tell())
        self.index, self._file = source.index, file

    def open(self, *, seekable: bool = False) -> AbstractContextManager[IO[bytes]]:
        self._file.seek(0)
        return nullcontext(self._file)


@contextmanager
def seekable(source: Source) -> Iterator[Source]:
    """The source itself if its stored bytes will do, and else its content in a temporary file that has no name."""
    with ExitStack() as stack:
        if source.size is None or source.compression or source.is_compressed:
            with open_bytes(source) as (stream, stored):
                if source.size is None or stream is not stored:
                    source = _Copy(source, _spooled(stream, stored, stack))
        yield source


def _spooled(stream: Stream, stored: Stream, stack: ExitStack) -> IO[bytes]:
    import tempfile

    try:
        file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while data := stream.read(limits.BLOCK_SIZE):
            if stream.offset > (most := max(limits.ARCHIVE_SIZE, limits.ARCHIVE_RATIO * stored.offset)):
                raise InputError(f"{stream.name} expands to over {most >> 30:,} GiB; decompress it first")
            file.write(data)
        file.flush()
    except OSError as error:
        raise OutputError(
            f"cannot keep a temporary copy of {stream.name}: {error.strerror}; "
            "set TMPDIR to a folder with room, or save it as an uncompressed file"
        ) from None
    return file
