"""Split a corpus that is one document at its tail, by characters, as nanoGPT does."""

from collections.abc import Iterator
from pathlib import Path

from textembed.corpus import Corpus, Cut
from textembed.corpus.ranges import as_range, narrowed
from textembed.corpus.sources import Source
from textembed.corpus.streams import open_text
from textembed.errors import InputError
from textembed.packing.splits import share
from textembed.support.outputs import atomic_write

_CONTINUATIONS = bytes(range(0x80, 0xC0))
_CHUNK = 1 << 19


def rereadable(corpus: Corpus, work: Path) -> Corpus:
    """The same documents, with what can be read only once kept in `work`."""
    if corpus.repeatable:
        return corpus
    if not corpus.sources:
        return Corpus.from_texts(list(corpus.documents()))
    return corpus.subset([source.rereadable(work) for source in corpus.sources])


def is_one_document(corpus: Corpus, cut: Cut) -> bool:
    if _is_one_text_file(corpus):
        return True
    count = 0
    for part in corpus.parts(cut):
        block = part.block()
        count += len(block.ends)
        if count + block.unfinished > 1:
            return False
    return count == 1


def head_and_tail(corpus: Corpus, cut: Cut, fraction: float, work: Path) -> Corpus:
    """A corpus of two documents; the second has `fraction` of the characters."""
    text = as_range(corpus.sources[0], corpus.settings) if _is_one_text_file(corpus) else None
    if text is None:
        path = work / "document"
        with atomic_write(path, force=True) as file:
            for part in corpus.parts(cut):
                file.write(part.block().text)
        size = path.stat().st_size
        text = narrowed(Source(corpus.names[0], str(path), size), 0, size)
    counts = [_characters(chunk) for chunk in _chunks(text)]
    if sum(counts) < 2:
        raise InputError(f"{text.name} is too short to split for --val")
    head, stop = sum(counts) - share(sum(counts), fraction), text.start + text.length
    start = text.start
    for count in counts:
        if head < count:
            break
        head, start = head - count, start + _CHUNK
    chunk = next(_chunks(narrowed(text, start, stop)))
    middle = start + _offset_of(head, chunk)
    return Corpus(()).subset([narrowed(text, text.start, middle), narrowed(text, middle, stop)])


def _is_one_text_file(corpus: Corpus) -> bool:
    is_whole = corpus.settings.separator is None and not corpus.settings.skip
    return is_whole and [source.format for source in corpus.sources] == ["text"]


def _chunks(text: Source) -> Iterator[bytes]:
    with open_text(text, None) as (stream, _):
        while chunk := stream.read(_CHUNK):
            yield chunk


def _characters(chunk: bytes) -> int:
    """How many begin in the chunk."""
    return len(chunk if chunk.isascii() else chunk.translate(None, _CONTINUATIONS))


def _offset_of(character: int, chunk: bytes) -> int:
    from bisect import bisect_right

    return bisect_right(range(len(chunk)), character, key=lambda offset: _characters(chunk[: offset + 1]))
