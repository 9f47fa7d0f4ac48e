import gzip
import json

import numpy as np
import pytest

from support.cli import on_terminal, run, spawn
from support.saved import SAMPLES
from textembed import Model, Tokenizer, train_bpe

STORIES = SAMPLES / "stories"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved_tokens(path="vocab.json"):
    with open(path, encoding="utf-8") as file:
        return list(json.load(file)["model"]["vocab"])


def test_build_vocab_takes_its_options():
    options = ["--lowercase", "--min-count", 2, "--special", "[MASK]", "--markers", "bert", "--max-size", 7]
    result = run("build-vocab", "-", *options, stdin="B b b a A c c d").ok()
    assert saved_tokens() == ["[PAD]", "[UNK]", "[MASK]", "[CLS]", "[SEP]", "b", "a"]
    assert (result.out, result.err) == ("", "Saved 7 tokens to vocab.json\n")


@pytest.mark.parametrize(
    "command",
    [
        ["build-vocab", "--level", "unigram", "--max-size", 500],
        ["build-vocab", "--level", "wordpiece", "--max-size", 500],
        ["train-bpe", "--vocab-size", 500],
    ],
)
def test_the_trainers_share_their_options(command):
    run(*command, STORIES, "--normalize", "nfkc", "--max-token-bytes", 3, "--reserve", 2, "-o", "saved/").ok()
    tokenizer = Tokenizer.load("saved")
    assert tokenizer.size == 500
    assert tokenizer.encode("ﬁ") == tokenizer.encode("fi")
    assert len(tokenizer.encode("king")) > 1
    assert len(tokenizer.encode("<|reserved_1|>", allow_special=True)) == 1


@pytest.mark.parametrize("option", [["--level", "unigram"], ["--normalize", "nfc"], ["--reserve", 1]])
def test_a_list_takes_no_option_of_training(tmp_path, option):
    (tmp_path / "words.txt").write_text("the\ncat\n")
    assert f"{option[0]} " in run("build-vocab", "--from-list", "words.txt", *option).err
    assert not (tmp_path / "vocab.json").exists()


def test_build_vocab_says_when_the_corpus_is_too_small():
    result = run("build-vocab", "-", "--level", "char", "--max-size", 50, "--format", "json", stdin="ba")
    assert result.json() == {"path": "vocab.json", "size": 2}
    assert "too small for 50 tokens" in result.err


def test_the_preset_and_a_list(tmp_path):
    run("build-vocab", "--preset", "calculator").ok()
    assert Tokenizer.load().encode("two plus three") == [1, 5, 31, 6, 2]
    (tmp_path / "words.txt").write_bytes("the\r\ncafé\r\n".encode("cp1252"))
    run("build-vocab", "--from-list", "words.txt", "--encoding", "cp1252", "-o", "list.json").ok()
    assert saved_tokens("list.json") == ["the", "café"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["build-vocab"], "one source"),
        (["build-vocab", STORIES, "--preset", "calculator"], "one source"),
        (["build-vocab", "--preset", "calculator", "--markers", "bert"], "--markers does not go with --preset"),
        (["build-vocab", "--from-list", "words.txt", "--min-count", 2], "--min-count does not go with --from-list"),
        (["build-vocab", "--from-list", "words.txt", "--field", "word"], "--field"),
        (["train-bpe", STORIES], "--vocab-size"),
        (["train-bpe", STORIES, "--vocab-size", 100], "at least 256"),
        (["train-bpe", STORIES, "--vocab-size", 400, "-m", "model"], "-o DIR"),
    ],
)
def test_options_that_do_not_fit(tmp_path, arguments, words):
    run(*arguments).fails(2, words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", [["build-vocab"], ["train-bpe", "--vocab-size", 258]])
def test_the_output_is_neither_replaced_nor_read_unasked(tmp_path, command):
    (tmp_path / "text.txt").write_text("the ring fell")
    run(*command, ".").ok()
    first = (tmp_path / "vocab.json").read_bytes()
    run(*command, ".").fails(1, "--force")
    run(*command, ".", "--force").ok()
    assert (tmp_path / "vocab.json").read_bytes() == first

    (tmp_path / "more.jsonl.gz").write_bytes(gzip.compress(b'{"text": "a"}\n{"text": \n'))
    run(*command, ".", "--force").fails(1, "more.jsonl.gz:2")
    assert (tmp_path / "vocab.json").read_bytes() == first
    assert "skipped 1 bad record" in run(*command, ".", "--force", "--on-error", "skip").ok().err


def test_train_bpe_says_when_the_corpus_is_too_small():
    result = run("train-bpe", "-", "--vocab-size", 1000, "--min-count", 2, stdin="aab aa").ok()
    assert "warning: the corpus is too small for 1,000 tokens, and gives 257" in result.err
    assert saved_tokens()[-1] == "aa"


def test_train_bpe_starts_without_numpy():
    result = spawn("train-bpe", STORIES, "--vocab-size", 300, env={"PYTHONPROFILEIMPORTTIME": "1"}).ok()
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "textembed.training.bpe.merges" in imported
    assert not imported & {"numpy", "rich", "regex"}


def test_train_bpe_continues_a_vocabulary_and_a_model():
    base = train_bpe(SAMPLES / "code", vocab_size=300)
    base.save("base.json")
    Model(base, np.ones((300, 4))).save("model")
    run("train-bpe", STORIES, "--from", "base.json", "--vocab-size", 400).ok()
    assert saved_tokens()[:300] == saved_tokens("base.json")
    run("train-bpe", STORIES, "-m", "model", "--vocab-size", 400, "-o", "grown").ok()
    assert saved_tokens("grown/vocab.json") == saved_tokens()
    assert np.array_equal(Model.load("grown").table, np.ones((400, 4)))
    run("train-bpe", STORIES, "--from", "vocab.json", "-m", "model", "--vocab-size", 500, "-o", "no").fails(
        1, "vocabulary"
    )


def test_a_terminal_shows_the_tokens_as_text():
    shown = on_terminal("build-vocab", STORIES, "--special", "[red]\x1b[2J").ok()
    assert "[red]" in shown.screen
    assert "\x1b[2J" not in shown.out
    assert "Saved" in shown.screen
    assert max(map(len, shown.screen.splitlines())) <= 80


@pytest.mark.parametrize("command", [["build-vocab"], ["train-bpe", "--vocab-size", 300]])
def test_an_output_that_is_a_folder_is_refused_before_the_corpus_is_read(tmp_path, command):
    (tmp_path / "empty").mkdir()
    run(*command, "missing.txt", "-o", "empty").fails(1, "it is a folder")


@pytest.mark.parametrize("command", ["build-vocab -", "decode 5", "pack - -v built-in"])
@pytest.mark.parametrize("name", ["-", "~/out.json"])
def test_an_output_named_like_a_stream_or_the_home_folder_is_refused(tmp_path, monkeypatch, command, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    run(*command.split(), f"--output={name}", "--force", stdin="a b").fails(2, name)
    assert list(tmp_path.iterdir()) == []


def test_a_list_is_neither_a_dash_nor_lines_out_of_a_program(tmp_path):
    run("build-vocab", "--from-list", "-").fails(2, "/dev/stdin")
    (tmp_path / "words.txt").write_text('    "the",\n    "ring"\n')
    run("build-vocab", "--from-list", "words.txt").fails(1, "quotation marks")
