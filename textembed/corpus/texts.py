"""Parts made of Python strings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import length_hint

from textembed.corpus.block import Block, Cut, Origin
from textembed.corpus.limits import BLOCK_SIZE
from textembed.corpus.parts import Part, int64s
from textembed.errors import UsageError, lone_surrogate
from textembed.native._strings import StringBatch

# Given the index of a string and a count, the lines of that many strings from there on.
Lines = Callable[[int, int], Sequence[int]]
_SAMPLES = 32
# Fewer characters are encoded sooner than threads can start.
WORTH_SHARING = 1 << 18


def refuse_columns(documents: object) -> None:
    if isinstance(documents, Mapping) or hasattr(documents, "columns"):
        raise UsageError(f"a {type(documents).__name__} would give only its keys; pass its column of documents")


def rough_length(texts: Iterable[str]) -> int:
    """The characters in a list, judged by a few of its strings; 0 for other iterables."""
    if not isinstance(texts, list | tuple) or not texts:
        return 0
    sample = texts[:: len(texts) // _SAMPLES + 1]
    return sum(map(length_hint, sample)) * len(texts) // len(sample)


def text_block_size(length: int) -> int:
    """Small enough that threads share a list of `length` characters evenly, unless it is not worth sharing."""
    return min(max(length // 8, WORTH_SHARING // 2), BLOCK_SIZE // 2) if length > WORTH_SHARING else BLOCK_SIZE // 2


class StringPart(Part):
    def __init__(self, batch: StringBatch, origin: Origin, lines: Sequence[int]) -> None:
        self.batch = batch
        self.origin = origin
        self.lines = lines

    def block(self) -> Block:
        text, ends = self.batch.write()
        written = len(ends) // 8
        if written < len(self.batch):
            _utf8(list(self.batch)[written], 0, self.origin.place(self.lines[written]))
        return Block(text, int64s(ends), origins=[self.origin], lines=self.lines)


def _numbered(first: int, count: int) -> Sequence[int]:
    return range(first + 1, first + 1 + count)


_IN_MEMORY = Origin(0, 0, "document {}".format)


def one_block(texts: Iterable[str], most: int) -> Block | None:
    """A list of strings as a block, if it has no more than about `most` characters."""
    if not isinstance(texts, (list, tuple)) or len(batch := StringBatch(texts, most, most)) < len(texts):
        return None
    return StringPart(batch, _IN_MEMORY, _numbered(0, len(batch))).block()


def string_parts(
    texts: Iterable[str], cut: Cut | None, block_size: int, origin: Origin = _IN_MEMORY, lines: Lines = _numbered
) -> Iterator[Part]:
    items, index = iter(texts), 0
    while True:
        batch = StringBatch(items, block_size, 2 * block_size if cut else 1 << 62)
        if batch:
            yield StringPart(batch, origin, lines(index, len(batch)))
            index += len(batch)
        elif not batch.held:
            return
        for text in batch.held:
            yield from _long_string(text, cut, block_size, origin, lines(index, 1)[0])
            index += 1


def _long_string(text: object, cut: Cut | None, size: int, origin: Origin, line: int) -> Iterator[Part]:
    from textembed.corpus.long_documents import slices
    from textembed.corpus.sources.streams import Stream

    place = origin.place(line)
    if not isinstance(text, str):
        raise UsageError(f"{place} is {type(text).__name__}, not str")
    chunks = (_utf8(text[start : start + size], start, place) for start in range(0, len(text), size))
    return slices(Stream.of_chunks(chunks, place), cut, size, origin, line)


def _utf8(text: str, start: int, place: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise lone_surrogate(place, text[error.start], start + error.start) from None
