"""Rank a corpus by cosine to a query, in one pass that keeps only the best."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from textembed.corpus import Corpus, CorpusLike, Progress, as_corpus
from textembed.embedding.model import Model, as_model
from textembed.embedding.pooler import Pooler
from textembed.embedding.pooling import Pooled, TextBlock
from textembed.embedding.tables import Floats
from textembed.errors import InputError, UsageError, option
from textembed.ids.stream import IdCounts
from textembed.support.files import StrPath
from textembed.support.inputs import tracked
from textembed.support.scalars import plain_arguments

if TYPE_CHECKING:
    from textembed.budgeting.chunking import Chunk


class Hit(NamedTuple):
    """A document or a chunk, with its cosine to the query. `document` counts from 0; `fields` are those kept."""

    score: float
    source: str
    line: int
    text: str
    document: int
    fields: dict[str, Any]


class Hits(list[Hit]):
    """The best first; of equal ones, the earliest. `counts` tells of all that was ranked."""

    counts: IdCounts


# Some vectors, and what makes a Hit from the index and the score of one of them.
_Candidates = tuple[Floats, Callable[[int, float], Hit]]


@plain_arguments
@tracked
def search(
    model: Model | StrPath,
    query: str,
    corpus: CorpusLike,
    k: int = 10,
    *,
    size: int | None = None,
    overlap: int = 0,
    keep: Iterable[str] = (),
    threads: int | None = None,
    progress: Progress | None = None,
) -> Hits:
    """The `k` documents whose pooled vectors are nearest to the query's; with `size`, chunks of that many tokens.

    `keep` names fields to copy from each hit's record. A text with no known token scores 0.
    """
    if not isinstance(query, str):
        raise UsageError(f"the query is one str, not {type(query).__name__}")
    if k < 1:
        raise UsageError(f"k must be at least 1, not {k}")
    if overlap and size is None:
        raise UsageError(f"{option('overlap')} is for chunks, so it needs {option('size')}")
    corpus, pooler = as_corpus(corpus), Pooler(as_model(model))
    direction = pooler.pool_few([query], normalize=True)[0]
    if not direction.any():
        raise InputError(f"the query {query[:60]!r} has no token that {pooler.model.name} knows; try other words")
    if size is None:
        pooled = Pooled(pooler, corpus, True, keep, threads=threads, progress=progress)
        candidates = _documents(pooled)
    else:
        from textembed.budgeting.chunking import Chunker

        chunker = Chunker(
            pooler.model.tokenizer,
            size,
            overlap=overlap,
            allow_special=pooler.allow_special,
            template=False,
            unknown="skip",
        )
        waiting: deque[Chunk] = deque()
        chunks = chunker.split_corpus(corpus, fields=keep, threads=threads, progress=progress)
        # Chunking takes most of the time, and holds the GIL, so more threads would only add memory.
        pooled = Pooled(pooler, Corpus.from_texts(_texts(chunks, waiting)), True, threads=1)
        candidates = _chunks(pooled, waiting)
    hits = Hits(_best(candidates, direction, k))
    hits.counts = pooled.counts
    hits.counts.skipped = corpus.skipped
    return hits


def _best(candidates: Iterable[_Candidates], direction: Floats, k: int) -> list[Hit]:
    # A heap with the worst on top: the lowest score, and of those the latest.
    best: list[tuple[float, int, Hit]] = []
    done = 0
    for rows, hit in candidates:
        # Unlike BLAS, einsum adds every row in the same order, so equal texts tie exactly.
        scores = np.einsum("ij,j->i", rows, direction).clip(-1, 1)
        better = np.flatnonzero(scores > (best[0][0] if len(best) == k else -np.inf))
        for index in better[np.argsort(-scores[better], kind="stable")[:k]].tolist():
            score = float(scores[index])
            (heapq.heappush if len(best) < k else heapq.heappushpop)(best, (score, -done - index, hit(index, score)))
        done += len(rows)
    return [hit for _, _, hit in sorted(best, reverse=True)]


def _documents(pooled: Pooled) -> Iterator[_Candidates]:
    def hit(source: TextBlock, first: int, index: int, score: float) -> Hit:
        place = source.provenances[first + index]
        return Hit(score, place.source, place.line, source.text(first + index), place.number, place.fields)

    for rows, first, source in pooled._vectors(with_text=True):
        assert source is not None
        yield rows, partial(hit, source, first)


def _texts(chunks: Iterable["Chunk"], waiting: deque["Chunk"]) -> Iterator[str]:
    """Pooling reads ahead, so each chunk waits for its vector."""
    for chunk in chunks:
        waiting.append(chunk)
        yield chunk.text


def _chunks(pooled: Pooled, waiting: deque["Chunk"]) -> Iterator[_Candidates]:
    def hit(chunks: list["Chunk"], index: int, score: float) -> Hit:
        chunk = chunks[index]
        return Hit(score, chunk.source, chunk.line, chunk.text, chunk.document, dict(chunk.fields))

    for rows in pooled:
        yield rows, partial(hit, [waiting.popleft() for _ in range(len(rows))])
