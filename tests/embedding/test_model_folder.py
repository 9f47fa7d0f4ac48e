import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from support.models import WORDS, normal, word_tokenizer
from textembed import InputEmbedding, Model, Rotary, Sinusoidal, export_model, sinusoidal
from textembed.embedding.formats.stored_model import Norm
from textembed.embedding.positions import Learned
from textembed.errors import ModelError, OutputError

TABLE = normal(len(WORDS), 6)
KINDS = {
    "none": {},
    "sinusoidal": {"positions": Sinusoidal(2)},
    "rope": {"positions": Rotary("interleaved", 500.0)},
    "scaled": {"scale": 2.5},
    "learned": {"positions": normal(5, 6)},
    "roberta": {"positions": Learned(normal(7, 6), padding_id=1), "norm": Norm(normal(3, 6), 1e-3)},
}


@pytest.fixture
def folder(tmp_path):
    Model(word_tokenizer(), TABLE, **KINDS["roberta"]).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_gives_the_same_x(tmp_path, kind):
    model = Model(word_tokenizer(), TABLE, **KINDS[kind], settings={"epochs": 3}, finished=False)
    model.save(tmp_path / "model")
    export_model(model, tmp_path / "one.safetensors", to="safetensors")
    texts = ["the ring fell", "a dog sat"]
    for name in "model", "one.safetensors":
        loaded = Model.load(tmp_path / name)
        assert np.array_equal(InputEmbedding(loaded)(texts), InputEmbedding(model)(texts))
        assert (loaded.settings, loaded.finished) == ({"epochs": 3}, False)
    assert np.array_equal(load_file(tmp_path / "one.safetensors")["embeddings"], TABLE)


def test_the_folder_holds_plain_files(tmp_path):
    InputEmbedding(word_tokenizer(), table=TABLE).save(tmp_path / "m")
    names = {path.name for path in (tmp_path / "m").iterdir()}
    assert names == {"vocab.json", "embeddings.npy", "positions.npy", "model.json"}
    assert np.array_equal(np.load(tmp_path / "m/embeddings.npy"), TABLE)
    assert np.array_equal(np.load(tmp_path / "m/positions.npy"), sinusoidal(512, 6))


def test_replacing_needs_force_and_leaves_no_stale_array(folder):
    (folder / "notes.txt").write_text("mine")
    loaded = Model.load(folder)
    plain = Model(loaded.tokenizer, loaded.table)
    with pytest.raises(OutputError, match="force=True"):
        plain.save(folder)
    plain.save(folder, force=True)
    assert {path.name for path in folder.iterdir()} == {"vocab.json", "embeddings.npy", "model.json", "notes.txt"}
    assert np.array_equal(Model.load(folder).table, TABLE)


def test_a_table_never_meets_another_vocabulary(folder):
    other = word_tokenizer([*WORDS[:2], *reversed(WORDS[2:])])
    with pytest.raises(ModelError, match="leave out `tokenizer`"):
        Model.load(folder, tokenizer=other)
    with pytest.raises(ModelError, match="another vocabulary"):
        InputEmbedding(other, table=folder / "embeddings.npy")
    other.save(folder / "vocab.json", force=True)
    with pytest.raises(ModelError, match="another vocabulary"):
        Model.load(folder)


@pytest.mark.parametrize("name", ["embeddings.npy", "positions.npy", "norm.npy", "model.json"])
@pytest.mark.parametrize("damage", ["missing", "empty", "cut"])
def test_a_damaged_file_is_refused(folder, name, damage):
    data = (folder / name).read_bytes()
    (folder / name).unlink()
    if damage != "missing":
        (folder / name).write_bytes(data[:-5] if damage == "cut" else b"")
    with pytest.raises(ModelError, match=name.split(".")[0]):
        Model.load(folder)


@pytest.mark.parametrize(
    "change",
    [
        {"version": 3},
        {"version": 2},
        {"version": 2, "scale": "large"},
        {"format": "other"},
        {"positions": []},
        {"positions": {"kind": "alibi"}},
        {"positions": {"kind": "learned", "padding_id": -3}},
        {"positions": {"kind": "rope", "base": "x"}},
        {"positions": {"kind": "sinusoidal", "saved_rows": "x"}},
        {"norm_epsilon": "small"},
        {"settings": 3},
    ],
    ids=str,
)
def test_damaged_settings_are_refused(folder, change):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError):
        Model.load(folder)


def test_a_pickled_table_is_never_opened(folder):
    np.save(folder / "embeddings.npy", np.array([[{}]]), allow_pickle=True)
    with pytest.raises(ModelError, match="file of numbers"):
        Model.load(folder)


def test_a_header_too_large_for_safetensors_is_refused(tmp_path):
    model = Model(word_tokenizer(["a"]), normal(1, 2), settings={"notes": "x" * 100_000_000})
    with pytest.raises(ModelError, match=r"`Model\.save`"):
        export_model(model, tmp_path / "m.safetensors", to="safetensors")
    assert not list(tmp_path.iterdir())
