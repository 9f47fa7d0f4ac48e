"""A table of chunks, with how each starts and ends."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from rich.table import Table
from rich.text import Text

from textembed.budgeting.chunking import Chunk
from textembed_cli.output import plural
from textembed_cli.views import screen

FIRST_CHUNKS, LAST_CHUNKS = 9, 3
# The characters that all the shown chunks share.
MOST_CHARACTERS = 1600


def chunk_table(chunks: Iterator[Chunk], *, title: str) -> Table:
    numbered = enumerate(chunks)
    shown = [*islice(numbered, FIRST_CHUNKS), *deque(numbered, LAST_CHUNKS)]
    total = shown[-1][0] + 1 if shown else 0
    has_several = any(chunk.document for _, chunk in shown)
    rows: list[list[object] | None] = [
        [*[chunk.document] * has_several, chunk.start, chunk.end, chunk.tokens, _ends(chunk.text, len(shown))]
        for _, chunk in shown
    ]
    caption = f"{plural(total, 'chunk')}."
    if total > len(shown):
        rows.insert(FIRST_CHUNKS, None)
        caption += f" {screen.PIPE_FOR_ALL}"
    table = screen.table([*["Doc"] * has_several, "Start", "End", "Tokens", "Text"], rows, title=title, caption=caption)
    table.show_lines = True
    return table


def _ends(text: str, among: int) -> Text:
    half = MOST_CHARACTERS // among // 2
    if len(text) <= 2 * half:
        return screen.text(text)
    return Text.assemble(screen.text(text[:half]), (f" {screen.ELLIPSIS} ", screen.ACCENT), screen.text(text[-half:]))
