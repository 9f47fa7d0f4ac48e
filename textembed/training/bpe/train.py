"""Train a byte-level BPE vocabulary, from nothing or from where another one stops.

IDs:  | the base's tokens, if any | special tokens | the bytes, by stand-in character | a token for each merge |
"""

import warnings
from collections.abc import Iterable
from dataclasses import replace

from textembed.corpus import CorpusLike, Progress, as_corpus
from textembed.engine.patterns import published as patterns
from textembed.engine.unicode import standins
from textembed.errors import UsageError, VocabularyError, option
from textembed.spec import BPE, MAX_VOCABULARY_SIZE, ByteLevel, Pattern, Spec, Split
from textembed.support.inputs import tracked
from textembed.support.scalars import plain_arguments
from textembed.tokenizer import Tokenizer
from textembed.training.bpe.merges import id_count, learn_merges
from textembed.training.counting.pieces import count_corpus
from textembed.training.options import Normalization, normalizers_for, token_byte_limit
from textembed.training.special_tokens import Markers, asked_roles, list_special_tokens, with_special_tokens
from textembed.vocab.checks import shown
from textembed.vocab.merge_lists import merges_of_ranks


@tracked
@plain_arguments
def train_bpe(
    paths: CorpusLike,
    *,
    vocab_size: int | None = None,
    merges: int | None = None,
    pattern: str | None = None,
    special: Iterable[str] = (),
    min_count: int = 1,
    normalize: Normalization | None = None,
    max_token_bytes: int | None = None,
    markers: Markers = "none",
    bos: str | None = None,
    eos: str | None = None,
    pad: str | None = None,
    reserve: int = 0,
    superword: bool = False,
    superwords_from: int | None = None,
    max_words: int | None = None,
    seed: int | None = None,
    base: Tokenizer | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    merge_progress: Progress | None = None,
) -> Tokenizer:
    """Merge the corpus's commonest pair of tokens, again and again, until there are `vocab_size` tokens in all.

    `merges` gives the size in another way: so many tokens beyond the bytes, the special tokens and any `base`.
    `pattern` cuts the text into pieces, which no token crosses: "gpt2" (the default), "cl100k", "o200k" or a regular
    expression. With a `base`, training goes on from that byte-level BPE, whose IDs and pattern all stay.
    A corpus that runs out of pairs that occur `min_count` times gives a smaller vocabulary, and a warning.
    `bos`, `eos` and `pad` are the special tokens that start, end and pad a document, and `reserve` adds so many
    spare ones. `normalize` applies to all text that is encoded later too. No new token is over `max_token_bytes`.
    With `superword`, tokens from the ID `superwords_from` on may span `max_words` words, and `pattern` ("o200k") is
    used only before that. Those tokens are learned from a sample, which `seed` chooses.
    `progress` follows the bytes read, and `merge_progress` the tokens made.
    `scheduler` is the address of a Dask cluster to count on.
    """
    if (vocab_size is None) == (merges is None):
        raise UsageError(f"give one size: {option('vocab_size')} for all the tokens, or {option('merges')}")
    if base is not None and pattern is not None:
        raise UsageError(f"{base.name} keeps its own pattern; leave out {option('pattern')}")
    if base is not None and normalize is not None:
        raise UsageError(f"{base.name} keeps its own normalization; leave out {option('normalize')}")
    for name, value in ("superwords_from", superwords_from), ("max_words", max_words), ("seed", seed):
        if value is not None and not superword:
            raise UsageError(f"{option(name)} is for training with {option('superword', True)}")
    if superword and scheduler:
        raise UsageError(f"superwords are learned on one machine; leave out {option('scheduler')}")
    if pattern is None:
        pattern = "o200k" if superword else "gpt2"
    most_bytes = token_byte_limit(max_token_bytes)
    roles = asked_roles(bos, eos, pad)
    spec, model = _empty(pattern, normalize) if base is None else _continued(base)
    special = list_special_tokens(special, markers, roles, reserve=reserve, taken=model.vocab)
    model = replace(model, vocab=_first_tokens(model, special))
    first_size = id_count(model)
    vocab_size = _total_size(vocab_size, merges or 0, first_size, base)

    if superword:
        from textembed.training.superwords import trainer

        learner = trainer.SuperwordTrainer(
            vocab_size=vocab_size,
            superwords_from=trainer.first_superword(model, vocab_size, superwords_from),
            max_words=trainer.word_limit(max_words),
            most_bytes=most_bytes,
            min_count=min_count,
            seed=seed or 0,
            threads=threads,
            progress=progress,
            merge_progress=merge_progress,
        )
        model = learner.train(spec, model, as_corpus(paths))
        spec = replace(spec, pre_tokenizers=trainer.PHRASES)
    else:
        pieces = count_corpus(spec, paths, threads=threads, progress=progress, scheduler=scheduler).packed()
        model = learn_merges(
            pieces, model, vocab_size=vocab_size, min_count=min_count, most_bytes=most_bytes, progress=merge_progress
        )
    if (size := id_count(model)) < vocab_size:
        remedy = f"add text, or lower {option('min_count')}" if min_count > 1 else "add text for more"
        if max_token_bytes is not None:
            remedy = f"add text, or raise {option('max_token_bytes')}"
        asked, got = (option("merges", merges), size - first_size) if merges else (f"{vocab_size:,} tokens", size)
        warnings.warn(f"the corpus is too small for {asked}, and gives {got:,}; {remedy}", stacklevel=4)
    return Tokenizer._from_spec(
        with_special_tokens(replace(spec, model=model), special, markers, roles), name="trained BPE"
    )


