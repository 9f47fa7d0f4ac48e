"""The library's messages name keywords, and the command line shows them as flags."""

import ast
import inspect
import json
import pickle
import re
from pathlib import Path

import pytest

import textembed
from support.cli import run
from textembed.errors import InputError, as_flags, option
from textembed_cli.app import COMMANDS, FLAGS

LIBRARY = Path(textembed.__file__).parent
TREES = {path.relative_to(LIBRARY): ast.parse(path.read_bytes()) for path in LIBRARY.rglob("*.py")}
FLAG = re.compile(r"(?<![^\s(`])--[a-z][a-z-]*|(?<=[ `])-[imov]\b|^-[imov] ")


def options_in(node):
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    return [call for call in calls if getattr(call.func, "id", None) == "option"]


def named_options():
    """The arguments of each call of `option`, as far as they are constants."""
    for call in (call for tree in TREES.values() for call in options_in(tree)):
        if isinstance(call.args[0], ast.Constant):
            yield [ast.literal_eval(each) for each in call.args if isinstance(each, ast.Constant | ast.List)]


def test_no_message_of_the_library_names_a_flag():
    found = []
    for path, tree in TREES.items():
        nodes = list(ast.walk(tree))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        found += [(path, text) for text in texts if isinstance(text, str) and FLAG.search(text)]
    assert len(TREES) > 100
    assert found == []


def test_no_option_is_spelled_on_import():
    for path, tree in TREES.items():
        functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
        assert set(options_in(tree)) == {call for each in functions for call in options_in(each)}, path


def test_every_flag_shown_exists():
    helps = " ".join(run(*command.split(), "--help").ok().out for command in COMMANDS)
    existing = {
        flag for line in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)?)", helps, re.MULTILINE) for flag in line.split(", ")
    }
    with as_flags(FLAGS):
        spellings = {option(*arguments) for arguments in named_options()}
    assert len(spellings) > 40
    assert set(FLAGS.values()) <= spellings
    for spelling in spellings:
        assert set() < set(FLAG.findall(f" {spelling}")) <= existing, spelling


def test_every_keyword_and_call_named_exists():
    public = {name: getattr(textembed, name) for name in textembed.__all__ if callable(getattr(textembed, name))}
    for name, kind in list(public.items()):
        if inspect.isclass(kind):
            public |= {f"{name}.{member}": each for member, each in inspect.getmembers(kind, inspect.isroutine)}
    functions = (each for each in public.values() if inspect.isfunction(getattr(each, "__func__", each)))
    keywords = {keyword for function in functions for keyword in inspect.signature(function).parameters}
    assert {name.partition("(")[0] for name, *_ in named_options()} <= keywords | public.keys()


@pytest.mark.parametrize(
    ("arguments", "keyword", "flag"),
    [
        (["max_len"], "`max_len`", "--max-len"),
        (["truncate", True], "`truncate=True`", "--truncate"),
        (["positions", "rope"], '`positions="rope"`', "--positions rope"),
        (["val", 0], "`val=0`", "--val 0"),
        (["eot", False], "`eot=False`", "--no-eot"),
        (["batch_size", 4], "`batch_size=4`", "--batch 4"),
    ],
)
def test_both_spellings(arguments, keyword, flag):
    with as_flags(FLAGS):
        assert option(*arguments) == flag
    assert option(*arguments) == keyword


@pytest.mark.parametrize("name", ["`field` `truncate=True`.jsonl", "a --field --encoding.jsonl"])
def test_a_nested_message_is_spelled_for_its_reader_and_keeps_the_users_words(tmp_path, name):
    (path := tmp_path / name).write_text(json.dumps({"`on_error`": "a"}) + "\n")
    message = (
        "{0} has no good record, and {1} does not drop a whole file. "
        "{0}:1: no field 'text' among '`on_error`'; choose one with {2}, or pass {3} for the JSON itself"
    )
    with pytest.raises(InputError) as raised:
        list(textembed.Corpus(path, on_error="skip").documents())
    keywords = '`on_error="skip"`', "`field`", '`input_format="text"`'
    assert str(pickle.loads(pickle.dumps(raised.value))) == message.format(path, *keywords)
    shown = run("encode", "-i", path, "--on-error", "skip").err
    assert shown == f"error: {message.format(path, '--on-error skip', '--field', '--input-format text')}\n"


def test_a_vector_files_encoding_has_its_own_flag(tmp_path):
    (path := tmp_path / "a --encoding b.txt").write_bytes(b"the 1 2\ncaf\xe9 3 4\n")
    run("neighbors", "the", "-m", path).fails(1, str(path), "with --model-encoding")
