"""Reading a command line. Typer's parser, given the same declarations, is the reference."""

import random
from pathlib import Path

import pytest

from support.cli import run
from textembed.errors import UsageError
from textembed_cli.app import COMMANDS
from textembed_cli.helping import ParserError, typer_command
from textembed_cli.parsing import REQUIRED, Command, is_group, load

RUNNABLE = [name for name in COMMANDS if not is_group(name, COMMANDS)]
WORDS = ["a", "two words", "", "-", "x=y", "東京", "7", "\udcff"]
VALUES = {
    str: [*WORDS, "-5", "--force", "--", "-h"],
    Path: ["a", "a/b.npy", "-", "~/x"],
    int: ["0", "1", "+7", "300", "1_000"],
    float: ["0", "1e-3", "2.5", "-1"],
}
MISTAKES = [["--nope"], ["-z"], ["--force=1"], ["--format", "xml"], ["--threads", "1.5"], ["--threads=-1"]]


def spelling(parameter, rng):
    if not parameter.option.names:
        return rng.choices(WORDS, k=rng.randint(1, 2))
    name = rng.choice(parameter.option.names)
    if parameter.kind is bool:
        return [name]
    value = rng.choice(parameter.choices or VALUES[parameter.kind])
    joined = f"{name}={value}" if name.startswith("--") else name + value
    return [joined] if joined != name and rng.random() < 0.3 else [name, value]


def command_line(command, rng):
    chosen = [each for each in command.parameters if rng.random() < (0.9 if each.default is REQUIRED else 0.2)]
    parts = [spelling(each, rng) for each in chosen + [each for each in chosen if each.is_list]]
    parts += rng.sample(MISTAKES, rng.random() < 0.1)
    rng.shuffle(parts)
    ending = rng.choice([[]] * 8 + [["--", "--force"], ["--pattern"]])
    return [argument for part in parts for argument in part] + ending


@pytest.mark.parametrize("name", RUNNABLE)
def test_it_reads_what_typer_reads_and_refuses_what_typer_refuses(name):
    command, rng = Command(load(name)), random.Random(name)
    reference = typer_command(name, command)
    accepted = 0
    for _ in range(200):
        arguments = command_line(command, rng)
        try:
            expected = reference.main(list(arguments), name, standalone_mode=False)
        except ParserError:
            with pytest.raises(UsageError):
                command.read(arguments)
            continue
        try:
            assert command.read(arguments) == expected, arguments
            accepted += 1
        except UsageError as error:
            # Typer keeps the last of two values.
            assert "give it once" in str(error), arguments
    assert 20 < accepted < 200


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("encode a --max-len 1.5", ["--max-len", "'1.5' is not a whole number"]),
        ("encode a --max-len 0", ["--max-len", "0 is less than 1"]),
        ("embed a --rope-base x", ["--rope-base", "'x' is not a number"]),
        ("encode a --pad-side up", ["--pad-side", "'left', 'right'"]),
        ("encode a --pad=1", ["--pad", "does not take a value"]),
        ("encode a -v", ["-v", "requires an argument"]),
        ("encode -hello", ["No such option: -hello"]),
        ("vocab tree a b", ["extra", "(b)", "textembed vocab tree --help"]),
        ("vocab tree", ["Missing argument 'WORD'"]),
        ("convert a -o b", ["--to", "tiktoken"]),
    ],
)
def test_a_mistake_is_named(line, words):
    run(*line.split()).fails(2, *words)


@pytest.mark.parametrize("line", ["encode -5 -h", "encode --max-len x --help", "-- encode -h"])
def test_help_comes_before_any_check_of_the_values(line):
    assert run(*line.split()).ok().out == run("encode", "--help").out


def test_an_options_value_is_never_a_call_for_help():
    assert run("encode", "--text", "--help").ok().out == run("encode", stdin="--help").out
