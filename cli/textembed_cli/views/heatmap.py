"""Rows of numbers as coloured cells: blue below zero, red above. Without colour, they are shades."""

import numpy as np
from rich.style import Style
from rich.text import Text

from textembed.embedding.tables import Floats, color_limit
from textembed_cli.views import screen

# From the 256-colour cube, which more terminals have than true colour; pale at zero, so both signs stand out.
COLORS = [f"color({number})" for number in (19, 26, 69, 111, 153, 255, 224, 217, 210, 167, 124)]
SHADES = " ░▒▓█"
LEFT_HALF = "▌"


class HeatMap:
    """`lines` for the rows of `values`, at most `room` cells wide. A coloured cell can show two numbers."""

    def __init__(self, values: Floats, room: int) -> None:
        console = screen.console()
        self.has_color = console.color_system in ("256", "truecolor") and not console.no_color
        self.limit = color_limit(values)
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
