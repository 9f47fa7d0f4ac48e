"""The layout of `--help`: usage, description, options by section, and the docstring's examples as they stand."""

import inspect
import re
import textwrap
from typing import Any

from textembed_cli import output


def write_help(command: Any, context: Any, formatter: Any) -> None:
    description, _, examples = (command.help or "").partition("\nExamples:\n")
    usage = " ".join(command.collect_usage_pieces(context))
    formatter.write_usage(context.command_path, re.sub("[{}]", "", usage))
    formatter.write_paragraph()
    with formatter.indentation():
        formatter.write_text(inspect.cleandoc(description))

    sections: dict[str, list[tuple[str, str]]] = {"Commands": [], "Arguments": [], "Options": []}
    for name, listed in getattr(command, "commands", {}).items():
        sections["Commands"].append((name, listed.help))
    for parameter in command.get_params(context):
        if record := parameter.get_help_record(context):
            default = "Arguments" if parameter.param_type_name == "argument" else "Options"
            sections.setdefault(parameter.rich_help_panel or default, []).append((record[0], _tidy(record[1])))
    for title, records in sections.items():
        if records:
            with formatter.section(_heading(title)):
                formatter.write_dl(records, col_max=24)

    if examples:
        with formatter.section(_heading("Examples")):
            formatter.write(textwrap.indent(textwrap.dedent(examples), "  ") + "\n")


def _tidy(description: str) -> str:
    """Without Typer's notation for a range, `x>=1`. A value outside it still gets an error that names it."""
    return re.sub(r"[\d.<=]*x[<>]=?[\d.]+(; )?", "", description).replace("; ]", "]").removesuffix("  []")


def _heading(title: str) -> str:
    return f"\x1b[1m{title}\x1b[0m" if output.is_styled(output.stdout()) else title
