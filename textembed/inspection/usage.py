"""How well a vocabulary fits a corpus."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal, NamedTuple

from textembed.corpus import Block, CorpusLike, Progress, as_corpus
from textembed.engine.encoding._encoder import Pool
from textembed.errors import InputError
from textembed.ids.block import IdBlock
from textembed.ids.stream import BlockEncoder
from textembed.inspection._histogram import Histogram, count_words
from textembed.inspection.files import FileFit, Share, shares_of, sum_shares
from textembed.support.files import StrPath
from textembed.support.visible import visible
from textembed.tokenizer import Tokenizer

LABELLED_RANKS = (1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000)


class Usage(NamedTuple):
    """A corpus's sizes, and its tokens' counts. Markers are not counted; a word is a run without ASCII whitespace."""

    tokenizer: Tokenizer
    documents: int
    bytes: int
    characters: int
    words: int
    tokens: int
    unknown: int
    histogram: Histogram
    by_file: list[FileFit]

    @property
    def bytes_per_token(self) -> float | None:
        return self.bytes / self.tokens if self.tokens else None

    @property
    def tokens_per_word(self) -> float | None:
        return self.tokens / self.words if self.words else None

    @property
    def unknown_rate(self) -> float | None:
        return self.unknown / self.tokens if self.tokens else None

    @property
    def counts(self) -> Sequence[int]:
        """How often each token occurs, by ID."""
        return memoryview(self.histogram.counts).cast("q")

    @property
    def used_tokens(self) -> int:
        return int(self.histogram.distinct())

    @property
    def unused_tokens(self) -> int:
        gaps = bytes(self.tokenizer._tables.tokens.flags).count(0)
        return self.tokenizer.size - gaps - self.used_tokens

    def commonest(self, most: int) -> list[int]:
        """The IDs that occur most often. Of equals, the lower comes first."""
        # Lowering a threshold spares sorting a large vocabulary.
        least = self.tokens // 256 + 1
        while len(ids := self.histogram.reaching(least)) < most and least > 1:
            least = least // 8 or 1
        return sorted(ids, key=self.counts.__getitem__, reverse=True)[:most]

    def unused(self, most: int | None = None) -> list[int]:
        """The IDs of the tokens that never occur, or the lowest of them."""
        exists = self.tokenizer._tables.tokens.flags
        unused = (id for id, count in enumerate(self.counts) if not count and exists[id])
        return list(islice(unused, most and min(most, len(exists))))


class _Histograms(Pool):
    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def make(self) -> Histogram:
        return Histogram(self._size)


def measure_usage(
    tokenizer: Tokenizer,
    corpus: CorpusLike,
    *,
    allow_special: bool = False,
    unknown: Literal["token", "skip"] = "token",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Usage:
    """Encode the corpus, and count each token."""
    histograms = _Histograms(tokenizer.size)

    def measure(encoded: IdBlock, block: Block) -> tuple[tuple[int, ...], list[Share], bytes, bytes]:
        histogram = histograms.take()
        histogram.add(encoded.ids)
        histograms.give_back(histogram)
        text = memoryview(block.text)
        words, characters = count_words(text, block.ends)
        goes_on = block.continued and not (block.ends and block.ends[0] == 0)
        head, tail = bytes(text[:1]) if goes_on else b"", bytes(text[-1:]) if block.unfinished else b""
        amounts = len(block.ends), len(text), characters, words, len(encoded.ids), encoded.unknown
        return amounts, shares_of(encoded, block), head, tail

    totals = [0] * 6
    shares: list[Share] = []
    split_words, last_tail = 0, b""
    corpus, encoder = as_corpus(corpus), BlockEncoder(tokenizer, allow_special, False, unknown)
    for amounts, shares_here, head, tail in encoder.map(measure, corpus, threads, progress):
        shares += shares_here
        totals = [total + amount for total, amount in zip(totals, amounts, strict=True)]
        # A word that runs from one block into the next was counted in both.
        split_words += bool(last_tail.strip() and head.strip())
        last_tail = tail

    whole = histograms.take()
    for histogram in histograms.drain():
        whole.absorb(histogram)
    documents, size, characters, words, tokens, unknowns = totals
    by_file = sum_shares(corpus.names, shares)
    return Usage(tokenizer, documents, size, characters, words - split_words, tokens, unknowns, whole, by_file)


def plot_ranks(usage: Usage, path: StrPath, *, force: bool = False) -> None:
    """Write a PNG or SVG of each token's count against its rank, on log scales, with a few tokens named."""
    from textembed.support.plotting import new_figure

    ids = usage.commonest(len(usage.counts))
    if not ids:
        raise InputError("the corpus has no tokens, so there is no curve to plot")
    counts = [usage.counts[id] for id in ids]
    with new_figure(path, size=(7, 4.5), force=force) as figure:
        axes = figure.subplots()
        axes.loglog(range(1, len(ids) + 1), counts, label="tokens")
        axes.plot([1, len(ids)], [counts[0], counts[0] / len(ids)], ":", color="grey", label="Zipf's law: 1 / rank")
        for rank in (rank for rank in LABELLED_RANKS if rank <= len(ids)):
            point = rank, counts[rank - 1]
            axes.plot(*point, "o", color="C0", markersize=3)
            label = visible(usage.tokenizer.token_bytes(ids[rank - 1]), spaces=True)
            axes.annotate(label[:24], point, xytext=(4, 4), textcoords="offset points")
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}")
            axis.set_minor_formatter("")
        title = f"{usage.tokens:,} tokens by rank · {visible(usage.tokenizer.name)}"
        axes.set(title=title, xlabel="rank", ylabel="count")
        axes.legend(frameon=False)
