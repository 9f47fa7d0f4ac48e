import numpy as np
import pytest

from textembed.training.embeddings import language_model
from textembed.training.embeddings.causal_block import block
from textembed.training.embeddings.language_model import LanguageModel
from textembed.training.embeddings.next_token import Adam, Candidates

SIZE, LENGTH = 9, 5
X = np.array([[1, 2, 2, 5, 1], [7, 1, 3, 3, 2]])
Y = np.array([[2, 2, 5, 1, 4], [1, 3, 3, 2, 7]])
EVERY_TOKEN = np.arange(SIZE), np.ones(SIZE)


def random_model(dim, size=SIZE, pad_id=None):
    """In float64, and with no weight at zero, where a wrong gradient could hide."""
    rng = np.random.default_rng(0)
    model = LanguageModel(np.ones(size), dim, LENGTH, pad_id, rng)
    model.weights = {name: rng.normal(0, 0.4, values.shape) for name, values in model.weights.items()}
    return model


@pytest.mark.parametrize(
    ("dim", "candidates"), [(8, EVERY_TOKEN), (3, (np.array([1, 2, 3, 4, 5, 7, 8]), np.linspace(0.2, 1, 7)))]
)
def test_gradients_agree_with_finite_differences(dim, candidates):
    model = random_model(dim)
    gradients = model.gradients(X, Y, *candidates)[1]
    assert gradients.keys() == model.weights.keys()
    for name, (rows, gradient) in gradients.items():
        values = model.weights[name]
        analytic, numerical = np.zeros_like(values), np.zeros_like(values)
        analytic[rows] = gradient
        for index in np.ndindex(values.shape):
            for nudge, sign in (1e-6, 1), (-2e-6, -1):
                values[index] += nudge
                numerical[index] += sign * model.gradients(X, Y, *candidates)[0] / 2e-6
            values[index] += 1e-6
        assert np.abs(numerical).max() > 1e-3
        np.testing.assert_allclose(analytic, numerical, atol=1e-7, err_msg=name)


def test_scoring_in_parts_changes_nothing(monkeypatch):
    model = random_model(8)
    loss, whole = model.gradients(X, Y, *EVERY_TOKEN)
    monkeypatch.setattr(language_model, "_parts", lambda *_: [slice(0, 7), slice(7, 14)])
    assert model.loss(X, Y) == pytest.approx(loss)
    for name, (_, gradient) in model.gradients(X, Y, *EVERY_TOKEN)[1].items():
        np.testing.assert_allclose(gradient, whole[name][1], atol=1e-12)


def test_a_position_sees_the_past_of_its_own_window_only():
    weights = random_model(8).weights
    x = np.random.default_rng(1).normal(size=(2 * LENGTH, 8))
    changed = x.copy()
    changed[2] += 1
    moved = (block(x, weights, LENGTH)[0] != block(changed, weights, LENGTH)[0]).any(axis=1)
    assert np.flatnonzero(moved).tolist() == [2, 3, 4]


def test_a_step_touches_the_batchs_rows_but_not_the_pad_row():
    rows, _ = random_model(8, pad_id=1).gradients(X, Y, *EVERY_TOKEN)[1]["table"]
    assert rows.tolist() == [2, 3, 5, 7]


def test_adam_leaves_other_rows_alone_and_starts_each_at_the_full_rate():
    optimizer = Adam(np.zeros((3, 1)))
    optimizer.step(np.array([0]), np.array([[5.0]]), 0.1)
    optimizer.step(np.array([1]), np.array([[-0.3]]), 0.1)
    np.testing.assert_allclose(optimizer.values[:, 0], [-0.1, 0.1, 0], atol=1e-6)


def test_the_sampled_softmax_estimates_the_whole_one():
    model, rng = random_model(8, size=4000), np.random.default_rng(2)
    counts = 100_000 // np.arange(1, 4001)
    sampler = Candidates(counts, Y.size)
    draws = [sampler.draw(Y, rng) for _ in range(30)]
    assert max(len(candidates) for candidates, _ in draws) < 700
    assert np.mean([model.gradients(X, Y, *draw)[0] for draw in draws]) == pytest.approx(model.loss(X, Y), abs=0.05)
