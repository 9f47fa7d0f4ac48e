"""A small batch that several threads encode gives what one thread would."""

import random

import pytest
from tokenizers import Tokenizer as Reference, models, pre_tokenizers

from support.texts import STORY, TRICKY_IN_OLD_UNICODE
from support.vocabularies import FAMILIES, load, reference
from textembed import Tokenizer
from textembed.engine.encoding import _shares
from textembed.errors import InputError

# Enough to be shared, whether or not its helpers are awake.
WORDS = ["a b " * 500] * 100


@pytest.fixture(autouse=True)
def shared(monkeypatch):
    """A machine of five cores. A test fails if none of its batches was large enough to ask."""
    asked = []
    monkeypatch.setattr(_shares, "thread_count", lambda _: asked.append(True) or 5)
    yield
    assert asked


def two_letters(tmp_path, unknown=None):
    built = Reference(models.BPE({"a": 0, "b": 1, "?": 2}, [], unk_token=unknown))
    built.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    built.save(str(path := tmp_path / "tokenizer.json"))
    return Tokenizer.load(path)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_loop_over_batches(family):
    chance, tokenizer = random.Random(family), load(family)
    # Some references give a special ID to text that spells its token.
    texts = ["", STORY, STORY * 20, *(text for text in TRICKY_IN_OLD_UNICODE if "<" not in text and "[" not in text)]
    expected = dict(zip(texts, reference(family).encode(texts), strict=True))
    weights = [20, 20, 2] + [1] * (len(texts) - 3)
    batches = [chance.choices(texts, weights, k=chance.choice([2, 9, 60, 300])) for _ in range(40)]
    batches += [[STORY * 20] * 8, ["", "", STORY * 20], [STORY * 20, "", ""]]
    encoded = [tokenizer.encode_batch(batch) for batch in batches]
    assert [each.tolist() for each in encoded] == [[expected[text] for text in batch] for batch in batches]


@pytest.mark.parametrize("bad", [[0, 99], [49, 50], [70, 99], [99]])
def test_the_first_document_with_no_token_is_named(tmp_path, bad):
    tokenizer = two_letters(tmp_path)
    texts = [text + "é" * (number in bad) for number, text in enumerate(WORDS)]
    with pytest.raises(InputError, match=f"document {bad[0] + 1}: .* no token for 'é'"):
        tokenizer.encode_batch(texts)
    batch = tokenizer.encode_batch(texts, unknown="skip")
    assert (batch.tolist(), batch.unknown) == ([[0, 1] * 500] * 100, len(bad))


def test_unknown_tokens_are_counted_in_every_share(tmp_path):
    assert two_letters(tmp_path, "?").encode_batch([text + "é" for text in WORDS]).unknown == 100


def test_the_caller_does_it_all_if_no_thread_can_start(tmp_path, monkeypatch):
    monkeypatch.setattr(_shares, "start", lambda run, count: [])
    assert two_letters(tmp_path).encode_batch(WORDS).tolist() == [[0, 1] * 500] * 100
