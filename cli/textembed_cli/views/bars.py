"""Bars that show amounts beside their numbers."""

from rich.text import Text

from textembed_cli.views import screen


def bar(amount: float, largest: float, width: int) -> Text:
    """`largest` fills `width` cells, or twice as many on a wide screen. Any amount above zero shows."""
    width *= 2 if screen.console().width >= 120 else 1
    halves = max(round(2 * width * amount / largest), 1) if amount else 0
    return Text("━" * (halves // 2) + "╸" * (halves % 2), screen.ACCENT, no_wrap=True, overflow="crop")
