"""Spread a document that is longer than a block over several."""

import codecs
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any, cast

from textembed.corpus import limits
from textembed.corpus.block import Block, Cut, Origin
from textembed.corpus.parts import BadRecord, ParsedPart, Part, int64s
from textembed.corpus.settings import Settings
from textembed.corpus.sources.streams import Stream
from textembed.errors import InputError, option
from textembed.native._buffers import Buffer
from textembed.native._utf8 import is_valid
from textembed.support.files import undecodable
from textembed.support.outputs import unwritable

if TYPE_CHECKING:
    from textembed.corpus.sources.extents import Extent


class Slice(Part):
    """Some of one document. Its bytes become the block's text without a copy."""

    def __init__(
        self, text: Buffer | Extent, offset: int, origin: Origin, line: int, *, first: bool, last: bool
    ) -> None:
        self.text = text
        self.excess = max(0, len(text) - limits.BLOCK_SIZE)
        self.offset = offset
        self.origin = origin
        self.line = line
        self.first = first
        self.last = last

    def block(self) -> Block:
        text = self.text if isinstance(self.text, Buffer) else self.text.read()
        self.text = Buffer()
        if not is_valid(text):
            from textembed.corpus.formats.faults import first_invalid

            raise undecodable(
                self.origin.place(self.line), self.offset + first_invalid(memoryview(text)), data=bytes(text)
            )
        ends = int64s(len(text).to_bytes(8, sys.byteorder) if self.last else b"")
        return Block(text, ends, continued=not self.first, origins=[self.origin], lines=[self.line])


def slices(
    stream: Stream,
    cut: Cut | None,
    block_size: int,
    origin: Origin,
    line: int,
    *,
    first: bool = True,
    last: bool = True,
) -> Iterator[Part]:
    """Cut all of `stream`. Without `first` or `last`, the document begins before it or goes on after it."""
    offset = stream.offset
    longest = limits.LONGEST_STRETCH if cut else limits.LONGEST_DOCUMENT
    text, goal = Buffer(block_size), block_size
    while True:
        if cut and not text and (extent := stream.skip(block_size, partial(cut_within, cut))):
            yield Slice(extent, offset, origin, line, first=first, last=False)
            offset, first, goal = stream.offset, False, block_size
        elif not stream.fill(text, goal):
            break
        elif at := cut(without_last_character(text)) if cut else 0:
            stream.give_back(text, at)
            yield Slice(text, offset, origin, line, first=first, last=False)
            offset, first = offset + at, False
            # What was given back has no cut in it, so a window must reach beyond it.
            goal = max(block_size, min(2 * (goal - at), longest))
            text = Buffer(goal)
        elif goal < longest:
            goal = min(2 * goal, longest)
        else:
            raise InputError(
                f"{origin.place(line)}: over {longest >> 20} MiB of text would have to be held at once; "
                f"divide it into documents, with {option('lines', True)} or {option('separator')}"
            )
    yield Slice(text, offset, origin, line, first=first, last=last)


def checked_slices(stream: Stream, cut: Cut | None, block_size: int, origin: Origin, line: int) -> Iterator[Part]:
    """Like `slices`, but a document with invalid UTF-8 anywhere in it gives one bad record and no text."""
    with spooling() as spool:
        checker = Utf8Checker()
        while chunk := stream.read(block_size):
            if checker.accepts(chunk, stream.offset):
                spool.write(chunk)
        if checker.accepts(b"", stream.offset):
            yield from slices(rewound(spool, stream.name), cut, block_size, origin, line)
        else:
            yield BadRecord(undecodable(origin.place(line), checker.invalid_at, data=checker.sample))


def sliced_if_long(part: Part, cut: Cut | None, settings: Settings) -> Iterator[Part]:
    """The parts of one long record. It is parsed now, so that its text can be spread over several blocks."""
    parsed = ParsedPart(part)
    block = parsed.parsed
    if cut and not settings.whole and len(block.text) > 2 * settings.block_size:
        origin, line = block.origins[0], block.lines[0]
        stream = Stream.of_chunks(iter([memoryview(block.text)]), origin.place(line))
        yield from slices(stream, cut, settings.block_size, origin, line)
    else:
        parsed.excess = max(0, len(block.text) - limits.BLOCK_SIZE)
        yield parsed


class Utf8Checker:
    """Checks text that arrives in chunks. An empty chunk ends it."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self.invalid_at = -1
        # The bytes that were being checked then.
        self.sample = b""

    def accepts(self, chunk: bytes | memoryview, end: int) -> bool:
        """`end` is the offset of the chunk's end in its file."""
        if self.invalid_at < 0:
            try:
                self._decoder.decode(chunk, not chunk)
            except UnicodeDecodeError as error:
                self.invalid_at = end - len(error.object) + error.start
                self.sample = bytes(error.object)
        return self.invalid_at < 0


@contextmanager
def spooling() -> Iterator[IO[bytes]]:
    """Where a long document waits until it is known to be good."""
    import tempfile

    try:
        with tempfile.SpooledTemporaryFile(limits.SPOOL_MEMORY) as spool:
            yield spool
    except OSError as error:
        raise unwritable(f"a temporary file in {tempfile.gettempdir()} (TMPDIR)", error) from None


def rewound(spool: IO[bytes], name: str) -> Stream:
    spool.seek(0)
    return Stream(cast(Any, spool).readinto, name)


def cut_within(cut: Cut, window: bytes) -> int:
    """Like `cut`, for bytes from the middle of a document."""
    # The window may begin in the middle of a character, and the one that holds its fourth byte is whole.
    start = character_start(window, min(3, len(window) - 1))
    at = cut(without_last_character(memoryview(window)[start:]))
    # What lies before the window is unknown, so only a cut far from its start is trusted.
    return start + at if 2 * at > len(window) else 0


def character_start(text: bytes | memoryview, at: int) -> int:
    """Where the character that holds byte `at` begins. UTF-8 continues one with up to three bytes 10xxxxxx."""
    earliest = max(at - 3, 0)
    while at > earliest and text[at] & 0xC0 == 0x80:
        at -= 1
    return at


def without_last_character(text: Buffer | memoryview) -> memoryview:
    """The last character may be incomplete. Leaving it out also leaves some text for the slice that follows."""
    view = memoryview(text)
    return view[: character_start(view, len(view) - 1)]
