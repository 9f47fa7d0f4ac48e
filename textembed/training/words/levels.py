"""Vocabularies that look each piece up whole, where a piece is a word or a character."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

from textembed.engine.normalizers.kinds import CharacterRule
from textembed.engine.patterns import published as patterns
from textembed.errors import UsageError
from textembed.spec import Pattern, Spec, Split, TokenRule, WordLevel, WordSplit
from textembed.training.special_tokens import Markers, find_unknown, with_special_tokens

Level = Literal["word", "char"]

AT_SPACES = WordSplit("WhitespaceSplit")
INTO_WORDS = Split(Pattern(patterns.WORD, is_regex=True))
INTO_CHARACTERS = Split(Pattern(patterns.CHARACTER, is_regex=True))


def pipeline(level: Level, *, lowercase: bool) -> Spec:
    """All the stages of such a vocabulary, with no tokens yet."""
    normalizers = (CharacterRule("Lowercase"),) if lowercase else ()
    if level == "word":
        return Spec(WordLevel({}), normalizers=normalizers, pre_tokenizers=(AT_SPACES, INTO_WORDS))
    if level == "char":
        return Spec(
            WordLevel({}), normalizers=normalizers, pre_tokenizers=(INTO_CHARACTERS,), decoders=(TokenRule("Fuse"),)
        )
    raise UsageError(f"the level is word or char, not {level!r}")


def with_tokens(
    spec: Spec, vocab: Mapping[str, int], special: Collection[str], markers: Markers, roles: Mapping[str, str]
) -> Spec:
    """`spec` with its tokens. `vocab` holds the special ones too."""
    return with_special_tokens(replace(spec, model=WordLevel(vocab, find_unknown(special))), special, markers, roles)
