"""The command lines that run no command, through Typer: help, the version, shell completion and a mistyped name."""

import inspect
import textwrap
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from textembed import __version__
from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.shared import OTHER
from textembed_cli.parsing import HELP_NAMES, PROGRAM, REQUIRED, Command, Parameter, is_group, load

SETTINGS = {"help_option_names": HELP_NAMES, "max_content_width": 110}
# A longer one gets a line of its own.
WIDEST_TERM = 23
# What Typer returns for a Ctrl-C.
INTERRUPTED = 130
# The base of all usage errors, which Typer does not export by name.
ParserError: Any = typer.BadParameter.__base__

# For each heading of the top-level help, the summary of each command.
Jobs = Mapping[str, Mapping[str, str]]
# For each heading of a help, its terms and their descriptions.
Panels = dict[str, list[tuple[str, str]]]


def run_typer(jobs: Jobs, arguments: Sequence[str]) -> int:
    app = typer.Typer(rich_markup_mode=None, context_settings=SETTINGS)
    app.callback(cls=Group)(_textembed)
    root = typer.main.get_command(app)
    assert isinstance(root, Group)
    root.add_summaries(jobs, "")
    try:
        status = root.main(list(arguments), PROGRAM, standalone_mode=False)
    except SystemExit as stop:  # after completing a word for the shell
        return int(stop.code or 0)
    except ParserError as error:
        refusal = UsageError(" ".join(error.format_message().split()))
        refusal.add_note(f"See '{error.ctx.command_path if error.ctx else PROGRAM} --help'.")
        raise refusal from None
    if status == INTERRUPTED:
        raise KeyboardInterrupt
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


class Group(TyperGroup):
    """Its commands are only a name and a summary until one of them is chosen."""

    def add_summaries(self, jobs: Jobs, prefix: str) -> None:
        """`prefix` is what stands before its commands' own names, such as "vocab "."""
        self.jobs = jobs
        self.prefix = prefix
        self.panels: Panels = {}
        for job, commands in jobs.items():
            for line, summary in commands.items():
                if line.startswith(prefix) and " " not in (name := line.removeprefix(prefix)):
                    self.add_command(TyperCommand(name, help=summary))
                    self.panels.setdefault("Commands" if prefix else job, []).append((name, summary))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args or ([] if ctx.resilient_parsing else ["--help"]))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, listed, rest = super().resolve_command(ctx, args)
        return name, self._load(name) if name else listed, rest

    def _load(self, name: str) -> Any:
        line = self.prefix + name
        if not is_group(line, [each for commands in self.jobs.values() for each in commands]):
            return typer_command(name, Command(load(line)))
        group = Group(name=name, help=load(line).__doc__, rich_markup_mode=None)
        group.add_summaries(self.jobs, f"{line} ")
        return group

    def format_help(self, ctx: Any, formatter: Any) -> None:
        options: list[Any] = self.get_params(ctx)
        panels = self.panels | {"Options": [(", ".join(each.opts), each.help) for each in options]}
        _write_help(formatter, ctx, ["COMMAND [ARGS]..."], panels)


class _Described(TyperCommand):
    declared: list[Parameter]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        arguments = [each for each in self.declared if not each.option.names]
        common = [each for each in self.declared if each.option.names and not each.option.panel]
        # Required options lead, and then those that are common enough to have a letter.
        common.sort(key=lambda each: (each.default is not REQUIRED, each.option.names[0].startswith("--")))
        panels: Panels = {"Arguments": list(map(_entry, arguments)), "Options": list(map(_entry, common))}
        for each in self.declared:
            if each.option.panel:
                panels.setdefault(each.option.panel, []).append(_entry(each))
        panels[OTHER] = [*panels.pop(OTHER, []), (", ".join(HELP_NAMES), "Show this message and exit.")]
        _write_help(formatter, ctx, list(map(_usage, arguments)), panels)


def typer_command(name: str, command: Command) -> Any:
    """The command as Typer knows it, for help and completion. It runs nothing, and returns the values."""

    def values(**values: Any) -> dict[str, Any]:
        return values

    values.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(
                each.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if each.default is REQUIRED else each.default,
                annotation=Annotated[each.type, _for_typer(each.option)],
            )
            for each in command.parameters
        ]
    )
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=_Described, help=command.function.__doc__)(values)
    described = typer.main.get_command(app)
    assert isinstance(described, _Described)
    described.declared = command.parameters
    return described


def _for_typer(option: Option) -> Any:
    return typer.Option(*option.names, help=option.help, min=option.min) if option.names else typer.Argument()


def _write_help(formatter: Any, ctx: Any, usage: list[str], panels: Panels) -> None:
    """The layout of `--help`: usage, description, panels, and the docstring's examples as they stand."""
    description, _, examples = inspect.cleandoc(ctx.command.help).partition("\nExamples:\n")
    formatter.write_usage(ctx.command_path, " ".join(["[OPTIONS]", *usage]))
    formatter.write_paragraph()
    with formatter.indentation():
        formatter.write_text(description)
    width = max(len(term) for entries in panels.values() for term, _ in entries if len(term) <= WIDEST_TERM)
    for title, entries in panels.items():
        if entries:
            with formatter.section(_heading(title)):
                formatter.write_dl([(term.ljust(width), text) for term, text in entries], col_max=width)
    if examples:
        with formatter.section(_heading("Examples")):
            formatter.write(textwrap.indent(textwrap.dedent(examples), "  ") + "\n")


def _usage(argument: Parameter) -> str:
    term = _term(argument)
    return term if argument.default is REQUIRED or term.startswith("[") else f"[{term}]"


def _term(parameter: Parameter) -> str:
    """Such as `-v, --vocab VOCAB` or `--pad-side left|right`."""
    return f"{', '.join(parameter.option.names)} {parameter.option.metavar or '|'.join(parameter.choices)}".strip()


def _entry(parameter: Parameter) -> tuple[str, str]:
    description = parameter.option.help
    if parameter.default is REQUIRED:
        description += " Required."
    elif parameter.default is not None and parameter.kind is not bool:
        description += f" Default: {parameter.default}."
    return _term(parameter), description


def _heading(title: str) -> str:
    return f"\x1b[1m{title}\x1b[0m" if output.is_styled(output.stdout()) else title
