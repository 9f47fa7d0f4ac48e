"""Rich, set up so that text stays text. Import this only when a table is to be shown."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache

from rich import box, cells
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import Measurement
from rich.table import Column, Table
from rich.text import Text

from textembed.support.visible import visible_runs
from textembed_cli import output

ELLIPSIS = "…"
PIPE_FOR_ALL = "A pipe or --format json gives them all."
# Dim text is unreadable in some themes; this is legible on dark and on light.
QUIET = "color(244)"
ACCENT = "color(32)"
# What a column takes beside its content: two spaces and a rule.
FRAME = 3
# Text that is any narrower cannot be read.
LEAST_WIDTH = 8
_UNLIMITED = 1 << 16
# A word that is a number, with its sign, brackets or unit. A longer run of digits is text.
_NUMBER = re.compile(r"(?<!\S)[^\w\s]{0,2}\d[\d,.e+-]{0,26}[^\w\s]{0,2}(?!\S)")


_rich_cell_size = cells.get_character_cell_size


@cache
def _cell_size(character: str, *version: str) -> int:
    """Rich gives the vowel signs of Indic scripts no cell, and a terminal gives them one, which breaks the borders."""
    return 1 if unicodedata.category(character) == "Mc" else _rich_cell_size(character, *version)


cells.get_character_cell_size = _cell_size


class _Table(Table):
    """Its title and caption may be wider than it is."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        bare = copy(self)
        bare.title = bare.caption = None
        yield from filter(None, [self.title])
        for bare.columns in _fitted(self.columns, console, options):
            # On a screen too narrow even for one number, the terminal wraps the line.
            width = sum((column.width or 0) + FRAME for column in bare.columns) + 1
            yield from Table.__rich_console__(bare, console, options.update_width(max(width, options.max_width)))
        yield from filter(None, [self.caption])


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(*renderables: RenderableType) -> None:
    """Print to stdout, with a blank line between one and the next."""
    output.flush()
    screen = console()
    for place, renderable in enumerate(renderables):
        if place:
            screen.print()
        screen.print(renderable, crop=False)


def text(value: str | bytes, style: str = "", *, spaces: bool = False, lines: bool = False) -> Text:
    """`visible(value)`, with the escapes set apart from text that merely looks like one."""
    shown = Text(style=style)
    for run, is_mark in visible_runs(value, spaces=spaces, lines=lines):
        shown.append(run, QUIET if is_mark else None)
    return shown


def token(value: str | bytes, style: str = "") -> Text:
    """A token, with its spaces marked, and a dotted circle to carry a leading accent."""
    shown = text(value, style, spaces=True)
    if shown and unicodedata.category(shown.plain[0]).startswith("M"):
        return Text.assemble(("◌", QUIET), shown, style=style)
    return shown


def cell(value: object) -> RenderableType:
    """`bytes` are a token, numbers are formatted, and Rich's own objects pass through."""
    if isinstance(value, bytes):
        return token(value)
    if isinstance(value, str):
        return text(value)
    if isinstance(value, int):
        return Text(f"{value:,}")
    if isinstance(value, float):
        return Text(f"{value:,.3f}")
    return Text() if value is None else value  # type: ignore[return-value]


def table(
    columns: Sequence[str],
    rows: Iterable[Sequence[object] | None],
    *,
    title: str | None = None,
    caption: str | None = None,
) -> Table:
    """A table in the house style. A row of None marks rows left out; a column named "ID" has no digit groups."""
    rows = list(rows)
    made = _Table(
        title=text(title, "bold") if title else None,
        caption=text(caption, QUIET, lines=True) if caption else None,
        box=box.ROUNDED,
        border_style=QUIET,
    )
    for place, column in enumerate(columns):
        is_numeric = any(isinstance(row[place], int | float) for row in rows if row)
        made.add_column(text(column), justify="right" if is_numeric else "left", no_wrap=is_numeric, overflow="fold")
    for row in rows:
        if row is None:
            made.add_row(*[Text(ELLIPSIS, QUIET)] * len(columns))
        else:
            made.add_row(
                *(
                    cell(str(value) if column == "ID" and isinstance(value, int) else value)
                    for column, value in zip(columns, row, strict=True)
                )
            )
    return made


def facts(values: Mapping[str, object], *, title: str) -> Table:
    """A table of names and values, without headings."""
    rows = [(text(name, "bold"), cell(value)) for name, value in values.items()]
    made = table(["", ""], rows, title=title)
    made.show_header = False
    made.columns[0].no_wrap = True
    return made


def elide[Item](items: Sequence[Item], most: int) -> list[Item | None]:
    """At most `most` items: the first ones and the last few, with None in place of the rest."""
    if len(items) <= most:
        return list(items)
    tail = most // 4
    return [*items[: most - tail], None, *items[len(items) - tail :]]


def bar(amount: float, largest: float, width: int) -> Text:
    """`largest` fills `width` cells, or twice as many on a wide screen. Any amount above zero shows."""
    width *= 2 if console().width >= 120 else 1
    halves = max(round(2 * width * amount / largest), 1) if amount else 0
    return Text("━" * (halves // 2) + "╸" * (halves % 2), ACCENT, no_wrap=True, overflow="crop")


def _fitted(columns: list[Column], console: Console, options: ConsoleOptions) -> Iterator[list[Column]]:
    """The columns of each table that it takes to fit the screen without cutting a number short, with their widths.

    Text gives way first. Columns that still do not fit go on in a further table, beside a copy of the rows' names.
    """
    unlimited = options.update_width(_UNLIMITED)
    sized = []
    for column in columns:
        contents = [column.header, *column.cells]
        most = max(1, *(Measurement.get(console, unlimited, cell).maximum for cell in contents))
        needed = most if column.justify == "right" else max(_room_for_numbers(cell, column) for cell in contents)
        sized.append(replace(column, width=most, min_width=min(most, max(needed, LEAST_WIDTH))))
    room = options.max_width - 1
    for group in _groups(sized, room):
        yield _narrowed(group, room)


def _room_for_numbers(cell: RenderableType, column: Column) -> int:
    """A line that is not wrapped loses its end, so it needs all up to its last number."""
    lines = cell.plain.splitlines() if isinstance(cell, Text) else []
    numbers = (
        line[: found.end()] if column.no_wrap else found[0] for line in lines for found in _NUMBER.finditer(line)
    )
    return max(map(cells.cell_len, numbers), default=0)


def _groups(columns: list[Column], room: int) -> Iterator[list[Column]]:
    names = next((column for column in columns if column.justify != "right"), columns[0])
    group: list[Column] = []
    for column in columns:
        is_full = sum((each.min_width or 0) + FRAME for each in (*group, column)) > room
        if is_full and column is not names and any(each is not names for each in group):
            yield group
            group = [names]
        group.append(column)
    yield group


def _narrowed(columns: list[Column], room: int) -> list[Column]:
    """The widest column that can wrap gives up a cell, again and again."""
    widths = [min(column.width or 0, max(room, column.min_width or 0)) for column in columns]
    for _ in range(sum(widths) + FRAME * len(columns) - room):
        spare = [at for at, column in enumerate(columns) if widths[at] > (column.min_width or 0)]
        if spare:
            widths[max(spare, key=lambda at: (not columns[at].no_wrap, widths[at]))] -= 1
    return [replace(column, width=width) for column, width in zip(columns, widths, strict=True)]
