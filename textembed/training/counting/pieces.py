"""Count a corpus's distinct pieces, for training. Memory follows their number, not the corpus's size."""

from collections.abc import Iterator
from typing import Any

from textembed.corpus import Block, Corpus, CorpusLike, Progress, as_corpus
from textembed.engine.compiler import compile_text_stages
from textembed.engine.encoding.encoders import Walkers
from textembed.errors import InputError
from textembed.spec import Spec
from textembed.support.workers import ordered_map
from textembed.training.bpe._counted_pieces import MAX_SIZE, CountedPieces
from textembed.training.counting._counter import Counter, Tally


class PieceCounts:
    """Distinct pieces, laid end to end in no particular order, and how often each occurs."""

    def __init__(self, *counted: Any) -> None:
        self.tally = Tally()
        if counted:
            self.tally.add(*counted)

    @property
    def text(self) -> memoryview:
        return memoryview(self.tally.pieces.arrays[0])

    @property
    def ends(self) -> memoryview:
        return memoryview(self.tally.ends()).cast("q")

    @property
    def counts(self) -> memoryview:
        return memoryview(self.tally.counts).cast("q")

    @property
    def size(self) -> int:
        """The bytes of the pieces. Unlike `text`, this may be read while other threads count."""
        return len(self.tally.pieces.arrays[0])

    def __len__(self) -> int:
        return len(self.tally.pieces)

    def items(self) -> Iterator[tuple[bytes, int]]:
        return zip(map(self.tally.pieces.__getitem__, range(len(self))), self.counts.tolist(), strict=True)

    def packed(self) -> CountedPieces:
        """The pieces as the kernels that learn from them take them, without the hash table."""
        if len(self.text) + len(self) >= MAX_SIZE:
            raise InputError("the corpus's distinct pieces come to more than 4 GiB; train on a sample of it")
        return CountedPieces(self.text, self.ends, self.counts)

    def update(self, other: PieceCounts) -> None:
        self.tally.add(other.text, other.ends, other.counts)

    def __reduce__(self) -> tuple[Any, ...]:
        return PieceCounts, (bytes(self.text), bytes(self.ends), bytes(self.counts))


class PieceCounter(Walkers):
    """Runs a spec's normalizers and pre-tokenizers, and counts the pieces where its model would encode them."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(compile_text_stages(spec), allow_special=False)
        self.counts = PieceCounts()

    def make(self) -> Counter:
        return Counter(self.counts.tally, *self.stages())

    def count_block(self, block: Block) -> None:
        counter = self.take()
        counter.count(block.text, block.ends, block.continued)
        self.give_back(counter)

    def finish(self, threads: int | None) -> None:
        """Add to `counts` what the threads still hold."""
        counters = list(self.drain())
        list(ordered_map(Counter.finish, counters, threads, are_many=len(counters) > 1))

    def count(self, corpus: Corpus, *, threads: int | None = None, progress: Progress | None = None) -> PieceCounts:
        try:
            for _ in corpus.map_blocks(self.count_block, cut=self.cut, threads=threads, progress=progress):
                pass
            self.finish(threads)
        except OverflowError:
            raise InputError("the corpus has over 4 GiB of distinct pieces; train on a sample of it") from None
        return self.counts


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
