import itertools
import json

import pytest
import sentencepiece
import tokenizers

from support.normalizers import (
    CHAINS,
    FRAGMENTS,
    ODD_RULES,
    as_json,
    awkward_texts,
    charsmap,
    compiled,
    normalizing,
    with_true_origins,
)
from support.vocabularies import train_sentencepiece
from textembed.engine.normalizers import kinds
from textembed.engine.normalizers.loading import make_normalizer


def reference(chain, respell=dict):
    normalizer = respell({"type": "Sequence", "normalizers": [as_json(step) for step in chain]})
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    return tokenizers.Tokenizer.from_str(json.dumps({"normalizer": normalizer, "model": model})).normalizer


def reference_origins(normalizer, text):
    """For each byte of the normalized text, where its character is in the original."""
    whole = tokenizers.PreTokenizedString(text)
    whole.normalize(normalizer.normalize)
    tokenizers.pre_tokenizers.Split(tokenizers.Regex(r"[\s\S]"), "isolated").pre_tokenize(whole)
    return [span for character, span, _ in whole.get_splits("original", "byte") for _ in character.encode()]


@pytest.mark.parametrize("name", CHAINS)
def test_text_equals_that_of_tokenizers(name):
    ours, theirs = normalizing(*CHAINS[name]), reference(CHAINS[name])
    for text in awkward_texts(3000):
        assert ours(text) == theirs.normalize_str(text), ascii(text)


@pytest.mark.parametrize("name", CHAINS)
def test_origins_equal_those_of_tokenizers(name):
    ours, theirs = make_normalizer(compiled(*CHAINS[name]), track=True), reference(CHAINS[name], with_true_origins)
    # The odd rules remove "z", which is no control character.
    fragments = [fragment for fragment in FRAGMENTS if fragment != "z" or name != "precompiled odd"]
    for text in awkward_texts(1000, fragments, seed=1):
        assert ours.normalize(text.encode()).decode() == theirs.normalize_str(text), ascii(text)
        assert ours.last_origins() == reference_origins(theirs, text), ascii(text)


@pytest.mark.parametrize("rules", ["nmt_nfkc", "nfkc_cf", "identity", ODD_RULES], ids=lambda rules: str(rules)[:8])
@pytest.mark.parametrize(("prefix", "tidy"), list(itertools.product([False, True], repeat=2)))
def test_text_equals_that_of_sentencepiece(rules, prefix, tidy):
    source = {"rule_name": rules} if isinstance(rules, str) else {"norm_map": list(rules)}
    theirs = sentencepiece.SentencePieceNormalizer(
        **source, add_dummy_prefix=prefix, remove_extra_whitespaces=tidy, escape_whitespaces=True
    )
    ours = normalizing(kinds.SentencePieceNormalizer(charsmap(rules), prefix, tidy))
    for text in awkward_texts(2000):
        assert ours(text) == theirs.normalize(text), ascii(text)


def test_user_defined_pieces_pass_as_in_sentencepiece():
    pieces = ("ﬁ", "ﬁ½", "Ａe", "\u0301z", "a  ½", "\t")
    theirs = sentencepiece.SentencePieceProcessor(model_proto=train_sentencepiece(user_defined_symbols=[*pieces]))
    ours = normalizing(kinds.SentencePieceNormalizer(charsmap(), user_defined=pieces))
    for text in awkward_texts(3000, [*pieces, *"ez ½Ａ", *FRAGMENTS[::9]]):
        assert ours(text) == theirs.normalize(text), ascii(text)
