"""A look inside a vocabulary: its description, its tokens, its fit to a corpus, and its merge trees."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.columns import Columns
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from textembed.inspection.tokens import Token, list_tokens
from textembed.tokenizer import Tokenizer
from textembed_cli.output import plural
from textembed_cli.views import screen
from textembed_cli.views.colours import swatch
from textembed_cli.views.counts import fit_table
from textembed_cli.views.pipeline import pipeline_table

if TYPE_CHECKING:
    from textembed import MergeTree, Model, Summary, Usage

MOST_SPECIAL = 8
MOST_BARS = 13
LONGEST_SHOWN = 60
# A value of a row, with the space before it.
VALUE_WIDTH = 7


def show_summary(tokenizer: Tokenizer, summary: "Summary", dim: int | None) -> None:
    gaps = f", with IDs up to {summary.size - 1}" if summary.tokens < summary.size else ""
    facts: dict[str, object] = {"Kind": summary.kind, "Size": f"{plural(summary.tokens, 'token')}{gaps}"}
    if dim:
        parameters = summary.parameters(dim)
        facts["Table"] = f"{summary.size:,} × {dim:,} = {parameters:,} parameters ({_size(4 * parameters)} as float32)"
    facts["Special"] = _special_tokens(tokenizer, summary.special)
    if any(tokenizer.markers):
        before, after = ([tokenizer.token(id) or "" for id in ids] for ids in tokenizer.markers)
        facts["Markers"] = " ".join([*before, screen.ELLIPSIS, *after])

    lengths: Counter[str] = Counter()
    for length, count in summary.by_length.items():
        lengths[str(length) if length < MOST_BARS else f"{MOST_BARS}+"] += count
    scripts: Counter[str] = Counter()
    for rank, (script, count) in enumerate(summary.by_script.items(), 1):
        scripts[script if rank < MOST_BARS or len(summary.by_script) == MOST_BARS else "All others"] += count
    screen.show(
        screen.facts(facts, title=f"Vocabulary · {summary.name}"),
        pipeline_table(summary.stages),
        Columns([_histogram("Length", lengths, "By length"), _histogram("Script", scripts, "By script")], padding=1),
    )


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _special_tokens(tokenizer: Tokenizer, tokens: list[Token]) -> Text:
    roles = {
        tokenizer.unknown_id: "unknown",
        tokenizer.start_id: "start",
        tokenizer.pad_id: "pad",
        tokenizer.end_id: "end",
    }
    # Those with a role are never among the ones left out.
    shown = sorted(sorted(tokens, key=lambda token: token.id not in roles)[:MOST_SPECIAL])
    width = len(str(shown[-1].id)) if shown else 0
    lines = [
        Text.assemble(
            f"{token.id:>{width}} ",
            screen.token(token.spelling, screen.ACCENT),
            (f" {roles[token.id]}" if token.id in roles else "", screen.QUIET),
        )
        for token in shown
    ]
    if len(tokens) > len(shown):
        lines.append(Text(f"{screen.ELLIPSIS} and {len(tokens) - len(shown):,} more", screen.QUIET))
    return Text("\n").join(lines) or Text("none", screen.QUIET)


def _histogram(heading: str, counts: Mapping[str, int], title: str) -> Table:
    largest = max(counts.values(), default=0)
    rows = [(name, count, screen.bar(count, largest, 9)) for name, count in counts.items()]
    return screen.table([heading, "Tokens", ""], rows, title=title)


def token_table(tokenizer: Tokenizer, ids: Sequence[int], *, title: str, most: int, model: "Model | None") -> Table:
    tokens = [None if id is None else list_tokens(tokenizer, [id])[0] for id in screen.elide(ids, most)]
    caption = f"{plural(len(ids), 'token')}." + f" {screen.PIPE_FOR_ALL}" * (len(ids) > most)
    if model is None:
        rows = [token and (token.id, _short(token.text), _short(token.spelling), _kind(token)) for token in tokens]
        has_kinds = any(token and token.kind != "ordinary" for token in tokens)
        columns = ["ID", "Text", "Token", *["Kind"] * has_kinds]
        return screen.table(columns, [row and row[: len(columns)] for row in rows], title=title, caption=caption)

    text_width = min(max((cell_len(_short(token.text).plain) for token in tokens if token), default=0), 24)
    borders = len("│  │  │  … │")
    room = screen.console().width - borders - len(str(tokenizer.size)) - max(text_width, len("Text"))
    values = min(model.dim, max(room // VALUE_WIDTH, 1))

    def row_of(token: Token) -> Text:
        if token.id >= model.size:
            return Text("no row", screen.QUIET)
        numbers = " ".join(
            f"{value:6.3f}"[:6].rstrip(".") if abs(value) < 1e4 else f"{value:6.0e}"
            for value in model.rows([token.id])[0, :values]
        )
        return Text.assemble(numbers, (f" {screen.ELLIPSIS}" * (values < model.dim), screen.QUIET))

    with_rows = [token and (token.id, _short(token.text), row_of(token)) for token in tokens]
    table = screen.table(["ID", "Text", f"Row of {model.dim:,}"], with_rows, title=title, caption=caption)
    table.columns[-1].no_wrap = True
    return table


def _short(text: str | bytes) -> Text:
    shown = screen.token(text)
    shown.truncate(LONGEST_SHOWN, overflow="ellipsis")
    return shown


def _kind(token: Token) -> Text:
    return Text("" if token.kind == "ordinary" else token.kind, screen.ACCENT)


def show_usage(usage: "Usage", top: int) -> None:
    tokenizer = usage.tokenizer
    used, unused = usage.used_tokens, usage.unused_tokens
    facts: dict[str, object] = {
        "Documents": usage.documents,
        "Bytes": usage.bytes,
        "Words": usage.words,
        "Tokens": usage.tokens,
        "Bytes per token": usage.bytes_per_token,
        "Tokens per word": usage.tokens_per_word,
        "Unknown": f"{usage.unknown:,} ({usage.unknown_rate or 0:.3%})",
        "Vocabulary used": f"{used:,} of {used + unused:,} ({used / (used + unused):.1%})",
    }
    views: list[RenderableType] = [screen.facts(facts, title=f"Fit · {tokenizer.name}")]
    if commonest := usage.commonest(top):
        counts = [usage.counts[id] for id in commonest]
        rows = [
            (id, tokenizer.token_bytes(id), count, f"{count / usage.tokens:6.2%}", screen.bar(count, counts[0], 16))
            for id, count in zip(commonest, counts, strict=True)
        ]
        views.append(screen.table(["ID", "Text", "Count", "Share", ""], rows, title="Commonest"))
    if unused and top:
        rows_unused = [(id, tokenizer.token_bytes(id)) for id in usage.unused(top)]
        caption = f"{top:,} of {unused:,}." if unused > top else None
        views.append(screen.table(["ID", "Text"], rows_unused, title="Unused", caption=caption))
    by_file = [fit_table(usage.by_file)] if len(usage.by_file) > 1 else []
    screen.show(views[0], *by_file, Columns(views[1:], padding=1))


def show_trees(trees: Sequence["MergeTree"], *, title: str) -> None:
    groups = [list(_tree_rows(tree, position, "", "")) for position, tree in enumerate(trees)]
    rows = [row for group in groups for row in group]
    merges = sum(rank is not None for *_, rank in rows)
    caption = f"{plural(len(trees), 'token')} from {plural(merges, 'merge')}. Low ranks merge first."
    table = screen.table(["Token", "ID", "Rank"], rows, title=title, caption=caption)
    for end in accumulate(map(len, groups)):
        table.rows[end - 1].end_section = True
    screen.show(table)


def _tree_rows(tree: "MergeTree", position: int, branch: str, trunk: str) -> Iterator[tuple[Text, int, int | None]]:
    label = screen.token(tree.text) if branch else swatch(tree.text, position)
    yield Text.assemble((branch, screen.QUIET), label, no_wrap=True, overflow="ellipsis"), tree.id, tree.rank
    for part, (fork, rest) in zip(tree.parts, (("├─ ", "│  "), ("└─ ", "   ")), strict=False):
        yield from _tree_rows(part, position, trunk + fork, trunk + rest)
