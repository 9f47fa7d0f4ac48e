"""What is typed is never ignored, and what is printed is never cut short, invalid or obeyed by a terminal."""

import json
import random
import re

import numpy as np
import pytest
from rich.cells import cell_len
from rich.console import Console

from support.cli import on_terminal, run
from support.models import word_model
from support.vocabularies import JSON_FAMILIES, load, options
from textembed_cli.views import screen

HIDDEN = "a\x7f\x9b2J\u202e\u2066\u2028\U000e0041 é東"


@pytest.mark.parametrize(
    "command",
    [
        "encode --field prompt --field completion",
        "encode --field=prompt --field completion",
        "encode -vgpt2 --vocab other",
        "encode a -o a.npy --output b.npy",
        "count --max 5 -5 --max 9",
        "pack a --val 0.1 --val 0.2",
        "vocab show --format json --format plain",
    ],
)
def test_an_option_that_takes_one_value_refuses_two(tmp_path, command):
    run(*command.split(), cwd=tmp_path).fails(2, "give it once")


def test_what_only_looks_like_a_second_value_is_accepted():
    result = run("encode", "--text", "--format", "--text", "-v", "--format", "plain", "--format=plain").ok()
    assert result.out == run("encode", "--", "--format", "-v").ok().out


def words_of(shown):
    return set(re.split(r"[\s│]+", shown))


@pytest.mark.parametrize("seed", range(40))
def test_a_table_of_any_size_keeps_its_numbers_whole(seed):
    chance = random.Random(seed)
    width, count = chance.randint(40, 100), chance.randint(1, 12)
    numbers = [[chance.randrange(10 ** chance.randint(1, 12)) for _ in range(count + 1)] for _ in range(3)]
    rows = [(f"row with {row[0]:,} things in it", *row[1:]) for row in numbers]
    shown = screen.table(["Name", *map(str, range(count))], rows)
    lines = ["".join(part.text for part in line) for line in Console(width=width).render_lines(shown)]
    assert {f"{number:,}" for row in numbers for number in row} <= words_of("\n".join(lines))


@pytest.mark.parametrize("columns", [12, 30, 50, 80])
def test_a_comparison_of_many_vocabularies_keeps_its_numbers_whole(tmp_path, columns):
    for name in "a.txt", "b.txt":
        (tmp_path / name).write_text("1 2 3 4 5 6 7 8 " * 70_000)
    arguments = "vocab", "compare", "-i", tmp_path, *(word for family in JSON_FAMILIES for word in options(family))
    data = run(*arguments, "--format", "json").json()
    shown = run(*arguments, "--format", "table", env={"COLUMNS": str(columns)}).ok().out
    assert {f"{number:,}" for number in data["total"] + data["files"][0]["tokens"]} <= words_of(shown)
    assert columns < 50 or max(map(cell_len, shown.splitlines())) <= columns


@pytest.mark.parametrize("format", ["json", "jsonl"])
@pytest.mark.parametrize("command", ["embed a --positions none", "embed a --pool mean", "vocab show --ids all"])
def test_json_has_null_for_what_is_not_finite(tmp_path, command, format):
    word_model({"a": [np.nan, np.inf, -np.inf, 1.5]}).save(tmp_path / "m")
    out = run(*command.split(), "-m", tmp_path / "m", "--format", format).ok().out
    json.loads(out, parse_constant=pytest.fail)
    assert "[null,null,null,1.5]" in out.replace(" ", "")


@pytest.mark.parametrize("command", ["count", "chunk --size 99", "decode"])
def test_json_on_a_terminal_is_escaped_and_means_the_same(command):
    given = load("gpt2").encode(HIDDEN) if command == "decode" else [HIDDEN]
    arguments = *command.split(), *given, *options("gpt2"), "--format", "jsonl"
    shown = on_terminal(*arguments).ok().out.strip()
    assert shown.isprintable() and "é東" in shown
    assert json.loads(shown) == run(*arguments).json()


def test_a_files_name_cannot_forge_a_line(tmp_path):
    path = tmp_path / "a\nforged\u202e.jsonl"
    path.write_text('{"text": "a"}\n{\n')
    for result in (
        run("encode", "-i", path),
        run("encode", "-i", path, "--on-error", "skip"),
        run("build-vocab", "--preset", "calculator", "-o", f"{path}.1"),
        run("build-vocab", "--preset", "calculator", "-o", f"{path}.2", "--format", "table", env={"COLUMNS": "300"}),
    ):
        assert r"a\nforged\u202e" in result.out + result.err
        assert "\nforged" not in result.out + result.err
