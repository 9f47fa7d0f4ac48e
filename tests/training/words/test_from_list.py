import json

import pytest
from hypothesis import given, settings, strategies as st

from support.saved import assert_same_ids_when_saved
from textembed import vocab_from_list
from textembed.errors import InputError, VocabularyError
from textembed.training.words.from_list import parse_token_list

WORDS = ["[PAD]", "the", "quick", "brown", "fox", "naïve"]
AWKWARD = [
    "don't",
    "e-mail",
    "e",
    "-",
    "New York",
    "York",
    "C++",
    "...",
    ".",
    "'s",
    "'t",
    "你好",
    "好",
    "##ing",
    " x",
    "\n",
]


def from_file(folder, data, name="words.txt", **options):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return vocab_from_list(folder / name, **options)


def test_a_map_keeps_its_ids_and_gains_no_token():
    tokenizer = vocab_from_list({"the": 101, "ring": 205, "fell": 310})
    assert tokenizer.encode("the ring fell") == [101, 205, 310]
    assert tokenizer.decode([101, 205, 310]) == "the ring fell"
    assert (tokenizer.size, tokenizer.token(0), tokenizer.unknown_id) == (311, None, None)
    assert_same_ids_when_saved(tokenizer, ["fell the ring"])
    with pytest.raises(InputError, match="rang"):
        tokenizer.encode("the ring rang")


def test_a_list_is_numbered_from_zero():
    tokenizer = vocab_from_list(WORDS)
    assert tokenizer.encode("the fox") == [1, 4]
    assert (tokenizer.pad_id, tokenizer.special_ids) == (0, {0})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("words.txt", "\n".join(WORDS)),
        ("words.txt", "\r\n".join(WORDS) + "\r\n\r\n"),
        ("words.txt", "\r".join(WORDS)),
        ("words.txt", " \t\n ".join(WORDS)),
        ("words.txt", json.dumps(WORDS)),
        ("words.json", json.dumps(WORDS, indent=2, ensure_ascii=False).replace("\n", "\r\n")),
        ("words", json.dumps({word: WORDS.index(word) for word in sorted(WORDS)})),
    ],
)
def test_every_way_to_save_a_list_gives_the_same_vocabulary(tmp_path, name, text, encoding):
    assert from_file(tmp_path, text.encode(encoding), name).fingerprint == vocab_from_list(WORDS).fingerprint


def test_another_encoding_must_be_named(tmp_path):
    data = "\n".join(WORDS).encode("cp1252")
    with pytest.raises(InputError, match="`encoding`"):
        from_file(tmp_path, data)
    assert from_file(tmp_path, data, encoding="cp1252").encode("naïve") == [5]


def test_entries_that_the_splitter_would_cut_encode_to_themselves():
    tokenizer = vocab_from_list(["[UNK]", *AWKWARD])
    assert [tokenizer.encode(entry) for entry in AWKWARD] == [[id + 1] for id in range(len(AWKWARD))]
    text = "don't e-mail New York... (C++) e-mails 好你好好"
    assert tokenizer.decode(tokenizer.encode(text)) == "don't e-mail New York ... [UNK] C++ [UNK] e - [UNK] 好 你好 好"
    assert_same_ids_when_saved(tokenizer, [text, *AWKWARD])


@settings(max_examples=60)
@given(st.lists(st.text("ab'-. 猫\u0301", min_size=1, max_size=4), min_size=1, max_size=12, unique=True))
def test_every_entry_of_any_list_encodes_to_itself(entries):
    tokenizer = vocab_from_list(entries)
    assert [tokenizer.encode(entry) for entry in entries] == [[id] for id in range(len(entries))]
    assert_same_ids_when_saved(tokenizer, entries)


def test_a_list_of_characters_splits_into_characters():
    with_space = vocab_from_list(["<pad>", " ", "a", "b"])
    assert with_space.encode("ab a") == [2, 3, 1, 2]
    assert with_space.decode([2, 3, 1, 2]) == "ab a"
    assert vocab_from_list(list("012+")).encode("12 + 0") == [1, 2, 3, 0]
    assert vocab_from_list(["[UNK]", "a", "I"], level="word").encode("I aa") == [2, 0]
    assert vocab_from_list(["c", "h", "ch", "a"], level="char").encode("acha") == [3, 2, 3]


def test_special_tokens_and_markers_come_from_the_list():
    tokenizer = vocab_from_list(
        ["go", "[END]", "<unk>", "[START]", "<b>", "STOP"], special=["STOP"], markers="start-end"
    )
    assert tokenizer.special_ids == {1, 2, 3, 5}
    assert tokenizer.encode("go <b> on") == [3, 0, 4, 2, 1]
    with pytest.raises(VocabularyError, match=r"lacks the special token '\[CLS\]'"):
        vocab_from_list(["go"], markers="bert")


def test_lowercasing_reaches_every_entry():
    tokenizer = vocab_from_list(["[PAD]", "the", "e-mail"], lowercase=True)
    assert tokenizer.encode("The E-Mail") == [1, 2]
    assert_same_ids_when_saved(tokenizer, ["The E-Mail"])
    with pytest.raises(VocabularyError, match="'Paris'"):
        vocab_from_list(["the", "Paris"], lowercase=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no tokens"),
        ("[]", "no tokens"),
        ("a\n\nb\n", "line 2 is blank"),
        ("the, ring, fell\n", "only one line"),
        ("a\nb\na\n", "'a' twice"),
        ("the\t101\nring\t205\n", "number beside the token"),
        ("token,id\nthe,101\nring,205\n", "number beside the token"),
        ("1. the\n2. ring\n", "number beside the token"),
        ("the,article\nring,noun\n", "seems to be a table"),
        ("the,\n,\nring,\n", "line 2 is blank"),
        ('["a", "b",]', "not valid JSON"),
        ("['a', 'b']", "not valid JSON"),
        ('["a", 5]', "entry 1, 5, is not text"),
        ('["a", ""]', "entry 1 is empty"),
        ('["\\ud800"]', "surrogate"),
        ('{"a": 1, "a": 2}', "'a' twice"),
        ('{"a": 1, "b": 1}', "same ID"),
        ('{"a": -1}', "ID of 'a'"),
        ('{"a": 1.5}', "ID of 'a'"),
        ('{"a": 99999999999}', "ID of 'a'"),
        ('{"0": "a"}', "ID of '0'"),
        ('{"model": {}}', "tokenizer.json"),
        ('["a",' + "[" * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_list_that_is_unclear_is_refused_with_its_cause(tmp_path, text, words):
    with pytest.raises(VocabularyError, match=f"words.txt: .*{words}"):
        from_file(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("the,\r\nring,\r\n,\r\n", ["the", "ring"]),
        (";the;;\n;ring;;\n", ["the", "ring"]),
        ("the,\nring,\nfell\n", ["the", "ring", "fell"]),
        ('the,\n",",\n"""",\nring,\n', ["the", ",", '"', "ring"]),
        ("the\n,\n;\nring,\n", ["the", ",", ";", "ring,"]),
    ],
)
def test_the_empty_cells_of_a_spreadsheet_are_no_part_of_a_token(text, tokens):
    assert list(parse_token_list(text)) == tokens
