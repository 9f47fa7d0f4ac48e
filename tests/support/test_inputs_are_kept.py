"""No run writes over, or removes, a file that it reads."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import textembed
from support.cli import run, spawn, start
from textembed import Corpus, InputEmbedding, Model, Tokenizer
from textembed.errors import UsageError

TEXT = "the ring fell\nthe king ran\n" * 20


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("texts")
    for name in "c.txt", "texts/a.txt", "texts/b.txt", "x.meta.json", "p.svg", "texts/manifest.json", "train.bin":
        (tmp_path / name).write_text(TEXT)
    (tmp_path / "list.txt").write_text("the\nring\n")
    (tmp_path / "ids.txt").write_text("1 2 3\n")
    (tmp_path / "w.vec").write_text("2 2\nthe 1 0\nring 0 1\n")
    os.symlink("c.txt", "link")
    os.link("c.txt", "hard")
    tokenizer = textembed.build_vocab("c.txt")
    tokenizer.save("v.json")
    os.mkdir("linked")
    os.symlink("../v.json", "linked/tokenizer.json")
    shutil.copy("v.json", "y.meta.json")
    textembed.write_ids(tokenizer, "c.txt", "ids.npy")
    np.save("w.E.npy", np.ones((tokenizer.size, 4), np.float32))
    np.save("w.P.npy", np.ones((8, 4), np.float32))
    Model(tokenizer, np.load("w.E.npy")).save("m")


@pytest.mark.parametrize(
    "command",
    [
        "build-vocab c.txt -o c.txt",
        "build-vocab c.txt -o link",
        "build-vocab file://c.txt -o c.txt",
        "build-vocab simplecache::file://c.txt -o c.txt",
        "convert v.json --to transformers -o linked",
        "build-vocab link -o texts/../c.txt",
        "build-vocab c.txt -o hard",
        "build-vocab texts -o texts/a.txt",
        "build-vocab --from-list list.txt -o list.txt",
        "train-bpe c.txt --vocab-size 270 -o c.txt",
        "train-bpe c.txt --vocab-size 270 --from v.json -o v.json",
        "decode -i ids.txt -v v.json -o ids.txt",
        "decode -i ids.npy -v v.json -o ids.offsets.npy",
        "decode -i ids.npy -v v.json -o ids.meta.json",
        "decode 1 -v v.json -o v.json",
        "encode -i x.meta.json -v v.json -o x.npy",
        "encode the -v y.meta.json -o y.npy",
        "embed the -v v.json --table w.E.npy -o w.E.npy",
        "embed the -v v.json --table w.E.npy --show E -o w.npy",
        "embed --ids -i ids.npy -v v.json -o ids.npy",
        "embed the -m m -o m/embeddings.npy",
        "embed the -m m --save-model m",
        "convert v.json --to tokenizer-json -o v.json",
        "convert w.vec --to word2vec -o w.vec",
        "convert m --to word2vec -o m/model.json",
        "train-embed c.txt -v m -o m",
        "vocab stats p.svg -v v.json --plot p.svg",
        "pack texts/manifest.json -v v.json --no-eot -o texts",
        "pack train.bin -v v.json --no-eot --layout nanogpt --val 0.5 -o .",
    ],
)
def test_an_output_may_not_be_an_input(command):
    before = files()
    run(*command.split(), "--force").fails(2, "both an input")
    assert files() == before


def test_an_earlier_output_in_the_corpus_folder_is_replaced():
    for _ in range(2):
        run("build-vocab", "texts", "-o", "texts/v.json", "--force").ok()
        assert Tokenizer.load("texts/v.json").fingerprint == Tokenizer.load("v.json").fingerprint


def test_stale_side_files_that_are_inputs_stay():
    before = files()
    tables = "--table", "w.E.npy", "--position-table", "w.P.npy"
    run("embed", "the", "-v", "v.json", *tables, "-o", "w.npy", "--force").ok()
    embedding = InputEmbedding(Tokenizer.load("v.json"), table="w.E.npy", position_table="w.P.npy")
    textembed.write_embedding(embedding.embed(["the"]), "w.npy", force=True)
    assert before.items() < files().items()


@pytest.mark.parametrize(
    "call",
    [
        lambda: textembed.build_vocab("c.txt").save("link", force=True),
        lambda: textembed.train_bpe(Corpus("texts"), vocab_size=270).save("texts/a.txt", force=True),
        lambda: textembed.vocab_from_list("list.txt").save("list.txt", force=True),
        lambda: textembed.write_ids(Tokenizer.load("v.json"), Corpus("x.meta.json"), "x.npy", force=True),
        lambda: textembed.write_ids(Tokenizer.load("y.meta.json"), "c.txt", "y.npy", force=True),
        lambda: textembed.convert_vocabulary("v.json", "v.json", to="tokenizer-json", force=True),
        lambda: textembed.export_model(Model.load("w.vec"), "w.vec", to="word2vec", force=True),
        lambda: textembed.write_embedding(InputEmbedding.load("m").embed(["the"]), "m/embeddings.npy", force=True),
    ],
)
def test_the_library_refuses_too(call):
    before = files()
    with pytest.raises(UsageError, match="both an input"):
        call()
    assert files() == before


def test_what_was_loaded_can_be_saved_back():
    before = files()
    Tokenizer.load("v.json").save("v.json", force=True)
    Model.load("m").save("m", force=True)
    assert files() == before


@pytest.mark.parametrize(
    ("command", "source", "sink"),
    [
        ("encode --lines -v v.json", "c.txt", "c.txt"),
        ("decode -v v.json", "ids.txt", "ids.txt"),
        ("encode -v v.json", "c.txt", "v.json"),
        ("build-vocab - -o c.txt --force", "c.txt", os.devnull),
    ],
)
def test_redirections_count(command, source, sink):
    before = files()
    with (
        open(source, "rb") as stdin,
        open(sink, "ab") as stdout,
        start(*command.split(), stdin=stdin, stdout=stdout) as process,
    ):
        assert b"both an input" in process.communicate(timeout=60)[1]
    assert process.returncode == 2
    assert files() == before


def test_writing_to_dev_stdout_keeps_what_the_shell_appends_to():
    with open("list.txt", "ab") as stdout:
        spawn(
            "decode",
            Tokenizer.load("v.json").token_id("king"),
            "-v",
            "v.json",
            "-o",
            "/dev/stdout",
            "--force",
            stdout=stdout,
        ).ok()
    assert Path("list.txt").read_text() == "the\nring\nking"


def test_a_pack_leaves_hidden_files_that_are_not_its_own():
    os.makedirs("out/.unfinished")
    for name in "out/.lock", "out/.unfinished/notes":
        Path(name).write_text("mine")
    before = files()
    textembed.pack(Tokenizer.load("v.json"), "c.txt", "out", eot=False)
    assert before.items() < files().items()


def test_a_saved_model_does_not_take_the_place_of_the_vectors():
    run("embed", "the", "-o", "new/positions.npy", "--save-model", "new").fails(2, "positions.npy")
