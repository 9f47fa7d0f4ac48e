"""What a released version stored opens whole. Expected values come from the texts, tokenizers and NumPy."""

import json
from pathlib import Path

import numpy as np
import pytest
import tokenizers

from textembed import BatchSampler, IdFile, InputEmbedding, Model, Tokenizer, verify_pack

STORED = Path(__file__).parent / "0.1.0"
TEXTS = [json.loads(line)["text"] for line in (STORED / "texts.jsonl").read_text("utf-8").splitlines()]


def reference_ids(vocabulary):
    reference = tokenizers.Tokenizer.from_file(str(STORED / vocabulary))
    return [reference.encode(text).ids for text in TEXTS]


@pytest.mark.parametrize("name", ["bpe.json", "words.json", "chars.json"])
def test_a_vocabulary_gives_its_ids(name):
    assert Tokenizer.load(STORED / name).encode_batch(TEXTS).tolist() == reference_ids(name)


def test_a_vocabulary_keeps_its_roles():
    bpe, words = Tokenizer.load(STORED / "bpe.json"), Tokenizer.load(STORED / "words.json")
    assert bpe.end_id == Tokenizer.load("built-in").end_id == 0
    assert (words.pad_id, words.unknown_id, words.end_id) == (0, 1, words.token_id("[SEP]"))


@pytest.mark.parametrize(("name", "vocabulary"), [("flat.npy", "bpe.json"), ("padded.npy", "words.json")])
def test_an_id_file_gives_its_documents(name, vocabulary):
    saved = IdFile.open(STORED / name, Tokenizer.load(STORED / vocabulary))
    assert [ids.tolist() for ids in saved] == reference_ids(vocabulary)


def test_the_built_in_vocabulary_keeps_its_ids():
    tokenizer = Tokenizer.load("built-in")
    saved = IdFile.open(STORED / "built-in.npy", tokenizer)
    assert [ids.tolist() for ids in saved] == tokenizer.encode_batch(TEXTS).tolist()


@pytest.mark.parametrize("layout", ["npy", "nanogpt", "llmc", "megatron", "datatrove"])
def test_a_pack_verifies_and_gives_its_documents(layout):
    folder, tokenizer = STORED / "packs" / layout, Tokenizer.load(STORED / "bpe.json")
    assert verify_pack(folder).documents == len(TEXTS)
    train, val = (IdFile.open(folder, tokenizer, split=split) for split in ("train", "val"))
    assert (len(train), len(val)) == (4, 1)
    assert sorted(tokenizer.decode(ids) for ids in [*train, *val]) == sorted(TEXTS)
    inputs, targets = BatchSampler(folder, 2, 8)[0]
    assert (inputs[:, 1:] == targets[:, :-1]).all()


@pytest.mark.parametrize(("name", "vocabulary"), [("llmc-markers", "words.json"), ("nanogpt-chars", "chars.json")])
def test_a_pack_keeps_the_vocabulary_s_own_markers(name, vocabulary):
    folder = STORED / "packs" / name
    assert verify_pack(folder).documents == len(TEXTS)
    saved = IdFile.open(folder, Tokenizer.load(STORED / vocabulary))
    assert [ids.tolist() for ids in saved] == reference_ids(vocabulary)


@pytest.mark.parametrize("name", ["model", "model.safetensors"])
def test_a_model_gives_its_input(name):
    table, positions = np.load(STORED / "model/embeddings.npy"), np.load(STORED / "model/positions.npy")
    embedding = InputEmbedding.load(STORED / name)
    for text, ids in zip(TEXTS, reference_ids("bpe.json"), strict=True):
        np.testing.assert_array_equal(embedding([text])[0], table[ids] + positions[: len(ids)])
    assert embedding.tokenizer.end_id == 0


def test_a_trained_model_keeps_its_table_and_settings():
    model = Model.load(STORED / "trained")
    np.testing.assert_array_equal(model.table, np.load(STORED / "trained/embeddings.npy"))
    assert model.settings == json.loads((STORED / "trained/model.json").read_text())["settings"]
    assert model.trained and model.finished
    assert model.tokenizer.encode_batch(TEXTS).tolist() == reference_ids("trained/vocab.json")
