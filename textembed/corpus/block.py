"""The unit of work that passes from the reader to the engine."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from textembed.native._buffers import Buffer

# Given the start of a long document, the last offset at which it may be cut without changing its IDs, or 0.
# The bytes have not been checked for valid UTF-8 yet.
Cut = Callable[[memoryview], int]
# Called with the amount done so far and the total, where that is known.
Progress = Callable[[int, int | None], None]


class Origin(NamedTuple):
    """The file that a block's documents come from, starting with its `first`."""

    # An index into `Corpus.names`.
    file: int
    first: int
    # Turns a line number into "file:line".
    place: Callable[[int], str]
    # Given a document's index in the block, its record, with at least the fields that `Settings.keep` names.
    record: Callable[[int], dict[str, Any]] | None = None


class Block:
    """Documents laid end to end as valid UTF-8. A long document is spread over several blocks.

    text:  | rest of a document | a document | start of a document |
                             ends[0]      ends[1]
    """

    def __init__(
        self,
        text: Buffer,
        ends: memoryview,
        *,
        continued: bool = False,
        origins: Sequence[Origin] = (),
        lines: Sequence[int] = (),
        skips: Sequence[int] = (),
    ) -> None:
        self.text = text
        # Where each document that ends in this block ends, as int64.
        self.ends = ends
        # Whether the first document began in an earlier block.
        self.continued = continued
        self.origins = origins
        # The line, or the row, on which each document or its record starts.
        self.lines = lines
        # For each bad record that was skipped, how many of this block's documents came before it.
        self.skips = skips
        # Each file whose first record here was read well, but then skipped as unfit for the job, and why.
        self.unfit: Sequence[tuple[int, str]] = ()

    @property
    def unfinished(self) -> bool:
        """Whether text follows the last end: a document that goes on in the next block."""
        return len(self.text) > (self.ends[-1] if self.ends else 0)

    def texts(self) -> Iterator[str]:
        """The text of each document, or of as much of it as is in this block."""
        text, start = memoryview(self.text), 0
        for end in self.ends:
            yield str(text[start:end], "utf-8")
            start = end
        if start < len(text):
            yield str(text[start:], "utf-8")

    def files(self) -> Iterator[tuple[int, range]]:
        """Each file's index in `Corpus.names`, with its documents here. Number `len(ends)` is an unfinished one."""
        stops = [*(origin.first for origin in self.origins[1:]), len(self.ends) + self.unfinished]
        for origin, stop in zip(self.origins, stops, strict=False):
            yield origin.file, range(origin.first, stop)

    def keeping(self, documents: Sequence[int]) -> Block:
        """A block of only these documents, which are whole and in order."""
        text, ends, whole = Buffer(), array("q"), memoryview(self.text)
        for number in documents:
            text.extend(whole[self.ends[number - 1] if number else 0 : self.ends[number]])
            ends.append(len(text))
        origins = [Origin(each.file, bisect_left(documents, each.first), each.place) for each in self.origins]
        lines = [self.lines[number] for number in documents] if origins else ()
        left_out = [*self.skips, *set(range(len(self.ends))).difference(documents)]
        skips = sorted(bisect_left(documents, number) for number in left_out)
        return Block(text, memoryview(ends), origins=origins, lines=lines, skips=skips)

    def locate(self, document: int) -> str:
        """Where this block's `document`-th document came from, for error messages."""
        for origin in reversed(self.origins):
            if origin.first <= document:
                place: str = origin.place(self.lines[document])
                return place
        return f"document {document + 1}"
