"""Bars that show amounts beside their numbers."""

from rich.text import Text

from textembed_cli import screen

EIGHTHS = " ▏▎▍▌▋▊▉"


def bar(amount: float, largest: float, width: int = 20) -> Text:
    """`largest` fills `width` cells. Any amount above zero shows."""
    eighths = max(round(8 * width * amount / largest), 1) if amount else 0
    return Text("█" * (eighths // 8) + EIGHTHS[eighths % 8].strip(), screen.ACCENT, no_wrap=True, overflow="crop")
