"""Truncation, padding and pairs, on either side, against tokenizers."""

import random
from dataclasses import replace

import numpy as np
import pytest
import tokenizers

from support.cli import run
from support.texts import STORY
from support.vocabularies import load, vocabulary_file
from textembed import Corpus, IdFile, InputEmbedding, Tokenizer, vocab_from_list, write_ids
from textembed.errors import InputError, UsageError
from textembed.ids import padding

FAMILIES = ["gpt2", "bert", "roberta", "llama3", "t5"]
SIDES = ["left", "right"]


def some_texts(seed, count=60):
    chance = random.Random(seed)
    return [" ".join(chance.choices(STORY.split(), k=chance.randrange(9))) for _ in range(count)]


def cutting_reference(family, max_len, side):
    reference = tokenizers.Tokenizer.from_file(str(vocabulary_file(family)))
    reference.enable_truncation(max_len, direction=side)
    return reference


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("family", FAMILIES)
def test_documents_are_cut_and_padded_as_in_tokenizers(family, side):
    texts, limit = some_texts(0), {"max_len": 9, "truncate": True, "truncate_side": side}
    reference = cutting_reference(family, 9, side)
    expected = reference.encode_batch(texts)
    batch = load(family).encode_batch(texts, **limit)
    assert batch.tolist() == [load(family).encode(text, **limit) for text in texts] == [each.ids for each in expected]
    assert 0 < batch.truncated == sum(bool(each.overflowing) for each in expected) < len(texts)
    reference.enable_padding(direction=side, pad_id=3)
    ids, mask = batch.padded(3, side=side)
    assert ids.tolist() == [each.ids for each in reference.encode_batch(texts)]
    assert mask.tolist() == [each.attention_mask for each in reference.encode_batch(texts)]


@pytest.mark.parametrize("max_len", [11, 12, 10_000])
@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("family", FAMILIES)
def test_pairs_are_cut_as_in_tokenizers(family, side, max_len):
    firsts, seconds = some_texts(1), some_texts(2)
    limit = {"max_len": max_len, "truncate": True, "truncate_side": side}
    pairs = list(zip(firsts, seconds, strict=True))
    expected = cutting_reference(family, max_len, side).encode_batch(pairs)
    batch = load(family).encode_batch(firsts, pairs=seconds, **limit)
    assert batch.tolist() == [each.ids for each in expected]
    assert batch.type_ids.tolist() == [each.type_ids for each in expected]
    assert [load(family).encode_pair(*pair, **limit) for pair in pairs] == [(e.ids, e.type_ids) for e in expected]


@pytest.mark.parametrize("max_len", [7, 200_000])
@pytest.mark.parametrize("side", SIDES)
def test_a_document_of_many_blocks_is_cut(side, max_len):
    long = " ".join(random.Random(3).choices(STORY.split(), k=400_000))
    texts = ["the ring", long, "", long[:700_000], "the fox"]
    whole = load("bert").encode_batch(texts).tolist()
    head = 1 if side == "left" else max_len - 1
    expected = [ids[:head] + ids[head - max_len :] if len(ids) > max_len else ids for ids in whole]
    batch = load("bert").encode_batch(texts, max_len=max_len, truncate=True, truncate_side=side)
    assert batch.tolist() == expected
    assert batch.truncated == sum(len(ids) > max_len for ids in whole) > 0


def test_the_sides_default_to_the_model_s(tmp_path, monkeypatch):
    words = vocab_from_list(["[PAD]", "the", "ring", "fell"])
    left = Tokenizer._from_spec(replace(words._spec, pad_side="left", truncate_side="left"))
    texts = ["the ring fell", "ring"]
    assert left.encode_batch(texts).padded()[0].tolist() == [[1, 2, 3], [0, 0, 2]]
    assert left.encode_batch(texts).padded(side="right")[0].tolist() == [[1, 2, 3], [2, 0, 0]]
    assert left.encode(texts[0], max_len=2, truncate=True) == [2, 3]
    assert InputEmbedding(left).embed([[1, 2, 3]], max_len=2, truncate=True).document(0).tolist() == [2, 3]
    # Rows of more than one block.
    monkeypatch.setattr(padding, "CELLS", 2)
    write_ids(left, Corpus.from_texts(texts), tmp_path / "ids.npy", pad=True)
    assert np.load(tmp_path / "ids.npy").tolist() == [[1, 2, 3], [0, 0, 2]]
    assert [ids.tolist() for ids in IdFile.open(tmp_path / "ids.npy")] == [[1, 2, 3], [2]]


def test_padded_ids_can_become_labels():
    ids, mask = vocab_from_list(["[PAD]", "the", "ring"]).encode_batch(["the ring", "ring"]).padded(0)
    assert np.where(mask, ids, -100).tolist() == [[1, 2], [2, -100]]


def test_a_limit_without_truncate_is_an_error():
    bert = load("bert")
    with pytest.raises(InputError, match="the text has"):
        bert.encode(STORY, max_len=5)
    with pytest.raises(InputError, match="2 has"):
        bert.encode_batch(["the", STORY], max_len=5)
    with pytest.raises(InputError, match="pair 2 has"):
        bert.encode_batch(["the", "the"], pairs=["the", STORY], max_len=9)
    with pytest.raises(UsageError, match="1 for 2"):
        bert.encode_batch(["the", "the"], pairs=["the"])
    with pytest.raises(UsageError, match="'left' or 'right'"):
        bert.encode("the", max_len=5, truncate=True, truncate_side="start")


def test_a_batch_decodes():
    gpt2, texts = load("gpt2"), some_texts(4)
    batch = gpt2.encode_batch(texts)
    assert gpt2.decode_batch(batch) == gpt2.decode_batch(batch.tolist()) == texts
    assert gpt2.decode_batch(batch.padded()[0], skip_special=True) == texts
    with pytest.raises(InputError, match="list or an array"):
        gpt2.decode_batch([1, 2])


def test_the_command_takes_sides():
    reference = cutting_reference("bert", 6, "left")
    reference.enable_padding(direction="left")
    limit = ["-v", vocabulary_file("bert"), "--max-len", 6, "--truncate", "--truncate-side", "left", "--format", "json"]
    printed = run("encode", STORY, "the", *limit, "--pad", "--pad-side", "left").json()
    assert printed == [each.ids for each in reference.encode_batch([STORY, "the"])]
    assert run("encode", STORY, "--pair", "the", *limit).json()[0]["ids"] == reference.encode(STORY, "the").ids
    run("encode", "the", "--pad-side", "left").fails(2, "needs --pad")
