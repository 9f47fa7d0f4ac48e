"""BPE training, a merge to a row, with the text as each one leaves it."""

from collections.abc import Sequence

from rich.text import Text

from textembed.inspection.steps import MergeStep
from textembed_cli.output import plural
from textembed_cli.views import screen
from textembed_cli.views.colours import swatch

MOST_STEPS = 100
# A text of more tokens than this is not repeated in every row.
MOST_TOKENS = 400


def show_steps(steps: Sequence[MergeStep]) -> None:
    start = steps[0].before
    has_text = len(start) <= MOST_TOKENS
    rows: list[Sequence[object] | None] = [(None, None, None, None, _split(start))] if has_text else []
    for step in screen.elide(steps, MOST_STEPS):
        if step is None:
            rows.append(None)
            continue
        pair = Text.assemble(screen.token(step.left), (" + ", screen.QUIET), screen.token(step.right))
        text = [_split(step.after, step.left + step.right)] if has_text else []
        rows.append((step.rank, pair, step.count, step.id, *text))
    caption = f"{plural(len(steps), 'merge')}: from {len(start):,} tokens to {len(steps[-1].after):,}."
    caption += f" {screen.PIPE_FOR_ALL}" * (len(steps) > MOST_STEPS)
    caption += "\nThe commonest pair merges first. In a tie, the pair with the lowest IDs does."
    table = screen.table(["Rank", "Pair", "Count", "ID", *["Text"] * has_text], rows, title="Merges", caption=caption)
    table.show_lines = has_text
    screen.show(table)


def _split(tokens: list[bytes], new: bytes | None = None) -> Text:
    """A token's own spaces are marked, so plain ones can divide the tokens, and lines break between them."""
    return Text(" ").join(swatch(token, 1) if token == new else screen.token(token) for token in tokens)
