import json

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

from support.cli import run
from support.models import WORDS, word_tokenizer
from support.static_models import TABLE, means, write_model2vec
from textembed import Chunker, Corpus, Model, compare_texts, search

MODEL = Model(word_tokenizer(), TABLE)
texts = st.lists(st.lists(st.sampled_from([*WORDS[2:], "dragon"]), max_size=12).map(" ".join), min_size=1, max_size=30)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("model")


def cosines(first, second):
    return means(first, normalize=True) @ means(second, normalize=True).T


@given(texts, st.integers(1, 12), st.integers(4, 200), st.sampled_from([None, 1, 4]))
def test_search_is_brute_force(documents, k, block_size, size):
    hits = search(MODEL, "a ring", Corpus.from_texts(documents, block_size=block_size), k, size=size)
    split = (
        (lambda text: [chunk.text for chunk in Chunker(MODEL.tokenizer, size).split(text)]) if size else lambda t: [t]
    )
    ranked = [(number, part) for number, text in enumerate(documents) for part in split(text)]
    scores = cosines([text for _, text in ranked], ["a ring"])[:, 0] if ranked else np.empty(0)
    assert_allclose([hit.score for hit in hits], np.sort(scores)[::-1][:k], atol=1e-5)
    for hit in hits:
        assert hit.score == pytest.approx(scores[ranked.index((hit.document, hit.text))], abs=1e-5)


def test_of_equal_texts_the_earliest_come_first():
    documents = ["bell", "the cat sat", "", "dragon"] * 5000
    hits = search(MODEL, "the cat sat", Corpus.from_texts(documents, block_size=999), 300)
    assert [hit.document for hit in hits] == list(range(1, 1200, 4))


def test_a_folder_is_searched_by_document_or_by_chunk(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.txt").write_text("the cat sat\n\na bell fell\n")
    (tmp_path / "docs/b.txt").write_text("the ring")
    command = "search", "a bell fell", "-i", "docs", "-m", "model"
    found = {hit["source"]: hit for hit in run(*command).jsonl()}
    score = pytest.approx(cosines(["the ring"], ["a bell fell"]).item(), abs=1e-5)
    assert found["docs/b.txt"] == {"score": score, "source": "docs/b.txt", "line": 1, "text": "the ring", "document": 1}
    [best] = run(*command, "--size", 3, "-k", 1).jsonl()
    assert (best["source"], best["line"], best["text"].strip()) == ("docs/a.txt", 3, "a bell fell")
    assert "docs/a.txt:3" in run(*command, "--size", 3, "--format", "table").ok().out


@pytest.mark.parametrize("chunks", [(), ("--size", 9)])
def test_records_keep_their_place_and_their_fields(tmp_path, chunks):
    (tmp_path / "in.jsonl").write_text('{"text": "cat"}\n{oops\n' + json.dumps({"text": "ring", "score": 5, "id": "x"}))
    options = "-i", "in.jsonl", "--on-error", "skip", "--keep", "score", "--keep", "id", *chunks
    result = run("search", "ring", "-m", "model", *options)
    own = {"score": 1, "source": "in.jsonl", "line": 3, "text": "ring", "document": 2}
    assert result.jsonl()[0] == own | {"record_score": 5, "id": "x"}
    assert "skipped 1 bad record" in result.err


def test_search_says_when_a_model_read_only_the_start(tmp_path):
    command = "search", "bell", "-m", write_model2vec(tmp_path / "static", max_length=2)
    result = run(*command, stdin="a cat sat bell")
    assert result.jsonl()[0]["text"] == "a cat sat bell"
    assert "only the start of 1 document; --size" in result.err


@given(texts)
def test_similarity_is_brute_force(documents):
    assert_allclose(compare_texts(MODEL, documents).cosines, cosines(documents, documents), atol=1e-5, equal_nan=False)


def test_the_similarity_command(tmp_path):
    given = ["the ring", "a bell $x$", "dragon"]
    command, expected = ("similarity", *given, "-m", "model"), cosines(given, given)
    result = run(*command, "--plot", "cosines.svg").ok()
    assert_allclose(np.loadtxt(result.out.splitlines()), expected, atol=1e-5)
    assert "'dragon' are 0" in result.err
    assert f"{expected[0, 1]:.2f}" in (tmp_path / "cosines.svg").read_text()
    assert [record["text"] for record in run(*command, "--format", "json").json()] == given
    assert "the ring" in run(*command, "--format", "table").ok().out
    assert run("similarity", "--lines", "-m", "model", stdin="\n".join(given)).ok().out == result.out


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("similarity a cat", 2, "-m"),
        ("search a", 2, "-m"),
        ("search a -m ./nothing", 1, "no model file or folder"),
        ("similarity a -m model", 2, "two texts"),
        ("similarity -m model", 2, "--lines"),
        ("search dragon -m model", 1, "no token that model knows"),
        ("search a cat -m model", 2, "quotes"),
        ("search a -m model --overlap 2", 2, "--size"),
    ],
)
def test_mistakes(command, status, words):
    run(*command.split(), stdin="the cat\nsat").fails(status, words)
