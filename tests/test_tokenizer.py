import multiprocessing
import os
import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from support.texts import STORY, TRICKY
from support.vocabularies import FAMILIES, LOSSLESS_FAMILIES, load, reference, vocabulary_file
from textembed import Corpus, Tokenizer, vocab_from_list
from textembed.errors import InputError, UsageError
from textembed.spec import Spec, WordLevel, WordSplit

LINES = STORY.splitlines()


@pytest.mark.parametrize("family", FAMILIES)
def test_ids_do_not_depend_on_blocks_or_threads(family):
    documents = [STORY * 20, "", *LINES, "", " ".join(LINES) * 5]
    expected = reference(family).encode(documents, template=False)
    tokenizer = load(family)
    before, after = tokenizer.markers
    expected = [before + ids + after for ids in expected]
    assert [tokenizer.encode(document) for document in documents] == expected
    for block_size, threads in (16, 1), (100, 2), (1000, 5):
        blocks = list(tokenizer.encode_corpus(Corpus.from_texts(documents, block_size=block_size), threads=threads))
        assert [id for block in blocks for id in block.ids] == [id for ids in expected for id in ids]
    assert tokenizer.encode_batch(documents).tolist() == expected


@pytest.mark.parametrize("family", LOSSLESS_FAMILIES)
def test_any_text_round_trips(family):
    tokenizer = load(family)
    for text in [*TRICKY, "a" * 100_000, " " * 100_000, "中" * 30_000]:
        assert tokenizer.decode(tokenizer.encode(text, template=False)) == text


def test_the_memo_may_fill_up_while_threads_share_it():
    chance = random.Random(0)
    words = [" " + "".join(chance.choices("aeinrstя", k=chance.randint(1, 24))) for _ in range(40_000)]
    documents = ["".join(chance.choices(words, k=400)) for _ in range(200)]
    tokenizer = Tokenizer.load(vocabulary_file("gpt2"))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tokenizer.encode, documents)) == reference("gpt2").encode(documents)


def test_a_batch_is_flat_and_indexable():
    batch = load("bert").encode_batch(["the ring", "", "fell 丐 丐"])
    each = reference("bert").encode(["the ring", "", "fell 丐 丐"])
    assert batch.ids.dtype == np.uint16
    assert batch.offsets.tolist() == [0, *np.cumsum(list(map(len, each)))]
    assert (len(batch), batch[0].tolist(), batch[-1].tolist()) == (3, each[0], each[2])
    assert batch.unknown == each[2].count(1) > 0
    with pytest.raises(IndexError):
        batch[3]
    assert load("bert").encode_batch(["[UNK]"], allow_special=True).unknown == 0
    assert load("bert").encode_batch([]).offsets.tolist() == [0]


@pytest.mark.parametrize(("highest", "dtype"), [(65_535, "uint16"), (65_536, "uint32")])
def test_ids_are_as_narrow_as_they_can_be(highest, dtype):
    spec = Spec(WordLevel({"a": 0, "b": highest}), pre_tokenizers=(WordSplit("WhitespaceSplit"),))
    tokenizer = Tokenizer._from_spec(spec)
    ids = tokenizer.encode_batch(["b a b"]).ids
    assert (ids.tolist(), ids.dtype, tokenizer.size) == ([highest, 0, highest], dtype, highest + 1)
    assert (tokenizer.token(1), tokenizer.token(-1), tokenizer.token(highest)) == (None, None, "b")


@pytest.mark.parametrize("family", ["bert", "roberta", "llama2", "t5", "gpt2"])
@pytest.mark.parametrize("template", [True, False])
def test_pairs(family, template):
    expected = reference(family).library.encode("the ring", "it fell", add_special_tokens=template)
    assert load(family).encode_pair("the ring", "it fell", template=template) == (expected.ids, expected.type_ids)


@pytest.mark.parametrize("family", ["llama3", "llama2", "bert"])
def test_tokens_and_ids(family):
    tokenizer = load(family)
    for token, id in reference(family).library.get_vocab().items():
        assert (tokenizer.token(id), tokenizer.token_id(token)) == (token, id)
    assert tokenizer.token_id("no such token") is None


