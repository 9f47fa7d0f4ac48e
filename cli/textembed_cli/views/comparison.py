"""How several vocabularies split one text, one above the other."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest

from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from textembed.inspection.comparison import AlignedSpan
from textembed.tokenizer import Tokenizer
from textembed_cli.views import screen
from textembed_cli.views.colours import DIVIDER, has_colour, swatch
from textembed_cli.views.names import short_names

MOST_BANDS = 8
LONGEST_NAME = 20


def show_splits(tokenizers: Sequence[Tokenizer], texts: Sequence[Sequence[AlignedSpan]]) -> None:
    screen.show(*(_Splits(tokenizers, aligned) for aligned in texts))


class _Splits:
    """A row per vocabulary, wrapped into bands. Tokens for the same span of text start in the same column."""

    def __init__(self, tokenizers: Sequence[Tokenizer], aligned: Sequence[AlignedSpan]) -> None:
        self.tokenizers = tokenizers
        self.aligned = aligned

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        names = [screen.text(name) for name in short_names([tokenizer.name for tokenizer in self.tokenizers])]
        for name in names:
            name.truncate(LONGEST_NAME, overflow="ellipsis")
        totals = [sum(len(span.ids[row]) for span in self.aligned) for row in range(len(names))]
        taken = max(len("Vocabulary"), *(name.cell_len for name in names)) + len("│  │ Tokens │  │")
        bands = list(self._bands(max(options.max_width - taken, 8), "" if has_colour(console) else DIVIDER))
        caption = f"The first part. {screen.PIPE_FOR_ALL}" if len(bands) > MOST_BANDS else None
        rows = [
            (name, None if number else total, line)
            for number, band in enumerate(bands[:MOST_BANDS])
            for name, total, line in zip(names, totals, band, strict=True)
        ]
        table = screen.table(["Vocabulary", "Tokens", "Split"], rows, title="Splits, without markers", caption=caption)
        for row in table.rows[len(names) - 1 :: len(names)]:
            row.end_section = True
        yield table

    def _bands(self, width: int, divider: str) -> Iterator[list[Text]]:
        lines = [Text() for _ in self.tokenizers]
        for cells in self._cells(width, divider):
            if lines[0] and lines[0].cell_len + 1 + max(cell.cell_len for cell in cells) > width:
                yield lines
                lines = [Text() for _ in self.tokenizers]
            widest = max(cell.cell_len for cell in cells)
            for line, cell in zip(lines, cells, strict=True):
                line.append_text(Text.assemble(" " if line else "", cell, " " * (widest - cell.cell_len)))
        yield lines

    def _cells(self, width: int, divider: str) -> Iterator[list[Text]]:
        """For each span, each vocabulary's tokens. A span that is wider than a band comes in parts."""
        for place, span in enumerate(self.aligned):
            parts = []
            for tokenizer, ids in zip(self.tokenizers, span.ids, strict=True):
                tokens = (swatch(tokenizer.token_bytes(id), place + at) for at, id in enumerate(ids))
                parts.append(_fold(Text(divider).join(tokens), width))
            yield from map(list, zip_longest(*parts, fillvalue=Text()))


def _fold(text: Text, width: int) -> list[Text]:
    return list(text.divide(list(accumulate(map(len, chop_cells(text.plain, width)[:-1])))))
