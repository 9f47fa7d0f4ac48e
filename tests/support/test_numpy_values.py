"""Texts and options often come out of NumPy arrays or data frames. They mean what Python's own values do."""

import json

import numpy as np
import pytest

import textembed as te
from support.texts import STORY
from support.vocabularies import load

LINES = STORY.splitlines()


def texts(value):
    return te.Corpus.from_texts([value(line) for line in LINES])


def files(folder):
    found = {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert found
    return found


def seeded(value):
    return te.InputEmbedding(load("bert"), value(8), seed=value(3), positions="learned", max_positions=value(200))


def saved(model, folder):
    model.save(folder / "model")
    return files(folder)


def write_ids(value, folder):
    options = {"pad": value(True), "pad_id": value(3), "max_len": value(9), "truncate": value(True)}
    te.write_ids(load("bert"), texts(value), folder / "ids.npy", threads=value(2), **options)
    return files(folder)


def pack(value, folder):
    source = folder / "story.txt"
    source.write_text(STORY)
    options = {"val": value(0.25), "seed": value(3), "shard_tokens": value(120), "eot": value("<|endoftext|>")}
    te.pack(load("gpt2"), te.Corpus(source, lines=value(True)), folder / "pack", template=value(True), **options)
    return json.loads((folder / "pack/manifest.json").read_text())["shards"]


def sample(value, folder):
    te.write_ids(load("gpt2"), texts(value), folder / "ids.npy")
    sampler = te.BatchSampler(folder / "ids.npy", value(100), value(100), seed=value(3), start=value(2))
    return next(sampler)[0].tolist()


def train(value, folder):
    options = {"dim": value(100), "epochs": value(2), "seed": value(3), "window": value(2), "min_count": value(1)}
    return saved(te.train_embeddings(texts(value), learning_rate=value(0.03125), threads=value(1), **options), folder)


def vocabulary(tokenizer):
    return tokenizer.fingerprint, tokenizer.encode(STORY, unknown="skip")


CALLS = {
    "encode": lambda v, _: load("bert").encode(v(STORY), allow_special=v(True), max_len=v(100), truncate=v(True)),
    "offsets": lambda v, _: load("bert").encode_with_offsets(v(STORY), template=v(False)),
    "pair": lambda v, _: load("bert").encode_pair(v("the"), v(STORY), max_len=v(100), truncate=v(True)),
    "padded": lambda v, _: load("bert").encode_batch(np.array(LINES), threads=v(2)).padded(v(3))[0].tolist(),
    "token": lambda v, _: (load("gpt2").token(v(100)), load("gpt2").token_bytes(v(100)), load("gpt2").token_id(v("a"))),
    "chunk": lambda v, _: te.Chunker(load("gpt2"), v(100), overlap=v(30)).split(v(STORY)),
    "search": lambda v, _: list(te.search_tokens(load("gpt2"), v("in"))),
    "tree": lambda v, _: te.merge_trees(load("gpt2"), v("ring")),
    "align": lambda v, _: te.align_splits([load("gpt2"), load("bert")], v(STORY)),
    "words": lambda v, _: vocabulary(te.build_vocab(texts(v), min_count=v(2), max_size=v(100), special=[v("<x>")])),
    "list": lambda v, _: vocabulary(te.vocab_from_list({v("the"): v(101), v("ring"): v(5)})),
    "bpe": lambda v, _: vocabulary(te.train_bpe(texts(v), vocab_size=v(300), min_count=v(2), pattern=v("cl100k"))),
    "seeded": lambda v, folder: saved(seeded(v), folder),
    "rope": lambda v, folder: saved(te.InputEmbedding(load("bert"), positions=v("rope"), rope_base=v(500.0)), folder),
    "sines": lambda v, folder: saved(te.Model(load("bert"), seeded(v).model.table, te.Sinusoidal(v(100))), folder),
    "table": lambda v, _: te.sinusoidal(v(100), v(100), start=v(100)).tolist(),
    "windows": lambda v, _: seeded(v).windows(texts(v), v(100), v(100), seed=v(3)).X.tobytes(),
    "neighbors": lambda v, _: te.neighbors(seeded(v).model, v("ring"), v(127)).found,
    "write_ids": write_ids,
    "pack": pack,
    "sample": sample,
    "train": train,
}


def as_int64(value):
    return np.array(value)[()]


def as_narrowest(value):
    """Such a number overflows in arithmetic that Python's own would survive."""
    if type(value) is int:
        return np.int8(value) if value < 128 else np.int16(value)
    return np.float32(value) if type(value) is float else as_int64(value)


@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("convert", [as_int64, as_narrowest])
@pytest.mark.parametrize("call", CALLS)
def test_a_numpy_value_is_as_good_as_a_plain_one(call, convert, tmp_path_factory):
    expected = CALLS[call](lambda value: value, tmp_path_factory.mktemp("plain"))
    assert CALLS[call](convert, tmp_path_factory.mktemp("numpy")) == expected
