import json

import pytest

from support.cli import run
from textembed import Tokenizer, compare_counts, measure_usage

# The long one is spread over several blocks.
FILES = {"a.txt": "the ring fell", "b.txt": "", "c.txt": "кольцо упало " * 60_000, "d.txt": "戒指"}
TOKENIZER = Tokenizer.load("built-in")
EXPECTED = [(name, len(text.encode()), len(TOKENIZER.encode(text))) for name, text in FILES.items()]
RATIOS = [size / tokens if tokens else None for _, size, tokens in EXPECTED]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_bytes(text.encode())


def test_each_file_has_its_own_bytes_per_token():
    for measured in measure_usage(TOKENIZER, list(FILES)), *compare_counts([TOKENIZER], list(FILES)):
        assert measured.by_file == EXPECTED
        assert [fit.bytes_per_token for fit in measured.by_file] == RATIOS
        assert measured.bytes_per_token == sum(row[1] for row in EXPECTED) / sum(row[2] for row in EXPECTED)


def test_the_bytes_are_those_of_the_text_and_not_of_the_file(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "戒指", "id": 1}) + "\n")
    assert measure_usage(TOKENIZER, "a.jsonl").by_file[0].bytes == 6


def test_the_commands_give_them():
    stats = ["vocab", "stats", *FILES, "-v", "built-in"]
    compare = ["vocab", "compare", *(f"-i{name}" for name in FILES), "-v", "built-in", "-v", "built-in"]
    assert [file["bytes_per_token"] for file in run(*stats, "--format", "json").json()["files"]] == RATIOS
    assert [file["bytes_per_token"][1] for file in run(*compare, "--format", "json").json()["files"]] == RATIOS
    assert f"file\ta.txt\t13\t{EXPECTED[0][2]}\t{RATIOS[0]:.6g}\n" in run(*stats).ok().out
    assert f"bytes_per_token\ta.txt\t{RATIOS[0]:.6g}\t{RATIOS[0]:.6g}\n" in run(*compare).ok().out
    for command in stats, compare:
        assert f"{RATIOS[2]:.3f}" in run(*command, "--format", "table").ok().out
