"""Mistral's tekken.json, against tiktoken on the same ranks."""

import base64
import json
import pickle

import pytest
import tiktoken
from tiktoken_ext import openai_public

from support.references import Tokenizers
from support.texts import TRICKY, unicode_texts
from support.vocabularies import reference
from textembed import Tokenizer, convert_vocabulary
from textembed.errors import VocabularyError

SPECIAL, UNUSED = 30, 40
PATTERN = openai_public.r50k_pat_str


@pytest.fixture
def root():
    ranks = reference("tiktoken").ranks
    vocab = [{"rank": rank, "token_bytes": base64.b64encode(token).decode()} for token, rank in ranks.items()]
    size = SPECIAL + len(vocab) - UNUSED
    config = {"pattern": PATTERN, "default_vocab_size": size, "default_num_special_tokens": SPECIAL, "version": "v3"}
    return {"config": config, "vocab": vocab}


def load(root, folder):
    (folder / "tekken.json").write_text(json.dumps(root))
    return Tokenizer.load(folder)


def test_ids_are_ranks_after_the_special_tokens(root, tmp_path):
    ranks = dict(list(reference("tiktoken").ranks.items())[:-UNUSED])
    library = tiktoken.Encoding("small", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})
    texts = TRICKY + unicode_texts(300, extra=["[INST]", "</s>", "<SPECIAL_25>"])
    expected = [[1, *(SPECIAL + rank for rank in library.encode(text))] for text in texts]
    tokenizer = pickle.loads(pickle.dumps(load(root, tmp_path)))
    assert list(map(tokenizer.encode, texts)) == expected
    assert [tokenizer.decode(ids, skip_special=True) for ids in expected] == texts
    assert (tokenizer.size, tokenizer.start_id, tokenizer.end_id, tokenizer.pad_id) == (SPECIAL + len(ranks), 1, 2, 11)
    assert tokenizer.encode("[INST]<SPECIAL_25>", allow_special=True) == [1, 3, 25]
    convert_vocabulary(tmp_path / "tekken.json", tmp_path / "saved.json", to="tokenizer-json")
    assert Tokenizers(tmp_path / "saved.json").encode(TRICKY) == expected[: len(TRICKY)]


def test_listed_special_tokens_take_the_place_of_the_usual_ones(root, tmp_path):
    names = ["<unk>", "<s>", "</s>", "[THINK]"]
    root["special_tokens"] = [{"rank": rank, "token_str": name, "is_control": True} for rank, name in enumerate(names)]
    root["config"]["version"] = "v13"
    tokenizer = load(root, tmp_path)
    assert tokenizer.encode("[THINK]<SPECIAL_4>", allow_special=True, template=False) == [3, 4]
    assert tokenizer.pad_id is None


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: root["config"].update(version="v13"), "special_tokens is missing"),
        (lambda root: root["config"].pop("pattern"), "config.pattern is missing"),
        (lambda root: root["config"].update(pattern="owl"), "config.pattern"),
        (lambda root: root["config"].update(pattern="("), "config.pattern"),
        (lambda root: root["config"].update(default_vocab_size=10**6), "default_vocab_size should be"),
        (lambda root: root["config"].update(default_num_special_tokens=10**9), "default_num_special_tokens should"),
        (lambda root: root["vocab"].pop(7), r"vocab\[7\] should have the rank 7"),
        (lambda root: root["vocab"].insert(7, None), r"vocab\[7\]"),
        (lambda root: root["vocab"][300].update(token_bytes="é"), r"vocab\[300\]"),
        (lambda root: root["vocab"][300].update(token_bytes="YQ=="), "'a' twice"),
        (lambda root: root.update(special_tokens=[{"rank": 1, "token_str": "<s>"}]), "rank should be 0"),
    ],
)
def test_a_damaged_file_is_explained(root, damage, message, tmp_path):
    damage(root)
    with pytest.raises(VocabularyError, match=message):
        load(root, tmp_path)
