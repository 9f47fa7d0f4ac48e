"""From a command line to a call. Only the command that runs is imported."""

import importlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from textembed.errors import UsageError
from textembed_cli.options import Option
from textembed_cli.options.shared import OptionGroup

PROGRAM = "textembed"
HELP_NAMES = ["-h", "--help"]
REQUIRED: Any = object()


def call_command(name: str, arguments: Sequence[str]) -> bool:
    """False if the arguments ask for help instead."""
    command = Command(load(name))
    try:
        values = command.read(arguments)
    except UsageError as error:
        error.add_note(f"See '{PROGRAM} {name} --help'.")
        raise
    if values is not None:
        command.call(values)
    return values is not None


def split_command(names: Collection[str], arguments: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """The name of a command that can run, such as `vocab show` but not `vocab`, and the arguments after it."""
    name = ""
    for place, argument in enumerate(arguments):
        if argument == "--":
            continue
        name = f"{name} {argument}" if name else argument
        if name not in names:
            break
        if not is_group(name, names):
            return name, arguments[place + 1 :]
    return None, arguments


def is_group(name: str, names: Collection[str]) -> bool:
    return any(other.startswith(f"{name} ") for other in names)


def load(name: str) -> Callable[..., None]:
    identifier = name.replace(" ", "_").replace("-", "_")
    function: Callable[..., None] = getattr(importlib.import_module(f"textembed_cli.commands.{identifier}"), identifier)
    return function


class Parameter:
    """An option or argument of a command. `kind` is the type of one value."""

    def __init__(self, name: str, annotation: Any, default: Any) -> None:
        self.name = name
        self.default = default
        self.type = annotation.__origin__
        self.option: Option = annotation.__metadata__[0]
        kind = get_args(self.type)[0] if isinstance(self.type, UnionType) else self.type
        self.is_list = get_origin(kind) is list
        self.kind = get_args(kind)[0] if self.is_list else kind
        self.choices = get_args(self.kind) if get_origin(self.kind) is Literal else ()
        self.label = " / ".join(map(repr, self.option.names or [self.option.metavar]))

    def value(self, texts: list[str]) -> Any:
        if not texts and self.default is REQUIRED:
            hint = f" Choose from: {', '.join(self.choices)}" if self.choices else ""
            raise UsageError(f"Missing {'option' if self.option.names else 'argument'} {self.label}.{hint}")
        if not texts:
            return self.default
        try:
            return list(map(self._convert, texts)) if self.is_list else self._convert(texts[0])
        except ValueError as error:
            raise UsageError(f"Invalid value for {self.label}: {error}.") from None

    def _convert(self, text: str) -> Any:
        if self.kind is bool:
            return True
        if self.choices:
            if text not in self.choices:
                raise ValueError(f"{text!r} is not one of {', '.join(map(repr, self.choices))}")
            return text
        try:
            value = self.kind(text)
        except ValueError:
            raise ValueError(f"{text!r} is not {'a whole number' if self.kind is int else 'a number'}") from None
        if self.option.min is not None and value < self.option.min:
            raise ValueError(f"{value} is less than {self.option.min}")
        return value


class Command:
    """A function or an `OptionGroup`, with the parameters of the groups that it takes spread among its own."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.parameters: list[Parameter] = []
        self._own: list[str] = []
        self._groups: dict[str, Command] = {}
        for name, annotation, default in _signature(function):
            if isinstance(annotation, type) and issubclass(annotation, OptionGroup):
                self._groups[name] = Command(annotation)
                self.parameters += self._groups[name].parameters
            else:
                self._own.append(name)
                self.parameters.append(Parameter(name, annotation, default))

    def call(self, values: Mapping[str, Any]) -> Any:
        groups = {name: group.call(values) for name, group in self._groups.items()}
        return self.function(**{name: values[name] for name in self._own}, **groups)

    def read(self, arguments: Sequence[str]) -> dict[str, Any] | None:
        """The value of each parameter, or None if the arguments ask for help."""
        named = {name: each for each in self.parameters for name in each.option.names}
        given: dict[Parameter, list[str]] = {each: [] for each in self.parameters}
        positional: list[str] = []
        rest = iter(arguments)
        for argument in rest:
            if argument in HELP_NAMES:
                return None
            if argument == "--":
                positional += rest
            elif not _is_option(argument):
                positional.append(argument)
            else:
                name, text = _take_option(argument, rest, named)
                texts = given[named[name]]
                if texts and texts[0] != text and not named[name].is_list:
                    # The -man of an unquoted `king -man +woman` is `-m an`.
                    hint = "" if name.startswith("--") else ", and put text in quotes"
                    raise UsageError(f"{name} is given as {texts[0]!r} and as {text!r}; give it once{hint}")
                texts.append(text)
        for each in self.parameters:
            if not each.option.names:
                count = len(positional) if each.is_list else 1
                given[each], positional = positional[:count], positional[count:]
        if positional:
            raise UsageError(f"Got unexpected extra argument(s) ({' '.join(positional)})")
        return {each.name: each.value(texts) for each, texts in given.items()}


def _signature(function: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each parameter's name, annotation and default. Importing `inspect` for this would slow every start."""
    if isinstance(function, type):
        function = function.__init__  # type: ignore[misc]
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False))
    defaults |= function.__kwdefaults__ or {}
    for name, annotation in function.__annotations__.items():
        if name != "return":
            yield name, annotation, defaults.get(name, REQUIRED)


def _is_option(argument: str) -> bool:
    """`-5` and `- item` are text."""
    letter = argument.removeprefix("-").removeprefix("-")[:1]
    return argument.startswith("-") and letter.isascii() and letter.isalpha()


def _take_option(argument: str, rest: Iterator[str], named: Mapping[str, Parameter]) -> tuple[str, str]:
    """An option's name and value. The value is the next argument, unless it is joined on: --vocab=gpt2, -vgpt2."""
    is_long = argument.startswith("--")
    name = argument.partition("=")[0] if is_long else argument[:2]
    if name not in named:
        from difflib import get_close_matches

        close = get_close_matches(name, [*named, "--help"]) if is_long else []
        hint = f" (Possible options: {', '.join(sorted(close))})" if close else ""
        raise UsageError(f"No such option: {name if is_long else argument}{hint}")
    if named[name].kind is bool:
        if argument != name:
            raise UsageError(f"Option {name!r} does not take a value.")
        return name, ""
    text = next(rest, None) if argument == name else argument[len(name) + is_long :]
    if text is None:
        raise UsageError(f"Option {name!r} requires an argument.")
    return name, text
