"""Rows of values, as a table, as plain tab-separated lines or as JSON."""

from collections.abc import Iterable, Sequence

from textembed.support.visible import visible
from textembed_cli import output


def print_rows(
    columns: Sequence[str], rows: Iterable[Sequence[object]], format: output.AskedFormat, *, title: str = ""
) -> None:
    """Print rows in the chosen format.

    A `bytes` value is a token. `columns` are the headings, and in snake case the JSON keys.
    """
    chosen = output.choose_format(format)
    if chosen == "table":
        from textembed_cli.views import screen

        screen.show(screen.table(columns, rows, title=title))
    elif chosen == "plain":
        print_plain(rows)
    else:
        keys = [column.lower().replace(" ", "_") for column in columns]
        output.write_records((dict(zip(keys, row, strict=True)) for row in rows), chosen)


def print_plain(rows: Iterable[Sequence[object]]) -> None:
    """A line of tab-separated values for each row."""
    for row in rows:
        output.write("\t".join(map(plain_cell, row)) + "\n")


def plain_cell(value: object) -> str:
    """Backslashes are doubled, so that every escape can be undone."""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, bytes):
        value = value.decode("utf-8", "surrogateescape")
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else visible(str(value).replace("\\", "\\\\"))
