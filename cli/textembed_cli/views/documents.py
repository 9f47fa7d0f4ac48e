"""Encoded and decoded documents. Only the first few are kept, and only their ends, whatever the input's size."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from textembed.ids.block import IdBlock
from textembed.tokenizer import Tokenizer
from textembed_cli.output import plural
from textembed_cli.views import screen
from textembed_cli.views.colours import RunningText, colour, swatch

MOST_DOCUMENTS = 10
# In tokens: of one document's running text, of its table, and of each among several documents.
RUNNING_TEXT = 400
FIRST_ROWS, LAST_ROWS = 24, 6
AMONG_SEVERAL = 24


class Glimpse:
    """A document's length, and its first and last IDs."""

    def __init__(self, ids: Sequence[int] = ()) -> None:
        self.head: list[int] = []
        self.tail: list[int] = []
        self.length = 0
        self.extend(ids)

    def extend(self, ids: Sequence[int]) -> None:
        self.head += ids[: RUNNING_TEXT - len(self.head)]
        self.tail = [*self.tail, *ids[-LAST_ROWS:]][-LAST_ROWS:]
        self.length += len(ids)

    def rows(self) -> Sequence[tuple[int, int] | None]:
        """Positions with their IDs, and None where some are left out."""
        if self.length <= FIRST_ROWS + LAST_ROWS + 1:
            return list(enumerate(self.head))
        return [*enumerate(self.head[:FIRST_ROWS]), None, *enumerate(self.tail, self.length - LAST_ROWS)]


class Preview:
    """Reads all the blocks, passing each one's IDs to `check`."""

    def __init__(self, blocks: Iterable[IdBlock], check: Callable[[memoryview], object] = len) -> None:
        self.glimpses: list[Glimpse] = []
        self.documents = self.tokens = 0
        for block in blocks:
            check(block.ids)
            for number, (ids, _) in zip(range(self.documents, MOST_DOCUMENTS), block.segments(), strict=False):
                if number == len(self.glimpses):
                    self.glimpses.append(Glimpse())
                self.glimpses[number].extend(ids)
            self.documents += len(block.ends)
            self.tokens += len(block.ids)

    def caption(self, *, is_cut: bool) -> str:
        among = "" if self.documents == 1 else f" in {plural(self.documents, 'document')}"
        is_cut = is_cut or self.documents > MOST_DOCUMENTS
        return f"{plural(self.tokens, 'token')}{among}." + f" {screen.PIPE_FOR_ALL}" * is_cut


def show_encoded(tokenizer: Tokenizer, preview: Preview) -> None:
    title = f"Tokens · {tokenizer.name}"
    if preview.documents == 1:
        screen.show(*_token_view(tokenizer, preview.glimpses[0], {}, title))
        return
    rows: list[Sequence[object] | None] = []
    for number, glimpse in enumerate(preview.glimpses):
        ids = Text(" ").join(Text(str(id), colour(at)) for at, id in enumerate(glimpse.head[:AMONG_SEVERAL]))
        ids.append(f" {screen.ELLIPSIS}" * (glimpse.length > AMONG_SEVERAL), screen.QUIET)
        rows.append((number, glimpse.length, _running_text(tokenizer, glimpse, AMONG_SEVERAL), ids))
    _show_documents(["Doc", "Tokens", "Text", "IDs"], rows, preview, AMONG_SEVERAL, title)


def show_decoded(tokenizer: Tokenizer, preview: Preview, *, skip_special: bool, first: int) -> None:
    most = RUNNING_TEXT if preview.documents == 1 else 2 * AMONG_SEVERAL
    rows: list[Sequence[object] | None] = []
    for number, glimpse in enumerate(preview.glimpses, first):
        data = tokenizer.decode_bytes(glimpse.head[:most], skip_special=skip_special)
        text = Text("\n").join(map(screen.text, data.splitlines(keepends=True)))
        text.append(screen.ELLIPSIS * (glimpse.length > most), screen.QUIET)
        rows.append((number, glimpse.length, text))
    _show_documents(["Doc", "Tokens", "Text"], rows, preview, most, f"Text · {tokenizer.name}")


def show_details(tokenizer: Tokenizer, documents: Iterator[Mapping[str, list[Any]]]) -> None:
    """Each document's tokens, with their offsets or type IDs."""
    for number, details in enumerate(islice(documents, MOST_DOCUMENTS)):
        if "offsets" in details:
            columns = {name: [span[at] for span in details["offsets"]] for at, name in enumerate(("Start", "End"))}
        else:
            columns = {"Type": details["type_ids"]}
        title = f"Tokens of document {number}" if number else "Tokens"
        views = _token_view(tokenizer, Glimpse(details["ids"]), columns, f"{title} · {tokenizer.name}")
        screen.show(*[Text()] * bool(number), *views)
    if rest := sum(1 for _ in documents):
        screen.show(Text(f"{plural(rest, 'more document')}. {screen.PIPE_FOR_ALL}", screen.QUIET))


def _show_documents(
    columns: list[str], rows: list[Sequence[object] | None], preview: Preview, most: int, title: str
) -> None:
    if preview.documents > len(rows):
        rows.append(None)
    caption = preview.caption(is_cut=any(glimpse.length > most for glimpse in preview.glimpses))
    table = screen.table(columns, rows, title=title, caption=caption)
    table.show_lines = True
    screen.show(table)


def _running_text(tokenizer: Tokenizer, glimpse: Glimpse, most: int) -> RunningText:
    return RunningText(tokenizer, glimpse.head[:most], is_cut=glimpse.length > most)


def _token_view(
    tokenizer: Tokenizer, glimpse: Glimpse, columns: Mapping[str, list[int]], title: str
) -> list[RenderableType]:
    def row(at: int, id: int) -> list[object]:
        spelling, text = screen.token(tokenizer.token(id) or ""), swatch(tokenizer.token_bytes(id), at)
        return [at, id, spelling, text, *(values[at] for values in columns.values())]

    rows = [place and row(*place) for place in glimpse.rows()]
    caption = f"{plural(glimpse.length, 'token')}." + f" {screen.PIPE_FOR_ALL}" * (None in rows)
    table = screen.table(["#", "ID", "Token", "Text", *columns], rows, title=title, caption=caption)
    return [_running_text(tokenizer, glimpse, RUNNING_TEXT), table] if rows else [table]
