import json
import random
import struct

import pytest
import tokenizers

from support.texts import TRICKY
from support.vocabularies import JSON_FAMILIES, reference, vocabulary_file
from textembed import Tokenizer, spec as specs
from textembed.errors import TextembedError, VocabularyError
from textembed.spec import AddedToken, Spec, WordLevel, WordSplit
from textembed.vocab.reading import read_spec
from textembed.vocab.tokenizer_json import to_json


def parsed(family):
    return json.loads(vocabulary_file(family).read_bytes())


def read(root):
    return read_spec([json.dumps(root).encode()], "test.json")


def changed(family, path, value):
    root = node = parsed(family)
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return root


@pytest.mark.parametrize("family", JSON_FAMILIES)
def test_a_saved_file_reads_back_and_gives_the_same_ids_in_tokenizers(family):
    spec = read(parsed(family))
    saved = to_json(spec)
    assert read_spec([saved.encode()], "saved") == spec
    theirs, original = (
        tokenizers.Tokenizer.from_str(saved),
        tokenizers.Tokenizer.from_file(str(vocabulary_file(family))),
    )
    for text in TRICKY:
        got, expected = theirs.encode(text, "a b"), original.encode(text, "a b")
        assert (got.ids, got.type_ids, got.offsets) == (expected.ids, expected.type_ids, expected.offsets)
        assert theirs.decode(got.ids) == original.decode(got.ids)


def test_each_token_and_merge_has_a_line_of_its_own():
    lines = [line.strip(" ,") for line in to_json(read(parsed("gpt2"))).splitlines()]
    assert '"Ġ": 220' in lines
    assert json.dumps(parsed("gpt2")["model"]["merges"][0], ensure_ascii=False) in lines


def test_added_tokens_are_numbered_as_tokenizers_numbers_them():
    root = parsed("words")
    flags = root["added_tokens"][0]
    listed = [(900, "<a>"), (5, "ring"), (3, "<b>"), (7, ""), (800, "<a>"), (901, "<c>")]
    root["added_tokens"] += [flags | {"id": id, "content": content} for id, content in listed]
    expected = tokenizers.Tokenizer.from_str(json.dumps(root)).get_added_tokens_decoder()
    assert {token.id: token.content for token in read(root).added_tokens} == {
        id: token.content for id, token in expected.items()
    }


def test_ids_after_a_gap_survive_saving():
    spec = Spec(WordLevel({"a": 101, "b": 205}), (AddedToken(300, "<x>"),), pre_tokenizers=(WordSplit("Whitespace"),))
    assert tokenizers.Tokenizer.from_str(to_json(spec)).encode("a b<x>").ids == [101, 205, 300]


def test_a_vocabulary_without_an_unknown_token_does_not_gain_one():
    spec = Spec(WordLevel({"a": 0, "[UNK]": 1}))
    assert read_spec([to_json(spec).encode()], "saved") == spec


def test_unigram_scores_are_those_that_tokenizers_reads():
    chance = random.Random(0)
    singles = [struct.unpack("f", struct.pack("f", -chance.uniform(0, 20)))[0] for _ in range(500)]
    scores = [*singles, *(-chance.random() * 10 ** chance.randint(-30, 30) for _ in range(500)), 0, -3, -0.5]
    text = json.dumps({"model": {"type": "Unigram", "vocab": [[f"t{id}", each] for id, each in enumerate(scores)]}})
    text = text.replace("-0.5]", "-0.123456789012345678901234567]")

    def their_scores(text):
        return [score for _, score in json.loads(tokenizers.Tokenizer.from_str(text).to_str())["model"]["vocab"]]

    spec = read_spec([text.encode()], "unigram")
    assert list(spec.model.scores) == their_scores(text) != scores
    assert their_scores(to_json(spec))[:500] == their_scores(text)[:500]


@pytest.mark.parametrize("family", ["gpt2", "bert", "t5", "words"])
def test_old_files_have_no_model_type_and_merges_as_lines(family):
    root = parsed(family)
    del root["model"]["type"]
    if "merges" in root["model"]:
        root["model"]["merges"] = list(map(" ".join, root["model"]["merges"]))
    assert read(root) == read(parsed(family))


@pytest.mark.parametrize(("add_prefix_space", "scheme"), [(True, "always"), (False, "never")])
def test_old_metaspace_fields(add_prefix_space, scheme):
    old = {"type": "Metaspace", "replacement": "▁", "str_rep": "▁", "add_prefix_space": add_prefix_space}
    assert read(changed("t5", ["pre_tokenizer"], old)).pre_tokenizers == (specs.Metaspace("▁", scheme),)


def test_stored_truncation_and_padding_are_not_applied(tmp_path):
    stored = tokenizers.Tokenizer.from_file(str(vocabulary_file("bert")))
    stored.enable_truncation(4)
    stored.enable_padding(length=64)
    stored.save(str(tmp_path / "stored.json"))
    text = "the ring fell from the hand"
    assert Tokenizer.load(tmp_path / "stored.json").encode(text) == reference("bert").encode([text])[0]


