"""Merge trees, with each token's ID and rank in columns beside them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from rich.text import Text

from textembed.inspection.merges import MergeTree
from textembed_cli.output import plural
from textembed_cli.views import screen
from textembed_cli.views.colours import swatch


def show_trees(trees: Sequence[MergeTree], *, title: str) -> None:
    groups = [list(_rows(tree, position, "", "")) for position, tree in enumerate(trees)]
    rows = [row for group in groups for row in group]
    merges = sum(rank is not None for *_, rank in rows)
    caption = f"{plural(len(trees), 'token')} from {plural(merges, 'merge')}. Low ranks merge first."
    table = screen.table(["Token", "ID", "Rank"], rows, title=title, caption=caption)
    for end in accumulate(map(len, groups)):
        table.rows[end - 1].end_section = True
    screen.show(table)


def _rows(tree: MergeTree, position: int, branch: str, trunk: str) -> Iterator[tuple[Text, int, int | None]]:
    label = screen.token(tree.text) if branch else swatch(tree.text, position)
    yield Text.assemble((branch, screen.QUIET), label, no_wrap=True, overflow="ellipsis"), tree.id, tree.rank
    for part, (fork, rest) in zip(tree.parts, (("├─ ", "│  "), ("└─ ", "   ")), strict=False):
        yield from _rows(part, position, trunk + fork, trunk + rest)
