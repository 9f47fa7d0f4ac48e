"""The references describe the options and names that exist: all of them, and no others."""

import functools
import inspect
import re

import pytest

import textembed
from support import manual
from support.cli import run
from textembed_cli.app import COMMANDS

OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
SHARED_SECTIONS = "Commands", "Rules for every command", "Vocabularies", "Models", "Giving text", "Reading a corpus"
API = manual.FENCE.sub("", manual.read("docs/api.md"))


def quoted(text):
    return re.findall(r"`([^`]+)`", manual.FENCE.sub("", text))


def section(title):
    """A section of the command reference, with those under it; of the page itself, only the introduction."""
    page = manual.read("docs/commands.md")
    if title == "Commands":
        return page.partition("\n## ")[0]
    return re.search(rf"^(##+) {title}\n.*?(?=^(\1|##) |\Z)", page, re.MULTILINE | re.DOTALL)[0]


def documented(*titles):
    return {option for title in titles for code in quoted(section(title)) for option in OPTION.findall(code)}


@functools.cache
def options(command):
    listed = re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)", run(*command.split(), "--help").ok().out, re.MULTILINE)
    return set(OPTION.findall(" ".join(listed)))


@pytest.mark.parametrize("command", COMMANDS)
def test_each_option_is_documented(command):
    assert "--help" in options(command)
    assert not options(command) - documented(command, *SHARED_SECTIONS)


@pytest.mark.parametrize("command", [command for command in COMMANDS if command != "vocab"])
def test_a_commands_section_names_only_its_options(command):
    assert not documented(command) - options(command)


def test_each_shared_option_exists():
    assert not documented(*SHARED_SECTIONS) - set().union(*map(options, ["", *COMMANDS]))


def test_each_public_name_is_documented():
    assert not set(textembed.__all__) - set(re.findall(r"\w+", " ".join(quoted(API))))


def test_each_parameter_of_a_public_function_is_documented():
    words = set(re.findall(r"\w+", " ".join(quoted(API))))
    public = [getattr(textembed, name) for name in textembed.__all__]
    named = {
        (function.__name__, parameter.name)
        for function in filter(inspect.isfunction, public)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind != parameter.VAR_KEYWORD
    }
    assert not {(function, name) for function, name in named if name not in words}


def signatures():
    calls = (re.fullmatch(r"((\w+)(?:\.\w+)?)(\([^.]*(?:\.\d[^.]*)?\))", code) for code in quoted(API))
    return [pytest.param(call[1], call[3], id=call[1]) for call in calls if call and call[2] in textembed.__all__]


@pytest.mark.parametrize(("name", "parameters"), signatures())
def test_a_signature_is_the_real_one(name, parameters):
    names = {}
    exec(f"def shown{parameters}: ...", names)
    shown = inspect.signature(names["shown"]).parameters
    real = inspect.signature(functools.reduce(getattr, name.split("."), textembed)).parameters
    wanted = [p for p in real.values() if p.name in shown or (p.default is p.empty and p.kind != p.VAR_KEYWORD)]
    assert list(shown.values()) == [p.replace(annotation=p.empty) for p in wanted if p.name != "self"]
