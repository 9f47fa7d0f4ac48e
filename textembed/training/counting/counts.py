"""The first step of building any vocabulary: count the corpus's pieces, on threads or on a cluster."""

from textembed.corpus import Corpus, CorpusLike, Progress, as_corpus
from textembed.errors import InputError
from textembed.spec import Spec
from textembed.training.counting.pieces import PieceCounter, PieceCounts


def count_corpus(
    spec: Spec, paths: CorpusLike, *, threads: int | None, progress: Progress | None, scheduler: str | None = None
) -> PieceCounts:
    if scheduler:
        counts = _count_on_cluster(spec, as_corpus(paths), scheduler, progress)
    else:
        counts = PieceCounter(spec).count(as_corpus(paths), threads=threads, progress=progress)
    if not len(counts):
        raise InputError("the corpus has no text to learn a vocabulary from")
    return counts


def _count_on_cluster(spec: Spec, corpus: Corpus, scheduler: str, progress: Progress | None) -> PieceCounts:
    from textembed.corpus.cluster import Cluster, require_files
    from textembed.corpus.ranges import divide

    require_files(corpus)
    tasks = divide(corpus, PieceCounter(spec).cut)
    counts, skipped, done, total = PieceCounts(), corpus.begin_pass(), 0, corpus.size
    with Cluster(scheduler) as cluster:
        for index, (found, bad_records, first) in cluster.map(_count_task, spec, tasks):
            counts.update(found)
            if first:
                skipped.add(bad_records, index, first)
            done += tasks[index].size or 0
            if progress:
                progress(done, total)
    return counts


def _count_task(spec: Spec, task: Corpus) -> tuple[PieceCounts, int, str | None]:
    return PieceCounter(spec).count(task, threads=1), task.skipped, task.first_skipped
