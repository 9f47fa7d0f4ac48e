"""From a command line to a call or its help, through Typer. Only the command that runs is imported and built."""

import importlib
import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from textembed import __version__
from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.shared import OptionGroup

PROGRAM = "textembed"
SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
# What Typer returns for a Ctrl-C.
INTERRUPTED = 130
# The base of all usage errors, which Typer does not export by name.
ParserError: Any = typer.BadParameter.__base__


def dispatch(commands: Mapping[str, str], arguments: Sequence[str]) -> int:
    """Parse the arguments, call the command that they name, and return the exit status."""
    # The options for shell completion take time to build, and cannot follow a command's name.
    names_command = bool(arguments) and arguments[0] in commands
    app = typer.Typer(add_completion=not names_command, rich_markup_mode=None, context_settings=SETTINGS)
    app.callback(cls=Group)(_textembed)
    root = typer.main.get_command(app)
    assert isinstance(root, Group)
    root.add_summaries(commands)
    try:
        chosen = root.main(list(arguments), PROGRAM, standalone_mode=False)
    except SystemExit as stop:  # after completing a word for the shell
        return int(stop.code or 0)
    except ParserError as error:
        refusal = UsageError(" ".join(error.format_message().split()))
        refusal.add_note(f"See '{error.ctx.command_path if error.ctx else PROGRAM} --help'.")
        raise refusal from None
    if chosen == INTERRUPTED:
        raise KeyboardInterrupt
    # It runs out here, because Typer would take an EOFError for Ctrl-D, and a closed pipe for a failure.
    if callable(chosen):
        chosen()
    return 0


def _print_version(wanted: bool) -> None:
    if wanted:
        output.write(f"{PROGRAM} {__version__}\n")
        raise typer.Exit


