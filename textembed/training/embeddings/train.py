"""From a corpus to a trained model."""

import mmap
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from textembed.corpus import Corpus, CorpusLike, Progress, as_corpus
from textembed.corpus.sources.finding import refuse_repeats
from textembed.embedding.model import Model
from textembed.errors import InputError, UsageError, option
from textembed.ids.block import IdBlock
from textembed.ids.stream import EncodeOptions, IdStream
from textembed.support.files import StrPath
from textembed.support.inputs import tracked
from textembed.support.outputs import unwritable
from textembed.support.scalars import plain_arguments
from textembed.tokenizer import Tokenizer
from textembed.training.build import build_vocab
from textembed.training.counting.pieces import count_corpus
from textembed.training.embeddings.next_token import NextTokenTrainer
from textembed.training.embeddings.recipe import Objective, Recipe
from textembed.training.embeddings.steps import LARGEST_VALUE, Curve, Step, diverged
from textembed.training.embeddings.word2vec import Word2VecTrainer
from textembed.training.words.levels import pipeline

# Each default minimum count, and the fewest words that it must leave; else the next is tried.
MIN_COUNTS = {5: 2000, 2: 100}


class TrainingInterrupted(KeyboardInterrupt):
    """Ctrl-C during training. `model` holds what was learned until then, and is marked as unfinished."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model


@plain_arguments
@tracked
def train_embeddings(
    paths: CorpusLike,
    tokenizer: Tokenizer | None = None,
    *,
    objective: Objective = "skipgram",
    dim: int | None = None,
    epochs: float | None = None,
    seed: int = 0,
    learning_rate: float | None = None,
    window: int | None = None,
    negatives: int | None = None,
    subsample: float | None = None,
    batch_size: int | None = None,
    seq_len: int | None = None,
    min_count: int | None = None,
    keep_case: bool = False,
    allow_special: bool = False,
    unknown: Literal["token", "skip"] = "token",
    threads: int | None = None,
    scratch: StrPath | None = None,
    progress: Progress | None = None,
    on_step: Callable[[Step], None] | None = None,
) -> Model:
    """Learn a table for `tokenizer`, or for a vocabulary of the corpus's words, in lowercase unless `keep_case`.

    "skipgram" and "cbow" take `window`, `negatives` and `subsample`. "next-token" takes `batch_size` and `seq_len`,
    and learns a position table too. A setting left at None follows the corpus's size; the model's `settings`
    record them all, and the loss. A token that training never meets keeps a row of zeros.

    The corpus's IDs wait in a temporary file in the folder `scratch`. `progress` follows the reading, in bytes,
    and `on_step` the training. Ctrl-C raises `TrainingInterrupted`, which holds the model so far.
    """
    recipe = Recipe(
        objective, seed, dim, epochs, learning_rate, min_count, window, negatives, subsample, batch_size, seq_len
    )
    if not isinstance(tokenizer, Tokenizer | None):
        raise UsageError(f"give a Tokenizer, such as Tokenizer.load({tokenizer!r})")
    if tokenizer is not None and keep_case:
        raise UsageError(
            f"{option('keep_case', True)} is for a vocabulary built from the corpus; "
            f"one given with {option('tokenizer')} has its own rules"
        )
    if tokenizer is not None and min_count is not None and not recipe.is_word2vec:
        raise UsageError(
            f"next-token trains on every token of a vocabulary given with {option('tokenizer')}; "
            f"leave {option('min_count')} out"
        )

    corpus = as_corpus(paths)
    if not recipe.is_word2vec:
        refuse_repeats(corpus.sources)
    with ExitStack() as stack:
        if tokenizer is None:
            corpus = stack.enter_context(corpus.rereadable(scratch))
            lowercase = not keep_case
            min_count = min_count or _default_min_count(corpus, lowercase, threads, progress)
            tokenizer = build_vocab(
                corpus, min_count=min_count, lowercase=lowercase, threads=threads, progress=progress
            )
            recipe = replace(recipe, min_count=min_count)
        options = EncodeOptions(
            allow_special=allow_special,
            template=not recipe.is_word2vec,
            unknown=unknown,
            threads=threads,
            progress=progress,
        )
        blocks = IdStream(tokenizer, corpus, **options)
        stored = _store_ids(blocks, tokenizer.size, _separator(tokenizer, recipe), scratch)

    ids, counts = stored.ids, stored.counts
    recipe = recipe.completed(int(counts.sum()))
    trainer: Word2VecTrainer | NextTokenTrainer
    if recipe.is_word2vec:
        counts[counts < recipe.min_count] = 0
        counts[[id for id in (tokenizer.pad_id, tokenizer.unknown_id) if id is not None]] = 0
        trainer = Word2VecTrainer(ids, counts, recipe, threads)
    else:
        trainer = NextTokenTrainer(ids, counts, recipe, tokenizer.pad_id)
    read = {name: getattr(blocks.counts, name) for name in ("documents", "tokens", "unknown")}
    return _train(trainer, stored, tokenizer, {**recipe.given(), "corpus": read}, on_step)


class _StoredIds:
    """The corpus in a mapped file that has no name, so that training takes the same memory for any amount of text."""

    def __init__(self, mapped: mmap.mmap, dtype: np.dtype[Any], counts: NDArray[np.int64]) -> None:
        self._mapped = mapped
        self.ids = np.frombuffer(mapped, dtype)
        # How often each token occurs.
        self.counts = counts

    def release(self) -> None:
        """Leave the pages read so far to the system's cache, so that they stop counting as this process's memory."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._mapped.madvise(mmap.MADV_DONTNEED)


