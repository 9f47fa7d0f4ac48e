from typing import TYPE_CHECKING, Annotated

from textembed.support.visible import visible
from textembed_cli import output
from textembed_cli.options import Argument, Option
from textembed_cli.options.models import ModelOptions, PlotFile
from textembed_cli.options.shared import Force, FormatOption, Threads, as_text
from textembed_cli.views.rows import print_rows

if TYPE_CHECKING:
    from textembed import Neighbors, Tokenizer

MOST_ROWS = 100
BAR_WIDTH = 20


def neighbors(
    *,
    query: Annotated[list[str], Argument(metavar="QUERY", help='A word, or a sum such as "king - man + woman".')],
    source: ModelOptions,
    k: Annotated[int, Option("-k", min=1, metavar="N", help="How many neighbours.")] = 10,
    keep_variants: Annotated[
        bool, Option("--keep-variants", help="Also list the query's words in another case or without their space.")
    ] = False,
    plot: PlotFile = None,
    force: Force = False,
    threads: Threads = None,
    format: FormatOption = None,
) -> None:
    """Find the tokens nearest by cosine to a word, or to a sum of words.

    The query's own words are left out. A word is taken as it stands in running text, so for GPT-2 it has a space in
    front; put it in quotes inside the query to take it exactly. A word of several tokens is the mean of their rows.

    Examples:
      textembed neighbors ring -m my-model
      textembed neighbors "king - man + woman" -m gpt2 -k 5
      textembed neighbors ring -m glove.6B.100d.txt -k 30 --plot ring.png
    """
    import textembed
    from textembed.support.plotting import check_plot

    if plot:
        check_plot(plot, force=force)
    model = source.load(threads=threads)
    result = textembed.neighbors(model, as_text(" ".join(query)), k, keep_variants=keep_variants)
    if plot:
        textembed.plot_neighbors(model, result, plot, force=force)
    if output.choose_format(format) == "table":
        _show(result, model.name)
    elif format == "ids":
        output.write(" ".join(str(found.id) for found in result.found) + "\n")
    else:
        rows = [(found.token, round(found.similarity, 6), found.id) for found in result.found]
        print_rows(["Token", "Similarity", "ID"], rows, format, title=model.name)
    _explain(result, model.tokenizer, on_terminal=output.choose_format(format) == "table")
    if plot:
        output.note(f"Wrote {plot}")


def _show(result: "Neighbors", name: str) -> None:
    from textembed_cli.views import screen

    rows = [
        (rank, found.token, found.id, found.similarity, screen.bar(max(found.similarity, 0), 1, BAR_WIDTH))
        for rank, found in enumerate(result.found, 1)
    ]
    columns = ["", "Token", "ID", "Cosine", ""]
    screen.show(screen.table(columns, screen.elide(rows, MOST_ROWS), title=f"Nearest to {result.query} in {name}"))


def _explain(result: "Neighbors", tokenizer: "Tokenizer", *, on_terminal: bool) -> None:
    def spell(*tokens: bytes) -> str:
        return " ".join(visible(token, spaces=True) for token in tokens)

    respelled = []
    for term in result.terms:
        tokens = [tokenizer.token_bytes(token_id) for token_id in term.ids]
        if len(tokens) > 1:
            output.note(
                f"{term.text!r} is {len(tokens)} tokens ({spell(*tokens)}), so the mean of their rows was used."
            )
        elif tokens[0] != term.text.encode():
            respelled.append(f"{term.text!r} as {spell(*tokens)}")
    if respelled and on_terminal:
        output.note(f"Read {', '.join(respelled)}.")
    if result.left_out and on_terminal:
        output.note(f"Left out as the query's own words: {spell(*(found.token for found in result.left_out))}")
