import os
import signal
import sys
import threading
from pathlib import Path

import pytest

from support.cli import run, spawn
from textembed import Model
from textembed.training.embeddings.steps import Curve

STORY = Path(__file__).parents[3] / "sample_corpora" / "stories" / "two_thrones.txt"
QUICK = "--dim", 8, "--epochs", 3, "--threads", 1


def test_it_writes_a_model_and_prints_the_loss(tmp_path):
    result = run("train-embed", STORY, "-o", tmp_path / "new" / "model", *QUICK, "--format", "json")
    model = Model.load(tmp_path / "new" / "model")
    assert (model.dim, model.finished, model.position_kind) == (8, True, "none")
    assert list(result.json()[-1].values()) == model.settings["loss"]["training"][-1]
    assert model.tokenizer.encode("King") == model.tokenizer.encode("king") != [model.tokenizer.unknown_id]
    assert os.listdir(tmp_path) == ["new"]


def test_a_pipe_gives_the_same_bytes_as_a_file(tmp_path):
    run("train-embed", STORY, "-o", tmp_path / "a", *QUICK).ok()
    spawn("train-embed", "-", "-o", tmp_path / "b", *QUICK, stdin=STORY.read_bytes()).ok()
    for name in "vocab.json", "embeddings.npy", "model.json":
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_a_vocabulary_in_the_folder_is_used_only_when_named(tmp_path):
    run("build-vocab", STORY, "--level", "char", cwd=tmp_path).ok()
    run("train-embed", STORY, "-o", "words", *QUICK, cwd=tmp_path).ok()
    run("train-embed", STORY, "-o", "chars", "-v", "vocab.json", "--objective", "next-token", *QUICK, cwd=tmp_path).ok()
    words, chars = Model.load(tmp_path / "words"), Model.load(tmp_path / "chars")
    assert [len(model.tokenizer.encode("king")) for model in (words, chars)] == [1, 4]
    assert chars.positions.table.shape == (64, 8)


def test_the_loss_curve_is_drawn(tmp_path):
    run("train-embed", "missing.txt", "-o", tmp_path / "model", "--plot", "loss.gif").fails(2, ".png")
    pytest.importorskip("matplotlib")
    run("train-embed", STORY, "-o", tmp_path / "model", *QUICK, "--plot", tmp_path / "loss.svg").ok()
    assert "<svg" in (tmp_path / "loss.svg").read_text(encoding="utf-8")


def test_an_output_that_cannot_be_written_is_refused_before_training(tmp_path):
    (tmp_path / "taken").write_text("mine")
    run("train-embed", "missing.txt", "-o", tmp_path).fails(1, "--force")
    run("train-embed", "missing.txt", "-o", tmp_path / "taken" / "model").fails(1, "is a file")
    run("train-embed", "missing.txt", "-o", tmp_path / "taken", "--force").fails(1, "is a file")


@pytest.fixture
def ctrl_c_works():
    """Even where the tests run as a background job."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("objective", ["skipgram", "next-token"])
@pytest.mark.usefixtures("ctrl_c_works")
def test_ctrl_c_leaves_a_usable_model_marked_as_unfinished(tmp_path, monkeypatch, objective):
    add, save = Curve.add, Model.save

    def add_and_interrupt(curve, step):
        add(curve, step)
        if step.number == 2:
            threading.Timer(0, os.kill, (os.getpid(), signal.SIGINT)).start()

    def interrupt_again_and_save(*arguments, **keywords):
        signal.raise_signal(signal.SIGINT)
        save(*arguments, **keywords)

    monkeypatch.setattr(Model, "save", interrupt_again_and_save)
    monkeypatch.setattr(Curve, "add", add_and_interrupt)
    result = run("train-embed", STORY, "-o", tmp_path, "--objective", objective, "--epochs", 100_000, "--threads", 2)
    assert result.status == 130 and "unfinished" in result.err
    model = Model.load(tmp_path)
    assert not model.finished and model.rows(model.tokenizer.token_id("king")).any()
