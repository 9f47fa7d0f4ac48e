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
BRACKETS = "⟦⟧"


def colour(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


def has_colour(console: Console) -> bool:
    return console.color_system is not None and not console.no_color


def swatch(token: bytes, position: int) -> Text:
    """A token in the colour of its position."""
    return Text.styled(screen.token(token).plain, colour(position))


class RunningText:
    """Tokens set as the text that they make. A character of several tokens takes the colour of the last.

    With a `mask`, only the tokens that it marks have colour, or brackets around each run of them.
    """

    def __init__(
        self, tokenizer: Tokenizer, ids: Iterable[int], *, is_cut: bool = False, mask: bytes | None = None
    ) -> None:
        stream = tokenizer.decode_stream()
        self.tokens = [*map(stream.step_bytes, ids), stream.finish().encode()]
        self.is_cut = is_cut
        self.mask = mask

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        is_plain = not has_colour(console)
        lines = [Text()]
        for position, text in self._whole_characters():
            before, style = self._marking(position)
            for number, part in enumerate(re.findall(r".*\n|.+", text) or [""] * (self.mask is not None)):
                shown = Text.assemble(before if is_plain and not number else "", (visible(part), style))
                # Breaking between tokens, not at spaces, keeps each one whole and its space in sight.
                if lines[-1] and lines[-1].cell_len + shown.cell_len > options.max_width:
                    lines.append(Text())
                lines[-1] += shown
                if part.endswith("\n"):
                    lines.append(Text())
        if self.is_cut:
            lines[-1].append(screen.ELLIPSIS, screen.QUIET)
        yield from filter(None, lines)

    def _marking(self, position: int) -> tuple[str, str]:
        """What comes before a token where there is no colour, and its style where there is."""
        if self.mask is None:
            return DIVIDER if position else "", colour(position)
        was_marked, is_marked = (self.mask[at : at + 1] == b"\1" for at in (position - 1, position))
        return BRACKETS[was_marked] if was_marked != is_marked else "", colour(position) if is_marked else ""

    def _whole_characters(self) -> Iterator[tuple[int, str]]:
        decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        for position, token in enumerate(self.tokens):
            yield position, decoder.decode(token, final=position == len(self.tokens) - 1)
