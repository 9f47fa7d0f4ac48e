import json
from collections import Counter

import pytest
from hypothesis import given, strategies as st

from docs import plain_bpe
from support.cli import on_terminal, run
from textembed import Corpus, Tokenizer, calculator_vocab, merge_steps, train_bpe
from textembed.errors import InputError, VocabularyError

TEXTS = st.lists(st.sampled_from([*"aaab  é猫\n1.", "'s", "ring", "aaaaa"]), min_size=1, max_size=30).map("".join)
LOW = ["train-bpe", "--text", "low lower lowest"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore:the corpus is too small")
@given(st.lists(TEXTS, min_size=1, max_size=4), st.integers(1, 30))
def test_the_steps_are_those_of_plain_python(texts, most):
    steps = merge_steps(train_bpe(Corpus.from_texts(texts), merges=most), texts)
    assert [(step.left, step.right) for step in steps] == plain_bpe.train(texts, most)
    pieces = [piece for text in texts for piece in plain_bpe.split(text)]
    for rank, step in enumerate(steps):
        pair = step.left, step.right
        assert (step.rank, step.id, step.count) == (rank, 256 + rank, plain_bpe.count(Counter(pieces))[pair])
        assert step.before == [token for piece in pieces for token in piece]
        pieces = [plain_bpe.merge(piece, pair) for piece in pieces]
        assert step.after == [token for piece in pieces for token in piece]


def test_piped_steps_save_nothing(tmp_path):
    assert run(*LOW, "--merges", 3, "--steps").ok().out == "0\tl\to\t3\n1\tlo\tw\t3\n2\t \tlow\t2\n"
    assert not list(tmp_path.iterdir())


def test_steps_from_a_pipe_go_on_from_a_vocabulary():
    run(*LOW, "--merges", 2, "--special", "<s>", "-o", "low.json").ok()
    more = ["--from", "low.json", "--merges", 1, "--steps", "--format", "json", "-o", "more.json"]
    shown = run("train-bpe", "-", *more, stdin="slow slow").ok().out
    assert json.loads(shown) == [{"rank": 2, "left": "s", "right": "low", "count": 2, "id": 259}]
    assert Tokenizer.load("more.json").encode("slow") == [259]


def test_a_sentence_fits_80_columns(tmp_path):
    sentence = "The quick brown fox jumps over the lazy dog, and then over the naïve 猫."
    shown = on_terminal("train-bpe", "--text", sentence, "--merges", 30, "--steps", env={"NO_COLOR": "1"}, cwd=tmp_path)
    lines = shown.ok().screen.splitlines()
    assert max(map(len, lines)) <= 80
    assert any(all(part in line for part in ("h + e", " 4 ", "256", "T he ␣ q u i c k")) for line in lines)


def test_what_is_refused():
    run(*LOW).fails(2, "--vocab-size", "--merges")
    run(*LOW, "--merges", 1, "--vocab-size", 300).fails(2, "one size")
    run(*LOW, "-", "--merges", 1).fails(2, "one corpus")
    run(*LOW, "--merges", 1, "--steps", "--superword").fails(2, "--superword")
    assert "too small for --merges 99, and gives 7" in run(*LOW, "--merges", 99, "--steps").ok().err
    with pytest.raises(VocabularyError, match="byte-level"):
        merge_steps(calculator_vocab(), "one")
    with pytest.raises(InputError, match="1 MiB"):
        merge_steps(Tokenizer.load("built-in"), ["ring " * 150_000] * 2)