def test_bad_arguments():
    tokenizer = load("gpt2")
    with pytest.raises(InputError, match=r"lone surrogate, U\+D800, at character 2"):
        tokenizer.encode("ab\ud800")
    with pytest.raises(UsageError, match="'token' or 'skip'"):
        tokenizer.encode("a", unknown="drop")
    for not_text in None, b"a", ["a"]:
        with pytest.raises(TypeError):
            tokenizer.encode(not_text)


def test_a_subclass_of_str_is_text():
    assert load("gpt2").encode(np.str_("the ring")) == load("gpt2").encode("the ring")


@pytest.mark.parametrize("family", ["gpt2", "tiktoken", "t5"])
def test_pickling(family):
    original = load(family)
    for tokenizer in original, Tokenizer._from_spec(original._spec):
        assert pickle.loads(pickle.dumps(tokenizer)).encode(STORY) == original.encode(STORY)


def test_the_fingerprint_survives_saving_and_never_changes(tmp_path):
    load("tiktoken").save(tmp_path / "saved.json")
    assert (
        Tokenizer.load(tmp_path / "saved.json").fingerprint == load("tiktoken").fingerprint != load("gpt2").fingerprint
    )
    # printf '\0\0\0\0\1\0\0\0\1\0\0\0\3\0\0\0abc' | sha256sum
    expected = "c82e7ab3622890992080764de9fcb0ceba33e14015d1e2727ca3b3f70d688b5d"
    assert Tokenizer._from_spec(Spec(WordLevel({"a": 0, "bc": 2}))).fingerprint == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_in_the_middle_of_threaded_work():
    tokenizer = load("gpt2")
    documents = [f"{line} {number}" for number in range(300) for line in LINES]
    expected = reference("gpt2").encode(documents)
    running = tokenizer.encode_corpus(Corpus.from_texts(documents * 5, block_size=256), threads=3)
    next(running), next(running)

    def child():
        assert tokenizer.encode_batch(documents, threads=2).tolist() == expected

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    assert sum(len(block.ends) for block in running) > len(documents)


def test_a_batch_pads_to_its_longest_document():
    tokenizer = vocab_from_list(["[PAD]", "the", "ring", "fell"])
    ids, mask = tokenizer.encode_batch(["the ring fell", "", "ring"]).padded(0)
    assert ids.tolist() == [[1, 2, 3], [0, 0, 0], [2, 0, 0]]
    assert mask.tolist() == (ids != 0).tolist()
    assert tokenizer.encode_batch([]).padded(0)[0].shape == (0, 0)
    for wrong in "[PAD]", 0.5, 1 << 64:
        with pytest.raises(UsageError, match="cannot pad"):
            tokenizer.encode_batch(["the"]).padded(wrong)


def test_a_batch_takes_slices():
    batch = vocab_from_list(["the", "ring"]).encode_batch(["the", "ring", "ring the"])
    assert [document.tolist() for document in batch[1:]] == [[1], [1, 0]]


def test_a_set_of_names_does_not_allow_every_special_token():
    tokenizer = load("gpt2")
    assert tokenizer.encode("<|endoftext|>", allow_special=1) == tokenizer.encode("<|endoftext|>", allow_special=True)
    for call in tokenizer.encode, tokenizer.encode_with_offsets, lambda text, **k: tokenizer.encode_batch([text], **k):
        with pytest.raises(UsageError, match="True or False"):
            call("<|endoftext|>", allow_special={"<|other|>"})


def test_columns_are_not_taken_for_their_names():
    with pytest.raises(UsageError, match="its column"):
        load("gpt2").encode_batch({"text": ["the ring"]})


def test_it_shows_only_what_the_manual_lists():
    manual = (Path(__file__).parent.parent / "docs/api.md").read_text()
    section = manual.partition("\n## Tokenizer\n")[2].partition("\n## ")[0]
    rows = "\n".join(line for line in section.splitlines() if line.startswith("|"))
    listed = set(re.findall(r"`(?:Tokenizer\.)?(\w+)[(`]", rows))
    tokenizer = load("gpt2")
    tokenizer.decode(tokenizer.encode("the ring"))
    shown = {name for name in dir(tokenizer) if not name.startswith("_")}
    assert "encode" in shown
    assert shown - listed == set()
