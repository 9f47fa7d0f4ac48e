"""Rank files, SentencePiece models, token lists and model folders."""

import hashlib
import json
import random
from dataclasses import replace

import pytest

from support.references import SentencePiece
from support.texts import STORY, TRICKY, unicode_texts
from support.vocabularies import load, model_proto, pattern_for, reference, train_sentencepiece, vocabulary_file
from textembed import Tokenizer
from textembed.errors import TextembedError, UsageError, VocabularyError
from textembed.spec import AddedToken, Spec, WordLevel
from textembed.vocab import tiktoken_files
from textembed.vocab.locate import MAX_FILE_SIZE, locate
from textembed.vocab.reading import read_spec

TEXTS = [*STORY.splitlines(), *TRICKY, *unicode_texts(300, extra=["<sep>", "ﬁn", "<s>", "ring", "<ctl>"])]
SAVINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "blank lines at the end": lambda text: (text + "\n\n").encode(),
    "trailing spaces": lambda text: text.replace("\n", " \n").encode(),
}


def token_lists(family, folder, **config):
    reference(family).library.model.save(str(folder))
    if config:
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def assert_encodes_like(tokenizer, expected, **options):
    assert [tokenizer.encode(text, **options) for text in TEXTS] == expected.encode(TEXTS, **options)


def test_a_rank_file_gives_tiktokens_ids():
    assert_encodes_like(load("tiktoken"), reference("tiktoken"))


def test_a_pattern_is_never_guessed_and_never_ignored():
    with pytest.raises(VocabularyError, match="`pattern`"):
        Tokenizer.load(vocabulary_file("tiktoken"))
    with pytest.raises(UsageError, match="`pattern`"):
        Tokenizer.load(vocabulary_file("gpt2"), pattern="cl100k")


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_published_rank_file_is_recognised_however_it_was_saved(saving, monkeypatch):
    data = vocabulary_file("tiktoken").read_bytes()
    published = tiktoken_files.Published("cl100k", {"<|end|>": 900})
    monkeypatch.setitem(tiktoken_files.PUBLISHED, hashlib.sha256(data).hexdigest(), published)
    tokenizer = Tokenizer._from_spec(read_spec([SAVINGS[saving](data.decode())], "ranks"))
    assert tokenizer.encode(STORY + "<|end|>", allow_special=True) == [*reference("tiktoken").encode([STORY])[0], 900]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"YQ== 0\nYg==", "line 2"),
        (b"YQ== 0\n!!!! 1\n", "line 2"),
        (b"YQ== 0\nYg== 1.5\n", "line 2"),
        (b"YQ== 0\nYQ== 1\n", "b'a' twice"),
        pytest.param(b"YQ== 0\n" + b"YWFh" * 1366 + b" 1\n", "longer than the limit of 4,096", id="long"),
        (b"YQ== 0\nYg== 0\n", "same ID"),
        (b"YQ== 0\nYg== 99999999\n", "IDs are whole numbers"),
    ],
)
def test_a_damaged_rank_file(data, message):
    with pytest.raises(VocabularyError, match=message):
        read_spec([data], "ranks", pattern="gpt2")


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byte_fallback": True, "vocab_size": 1000, "normalization_rule_name": "identity"},
        {"add_dummy_prefix": False, "remove_extra_whitespaces": False, "unk_surface": "?"},
        {"remove_extra_whitespaces": False, "split_by_whitespace": False, "pad_id": 3},
        {"user_defined_symbols": ["<sep>", "ﬁn", "ing"], "control_symbols": ["<ctl>"]},
    ],
    ids=["usual", "bytes", "spaces-kept", "phrases", "symbols"],
)
def test_a_sentencepiece_model_gives_its_ids_and_text(model_type, options, tmp_path):
    path = tmp_path / "small.model"
    path.write_bytes(train_sentencepiece(model_type=model_type, **options))
    tokenizer, expected = Tokenizer.load(path), SentencePiece(path)
    assert_encodes_like(tokenizer, expected)
    long = " ".join(TEXTS) * 8
    assert tokenizer.encode(long) == expected.encode([long])[0]
    for ids in expected.encode(TEXTS):
        assert tokenizer.decode([1, *ids, 2], skip_special=True) == expected.decode([1, *ids, 2])
    assert (tokenizer.end_id, tokenizer.pad_id) == (2, options.get("pad_id"))


