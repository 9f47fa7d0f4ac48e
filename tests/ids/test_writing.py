import json
from array import array

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from support.corpora import files_in
from support.vocabularies import load, reference
from textembed import Corpus, IdFile, Tokenizer, print_ids, print_texts, write_ids
from textembed.errors import InputError, OutputError, UsageError
from textembed.ids import padding
from textembed.ids._text import print_documents

TEXTS = st.lists(
    st.lists(st.sampled_from(["the", " ring", " fell", "   ", "\n"]), max_size=15).map("".join), max_size=5
)


def expected_ids(texts, template, max_len):
    ids = reference("bert").encode(texts, template=template)
    return [row if len(row) <= max_len else row[: max_len - template] + row[len(row) - template :] for row in ids]


@settings(max_examples=60)
@given(texts=TEXTS, size=st.integers(1, 30), template=st.booleans(), max_len=st.integers(3, 20), pad=st.booleans())
def test_files_and_text_hold_the_same_ids_for_any_block_size(tmp_path_factory, texts, size, template, max_len, pad):
    tokenizer, path = load("bert"), tmp_path_factory.mktemp("ids") / "ids.npy"
    corpus = Corpus.from_texts(texts, block_size=size)
    options = {"template": template, "max_len": max_len, "truncate": True, "pad": pad}
    rows = printed = expected_ids(texts, template, max_len)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(padding, "CELLS", size)
        counts = write_ids(tokenizer, corpus, path, **options)
        shown = {style: bytearray() for style in ("plain", "jsonl", "json")}
        for style, text in shown.items():
            print_ids(tokenizer, corpus, text.extend, style=style, **options)
    if pad:
        width = max(map(len, rows), default=0)
        printed = [row + [tokenizer.pad_id] * (width - len(row)) for row in rows]
        assert np.load(path).tolist() == printed
        assert np.load(path.with_name("ids.mask.npy")).tolist() == [
            [at < len(row) for at in range(width)] for row in rows
        ]
    else:
        assert np.load(path).tolist() == [id for row in rows for id in row]
        assert np.load(path.with_name("ids.offsets.npy")).tolist() == np.cumsum([0, *map(len, rows)]).tolist()
    assert [ids.tolist() for ids in IdFile.open(path, tokenizer).documents()] == rows
    assert counts.truncated == sum(len(row) > max_len for row in expected_ids(texts, template, 999))
    assert shown["plain"].decode() == "".join(" ".join(map(str, row)) + "\n" for row in printed)
    assert shown["jsonl"].decode() == "".join(json.dumps(row) + "\n" for row in printed)
    assert json.loads(shown["json"]) == printed


def test_numbers_of_every_length_are_printed():
    numbers = [0, 2**32 - 1, *(10**power + step for power in range(1, 10) for step in (-1, 0, 1))]
    text = print_documents(array("I", numbers), array("q", [len(numbers)]), b" ", b"\n")
    assert bytes(text).decode() == " ".join(map(str, numbers)) + "\n"


@pytest.mark.parametrize("block_size", [4, 1000])
def test_a_document_over_the_limit_leaves_earlier_files_as_they_were(tmp_path, block_size):
    (tmp_path / "a.txt").write_text("the\n" + "the ring " * 20)
    write_ids(load("gpt2"), tmp_path / "a.txt", tmp_path / "ids.npy")
    before, corpus = files_in(tmp_path), Corpus(tmp_path / "a.txt", lines=True, block_size=block_size)
    with pytest.raises(InputError, match=r"a\.txt:2 has .* more than `max_len=9`"):
        write_ids(load("gpt2"), corpus, tmp_path / "ids.npy", max_len=9, force=True)
    assert files_in(tmp_path) == before


def test_replacing_removes_the_files_that_no_longer_belong(tmp_path):
    corpus = Corpus.from_texts(["the ring", "fell"])
    write_ids(load("bert"), corpus, tmp_path / "ids.npy", pad=True)
    with pytest.raises(OutputError, match="force=True"):
        write_ids(load("bert"), corpus, tmp_path / "ids.npy")
    write_ids(load("bert"), corpus, tmp_path / "ids.npy", force=True)
    assert sorted(files_in(tmp_path)) == ["ids.meta.json", "ids.npy", "ids.offsets.npy"]


@pytest.mark.parametrize(
    "options", [{"truncate": True}, {"max_len": 2}, {"pad_id": 0}, {"pad": True, "pad_id": 10**6}], ids=str
)
def test_options_that_make_no_sense(tmp_path, options):
    with pytest.raises(UsageError):
        write_ids(load("bert"), Corpus.from_texts(["a"]), tmp_path / "ids.npy", **options)


@pytest.mark.parametrize("printer", [print_ids, print_texts])
def test_an_unknown_style_is_refused(printer):
    with pytest.raises(UsageError, match="plain, jsonl, json"):
        printer(Tokenizer.load("built-in"), [], print, style="csv")
