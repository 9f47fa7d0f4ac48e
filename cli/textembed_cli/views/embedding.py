"""E, P, X and documents' means as Rich tables: of numbers, or of colours."""

from collections.abc import Sequence

import numpy as np
from rich.style import Style
from rich.table import Table
from rich.text import Text

from textembed.embedding.embedded import PADDING, Embedded, PartName
from textembed.embedding.pooling import Pooled
from textembed.embedding.tables import Floats, color_limit
from textembed_cli.views import screen

MOST_DOCUMENTS = 4
MOST_ROWS = 24
MOST_HEAT_ROWS = 48
LONGEST_TOKEN = 16
# From the 256-colour cube, which more terminals have than true colour; pale at zero, so both signs stand out.
COLORS = [f"color({number})" for number in (19, 26, 69, 111, 153, 255, 224, 217, 210, 167, 124)]
SHADES = " ░▒▓█"
LEFT_HALF = "▌"

# The cells that name a row; None stands for rows that are left out.
Labels = list[list[Text] | None]


def show_embedding(result: Embedded | Pooled, parts: Sequence[PartName], *, heatmap: bool) -> None:
    if isinstance(result, Pooled):
        screen.show(_means_table(result))
        return
    cells = _choose_cells(result, MOST_HEAT_ROWS if heatmap else MOST_ROWS)
    labels = [cell and _labels(result, *cell) for cell in cells]
    columns = ["b"] * (result.shape[0] > 1) + ["t"] + ["Token", "ID"] * result.has_tokens
    tiles = [(range(cell[0], cell[0] + 1), range(cell[1], cell[1] + 1)) for cell in cells if cell]
    arrays = np.array([[result.compute(part, tile) for tile in tiles] for part in parts], np.float32)
    # One scale for all, so that X can be seen to be the sum.
    limit = color_limit(arrays) if heatmap else None
    tables = []
    for part, values in zip(parts, arrays, strict=True):
        title = f"{result.formula(part)} · {result.shape} · {result.model.name}"
        tables.append(_table(columns, labels, values.reshape(-1, result.shape[2]), title, limit))
    screen.show(*tables)


def _choose_cells(embedded: Embedded, most: int) -> list[tuple[int, int] | None]:
    """The documents and positions to show."""
    count, length, _ = embedded.shape
    cells: list[tuple[int, int] | None] = []
    for number in screen.elide(range(count), MOST_DOCUMENTS) if length else ():
        if number is not None:
            positions = screen.elide(range(length), most // min(count, 3))
            cells += [None if position is None else (number, position) for position in positions]
        else:
            cells.append(None)
    return cells


def _labels(embedded: Embedded, number: int, position: int) -> list[Text]:
    token_id = int(embedded.ids((range(number, number + 1), range(position, position + 1)))[0, 0])
    if not embedded.has_tokens:
        names = []
    elif token_id == PADDING:
        names = [Text("(padding)", screen.QUIET), Text()]
    else:
        names = [screen.token(embedded.model.tokenizer.token_bytes(token_id)), Text(str(token_id))]
        names[0].truncate(LONGEST_TOKEN, overflow="ellipsis")
    return [Text("" if position else str(number))] * (embedded.shape[0] > 1) + [Text(str(position)), *names]


def _means_table(means: Pooled) -> Table:
    kept = np.empty((0, means.model.dim), np.float32)
    for rows in means:
        kept = np.concatenate([kept, rows])
        kept = kept[[row for row in screen.elide(range(len(kept)), MOST_ROWS) if row is not None]]
    numbers = screen.elide(range(means.shape[0]), MOST_ROWS)
    labels: Labels = [None if number is None else [Text(str(number))] for number in numbers]
    return _table(["b"], labels, kept, f"Mean of E · {means.shape} · {means.model.name}")


def _table(columns: list[str], labels: Labels, values: Floats, title: str, limit: float | None = None) -> Table:
    """`values` has a row for each of `labels` that is not None. They get whatever width the labels leave.

    With a `limit`, they are colours that end there.
    """
    headings = [Text(column) for column in columns]
    used = sum(
        max(cell.cell_len for cell in cells) + screen.FRAME
        for cells in zip(headings, *filter(None, labels), strict=True)
    )
    room = max(screen.console().width - used - screen.FRAME - 1, 8)
    legend = None
    if limit:
        picture = HeatMap(values, room, limit)
        heading, lines, legend = picture.heading, picture.lines, picture.legend
    else:
        heading, lines = _numbers(values, room)
    remaining = iter(lines)
    table = screen.table([*columns, heading], [row and [*row, next(remaining)] for row in labels], title=title)
    table.caption = legend
    for column, name in zip(table.columns, [*columns, ""], strict=True):
        column.no_wrap, column.justify = True, "right" if name in ("b", "t", "ID") else "left"
    return table


def _numbers(values: Floats, room: int) -> tuple[str, list[Text]]:
    """The first and last columns, as many as fit."""
    dim = values.shape[1]
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    form = ".2e" if largest >= 1e4 or 0 < largest < 0.01 else ".3f"
    width = len(format(-largest, form))
    columns = screen.elide(range(dim), dim if dim * (width + 1) <= room + 1 else max((room - 1) // (width + 1), 1))

    def line(cells: Sequence[object], form: str) -> str:
        return " ".join(screen.ELLIPSIS if column is None else f"{cells[column]:{width}{form}}" for column in columns)

    return line(range(dim), "d"), [Text(line(row, form), "" if any(row) else screen.QUIET) for row in values.tolist()]


class HeatMap:
    """`lines` for the rows of `values`, at most `room` cells wide: blue below zero, red above, or else shades.

    A coloured cell can show two numbers.
    """

    def __init__(self, values: Floats, room: int, limit: float) -> None:
        console = screen.console()
        self.has_color = console.color_system in ("256", "truecolor") and not console.no_color
        self.limit = limit
        dim = values.shape[1]
        slots = room * (2 if self.has_color else 1)
        step = -(-dim // slots)
        # An even step would show only the sines of sinusoidal positions, or only the cosines.
        step += step % 2 == 0
        shown = values[:, ::step]
        widening = min(room // shown.shape[1], 4) * (2 if self.has_color else 1) or 1
        self.lines = [self._line(row) for row in np.repeat(shown, widening, axis=1)]
        width = self.lines[0].cell_len if self.lines else 0
        self.heading = "0" + str((dim - 1) // step * step).rjust(width - 1) if width > 8 and dim > 1 else ""
        scale = self._line(np.repeat(np.linspace(-self.limit, self.limit, len(COLORS), dtype=np.float32), 2))
        sampled = f"   1 column in {step} of {dim:,}" if step > 1 else ""
        self.legend = Text.assemble(f"{-self.limit:.2g} ", scale, f" {self.limit:+.2g}{sampled}")

    def _line(self, row: Floats) -> Text:
        levels = len(COLORS if self.has_color else SHADES)
        shares = np.nan_to_num(row / self.limit).clip(-1, 1) / 2 + 0.5
        steps = np.rint(shares * (levels - 1)).astype(int).tolist()
        if not self.has_color:
            return Text("".join(SHADES[step] for step in steps))
        pairs = zip(steps[0::2], [*steps[1::2], steps[-1]], strict=False)
        return Text.assemble(*((LEFT_HALF, Style(color=COLORS[left], bgcolor=COLORS[right])) for left, right in pairs))
