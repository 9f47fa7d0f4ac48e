"""What holds for every command: help, errors, signals, locales and start-up."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time

import pytest

import textembed
from support.cli import on_terminal, run, spawn, start
from support.vocabularies import options
from textembed_cli import parsing
from textembed_cli.app import COMMANDS

HEAVY = {"numpy", "rich", "regex", "hashlib", "huggingface_hub", "platformdirs", "concurrent", "xopen", "tempfile"}
HEAVY |= {"typer", "pydantic", "inspect"}


def examples(command):
    _, _, section = run(*command.split(), "--help").ok().out.partition("\nExamples:\n")
    return [
        shlex.split(re.sub(r" [<>] .*", "", step), comments=True)[1:]
        for line in section.replace("\\\n", "").splitlines()
        for step in line.strip().split(" | ")
        if step.startswith("textembed ")
    ]


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_every_help_has_examples_that_parse(command, monkeypatch):
    found = examples(command)
    assert any(arguments[: len(command.split())] == command.split() for arguments in found)
    monkeypatch.setattr(parsing.Command, "call", lambda self, values: None)
    for arguments in found:
        run(*arguments).ok()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_list_of_commands_agrees_with_each_help(command):
    assert COMMANDS[command] in " ".join(run(*command.split(), "-h").ok().out.split())
    assert COMMANDS[command] in " ".join(run(*command.split()[:-1]).ok().out.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_none_of_typers_notation(command):
    assert not re.search(r"x[<>]=?\d|\[\]|\{[A-Z]", run(*command.split(), "--help").ok().out)


def test_an_argument_has_its_help():
    assert re.search("WORD +Inside a sentence", run("vocab", "tree", "--help").ok().out)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_fits_80_columns(command):
    """An example stays on one line, so that it can be copied."""
    text = run(*command.split(), "--help").ok().out.partition("\nExamples:\n")[0]
    assert max(map(len, text.splitlines())) <= 80


def test_help_starts_with_the_common_options():
    listed = re.findall(r"^  (-[\w-]+)", run("chunk", "--help").ok().out, re.MULTILINE)
    assert (listed[:4], listed[-1]) == (["--size", "-i", "-v", "-m"], "-h")


def test_version():
    assert run("--version").ok().out == f"textembed {textembed.__version__}\n"


def test_usage_errors_name_the_remedy():
    run("encdoe").fails(2, "'encode'")
    run("encode", "--thread", "2").fails(2, "--threads", "textembed encode --help")
    run("chunk", "text").fails(2, "--size")
    run("vocab", "shwo").fails(2, "'show'")


def test_errors_show_escape_sequences_and_markup_literally():
    shown = on_terminal("encode", "-i", "[red]\x1b[2J[/]")
    assert shown.status == 1
    assert r"[red]\x1b[2J[/]" in shown.screen
    assert "\x1b[2J" not in shown.out


def test_an_unexpected_error_is_no_traceback(monkeypatch):
    monkeypatch.setattr(textembed.Tokenizer, "load", lambda *_, **__: 1 / 0)
    result = run("encode", "a", env={"TEXTEMBED_TRACEBACK": ""})
    assert (result.status, len(result.err.splitlines())) == (1, 2)
    assert "ZeroDivisionError" in result.err


@pytest.mark.parametrize("text", ["-5", "-5 degrees", "- an item", "-.5", "---", "-- a dash"])
def test_an_argument_that_only_looks_like_an_option_is_text(text):
    expected = run("encode", "--text", text, *options("gpt2")).ok().out
    assert run("encode", text, *options("gpt2")).ok().out == expected
    assert (
        run("encode", *options("gpt2"), "a", text, "--no-template", "--", "-x").ok().out.split("\n")[1] == expected[:-1]
    )


def test_a_negative_option_value_stays_with_its_option():
    run("encode", "a", "--max-len", "-5").fails(2, "--max-len")
    run("encode", "-5", "--max-len").fails(2, "--max-len")


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "long.txt").write_text("the ring fell\n" * 200_000)
    with start("encode", "-i", tmp_path / "long.txt", "--lines") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "wb") as full:
        spawn("encode", "a", stdout=full).fails(1, "No space left")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_partial_file_and_spares_the_earlier_one(tmp_path, number):
    run("encode", "earlier", "-o", tmp_path / "ids.npy").ok()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    # A test runner in the background may have SIGINT ignored.
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start("encode", "--lines", "-o", tmp_path / "ids.npy", "--force", **restore) as process:
        process.stdin.write(b"the ring fell\n" * 400_000)
        process.stdin.flush()
        while len(list(tmp_path.iterdir())) == len(before):
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert process.stderr.read() == b"error: interrupted\n"
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_one_ctrl_d_ends_typed_input():
    keyboard, terminal = pytest.importorskip("pty").openpty()
    os.write(keyboard, b"the ring fell\n\x04")
    with start("encode", stdin=terminal) as process:
        try:
            out, err = process.communicate(timeout=60)
        finally:
            os.close(keyboard)
            os.close(terminal)
    assert out == run("encode", "the ring fell\n").ok().data
    assert b"Ctrl-D" in err


def test_text_is_utf8_under_an_ascii_locale():
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    ids = spawn("encode", "café 東京", env=ascii_only).ok().out
    assert ids == run("encode", "café 東京").out
    assert "café 東京" in spawn("decode", ids, "--format", "table", env=ascii_only).ok().out


def imported_by(*arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], input="1 2", capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


@pytest.mark.parametrize("command", ["encode", "decode", "count"])
def test_a_piped_one_liner_imports_nothing_heavy(command):
    arguments = [command, *options("gpt2")]
    run(*arguments, stdin="1 2").ok()
    ours = imported_by("-m", "textembed_cli", *arguments) - imported_by("-c", "")
    assert "textembed.tokenizer" in ours
    assert not {name.partition(".")[0] for name in ours} & HEAVY
    assert not ours & {"textembed.spec", "dataclasses", "textembed.engine.compiler"}
    assert not [name for name in ours if name.startswith("textembed_cli.commands.") and not name.endswith(command)]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("en", ["encode"]), ("vocab s", ["show", "search", "stats"]), ("chunk --ov", ["--overlap"])],
)
def test_shell_completion(typed, expected):
    words = {"COMP_WORDS": f"textembed {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert run(env={"_TEXTEMBED_COMPLETE": "complete_bash", **words}).ok().out.split() == expected
