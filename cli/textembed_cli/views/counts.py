"""Token counts: of each input, of chunks, and of several vocabularies side by side."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from textembed_cli.output import plural
from textembed_cli.views import screen
from textembed_cli.views.names import Name, short_names, without_folder

if TYPE_CHECKING:
    from textembed import Chunk, TokenCounts
    from textembed.inspection.comparison import ComparedCounts, Overlap
    from textembed.inspection.files import FileFit

MOST_FILES = 40
MOST_PAIRS = 28
# What is kept for the files' names.
FILE_WIDTH = 20
FIRST_CHUNKS, LAST_CHUNKS = 9, 3
# The characters that all the shown chunks share.
MOST_CHARACTERS = 1600


def show_count(counts: "TokenCounts", *, title: str) -> None:
    rows: list[Sequence[object] | None] = [
        row and (row[1], Name(row[0])) for row in screen.elide(counts.files, MOST_FILES)
    ]
    if len(rows) > 1:
        rows.append((counts.total, "total"))
    table = screen.table(["Tokens", "Input"], rows, title=title, caption=_elided(counts.files, MOST_FILES, "input"))
    if len(rows) > 1:
        table.rows[-2].end_section = True
        table.rows[-1].style = "bold"
    screen.show(table)


def show_counts(names: list[str], counts: Sequence["ComparedCounts"], overlaps: Sequence["Overlap"]) -> None:
    short = short_names(names)
    by_file = _by_file(short, counts) if len(counts[0].files) > 1 else []
    screen.show(_totals(short, counts), *by_file, _overlaps(dict(zip(names, short, strict=True)), overlaps))


def _totals(names: list[str], counts: Sequence["ComparedCounts"]) -> Table:
    fewest, most = min(each.total for each in counts), max(each.total for each in counts)
    has_unknown = any(each.unknown for each in counts)
    rows = [
        (
            number,
            Name(name),
            each.total,
            each.bytes_per_token,
            *[each.unknown] * has_unknown,
            Text.assemble(f"{each.total / fewest:5.2f}× " if fewest else "", screen.bar(each.total, most, 14)),
        )
        for number, (name, each) in enumerate(zip(names, counts, strict=True), 1)
    ]
    columns = ["#", "Vocabulary", "Tokens", "Bytes each", *["Unknown"] * has_unknown, "Against the fewest"]
    table = screen.table(columns, rows, title="Tokens, without markers")
    table.columns[-1].no_wrap = True
    return table


def _by_file(names: list[str], counts: Sequence["ComparedCounts"]) -> list[Table]:
    needed = sum(
        max(cell_len(name), len(f"{each.total:,}")) + screen.FRAME for name, each in zip(names, counts, strict=True)
    )
    if needed + FILE_WIDTH > screen.console().width:
        names = [f"#{number + 1}" for number in range(len(names))]
    fits = list(zip(*(each.by_file for each in counts), strict=True))
    files = [row[0].file for row in fits]
    return [
        _file_table("Tokens by file", files, names, [[fit.tokens for fit in row] for row in fits]),
        _file_table("Bytes per token by file", files, names, [[fit.bytes_per_token for fit in row] for row in fits]),
    ]


def fit_table(fits: Sequence["FileFit"]) -> Table:
    values = [(fit.bytes, fit.tokens, fit.bytes_per_token) for fit in fits]
    return _file_table("By file", [fit.file for fit in fits], ["Bytes", "Tokens", "Bytes per token"], values)


def _file_table(title: str, paths: list[str], columns: list[str], values: Sequence[Sequence[object]]) -> Table:
    folder, files = without_folder(paths)
    rows = [
        None if at is None else (Name(files[at]), *values[at]) for at in screen.elide(range(len(files)), MOST_FILES)
    ]
    title += f", in {folder}" if folder else ""
    return screen.table(["File", *columns], rows, title=title, caption=_elided(files, MOST_FILES, "file"))


def _overlaps(names: dict[str, str], overlaps: Sequence["Overlap"]) -> Table:
    def row(pair: "Overlap") -> tuple[object, ...]:
        share = pair.shared / min(pair.first_size, pair.second_size)
        shown = Text.assemble(f"{share:6.1%} ", screen.bar(share, 1, 12))
        return Name(names[pair.first]), Name(names[pair.second]), pair.shared, shown

    table = screen.table(
        ["Vocabulary", "Vocabulary", "Shared", "Of the smaller"],
        [pair and row(pair) for pair in screen.elide(overlaps, MOST_PAIRS)],
        title="Overlap: tokens that stand for the same text",
        caption=_elided(overlaps, MOST_PAIRS, "pair"),
    )
    table.columns[-1].no_wrap = True
    return table


def _elided(items: Sequence[object], most: int, noun: str) -> str | None:
    return f"{plural(len(items), noun)}. {screen.PIPE_FOR_ALL}" if len(items) > most else None


def chunk_table(chunks: Iterator["Chunk"], *, title: str) -> Table:
    numbered = enumerate(chunks)
    shown = [*islice(numbered, FIRST_CHUNKS), *deque(numbered, LAST_CHUNKS)]
    total = shown[-1][0] + 1 if shown else 0
    has_several = any(chunk.document for _, chunk in shown)
    rows: list[list[object] | None] = [
        [*[_place(chunk)] * has_several, chunk.start, chunk.end, chunk.tokens, _ends(chunk.text, len(shown))]
        for _, chunk in shown
    ]
    caption = f"{plural(total, 'chunk')}."
    if total > len(shown):
        rows.insert(FIRST_CHUNKS, None)
        caption += f" {screen.PIPE_FOR_ALL}"
    table = screen.table(
        [*["From"] * has_several, "Start", "End", "Tokens", "Text"], rows, title=title, caption=caption
    )
    table.show_lines = True
    return table


def _place(chunk: "Chunk") -> str:
    name = os.path.basename(chunk.source)
    return f"text {chunk.document + 1}" if name == "<text>" else f"{name}:{chunk.line}"


def _ends(text: str, among: int) -> Text:
    half = MOST_CHARACTERS // among // 2
    if len(text) <= 2 * half:
        return screen.text(text)
    return Text.assemble(screen.text(text[:half]), (f" {screen.ELLIPSIS} ", screen.ACCENT), screen.text(text[-half:]))
