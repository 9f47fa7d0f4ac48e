import numpy as np
import pytest

from support.saved import SAMPLES
from textembed import Model, grow_model, train_bpe
from textembed.errors import ModelError


@pytest.fixture(scope="module")
def model():
    draw = np.random.default_rng(0)
    tokenizer = train_bpe(SAMPLES / "scripts" / "latin.txt", vocab_size=300)
    return Model(tokenizer, draw.normal(size=(300, 8)), draw.normal(size=(16, 8)))


def test_each_new_row_is_the_mean_of_the_old_tokens_that_spelled_it(model):
    tokenizer = train_bpe(SAMPLES / "stories", vocab_size=700, base=model.tokenizer, special=["<new>"])
    grown = grow_model(model, tokenizer)
    assert np.array_equal(grown.table[:300], model.table)
    assert np.array_equal(grown.positions.table, model.positions.table)
    assert np.allclose(grown.table[300], model.table.mean(axis=0), atol=1e-6)
    for id in range(301, 700):
        parts = model.tokenizer.encode(tokenizer.decode([id]))
        assert np.allclose(grown.table[id], model.table[parts].mean(axis=0), atol=1e-6), id


def test_a_vocabulary_from_elsewhere_is_refused(model):
    with pytest.raises(ModelError, match="does not continue"):
        grow_model(model, train_bpe(SAMPLES / "stories", vocab_size=700))