def _textembed(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """All that happens to text before a transformer's first layer: vocabulary, token IDs, embeddings, positions.

    Examples:
      textembed encode "the ring fell"
      textembed train-bpe corpus/ --vocab-size 8000
      textembed embed "the ring fell" --dim 8
      textembed vocab show -v gpt2
    """


def _write_help(command: Any, ctx: Any, formatter: Any) -> None:
    """The layout of `--help`: usage, description, options by section, and the docstring's examples as they stand."""
    description, _, examples = (command.help or "").partition("\nExamples:\n")
    parameters = command.get_params(ctx)
    arguments = [each for each in parameters if isinstance(each, TyperArgument)]
    commands = getattr(command, "commands", {})
    usage = ["COMMAND [ARGS]..."] if commands else map(_usage, arguments)
    formatter.write_usage(ctx.command_path, " ".join(["[OPTIONS]", *usage]))
    formatter.write_paragraph()
    with formatter.indentation():
        formatter.write_text(inspect.cleandoc(description))

    sections = {
        "Commands": [(name, listed.help) for name, listed in commands.items()],
        "Arguments": [(each.metavar, _description(each)) for each in arguments],
        "Options": [],
    }
    for option in (each for each in parameters if each not in arguments):
        panel = getattr(option, "rich_help_panel", None) or "Options"
        sections.setdefault(panel, []).append((option.get_help_record(ctx)[0], _description(option)))
    for title, records in sections.items():
        if records:
            with formatter.section(_heading(title)):
                formatter.write_dl(records, col_max=24)

    if examples:
        with formatter.section(_heading("Examples")):
            formatter.write(textwrap.indent(textwrap.dedent(examples), "  ") + "\n")


def _usage(argument: Any) -> str:
    return str(argument.metavar) if argument.required or argument.metavar.startswith("[") else f"[{argument.metavar}]"


def _description(parameter: Any) -> str:
    if parameter.required:
        return f"{parameter.help}  [required]"
    has_default = parameter.default is not None and not getattr(parameter, "is_flag", False)
    return f"{parameter.help}  [default: {parameter.default}]" if has_default else str(parameter.help)


def _heading(title: str) -> str:
    return f"\x1b[1m{title}\x1b[0m" if output.is_styled(output.stdout()) else title


class Command(TyperCommand):
    format_help = _write_help

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        valued = {name: each for each in self.params if not getattr(each, "is_flag", True) for name in each.opts}
        arguments = _shield_dashes(args, valued)
        if not ctx.resilient_parsing:
            _refuse_repeats(arguments, valued)
        return super().parse_args(ctx, arguments)


def _refuse_repeats(arguments: list[str], valued: Mapping[str, Any]) -> None:
    """Of two values for an option that takes one, the parser would keep the last without a word."""
    values: dict[str | None, str] = {}
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            return
        # A value follows its option, or is joined to it: --vocab=gpt2, -vgpt2.
        name = argument.partition("=")[0] if argument.startswith("--") else argument[:2]
        if (option := valued.get(name)) is None:
            continue
        value = next(rest, "") if argument == name else argument[len(name) + name.startswith("--") :]
        if not option.multiple and (earlier := values.setdefault(option.name, value)) != value:
            # To the parser, the -man of an unquoted `king -man +woman` is `-m an`.
            hint = "" if name.startswith("--") else ", and put text in quotes"
            raise UsageError(f"{name} is given as {earlier!r} and as {value!r}; give it once{hint}")


def _shield_dashes(arguments: list[str], valued: Mapping[str, Any]) -> list[str]:
    """Move the positional arguments behind `--` when one of them, like `-5` or `- item`, only looks an option."""
    if not any(argument.startswith("-") and not _is_option(argument) for argument in arguments):
        return arguments
    options: list[str] = []
    positional: list[str] = []
    owed = 0
    for place, argument in enumerate(arguments):
        if owed:
            options.append(argument)
            owed -= 1
        elif argument == "--":
            positional += arguments[place + 1 :]
            break
        elif _is_option(argument):
            options.append(argument)
            owed = valued[argument].nargs if argument in valued else 0
        else:
            positional.append(argument)
    return options if owed else [*options, "--", *positional]


def _is_option(argument: str) -> bool:
    letter = argument.removeprefix("-").removeprefix("-")[:1]
    return argument.startswith("-") and letter.isascii() and letter.isalpha()


class Group(TyperGroup):
    """Its commands are only a name and a summary until one of them is chosen."""

    format_help = _write_help
    path: tuple[str, ...] = ()

    def add_summaries(self, summaries: Mapping[str, str]) -> None:
        self.summaries = summaries
        for line, summary in summaries.items():
            *path, name = line.split()
            if tuple(path) == self.path:
                self.add_command(TyperCommand(name, help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, listed, rest = super().resolve_command(ctx, args)
        return name, self._load(name) if name else listed, rest

    def _load(self, name: str) -> Any:
        path = (*self.path, name)
        identifier = "_".join(path).replace("-", "_")
        function = getattr(importlib.import_module(f"textembed_cli.commands.{identifier}"), identifier)
        if not any(line.startswith(" ".join(path) + " ") for line in self.summaries):
            return build_command(name, function)
        group = Group(name=name, help=inspect.getdoc(function), rich_markup_mode=None)
        group.path = path
        group.add_summaries(self.summaries)
        return group

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args or ([] if ctx.resilient_parsing else ["--help"]))


def build_command(name: str, function: Callable[..., None]) -> Any:
    """A Typer command whose options are the function's, with each `OptionGroup` spread out. It returns the call."""
    parameters, call = _spread(function)

    def command(**values: Any) -> Callable[[], None]:
        return lambda: call(values)

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=Command, help=function.__doc__)(command)
    return typer.main.get_command(app)


def _spread(function: Callable[..., Any]) -> tuple[list[inspect.Parameter], Callable[[dict[str, Any]], Any]]:
    """The parameters of `function` and of its groups, and a way to call it with their values."""
    parameters: list[inspect.Parameter] = []
    own: list[str] = []
    groups = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, OptionGroup):
            members, groups[name] = _spread(parameter.annotation)
            parameters += members
        else:
            own.append(name)
            annotation = Annotated[parameter.annotation.__origin__, _for_typer(*parameter.annotation.__metadata__)]
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation))

    def call(values: dict[str, Any]) -> Any:
        return function(**{name: values[name] for name in own}, **{name: make(values) for name, make in groups.items()})

    return parameters, call


def _for_typer(option: Option) -> Any:
    if not option.names:
        return typer.Argument(metavar=option.metavar, help=option.help)
    return typer.Option(
        *option.names, metavar=option.metavar, help=option.help, min=option.min, rich_help_panel=option.panel
    )
