"""How well a vocabulary fits a corpus."""

import heapq
import threading
from itertools import compress
from operator import not_
from typing import Literal, NamedTuple

from textembed.corpus import Block, CorpusLike, Progress, as_corpus
from textembed.kernels.histogram import Histogram, count_words
from textembed.tokenizer import Tokenizer


class Usage(NamedTuple):
    """A corpus's sizes, and `counts[ID]`. Markers are not counted; a word is a run without ASCII whitespace."""

    tokenizer: Tokenizer
    documents: int
    bytes: int
    characters: int
    words: int
    tokens: int
    unknown: int
    counts: list[int]

    @property
    def bytes_per_token(self) -> float | None:
        return self.bytes / self.tokens if self.tokens else None

    @property
    def tokens_per_word(self) -> float | None:
        return self.tokens / self.words if self.words else None

    @property
    def unknown_rate(self) -> float | None:
        return self.unknown / self.tokens if self.tokens else None

    def commonest(self, most: int) -> list[int]:
        """The IDs that occur most often. Of equals, the lower comes first."""
        return heapq.nlargest(most, compress(range(len(self.counts)), self.counts), key=self.counts.__getitem__)

    def unused(self) -> list[int]:
        """The IDs of the tokens that never occur."""
        exists = memoryview(self.tokenizer.tables.arrays["token_flags"])
        return [id for id in compress(range(len(self.counts)), map(not_, self.counts)) if exists[id]]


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
    histograms: dict[int, Histogram] = {}

    def measure(block: Block) -> tuple[tuple[int, ...], bytes, bytes]:
        encoded = tokenizer.encode_block(block, allow_special=allow_special, template=False, unknown=unknown)
        if (thread := threading.get_ident()) not in histograms:
            histograms[thread] = Histogram(tokenizer.size)
        histograms[thread].add(encoded.ids)
        text = memoryview(block.text)
        words, characters = count_words(text, block.ends)
        goes_on = block.continued and not (block.ends and block.ends[0] == 0)
        head, tail = bytes(text[:1]) if goes_on else b"", bytes(text[-1:]) if block.unfinished else b""
        return (len(block.ends), len(text), characters, words, len(encoded.ids), encoded.unknown), head, tail

    totals = [0] * 6
    split_words, last_tail = 0, b""
    corpus = as_corpus(corpus)
    tokenizer.expect(corpus.size or 0, allow_special=allow_special)
    blocks = corpus.map_blocks(measure, cut=tokenizer.cut(allow_special), threads=threads, progress=progress)
    for amounts, head, tail in blocks:
        totals = [total + amount for total, amount in zip(totals, amounts, strict=True)]
        # A word that runs from one block into the next was counted in both.
        split_words += bool(last_tail.strip() and head.strip())
        last_tail = tail

    whole = Histogram(tokenizer.size)
    for histogram in histograms.values():
        whole.absorb(histogram)
    documents, size, characters, words, tokens, unknowns = totals
    counts = memoryview(whole.counts).cast("q").tolist()
    return Usage(tokenizer, documents, size, characters, words - split_words, tokens, unknowns, counts)
