import pickle

import numpy as np
import pytest

from support.vocabularies import load
from textembed import Corpus, IdFile, write_ids
from textembed.errors import InputError
from textembed.ids import id_file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ids.npy"


def documents(path, tokenizer=None):
    return [ids.tolist() for ids in IdFile.open(path, tokenizer).documents()]


@pytest.mark.parametrize("dtype", ["uint8", "int16", ">u2", "int32", "int64", ">u8"])
def test_arrays_that_numpy_saved(path, dtype, monkeypatch):
    monkeypatch.setattr(id_file, "BLOCK_IDS", 2)
    rows = np.arange(6).reshape(2, 3).astype(dtype)
    np.save(path, rows.ravel())
    assert documents(path) == [[0, 1, 2, 3, 4, 5]]
    assert pickle.loads(pickle.dumps(IdFile.open(path))).windows([3, 0], 3).tolist() == [[3, 4, 5], [0, 1, 2]]
    for array in rows, np.asfortranarray(rows):
        np.save(path, array)
        assert documents(path) == [[0, 1, 2], [3, 4, 5]]
    np.save(path.with_name("ids.mask.npy"), [[0, 1, 1], [0, 0, 0]])
    assert documents(path) == [[1, 2], []]
    assert IdFile.open(path)[-2].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([1.5]), "whole numbers"),
        (np.array([1, -100]), "-100, which is not an ID"),
        (np.array([2**32 + 1]), "4294967297, which is not an ID"),
        (np.zeros((1, 1, 1), int), "shape"),
        (np.array([[1], "a"], object), "Python objects"),
    ],
)
def test_arrays_that_are_not_ids(path, array, message):
    np.save(path, array)
    with pytest.raises(InputError, match=message):
        documents(path)


def test_another_vocabulary_is_refused(path):
    write_ids(load("gpt2"), Corpus.from_texts(["the ring"]), path)
    with pytest.raises(InputError, match="was encoded with the vocabulary"):
        IdFile.open(path, load("bert"))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("ids.npy", lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut off"),
        ("ids.npy", lambda path: path.write_text("1 2"), r"not a \.npy file"),
        ("ids.npy", lambda path: np.save(path, [1]), "does not fit"),
        ("ids.offsets.npy", lambda path: np.save(path, np.load(path) + [0, 99, 0]), "must rise"),  # noqa: RUF005
        ("ids.offsets.npy", lambda path: path.unlink(), "is missing"),
        ("ids.meta.json", lambda path: path.write_text("[]"), "damaged"),
        ("ids.meta.json", lambda path: path.write_text('{"format_version": 2}'), "format version 2"),
    ],
)
def test_files_that_do_not_agree(path, name, damage, message):
    write_ids(load("gpt2"), Corpus.from_texts(["the ring", "fell"]), path)
    damage(path.with_name(name))
    with pytest.raises(InputError, match=message):
        documents(path)