def _store_ids(blocks: Iterable[IdBlock], size: int, separator: int | None, scratch: StrPath | None) -> _StoredIds:
    """`separator` follows each document. It may be the vocabulary's `size`, which is no token's ID."""
    counts = np.zeros(size + 1, np.int64)
    dtype = np.min_scalar_type(size)
    try:
        with tempfile.TemporaryFile(dir=scratch) as file:
            for block in blocks:
                ids = np.asarray(block.ids).astype(dtype)
                if separator is not None:
                    ids = np.insert(ids, np.asarray(block.ends), separator)
                counts += np.bincount(ids, minlength=size + 1)
                file.write(ids.data)
            if counts[:size].sum() < 2:
                raise InputError("the corpus has fewer than two tokens, so there is nothing to learn from it")
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise unwritable(f"the corpus's IDs to {scratch or tempfile.gettempdir()}", error) from None
    return _StoredIds(mapped, dtype, counts[:size])


def _default_min_count(corpus: Corpus, lowercase: bool, threads: int | None, progress: Progress | None) -> int:
    words = count_corpus(pipeline("word", lowercase=lowercase), corpus, threads=threads, progress=progress)
    counts = np.asarray(words.counts)
    return next((least for least, fewest in MIN_COUNTS.items() if np.count_nonzero(counts >= least) >= fewest), 1)


def _separator(tokenizer: Tokenizer, recipe: Recipe) -> int | None:
    """word2vec gets a boundary that is no token. A language model gets the end token, unless it comes as a marker."""
    if recipe.is_word2vec:
        return tokenizer.size
    return None if any(tokenizer.markers) else tokenizer.end_id


def _train(
    trainer: Word2VecTrainer | NextTokenTrainer,
    stored: _StoredIds,
    tokenizer: Tokenizer,
    settings: dict[str, Any],
    on_step: Callable[[Step], None] | None,
) -> Model:
    curve = Curve()

    def model(*, finished: bool) -> Model:
        table, positions = trainer.tables()
        # NaN fails both comparisons.
        if not -LARGEST_VALUE < table.min() <= table.max() < LARGEST_VALUE or (
            finished and curve.has_risen(trainer.guessing_loss)
        ):
            raise diverged()
        record = {**settings, "steps": trainer.step_count, "steps_done": curve.steps, "loss": curve.points}
        return Model(tokenizer, table, positions, settings=record, finished=finished, name=settings["objective"])

    try:
        with closing(trainer.run()) as steps:
            for step in steps:
                curve.add(step)
                stored.release()
                if on_step:
                    on_step(step)
    except KeyboardInterrupt as interrupt:
        raise TrainingInterrupted(model(finished=False)) from interrupt
    return model(finished=True)
