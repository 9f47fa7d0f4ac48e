"""The kernel against the update written out in NumPy, in the portable build and in the one that this machine runs."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from textembed.native.builds import fastest_build
from textembed.training.embeddings import _word2vec as portable
from textembed.training.embeddings.word2vec import aligned_zeros, keep_chances, negative_deck

SIZE = BOUNDARY = 12
KEEP_ALL = np.full(SIZE, 2**32 - 1, np.uint32)
RATE = 0.005


def make(kernel, dim=16, noise=(0,), *, keep=KEEP_ALL, window=1, cbow=False):
    """The deck repeats `noise`, so each deal is those IDs, in some order."""
    inputs, outputs = (aligned_zeros(SIZE, dim, kernel.ROW_ALIGNMENT) for _ in range(2))
    inputs[:, :dim], outputs[:, :dim] = np.random.default_rng(dim).normal(0, dim**-0.25 / 2, (2, SIZE, dim))
    deck = np.tile(np.array(noise, np.uint32), 8)
    return inputs, outputs, kernel.Word2Vec(inputs, outputs, keep, deck, window=window, negatives=len(noise), cbow=cbow)


def by_the_formula(inputs, outputs, ids, noise, cbow):
    """With a window of 1. Returns the summed loss."""
    loss = 0
    for at, target in enumerate(ids):
        context = [ids[near] for near in (at - 1, at + 1) if 0 <= near < len(ids) and ids[near] != BOUNDARY]
        if target == BOUNDARY or not context:
            continue
        rows = [target, *(id for id in noise if id != target)]
        labels = np.arange(len(rows)) == 0
        hidden = inputs[context].mean(axis=0, keepdims=True) if cbow else inputs[context]
        chances = 1 / (1 + np.exp(-hidden @ outputs[rows].T))
        loss -= np.log(np.where(labels, chances, 1 - chances)).sum()
        errors = RATE * (labels - chances)
        np.add.at(inputs, context, errors @ outputs[rows])
        np.add.at(outputs, rows, errors.T @ hidden)
    return loss


@pytest.mark.parametrize("kernel", [portable, fastest_build(portable.__name__)], ids=["portable", "fastest"])
@settings(max_examples=60)
@given(
    ids=st.lists(st.integers(0, BOUNDARY), max_size=12),
    noise=st.lists(st.integers(0, SIZE - 1), min_size=1, max_size=5),
    dim=st.sampled_from([1, 7, 16, 50, 128]),
    cbow=st.booleans(),
)
def test_a_pass_follows_the_formula(kernel, ids, noise, dim, cbow):
    inputs, outputs, trainer = make(kernel, dim, noise, cbow=cbow)
    expected = inputs.astype(float), outputs.astype(float)
    expected_loss = by_the_formula(*expected, ids, noise, cbow)
    loss, _ = trainer.train(np.array(ids, np.uint32), RATE, 1)
    # The kernel reads the logistic function from a table, and moves a token that is in the context twice in two steps.
    np.testing.assert_allclose([inputs, outputs], expected, atol=1e-4)
    assert loss == pytest.approx(expected_loss, rel=0.01)
    assert not inputs[:, dim:].any()


@pytest.mark.parametrize("negatives", [5, 6, 11, 12, 20])
def test_every_negative_counts_however_many_tiles_they_take(negatives):
    inputs, _, trainer = make(portable, noise=[5] * negatives)
    inputs[:] = 0
    loss, predictions = trainer.train(np.array([1, 2], np.uint32), 0, 1)
    assert loss / predictions == pytest.approx((1 + negatives) * np.log(2), rel=1e-5)


@pytest.mark.parametrize("window", [1, 5, 30])
def test_the_reach_is_uniform_up_to_the_window(window):
    _, predictions = make(portable, window=window)[2].train(np.ones(5000, np.uint32), 0, 1)
    assert predictions / 5000 == pytest.approx(window + 1, rel=0.03)


def test_subsampling_keeps_the_share_that_it_is_told_to():
    trainer = make(portable, keep=KEEP_ALL // 4, cbow=True)[2]
    assert trainer.train(np.ones(40_000, np.uint32), 0, 1)[1] == pytest.approx(10_000, rel=0.03)


def test_scores_that_are_not_numbers_stay_inside_the_curve():
    inputs, _, trainer = make(portable)
    inputs[1], inputs[2], inputs[3] = np.nan, np.inf, -1e30
    assert trainer.train(np.array([1, 2, 3, 2**32 - 1], np.uint32), RATE, 1)[1] == 4


def test_arrays_that_do_not_fit_are_refused():
    table, deck = aligned_zeros(SIZE, 16, portable.ROW_ALIGNMENT), np.zeros(20, np.uint32)
    shifted = aligned_zeros(SIZE + 1, 16, portable.ROW_ALIGNMENT).ravel()[1:-15].reshape(SIZE, 16)
    for inputs, cards in (table[1:], deck), (shifted, deck), (table, deck + SIZE), (table, deck[:10]):
        with pytest.raises(ValueError):
            portable.Word2Vec(inputs, table, KEEP_ALL, cards, window=1, negatives=5, cbow=False)


def test_keep_chances_follow_word2vecs_formula():
    chances = keep_chances(np.array([400, 100, 1, 0, 499]), 0.004) / 2**32
    np.testing.assert_allclose(chances[:4], [0.1 + 0.01, 0.2 + 0.04, 1, 0])
    np.testing.assert_allclose(keep_chances(np.array([400, 0]), 0) / 2**32, [1, 0])


def test_negatives_follow_the_counts_to_the_power_of_three_quarters():
    deck = negative_deck(np.array([16, 0, 81, 1]), np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(deck) / len(deck), np.array([8, 0, 27, 1]) / 36, atol=1e-4)
