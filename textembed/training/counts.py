"""The first step of building any vocabulary: count the corpus's pieces."""

from textembed.corpus import CorpusLike, Progress
from textembed.engine.counting import PieceCounts, count_pieces
from textembed.errors import InputError
from textembed.spec import Spec


def count_corpus(spec: Spec, paths: CorpusLike, *, threads: int | None, progress: Progress | None) -> PieceCounts:
    counts = count_pieces(spec, paths, threads=threads, progress=progress)
    if not len(counts):
        raise InputError("the corpus has no text to learn a vocabulary from")
    return counts