def test_schema_2_is_put_together_again():
    root = parsed("t5") | {
        "version": "2.0",
        "role_to_token": {"pad_token": "<s>"},
        "piece_normalizer": {
            "type": "Metaspace",
            "replacement": "▁",
            "prepend": "always",
            "whitespace_match": "any_unicode",
        },
        "pre_tokenizer": {"type": "Split", "pattern": {"String": "▁"}, "behavior": "MergedWithNext", "invert": False},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"seq": "A"}, {"ids": [2]}],
            "pair": [{"seq": "A"}, {"ids": [2]}, {"seq": "B"}, {"ids": [2]}],
        },
    }
    assert vars(read(root)) == vars(read(parsed("t5"))) | {"roles": {"pad_token": "<s>"}}


@pytest.mark.parametrize(
    ("family", "path", "value", "message"),
    [
        ("gpt2", ["version"], "3.0", "version"),
        ("gpt2", ["model", "type"], "Morfessor", "model 'Morfessor'"),
        ("gpt2", ["normalizer"], {"type": "ByteLevel"}, "normalizer 'ByteLevel'"),
        ("gpt2", ["pre_tokenizer"], {"type": "UnicodeScripts"}, "pre-tokenizer 'UnicodeScripts'"),
        ("gpt2", ["decoder"], {"type": "CTC"}, "decoder 'CTC'"),
        ("gpt2", ["post_processor"], {"type": "Other"}, "post-processor 'Other'"),
        ("gpt2", ["model", "dropout"], 0.1, "dropout"),
        ("gpt2", ["model", "vocab"], {}, "no tokens"),
        ("gpt2", ["model", "vocab", "a"], 0, "same ID, 0"),
        ("gpt2", ["model", "vocab", "a"], 2**40, "ID of 'a'"),
        ("gpt2", ["model", "vocab", "a"], -1, "ID of 'a' is -1"),
        ("gpt2", ["model", "vocab", "a"], 1.5, "ID of 'a' is 1.5"),
        ("gpt2", ["model", "vocab", "a"], True, "ID of 'a'"),
        ("gpt2", ["model", "vocab", "\ud800"], 5000, "lone surrogate"),
        ("gpt2", ["model", "vocab", "a"], 700, "same ID, 700"),
        ("gpt2", ["model", "merges", 3], ["a", "nowhere"], "'nowhere'"),
        ("gpt2", ["model", "merges", 3], ["q", "q"], "'qq'"),
        ("gpt2", ["model", "merges", 3], ["a"], "not a pair"),
        ("gpt2", ["model", "merges"], ["a b c"], "'a b c' is not a pair"),
        ("gpt2", ["added_tokens", 0, "content"], "\udc00", "lone surrogate"),
        ("gpt2", ["added_tokens", 0, "special"], "yes", r"added_tokens\[0\].special should be true or false"),
        ("roberta", ["post_processor", "cls"], ["<s>", 99999], "ID 99999"),
        ("bert", ["post_processor", "single"], [], "text A once"),
        ("t5", ["model", "unk_id"], 10**6, "unk_id"),
        ("t5", ["model", "vocab", 5, 1], float("nan"), "finite"),
        ("t5", ["model", "vocab", 5, 1], "-1.5", "finite"),
        ("t5", ["normalizer", "precompiled_charsmap"], "é", "base64"),
        ("t5", ["decoder", "replacement"], "ab", "one character"),
    ],
)
def test_a_fault_is_named(family, path, value, message):
    with pytest.raises(VocabularyError, match=f"test.json.*{message}"):
        read(changed(family, path, value))


@pytest.mark.parametrize(
    "data", [b'{"model": {"vocab": {"a"', b'{"a":' * 100_000, b'{"a": ' + b"1" * 5000 + b"}"], ids=len
)
def test_damaged_json(data):
    with pytest.raises(VocabularyError, match="JSON"):
        read_spec([data], "damaged")


@pytest.mark.parametrize("family", JSON_FAMILIES)
def test_any_value_of_the_wrong_kind_gives_an_error_or_a_working_tokenizer(family):
    chance = random.Random(family)
    refused = 0
    for _ in range(40):
        path, node = [], parsed(family)
        while isinstance(node, dict | list) and node and (len(path) < 2 or chance.random() < 0.8):
            path.append(chance.choice(list(node) if isinstance(node, dict) else range(len(node))))
            node = node[path[-1]]
        value = chance.choice([None, True, -1, 0, 2**31 - 1, 2**70, 0.5, "", "x", "\ud800", [], [[]], {}, {"type": 1}])
        try:
            tokenizer = Tokenizer._from_spec(read(changed(family, path, value)))
            assert isinstance(tokenizer.decode(tokenizer.encode("The ring fell. 東京")), str)
        except TextembedError:
            refused += 1
    assert 0 < refused < 40
