"""A file that changes under a reader gives what was opened, or an error; never a mixture."""

import json
import os
import pickle
import sys

import numpy as np
import pytest

import textembed
from support.cli import run
from textembed import BatchSampler, Corpus, IdFile, InputEmbedding, Model, Tokenizer
from textembed.corpus.reader import Reader
from textembed.errors import InputError
from textembed.ids.reading import read_ids

LINE = "the ring fell down the long stairs"


def write_corpus(path, count):
    if path.suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table({"text": [LINE] * count}), path, row_group_size=count // 4)
    else:
        line = json.dumps({"text": LINE}) if path.suffix == ".jsonl" else LINE
        path.write_text("text\n" * (path.suffix == ".csv") + f"{line}\n" * count)


def truncate(path):
    data = path.read_bytes()
    os.truncate(path, data.index(b"\n", len(data) * 3 // 4) + 1)


def rewrite(path):
    with open(path, "r+b") as file:
        file.write(path.read_bytes().replace(b"ring", b"king"))


@pytest.mark.parametrize(
    ("name", "change"),
    [("c.txt", truncate), ("c.jsonl", truncate), ("c.csv", truncate), ("c.txt", rewrite), ("c.parquet", rewrite)],
)
@pytest.mark.parametrize(
    "command",
    [
        "encode -v built-in -o out.npy -i",
        "count -v built-in -i",
        "train-bpe --vocab-size 270",
        "pack -v built-in --no-eot -o out",
    ],
)
def test_a_corpus_that_changes_is_an_error(tmp_path, monkeypatch, name, change, command):
    write_corpus(tmp_path / name, 80_000)
    os.utime(tmp_path / name, (0, 0))
    parts = Reader.parts

    def changing(reader, sources):
        for number, part in enumerate(parts(reader, sources)):
            if not number:
                change(tmp_path / name)
            yield part

    monkeypatch.setattr(Reader, "parts", changing)
    run(*command.split(), name, cwd=tmp_path).fails(1, name, "changed while")
    assert os.listdir(tmp_path) == [name]


def test_a_file_that_changes_before_its_turn(tmp_path):
    write_corpus(tmp_path / "c.txt", 8)
    corpus = Corpus(tmp_path)
    truncate(tmp_path / "c.txt")
    with pytest.raises(InputError, match="changed while"):
        list(corpus.documents())


def test_ids_on_standard_input_that_are_cut_short(tmp_path, monkeypatch):
    (tmp_path / "ids").write_text("1 2 3\n" * 400_000)
    with open(tmp_path / "ids") as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        next(blocks := read_ids("-"))
        truncate(tmp_path / "ids")
        with pytest.raises(InputError, match="changed while"):
            list(blocks)


def save_ids(name, texts):
    tokenizer, corpus = Tokenizer.load("built-in"), Corpus.from_texts(texts)
    if name.endswith(".npy"):
        textembed.write_ids(tokenizer, corpus, name, force=True)
    else:
        textembed.pack(tokenizer, corpus, name, eot=False, shard_tokens=16, force=True)
    return [tokenizer.encode(text) for text in texts]


@pytest.mark.parametrize("name", ["ids.npy", "pack"])
@pytest.mark.parametrize("event", ["replace", "chdir"])
def test_open_ids_stay_as_they_were(tmp_path, monkeypatch, name, event):
    monkeypatch.chdir(tmp_path)
    expected = save_ids(name, [LINE, "the king ran"] * 4)
    batch = BatchSampler(name, 4, 3)[0][0]
    file, sampler = IdFile.open(name), BatchSampler(name, 4, 3)
    if event == "replace":
        save_ids(name, ["a cat", "an owl flew over the old barn at night"] * 6)
        with pytest.raises(InputError, match="replaced"):
            pickle.loads(pickle.dumps(file))
    else:
        monkeypatch.chdir(tmp_path.parent)
        assert pickle.loads(pickle.dumps(file))[1].tolist() == expected[1]
    assert [ids.tolist() for ids in file] == expected
    assert np.array_equal(sampler[0][0], batch)


def test_ids_that_are_rewritten_in_place_are_an_error(tmp_path):
    save_ids(path := str(tmp_path / "ids.npy"), [LINE])
    os.utime(path, (0, 0))
    file = IdFile.open(path)
    file.windows([0], 2)
    np.save(path, np.load(path)[::-1])
    for read in lambda: file[0], lambda: file.windows([0], 2):
        with pytest.raises(InputError, match="changed while"):
            read()


def test_an_open_model_stays_as_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tokenizer = Tokenizer.load("built-in")
    Model(tokenizer, np.ones((tokenizer.size, 2))).save("m")
    model = Model.load("m")
    Model(tokenizer, np.zeros((tokenizer.size, 2))).save("m", force=True)
    monkeypatch.chdir(tmp_path.parent)
    assert model.rows([5]).tolist() == [[1, 1]]


def test_a_table_that_is_rewritten_in_place_is_an_error(tmp_path):
    tokenizer = Tokenizer.load("built-in")
    np.save(table := tmp_path / "w.npy", np.ones((tokenizer.size, 2), np.float32))
    os.utime(table, (0, 0))
    embedded = InputEmbedding(tokenizer, table=table).embed([LINE])
    np.save(table, np.zeros((tokenizer.size, 2), np.float32))
    with pytest.raises(InputError, match="changed while"):
        textembed.write_embedding(embedded, tmp_path / "X.npy")
    assert os.listdir(tmp_path) == ["w.npy"]
