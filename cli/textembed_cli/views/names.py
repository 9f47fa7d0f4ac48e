"""The names of files and vocabularies, made short enough for a table."""

import os
from collections.abc import Sequence
from itertools import takewhile

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.text import Text

from textembed_cli.views import screen

VOCABULARY_SUFFIXES = {".json", ".tiktoken", ".model", ".txt"}
LEAST_WIDTH = 8


class Name:
    """One line, which loses its middle where the column is narrow."""

    def __init__(self, name: str) -> None:
        self.text = screen.text(name)

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(min(self.text.cell_len, LEAST_WIDTH), self.text.cell_len)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if self.text.cell_len <= options.max_width:
            yield self.text
            return
        head = self.text.copy()
        head.truncate(options.max_width // 3 + 1, overflow="ellipsis")
        room, plain = options.max_width - head.cell_len, self.text.plain
        start = next(at for at in range(max(len(plain) - room, 0), len(plain) + 1) if cell_len(plain[at:]) <= room)
        yield Text.assemble(head, self.text[start:])


def short_names(vocabularies: Sequence[str]) -> list[str]:
    """Without their folders and suffixes, as far as that still tells them apart."""
    files = [os.path.basename(os.path.normpath(name)) for name in vocabularies]
    stems = [stem if suffix in VOCABULARY_SUFFIXES else stem + suffix for stem, suffix in map(os.path.splitext, files)]
    return next(names for names in (stems, files, list(vocabularies)) if len(set(names)) == len(set(vocabularies)))


def without_folder(paths: Sequence[str]) -> tuple[str, list[str]]:
    """The folder that several paths share, and the rest of each."""
    levels = zip(*(path.split("/")[:-1] for path in paths), strict=False)
    folder = "".join(f"{names[0]}/" for names in takewhile(lambda names: len(set(names)) == 1, levels))
    return folder, [path.removeprefix(folder) for path in paths]
