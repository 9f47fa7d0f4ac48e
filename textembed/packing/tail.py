"""Split a corpus that is one document at its tail, by characters, as nanoGPT does."""

from collections.abc import Iterator
from pathlib import Path

from textembed.corpus import Corpus, Cut
from textembed.corpus.long_documents import character_start
from textembed.corpus.ranges import as_range
from textembed.corpus.sources import Source
from textembed.corpus.sources.opening import open_text
from textembed.errors import InputError, option
from textembed.packing.splits import share
from textembed.support.outputs import atomic_write

_CHUNK = 1 << 19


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
        path, owner = work / "document", 0
        with atomic_write(path, force=True) as file:
            for part in corpus.parts(cut):
                file.write((block := part.block()).text)
                owner = next((index for index, documents in block.files() if documents), owner)
        size = path.stat().st_size
        text = Source(corpus.names[owner], str(path), size).narrowed(0, size)
        text.index = owner
    chunks = [(start, len(chunk)) for start, chunk in _chunks(text)]
    total = sum(count for _, count in chunks)
    if total < 2:
        raise InputError(f"{text.name} is too short to split for {option('val')}")
    head, stop = total - share(total, fraction), text.start + text.length
    for start, count in chunks:
        if head < count:
            _, chunk = next(_chunks(text.narrowed(start, stop)))
            middle = start + len(chunk[:head].encode(errors="surrogateescape"))
            break
        head -= count
    return Corpus(()).subset([text.narrowed(text.start, middle), text.narrowed(middle, stop)])


def _is_one_text_file(corpus: Corpus) -> bool:
    is_whole = corpus.settings.separator is None and not corpus.settings.skip
    return is_whole and [source.format for source in corpus.sources] == ["text"]


def _chunks(text: Source) -> Iterator[tuple[int, str]]:
    """Whole characters, each run of them with its offset. Invalid bytes are left for the reader to report."""
    with open_text(text, None) as (stream, _):
        while chunk := stream.read(_CHUNK):
            end = character_start(chunk, _CHUNK - 1) if len(chunk) == _CHUNK else len(chunk)
            stream.unread(chunk[end:])
            yield stream.offset - end, chunk[:end].decode(errors="surrogateescape")