def test_unused_pieces(tmp_path):
    def without_ring(family):
        model = model_proto(vocabulary_file(family).read_bytes())
        next(piece for piece in model.pieces if piece.piece == "▁ring").type = model.SentencePiece.UNUSED
        path = tmp_path / f"{family}.model"
        path.write_bytes(model.SerializeToString())
        return path

    path = without_ring("sentencepiece-unigram")
    assert_encodes_like(Tokenizer.load(path), SentencePiece(path))
    with pytest.raises(VocabularyError, match="unused piece '▁ring'"):
        Tokenizer.load(without_ring("sentencepiece-bpe"))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"model_type": "char"}, "char model"), ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix")],
)
def test_what_we_lack_of_sentencepiece_is_named(options, message):
    with pytest.raises(VocabularyError, match=message):
        read_spec([train_sentencepiece(**options)], "small.model")


def test_a_sentencepiece_model_that_is_cut_off_is_refused():
    data = vocabulary_file("sentencepiece-bpe").read_bytes()
    for size in [*range(60), *range(len(data) - 120, len(data))]:
        with pytest.raises(VocabularyError):
            read_spec([data[:size]], "cut.model")


@pytest.mark.parametrize("family", ["tiktoken", "sentencepiece-bpe", "sentencepiece-unigram"])
def test_changed_bytes_give_an_error_or_a_working_tokenizer(family):
    chance, refused = random.Random(family), 0
    for _ in range(40):
        data = bytearray(vocabulary_file(family).read_bytes())
        data[chance.randrange(min(len(data), 15_000))] = chance.randrange(256)
        try:
            tokenizer = Tokenizer._from_spec(read_spec([bytes(data)], "changed", pattern=pattern_for(family)))
            assert isinstance(tokenizer.decode(tokenizer.encode(STORY)), str)
        except TextembedError:
            refused += 1
    assert refused


@pytest.mark.parametrize(("family", "name"), [("gpt2", "vocab.json"), ("gpt2", "merges.txt"), ("bert", "vocab.txt")])
def test_token_lists_give_the_ids_of_the_full_file(family, name, tmp_path):
    tokenizer = Tokenizer.load(token_lists(family, tmp_path) / name)
    assert list(map(tokenizer.encode, TEXTS)) == list(map(load(family).encode, TEXTS))


def test_a_folder_of_token_lists_takes_its_settings_from_the_config(tmp_path):
    mask = {"content": "<mask>", "lstrip": True, "special": True}
    config = {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": True, "added_tokens_decoder": {"700": mask}}
    tokenizer = Tokenizer.load(token_lists("roberta", tmp_path, **config))
    assert_encodes_like(tokenizer, reference("roberta"), allow_special=True)
    assert tokenizer.encode("  <mask>", allow_special=True) == [0, 700, 2]


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_token_lists_read_the_same_however_they_were_saved(family, saving, tmp_path):
    contents = locate(token_lists(family, tmp_path)).read()
    assert read_spec([SAVINGS[saving](data.decode()) for data in contents], "x") == read_spec(contents, "x")


def test_merges_that_are_cut_off_are_refused(tmp_path):
    vocab, merges = locate(token_lists("gpt2", tmp_path)).read()
    with pytest.raises(VocabularyError, match="cut off"):
        read_spec([vocab, b"\n".join(merges.splitlines()[:200])], "cut")


def test_the_case_of_a_wordpiece_list_comes_from_its_config_else_from_its_tokens():
    def encode(tokens, config=b"{}"):
        data = "\n".join(["[UNK]", "[CLS]", "[SEP]", *tokens]).encode()
        settings = {"tokenizer_config.json": config}
        return Tokenizer._from_spec(read_spec([data], "vocab.txt", settings=settings)).encode("A", template=False)

    assert (encode(["a"]), encode(["a", "A"])) == ([3], [4])
    assert (encode(["a"], b'{"do_lower_case": false}'), encode(["a", "A"], b'{"do_lower_case": true}')) == ([0], [3])


def test_token_lists_for_a_tokenizer_with_rules_of_its_own_are_refused(tmp_path):
    with pytest.raises(VocabularyError, match="Qwen2Tokenizer"):
        Tokenizer.load(token_lists("gpt2", tmp_path, tokenizer_class="Qwen2Tokenizer"))


def test_a_config_names_the_pad_and_end_tokens(tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(vocabulary_file("roberta").read_bytes())
    (tmp_path / "tokenizer_config.json").write_text('{"pad_token": "<unk>", "eos_token": {"content": "<s>"}}')
    tokenizer = Tokenizer.load(tmp_path)
    assert (tokenizer.pad_id, tokenizer.end_id) == (3, 0)
    assert tokenizer.fingerprint == load("roberta").fingerprint


def test_a_llama_folder_adds_the_start_marker_and_its_bare_model_does_not(tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(vocabulary_file("sentencepiece-bpe").read_bytes())
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}')
    [ids] = reference("sentencepiece-bpe").encode(["the ring"])
    assert Tokenizer.load(tmp_path).encode("the ring") == [1, *ids]
    assert Tokenizer.load(tmp_path / "tokenizer.model").encode("the ring") == ids


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"the\nring\n", "`vocab_from_list`"),
        (b'{"the": 101, "model": 205}', "`vocab_from_list`"),
        (b'["the", "ring"]', "`vocab_from_list`"),
        (b'{"architectures": ["GPT2"]}', 'no "model"'),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"<!DOCTYPE html>\n<html>", "web page"),
        (b"\x1f\x8b\x08\xff", "compressed"),
    ],
)
def test_a_file_that_is_no_vocabulary(data, message):
    with pytest.raises(VocabularyError, match=message):
        read_spec([data], "other")


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.json", "wb") as file:
        file.truncate(MAX_FILE_SIZE + 1)
    with pytest.raises(VocabularyError, match="too large"):
        locate(tmp_path / "huge.json").read()


