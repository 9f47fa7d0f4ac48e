from typing import TYPE_CHECKING, Annotated

from textembed.corpus.provenance import beside
from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Argument, Option
from textembed_cli.options.models import ModelOptions
from textembed_cli.options.shared import (
    CorpusOptions,
    FormatOption,
    KeptFields,
    Threads,
    as_text,
    as_typed,
)
from textembed_cli.progress import ProgressBar

if TYPE_CHECKING:
    from textembed import Hit

MOST_ROWS = 100
LONGEST_TEXT = 240


def search(
    *,
    query: Annotated[str, Argument(metavar="QUERY", help="What to look for, in quotes.")],
    more_paths: Annotated[list[str] | None, Argument(metavar="[PATH]...", help="With -i, more paths.")] = None,
    inputs: Annotated[
        list[str] | None, Option("-i", "--input", metavar="PATH", help="A file, a folder or a URL. Default: stdin.")
    ] = None,
    reading: CorpusOptions,
    source: ModelOptions,
    k: Annotated[int, Option("-k", min=1, metavar="N", help="How many results.")] = 10,
    size: Annotated[
        int | None, Option("--size", min=1, metavar="N", help="Rank chunks of up to N tokens, not documents.")
    ] = None,
    overlap: Annotated[
        int, Option("--overlap", min=0, metavar="K", help="Repeat up to K tokens of the chunk before.")
    ] = 0,
    keep: KeptFields = None,
    threads: Threads = None,
    format: FormatOption = None,
) -> None:
    """Find the documents or chunks nearest by cosine to a query.

    It reads the corpus once, and keeps no index. Piped, each result is a line of JSON, the best first: score, source,
    line, text and document (from 0).

    Examples:
      textembed search "reset my password" -i docs/ -m minishlab/potion-base-8M --size 128
      textembed search "late delivery" -i reviews.jsonl -m my-model -k 50 --keep id
    """
    import textembed

    if more_paths and not inputs:
        raise UsageError("put the query in quotes, and -i before the paths to search")
    if format == "ids":
        raise UsageError("search gives texts, so --format is table, plain, json or jsonl")
    model = source.load(threads=threads)
    corpus = reading.open(as_typed(inputs, more_paths or []) if inputs else ["-"])
    with ProgressBar("Searching") as progress:
        hits = textembed.search(
            model,
            as_text(query),
            corpus,
            k,
            size=size,
            overlap=overlap,
            keep=keep or (),
            threads=threads,
            progress=progress,
        )
    if (chosen := output.choose_format(format)) == "table":
        _show(hits, keep or [], f"Nearest to {query} in {model.name}")
    else:
        output.write_records(map(_as_record, hits), chosen)
    output.report_losses(corpus, unknown=hits.counts.unknown)
    if hits.counts.truncated:
        what, remedy = (
            ("chunk", "lower --size") if size else ("document", "--size 128 ranks all of their text in chunks")
        )
        output.warn(f"{model.name} read only the start of {output.plural(hits.counts.truncated, what)}; {remedy}")


def _as_record(hit: "Hit") -> dict[str, object]:
    record = hit._asdict() | {"score": round(hit.score, 6)}
    del record["fields"]
    return record | beside(record, hit.fields)


def _show(hits: list["Hit"], keep: list[str], title: str) -> None:
    from textembed_cli.views import screen

    def row(hit: "Hit") -> list[object]:
        text = " ".join(hit.text[:LONGEST_TEXT].split()) + "…" * (len(hit.text) > LONGEST_TEXT)
        return [hit.score, f"{hit.source}:{hit.line}", *(str(hit.fields[name]) for name in keep), text]

    rows = [hit and row(hit) for hit in screen.elide(hits, MOST_ROWS)]
    screen.show(screen.table(["Cosine", "Place", *keep, "Text"], rows, title=title))
