"""Divide a corpus into tasks that can be read on their own: groups of small files, and ranges of large ones."""

from collections.abc import Iterator
from itertools import pairwise
from typing import IO

from textembed.corpus.block import Cut
from textembed.corpus.corpus import Corpus
from textembed.corpus.formats import FORMATS
from textembed.corpus.formats._records import first_separator
from textembed.corpus.formats.json_files import settle_format
from textembed.corpus.long_documents import cut_within
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source
from textembed.corpus.sources.compression import compression_of
from textembed.corpus.sources.opening import open_text
from textembed.corpus.sources.remote import is_web
from textembed.native._buffers import Buffer
from textembed.support.files import HEAD_SIZE, encoding_of, unreadable

# Tasks grow with the corpus, so that a scheduler is not swamped and a small corpus still reaches several workers.
_SMALLEST_TASK, _LARGEST_TASK, _USUAL_TASKS = 1 << 25, 1 << 30, 4096
# Opening a file takes about as long as encoding this much.
_FILE_COST = 4096
# How far to look for a boundary. Where there is none, the task just goes on to the next attempt.
_WINDOW, _MOST_TRIES = 1 << 18, 64


def divide(corpus: Corpus, cut: Cut | None, task_size: int | None = None) -> list[Corpus]:
    """Corpora of about `task_size` stored bytes, which give the same documents when read one after another."""
    if corpus.size is None:
        return [corpus]
    size = task_size or min(max(corpus.size // _USUAL_TASKS, _SMALLEST_TASK), _LARGEST_TASK)
    tasks: list[list[Source]] = []
    room = 0
    for whole in corpus.sources:
        for source in _ranges(whole, corpus.settings, cut, size) if whole.length > size else [whole]:
            # Each task would have to decompress such an archive from its start.
            goes_on = (
                tasks and source.archive and source.archive.is_sequential and source.archive is tasks[-1][-1].archive
            )
            if source.length + _FILE_COST > room and not goes_on:
                tasks.append([])
                room = size
            tasks[-1].append(source)
            room -= source.length + _FILE_COST
    return [corpus.subset(sources) for sources in tasks]


def as_range(source: Source, settings: Settings) -> Source | None:
    """A file's text as a range of its bytes, if it is plain UTF-8 that can be read from any offset."""
    if source.stop is not None:
        return source
    # A web server need not honour ranges.
    if source.compression or source.archive or source.size is None or is_web(source.path):
        return None
    try:
        with source.open() as file:
            head = file.read(HEAD_SIZE)
    except OSError as error:
        raise unreadable(source.name, error) from None
    if compression_of(head):
        return None
    if FORMATS[source.format].is_indexed:
        return source.narrowed(0, source.size)
    if source.content == "binary":
        return None
    if not FORMATS[source.format].reader:
        with open_text(source, settings.encoding) as (stream, _):
            settle_format(source, stream, settings)
    codec, mark = encoding_of(source.name, head, settings.encoding)
    return source.narrowed(mark, source.size) if codec == "utf-8" else None


def _ranges(whole: Source, settings: Settings, cut: Cut | None, size: int) -> list[Source]:
    source = as_range(whole, settings)
    format = FORMATS[whole.format]
    separator = b"\n" if whole.format == "jsonl" else settings.separator
    # A document that may have to be skipped must be seen whole.
    is_divisible = (separator or (cut and not settings.skip)) if whole.format == "text" else whole.format == "jsonl"
    if source is None or not (is_divisible or format.is_indexed):
        return [whole]
    start, stop = source.start, source.start + source.length
    targets = range(start + size, stop, size)
    try:
        with source.open() as file:
            inner = targets if format.is_indexed else list(_boundaries(file, targets, separator, cut))
    except OSError as error:
        raise unreadable(source.name, error) from None
    bounds = sorted({start, *inner, stop})
    return [source.narrowed(a, b, begins=a == start, ends=b == stop) for a, b in pairwise(bounds)]


def _boundaries(file: IO[bytes], targets: range, separator: bytes | None, cut: Cut | None) -> Iterator[int]:
    for target in targets:
        file.seek(target)
        window = file.read(min(_WINDOW, targets.step, targets.stop - target))
        if at := _after_separator(window, separator) if separator else cut_within(cut, window) if cut else 0:
            yield target + at


def _after_separator(window: bytes, separator: bytes) -> int:
    """A separator may overlap itself, as a blank line does. One with no other close before it is surely a real one."""
    reach, start = 2 * len(separator), 0
    for _ in range(_MOST_TRIES):
        text = Buffer()
        text.extend(memoryview(window)[start:])
        found = first_separator(text, separator)
        if found is None:
            break
        if found[0] >= reach or len(separator) == 1:
            return start + found[1]
        start += found[1]
    return 0