def _empty(pattern: str, normalize: Normalization | None) -> tuple[Spec, BPE]:
    regex = patterns.resolve_pattern(pattern)
    split = () if regex == patterns.GPT2 else (Split(Pattern(regex, is_regex=True)),)
    model = BPE({}, [])
    stages = (*split, ByteLevel(use_regex=not split))
    return Spec(model, normalizers=normalizers_for(normalize), pre_tokenizers=stages, decoders=(ByteLevel(),)), model


def _continued(base: Tokenizer) -> tuple[Spec, BPE]:
    # What was guessed about the base must hold, whichever tokens join it.
    spec = replace(base._spec, roles={**base._spec.roles, **base.roles})
    model = spec.model
    if (
        not (isinstance(model, BPE) and spec.is_byte_level)
        or model.continuing_subword_prefix
        or model.end_of_word_suffix
    ):
        raise VocabularyError(f"{base.name} is not a plain byte-level BPE, as GPT-2 is, so it cannot be continued")
    if model.merges is None:
        model = replace(model, merges=merges_of_ranks(model), ranks=None)
    # New IDs follow those of the added tokens, which only keep their place if the model has them too.
    return spec, replace(model, vocab={**model.vocab, **{token.content: token.id for token in spec.added_tokens}})


def _first_tokens(model: BPE, special: list[str]) -> dict[str, int]:
    """The model's tokens, then the special tokens and the bytes that it lacks."""
    for token in special:
        if len(token) == 1 and token in standins.ALPHABET:
            raise UsageError(f"{shown(token)} is how a byte's token is spelled; choose a longer special token")
    new = [token for token in (*special, *sorted(standins.ALPHABET)) if token not in model.vocab]
    return {**model.vocab, **{token: id for id, token in enumerate(new, id_count(model))}}


def _total_size(vocab_size: int | None, merges: int, first_size: int, base: Tokenizer | None) -> int:
    if vocab_size is None:
        if not 1 <= merges <= MAX_VOCABULARY_SIZE - first_size:
            raise UsageError(f"{option('merges')} is from 1 to {MAX_VOCABULARY_SIZE - first_size:,}, not {merges:,}")
        return first_size + merges
    if vocab_size > MAX_VOCABULARY_SIZE:
        raise UsageError(f"a vocabulary holds at most {MAX_VOCABULARY_SIZE:,} tokens; lower {option('vocab_size')}")
    if base is not None and vocab_size < max(first_size, base.size + 1):
        raise UsageError(
            f"{option('vocab_size')} is the total, and {base.name} has {base.size:,} tokens already; "
            f"ask for at least {max(first_size, base.size + 1):,}"
        )
    if vocab_size < first_size:
        raise UsageError(
            f"{option('vocab_size')} must be at least {first_size:,}, for the 256 bytes and any special tokens"
        )
    return vocab_size
