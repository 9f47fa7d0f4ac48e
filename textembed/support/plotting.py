"""Write a matplotlib figure whole or not at all, with every label shown as the text that it is."""

import importlib.util
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from textembed.errors import TextembedError, UsageError
from textembed.support.files import StrPath
from textembed.support.outputs import atomic_write, check_file
from textembed.support.visible import visible

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS = ("png", "svg")
BLUE, RED = "#2166ac", "#b2182b"
_LONGEST_LABEL = 24
_FONT = "DejaVu Sans"
_STYLE = {
    # `$x$` is a token, not a formula.
    "text.parse_math": False,
    "font.family": _FONT,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "savefig.dpi": 150,
    # An SVG keeps its labels as text, and is the same file on every run.
    "svg.fonttype": "none",
    "svg.hashsalt": "textembed",
}


def check_plot(path: StrPath, *, force: bool = False) -> str:
    """Fail before any work if this plot could not be written. Return its kind."""
    kind = os.path.splitext(path)[1].lower().removeprefix(".")
    if kind not in KINDS:
        raise UsageError(f"cannot tell what kind of picture {path} is; end its name in .png or .svg")
    if importlib.util.find_spec("matplotlib") is None:
        raise TextembedError('plots need matplotlib; run pip install ".[plot]" in your clone of textembed')
    check_file(path, force=force)
    return kind


@contextmanager
def new_figure(path: StrPath, *, size: tuple[float, float], force: bool = False) -> Iterator["Figure"]:
    """A figure of `size` inches to draw on, which is written to `path` when the `with` block ends."""
    kind = check_plot(path, force=force)
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # A browser draws an SVG's text with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        _find_fonts(figure, escape=kind == "png")
        with atomic_write(path, force=force) as file:
            figure.savefig(file, format=kind, metadata={"Date": None} if kind == "svg" else None)


def label_of(token: str | bytes, *, spaces: bool = True) -> str:
    text = visible(token, spaces=spaces)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _find_fonts(figure: "Figure", *, escape: bool) -> None:
    """Give each label the installed fonts that it needs. With `escape`, spell out what no font has."""
    from matplotlib import font_manager
    from matplotlib.text import Text
    from matplotlib.ticker import FixedFormatter, FuncFormatter

    labels = [label for label in figure.findobj(Text) if not label.get_text().isascii()]
    missing = {character for label in labels for character in label.get_text()} - {"\n"}
    installed = {
        font.name for font in font_manager.fontManager.ttflist if font.weight == 400 and font.style == "normal"
    }
    families = []
    for family in [_FONT, *sorted(installed, key=lambda name: ("Sans" not in name, name))]:
        # Matplotlib's own placeholder font has a box for every character.
        if missing and not family.startswith("Last Resort"):
            font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
            if covered := {character for character in missing if font.get_char_index(ord(character))}:
                families.append(family)
                missing -= covered
    escapes = {ord(character): character.encode("unicode_escape").decode() for character in missing if escape}
    for label in labels:
        label.set(text=label.get_text().translate(escapes), fontfamily=families or _FONT)
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        # Tick labels are written again from their formatter when the figure is drawn.
        if isinstance(formatter := axis.get_major_formatter(), FuncFormatter | FixedFormatter):
            axis.set_major_formatter(partial(_escaped, formatter, escapes))


def _escaped(spell: Callable[[float, int], str], escapes: dict[int, str], value: float, place: int) -> str:
    return spell(value, place).translate(escapes)
