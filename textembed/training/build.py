"""Build a vocabulary of any level but byte-level BPE: count the corpus's pieces, then choose tokens from them."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

from textembed.corpus import CorpusLike, Progress
from textembed.errors import InputError, UsageError, option
from textembed.spec import MAX_VOCABULARY_SIZE, Spec, TokenizerModel
from textembed.support.inputs import tracked
from textembed.support.scalars import plain_arguments
from textembed.tokenizer import Tokenizer
from textembed.training.counting.pieces import count_corpus
from textembed.training.options import Limits, Normalization, normalizers_for, token_byte_limit
from textembed.training.special_tokens import Markers, asked_roles, list_special_tokens, with_special_tokens
from textembed.training.unigram import train as unigram
from textembed.training.wordpiece import train as wordpiece
from textembed.training.words import build as words, levels

Level = Literal["word", "char", "wordpiece", "unigram"]


@tracked
@plain_arguments
def build_vocab(
    paths: CorpusLike,
    *,
    level: Level = "word",
    min_count: int = 1,
    max_size: int | None = None,
    lowercase: bool = False,
    normalize: Normalization | None = None,
    max_token_bytes: int | None = None,
    special: Iterable[str] = (),
    markers: Markers = "none",
    bos: str | None = None,
    eos: str | None = None,
    pad: str | None = None,
    reserve: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Tokenizer:
    """Give an ID to words, to characters, or to parts of words, that the corpus has at least `min_count` times.

    Special tokens come first, and count in `max_size`, which "wordpiece" and "unigram" need. Words follow by count and
    then by text, characters by code point. `normalize` and `lowercase` apply to all text that is encoded later too.
    `bos`, `eos` and `pad` are the special tokens that start, end and pad a document. `pad` replaces `[PAD]`.
    `reserve` adds so many spare special tokens. `scheduler` is the address of a Dask cluster to count on.
    """
    spec = _pipeline(level, lowercase)
    spec = replace(spec, normalizers=(*normalizers_for(normalize), *spec.normalizers))
    roles = asked_roles(bos, eos, pad)
    first = (pad or "[PAD]", "[UNK]") if level in ("word", "wordpiece") else ()
    special = list_special_tokens(special, markers, roles, first=first, reserve=reserve)
    if level == "unigram":
        special = unigram.with_unknown_token(special)
    limits = Limits(_room(level, max_size, len(special)), min_count, token_byte_limit(max_token_bytes))

    count = partial(count_corpus, spec, paths, threads=threads, progress=progress, scheduler=scheduler)
    model: TokenizerModel
    if level == "unigram":
        model = unigram.learn(count().packed(), special, limits, threads)
    elif level == "wordpiece":
        model = wordpiece.learn(count().packed(), special, limits, threads)
    else:
        model = words.learn(dict(count().items()), special, limits, level)
    if len(model.vocab) == len(special) + len(unigram.BYTE_TOKENS) * (level == "unigram"):
        raise _nothing_learned("word" if level == "word" else "character", min_count, max_token_bytes)
    spec = with_special_tokens(replace(spec, model=model), special, markers, roles)
    return Tokenizer._from_spec(spec, name=f"{level} vocabulary")


def _pipeline(level: Level, lowercase: bool) -> Spec:
    """All the stages of the level, with no tokens yet."""
    if level == "unigram":
        return unigram.pipeline(lowercase=lowercase)
    if level == "wordpiece":
        return wordpiece.pipeline(lowercase=lowercase)
    if level in ("word", "char"):
        return levels.pipeline(level, lowercase=lowercase)
    raise UsageError(f"the level is word, char, wordpiece or unigram, not {level!r}")


def _room(level: Level, max_size: int | None, special_count: int) -> int:
    """How many tokens may be learned."""
    if level in ("wordpiece", "unigram"):
        if max_size is None:
            raise UsageError(f"a {level} vocabulary needs a size, such as {option('max_size', 32000)}")
        if max_size > MAX_VOCABULARY_SIZE:
            raise UsageError(f"a vocabulary holds at most {MAX_VOCABULARY_SIZE:,} tokens; lower {option('max_size')}")
    elif max_size is None:
        return sys.maxsize
    byte_count = len(unigram.BYTE_TOKENS) * (level == "unigram")
    if max_size <= special_count + byte_count:
        taken = f"the special tokens ({special_count:,})" + f" and {byte_count} bytes" * bool(byte_count)
        raise UsageError(f"a size of {max_size:,} leaves no room after {taken}; raise {option('max_size')}")
    return max_size - special_count - byte_count


def _nothing_learned(unit: str, min_count: int, max_token_bytes: int | None) -> InputError:
    if max_token_bytes is not None:
        return InputError(f"no {unit} of the corpus is short and common enough; raise {option('max_token_bytes')}")
    return InputError(f"no {unit} occurs {min_count:,} times in the corpus; lower {option('min_count')}, or add text")
