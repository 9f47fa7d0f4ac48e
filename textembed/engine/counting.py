"""Count a corpus's distinct pieces, for training. Memory follows their number, not the corpus's size."""

from collections.abc import Iterator
from typing import Any

from textembed.corpus import Block, CorpusLike, Progress, as_corpus
from textembed.engine.cut_tables import compile_cuts
from textembed.engine.encoders import Encoders
from textembed.engine.pretokenizing_tables import compile_pretokenizer
from textembed.engine.tables import Tables
from textembed.errors import InputError
from textembed.kernels.encoder import Encoder
from textembed.kernels.tally import NumberingModel, Tally
from textembed.spec import Spec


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

    def __len__(self) -> int:
        return len(self.tally.pieces)

    def items(self) -> Iterator[tuple[bytes, int]]:
        return zip(map(self.tally.pieces.__getitem__, range(len(self))), self.counts.tolist(), strict=True)

    def update(self, other: "PieceCounts") -> None:
        self.tally.add(other.text, other.ends, other.counts)

    def __reduce__(self) -> tuple[Any, ...]:
        return PieceCounts, (bytes(self.text), bytes(self.ends), bytes(self.counts))


class PieceCounter(Encoders):
    """Runs a spec's normalizers and pre-tokenizers, and counts the pieces where its model would encode them."""

    def __init__(self, spec: Spec) -> None:
        tables = Tables()
        compile_pretokenizer(spec, tables)
        compile_cuts(spec, tables)
        super().__init__(tables, allow_special=False)
        self.counts = PieceCounts()

    def make(self) -> Encoder:
        return self.assemble(NumberingModel(self.counts.tally), id_size=4, markers=([], []), emits_added=False)

    def count(self, block: Block) -> None:
        try:
            self.counts.tally.count(self.encode_block(block, template=False, skip_unknown=False)[0])
        except OverflowError:
            raise InputError("the corpus has over 4 GiB of distinct pieces; train on a sample of it") from None


def count_pieces(
    spec: Spec, corpus: CorpusLike, *, threads: int | None = None, progress: Progress | None = None
) -> PieceCounts:
    corpus = as_corpus(corpus)
    counter = PieceCounter(spec)
    counter.memo.expect(corpus.size or 0)
    for _ in corpus.map_blocks(counter.count, cut=counter.cut(), threads=threads, progress=progress):
        pass
    # A thread that has not quite ended would keep the memo alive while training takes its own memory.
    counter.idle.clear()
    del counter.memo
    return counter.counts
