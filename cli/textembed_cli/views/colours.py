"""Tokens told apart by colour, or by a bar between them where there is none."""

import codecs
import re
from collections.abc import Iterable, Iterator

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from textembed.support.visible import visible
from textembed.tokenizer import Tokenizer
from textembed_cli.views import screen

# Black on pale backgrounds reads the same in dark and light themes.
PALETTE = [f"color(16) on color({number})" for number in (153, 223, 151, 218, 183, 229)]
DIVIDER = "│"


def colour(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


def has_colour(console: Console) -> bool:
    return console.color_system is not None and not console.no_color


def swatch(token: bytes, position: int) -> Text:
    """A token in the colour of its position."""
    return Text.styled(screen.token(token).plain, colour(position))


class RunningText:
    """Tokens set as the text that they make. A character of several tokens takes the colour of the last."""

    def __init__(self, tokenizer: Tokenizer, ids: Iterable[int], *, is_cut: bool = False) -> None:
        stream = tokenizer.decode_stream()
        self.tokens = [*map(stream.step_bytes, ids), stream.finish().encode()]
        self.is_cut = is_cut

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        divider = "" if has_colour(console) else DIVIDER
        lines = [Text()]
        for position, text in self._whole_characters():
            for number, part in enumerate(re.findall(r".*\n|.+", text)):
                shown = Text.assemble(divider if position and not number else "", (visible(part), colour(position)))
                # Breaking between tokens, not at spaces, keeps each one whole and its space in sight.
                if lines[-1] and lines[-1].cell_len + shown.cell_len > options.max_width:
                    lines.append(Text())
                lines[-1] += shown
                if part.endswith("\n"):
                    lines.append(Text())
        if self.is_cut:
            lines[-1].append(screen.ELLIPSIS, screen.QUIET)
        yield from filter(None, lines)

    def _whole_characters(self) -> Iterator[tuple[int, str]]:
        decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        for position, token in enumerate(self.tokens):
            yield position, decoder.decode(token, final=position == len(self.tokens) - 1)
