"""next-token, with its defaults, on Tiny Shakespeare's characters."""

import numpy as np
import pytest

from textembed import build_vocab, train_embeddings
from textembed.training.embeddings import train

# A counted bigram model reaches 2.48 nats.
TARGET_LOSS = 2.28
TRAINING_CHARACTERS = 1_003_854


@pytest.fixture(scope="module")
def trained(shakespeare):
    """The model, and the trainer that still has the block."""
    trainers = []

    class Kept(train.NextTokenTrainer):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            trainers.append(self)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train, "NextTokenTrainer", Kept)
        return train_embeddings(shakespeare, build_vocab(shakespeare, level="char"), objective="next-token"), *trainers


def test_it_beats_a_bigram_model_on_the_held_out_tenth(trained):
    model, trainer = trained
    assert len(trainer.training) == TRAINING_CHARACTERS
    assert model.settings["loss"]["validation"][-1][1] < TARGET_LOSS


def test_shuffling_the_positions_hurts(trained, monkeypatch):
    model, trainer = trained
    loss = trainer.validation_loss()
    monkeypatch.setitem(trainer.model.weights, "positions", np.random.default_rng(0).permutation(model.positions.table))
    assert trainer.validation_loss() > loss + 0.2


def test_a_is_nearer_to_e_than_to_an_exclamation_mark(trained):
    model, _ = trained
    a, e, mark = rows = model.rows(model.tokenizer.encode("ae!"))
    assert np.linalg.norm(a - e) < np.linalg.norm(a - mark)
    a, e, mark = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    assert a @ e > a @ mark
