"""Learn a BPE in two stages, as SuperBPE does (Liu et al. 2025, arXiv 2503.13423): first words, then phrases.

    first stage:    " by" " the" " way"      pieces are words, counted in the whole corpus
    second stage:   " by the way"            pieces are phrases, from a sample; merging goes on from the words' tokens

Phrases seldom come twice, so counting them saves little, and it is the sample that bounds time and memory.
"""

from dataclasses import dataclass, replace

from textembed.corpus import Block, Corpus, Progress
from textembed.engine.compiler import compile_spec
from textembed.engine.encoding.encoders import Encoders, id_size
from textembed.engine.unicode import standins
from textembed.errors import InputError, UsageError, option
from textembed.spec import BPE, ByteLevel, Pattern, Spec, Split
from textembed.training.bpe._counted_pieces import CountedPieces
from textembed.training.bpe._pair_merger import PairMerger
from textembed.training.bpe.merges import add_merges, id_count, learn_merges
from textembed.training.counting.pieces import PieceCounter, PieceCounts
from textembed.training.superwords.sample import Sample, laid_out

# The defaults. docs/superwords.md has the measurements that they were chosen by.
WORD_SHARE = 0.8
MAX_WORDS = 4

# Merging takes up to 25 bytes of memory for each of these. It also bounds the distinct words of the first stage.
SAMPLE_SIZE = 64 << 20
# Text that goes on for longer with no place to cut it is not counted whole.
LONGEST_UNCUT = 4 << 20
# A superword must occur once in so many bytes of the sample. That bounds the number of pairs that are kept.
BYTES_PER_OCCURRENCE = 8 << 20
# The sample's tokens, per superword and per occurrence of the last one merged, are fewer than this in most text.
TOKENS_PER_COUNT = 100

# Only numbers end a phrase, in groups of three digits as most models have them.
PHRASES = (Split(Pattern(r"\p{N}{1,3}", is_regex=True)), ByteLevel(use_regex=False))


def first_superword(model: BPE, vocab_size: int, asked: int | None) -> int:
    """The ID at which the second stage starts. A model that has merges has been through the first."""
    size = id_count(model)
    if asked is None:
        return size if model.merges else size + round(WORD_SHARE * (vocab_size - size))
    if not size <= asked <= vocab_size:
        raise UsageError(f"{option('superwords_from')} is an ID from {size:,} to {vocab_size:,}, not {asked:,}")
    return asked


def word_limit(asked: int | None) -> int:
    if asked is not None and asked < 1:
        raise UsageError(f"{option('max_words')} must be at least 1, not {asked}")
    return asked or MAX_WORDS


@dataclass(frozen=True)
class SuperwordTrainer:
    vocab_size: int
    superwords_from: int
    max_words: int
    most_bytes: int
    min_count: int
    seed: int
    threads: int | None
    progress: Progress | None
    merge_progress: Progress | None

    def train(self, spec: Spec, model: BPE, corpus: Corpus) -> BPE:
        """`spec` splits text into words, and `model` has the tokens to start from."""
        sample = Sample(SAMPLE_SIZE, self.seed)
        words = self._read(spec, corpus, sample)
        if not len(words):
            raise InputError("the corpus has no text to learn a vocabulary from")
        if id_count(model) < self.superwords_from:
            model = learn_merges(
                words.packed(),
                model,
                vocab_size=self.superwords_from,
                min_count=self.min_count,
                most_bytes=self.most_bytes,
                progress=self._report,
            )
        del words
        # A phrase that is divided between blocks must not turn into a token that merging would not make.
        model = replace(model, ignore_merges=False)
        lowest = max(self.min_count, -(-sample.size // BYTES_PER_OCCURRENCE))
        phrases = _encoded(self._count(replace(spec, pre_tokenizers=PHRASES), sample), model)
        del sample
        return self._learn_superwords(phrases, model, lowest)

    def _read(self, spec: Spec, corpus: Corpus, sample: Sample) -> PieceCounts:
        """Draw the sample, and count the corpus's words; or the sample's, if the corpus's would take too much room."""
        counter = PieceCounter(spec)
        was_forced = False

        def is_too_much() -> bool:
            return was_forced or counter.counts.size > SAMPLE_SIZE

        def cut(window: memoryview) -> int:
            nonlocal was_forced
            if (found := counter.cut(window)) or len(window) <= LONGEST_UNCUT:
                return found
            was_forced = True
            return len(window)

        def work(block: Block) -> bytes:
            if not is_too_much():
                counter.count_block(block)
            return laid_out(block)

        for text in corpus.map_blocks(work, cut=cut, threads=self.threads, progress=self.progress):
            sample.add(text)
        sample.finish()
        counter.finish(self.threads)
        return self._count(spec, sample) if is_too_much() else counter.counts

    def _count(self, spec: Spec, sample: Sample) -> PieceCounts:
        return PieceCounter(spec).count(Corpus.from_texts(sample), threads=self.threads)

    def _learn_superwords(self, phrases: CountedPieces, model: BPE, lowest: int) -> BPE:
        likely = phrases.size // (TOKENS_PER_COUNT * max(self.vocab_size - id_count(model), 1))
        # Ignoring rare pairs saves time, and changes nothing unless training then ends early.
        for floor in sorted({max(likely, lowest), lowest}, reverse=True):
            merger = PairMerger(phrases, None, id_count=self.vocab_size, floor=floor)
            grown = add_merges(
                merger, model, self.vocab_size, lowest, self.most_bytes, self.merge_progress, self._allows
            )
            del merger
            if id_count(grown) == self.vocab_size:
                break
        return grown

    def _allows(self, token: str) -> bool:
        words = standins.to_bytes(token).decode(errors="replace").split()
        return len(words) <= self.max_words

    def _report(self, done: int, total: int | None) -> None:
        if self.merge_progress:
            self.merge_progress(done, self.vocab_size)


def _encoded(phrases: PieceCounts, model: BPE) -> CountedPieces:
    """The same pieces, as the tokens that the model's merges make of them."""
    tables = compile_spec(Spec(model, pre_tokenizers=PHRASES[1:]))
    encoder = Encoders(tables, allow_special=False).make()
    ids, ends, _ = encoder.encode_block(phrases.tally.pieces.arrays[0], phrases.ends, False, False, False)
    return CountedPieces(ids, ends, phrases.counts, width=id_size(tables.size))
