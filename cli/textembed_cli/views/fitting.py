"""Fit a table to the screen without cutting a number short.

Text gives way first. Columns that still do not fit go on in a further table, beside a copy of the rows' names.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.measure import Measurement
from rich.table import Column
from rich.text import Text

# What a column takes beside its content: two spaces and a rule.
FRAME = 3
# Text that is any narrower cannot be read.
LEAST_WIDTH = 8
_UNLIMITED = 1 << 16
# A word that is a number, with its sign, brackets or unit. A longer run of digits is text.
_NUMBER = re.compile(r"(?<!\S)[^\w\s]{0,2}\d[\d,.e+-]{0,26}[^\w\s]{0,2}(?!\S)")


def fitted(columns: list[Column], console: Console, options: ConsoleOptions) -> Iterator[list[Column]]:
    """The columns of each table that it takes, with their widths."""
    unlimited = options.update_width(_UNLIMITED)
    sized = []
    for column in columns:
        cells = [column.header, *column.cells]
        most = max(1, *(Measurement.get(console, unlimited, cell).maximum for cell in cells))
        needed = most if column.justify == "right" else max(_room_for_numbers(cell, column) for cell in cells)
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
    return max(map(cell_len, numbers), default=0)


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
