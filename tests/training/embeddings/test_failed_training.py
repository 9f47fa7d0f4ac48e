import numpy as np
import pytest

from support.cli import run
from textembed import Corpus, Model, train_embeddings
from textembed.errors import ModelError
from textembed.training.embeddings.steps import Curve


def zipf_text(words):
    ranks = np.random.default_rng(0).zipf(1.2, 2 * words)
    return " ".join(f"w{rank}" for rank in ranks[ranks < 20_000][:words])


@pytest.mark.parametrize(
    ("objective", "rate", "epochs"), [("skipgram", 0.3, 3), ("cbow", 1.0, 3), ("next-token", 1.0, 0.2)]
)
def test_divergence_is_an_error(objective, rate, epochs):
    corpus = Corpus.from_texts([zipf_text(200_000)])
    with pytest.raises(ModelError, match="diverged"):
        train_embeddings(corpus, objective=objective, learning_rate=rate, epochs=epochs, threads=1)


def test_an_unfinished_model_is_saved_beside_a_finished_one(tmp_path, monkeypatch):
    command = "train-embed", "-", "-o", tmp_path / "m", "--force", "--threads", 1
    run(*command, stdin=zipf_text(2000)).ok()
    finished = Model.load(tmp_path / "m").table.copy()
    add = Curve.add

    def add_and_stop(curve, step):
        add(curve, step)
        raise KeyboardInterrupt

    monkeypatch.setattr(Curve, "add", add_and_stop)
    for beside in "m.unfinished", "m.unfinished-2":
        result = run(*command, stdin=zipf_text(2000))
        assert result.status == 130 and beside in result.err
        assert not Model.load(tmp_path / beside).finished
    assert np.array_equal(Model.load(tmp_path / "m").table, finished)
