"""The trainer and the engine against the page of plain Python that the manual starts from."""

import doctest

import pytest
from hypothesis import given, strategies as st

from docs import plain_bpe
from textembed import Corpus, train_bpe

TEXTS = st.lists(st.sampled_from([*"aab  é猫\n1.\0", "'s", "ring", "🍵"]), max_size=40).map("".join)


def test_the_example_in_its_header():
    assert doctest.testmod(plain_bpe) == (0, 3)


@pytest.mark.filterwarnings("ignore:the corpus is too small")
@given(st.lists(TEXTS.filter(bool), min_size=1, max_size=8), st.integers(0, 40), TEXTS)
def test_training_and_encoding_give_what_plain_python_does(texts, most, unseen):
    merges = plain_bpe.train(texts, most)
    ids = plain_bpe.vocabulary(merges)
    tokenizer = train_bpe(Corpus.from_texts(texts), vocab_size=len(ids))
    assert [tokenizer.token_bytes(id) for id in range(tokenizer.size)] == list(ids)
    for text in [*texts, unseen]:
        assert tokenizer.encode(text) == [ids[token] for token in plain_bpe.encode(text, merges)]