def test_the_default_vocabulary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert locate().name == "built-in"
    (tmp_path / "vocab.json").write_text("{}")
    assert locate().paths == (tmp_path / "vocab.json",)
    monkeypatch.setenv("TEXTEMBED_VOCAB", str(vocabulary_file("bert")))
    assert locate().paths == (vocabulary_file("bert"),)
    monkeypatch.setenv("TEXTEMBED_VOCAB", "gone.json")
    with pytest.raises(VocabularyError, match=r"gone\.json.*TEXTEMBED_VOCAB"):
        locate()


def test_a_usual_name_counts_most_as_an_added_token():
    spec = Spec(WordLevel({"<|endoftext|>": 0, "</s>": 1}), added_tokens=(AddedToken(1, "</s>"),))
    assert Tokenizer._from_spec(spec).end_id == 1
    assert Tokenizer._from_spec(replace(spec, roles={"eos_token": "<|endoftext|>"})).end_id == 0


def test_added_tokens_as_older_releases_of_transformers_saved_them(tmp_path):
    size = load("bert").size
    token_lists("bert", tmp_path, do_lower_case=True)
    (tmp_path / "added_tokens.json").write_text(json.dumps({"ringfell": size, "[E1]": size + 1}))
    (tmp_path / "special_tokens_map.json").write_text(json.dumps({"additional_special_tokens": ["[E1]"]}))
    for source in tmp_path, tmp_path / "vocab.txt":
        tokenizer = Tokenizer.load(source)
        assert tokenizer.encode("RingFell[E1]", template=False, allow_special=True) == [size, size + 1]
        assert {size, size + 1} & tokenizer.special_ids == {size + 1}


@pytest.mark.parametrize(
    "data",
    [
        b'\x40\0\0\0\0\0\0\0{"table":{',
        b"\x93NUMPY\1\0",
        b"2 2\nring 1 2\n",
        b"ring 0.5 -1.5e-3\n",
        b"[PAD] 0 0 0\r\n",
        b"\xef\xbb\xbf2 2\nring 1 2\n",
        b"ring\t1\t2\n",
    ],
)
def test_vectors_in_place_of_a_vocabulary(data):
    with pytest.raises(VocabularyError, match=r"holds vectors.*\.save\(DIR\)"):
        read_spec([data], "vectors")


def test_a_patterns_name_in_place_of_its_vocabularys():
    with pytest.raises(VocabularyError, match="called cl100k_base"):
        locate("cl100k")
