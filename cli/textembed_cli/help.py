"""The layout of `--help`: usage, description, options by section, and the docstring's examples as they stand."""

import inspect
import textwrap
from typing import Any

from typer.core import TyperArgument

from textembed_cli import output


def write_help(command: Any, context: Any, formatter: Any) -> None:
    description, _, examples = (command.help or "").partition("\nExamples:\n")
    parameters = command.get_params(context)
    arguments = [each for each in parameters if isinstance(each, TyperArgument)]
    commands = getattr(command, "commands", {})
    usage = ["COMMAND [ARGS]..."] if commands else map(_usage, arguments)
    formatter.write_usage(context.command_path, " ".join(["[OPTIONS]", *usage]))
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
        sections.setdefault(panel, []).append((option.get_help_record(context)[0], _description(option)))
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
