from contextlib import nullcontext
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from textembed.errors import InputError
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.shared import (
    ConversationOptions,
    EncodingOptions,
    FormatOption,
    TextInput,
    Threads,
    VocabularyOrModel,
)
from textembed_cli.progress import ProgressBar
from textembed_cli.streams import only_printing
from textembed_cli.views.rows import plain_cell, print_rows

if TYPE_CHECKING:
    from textembed import TokenCounts
    from textembed.budgeting.counting import DocumentCounts


def count(
    *,
    source: TextInput,
    most: Annotated[
        int | None, Option("--max", min=0, metavar="N", help="Exit with status 1 if the total is above N.")
    ] = None,
    per_document: Annotated[bool, Option("--per-document", help="Give a row for each document.")] = False,
    vocabulary: VocabularyOrModel,
    encoding: EncodingOptions,
    conversations: ConversationOptions,
    format: FormatOption = None,
    threads: Threads = None,
) -> None:
    """Count tokens, markers included.

    Piped, one input gives the number alone, and several give a row each and a total, as wc does. It needs a
    vocabulary, and never assumes the built-in one.

    Examples:
      textembed count "the ring fell" -v gpt2
      textembed count -i docs/ -v gpt-4o
      textembed count -i posts.jsonl --per-document -v gpt2 | sort -rn | head
      git diff | textembed count --max 8000 -v gpt-4o
    """
    from textembed.budgeting.counting import TokenCounts, count_documents, count_tokens
    from textembed.corpus.corpus import Corpus

    conversations.apply(source.reading, encoding)
    tokenizer = vocabulary.load(must_be_named=True)
    chosen, title = output.choose_format(format), f"Tokens · {tokenizer.name}"
    counts: TokenCounts | DocumentCounts
    corpus = source.open()
    if per_document:
        with (
            ProgressBar("Counting", beside_output=True) as progress,
            only_printing() if most is None else nullcontext(),
        ):
            counts = count_documents(tokenizer, corpus, threads=threads, progress=progress, **encoding.keywords)
            _print_documents(counts, chosen, title)
    elif source.texts:
        each = [count_tokens(tokenizer, Corpus.from_texts([text]), **encoding.keywords) for text in source.texts]
        totals = [(text, counts.total) for text, counts in zip(source.texts, each, strict=True)]
        counts = TokenCounts(totals, sum(counts.unknown for counts in each))
    else:
        with ProgressBar("Counting") as progress:
            counts = count_tokens(tokenizer, corpus, threads=threads, progress=progress, **encoding.keywords)
    if isinstance(counts, TokenCounts):
        _print_inputs(counts, chosen, title)
    output.report_losses(corpus, unknown=counts.unknown)
    if most is not None and counts.total > most:
        raise InputError(f"{output.plural(counts.total, 'token')} is {counts.total - most:,} over --max {most}")


def _print_documents(counts: "DocumentCounts", format: output.Format, title: str) -> None:
    """A file's name is spelled once for all of its rows, since printing takes longer than counting does."""
    if format == "table":
        print_rows(["Tokens", "Source", "Line", "Document"], counts, format, title=title)
        return
    if format == "plain":
        row, spell = b"%d\t%b\t%d\t%d", lru_cache(1)(lambda name: plain_cell(name).encode("utf-8", "surrogateescape"))
    else:
        row, spell = b'{"tokens": %d, "source": %b, "line": %d, "document": %d}', lru_cache(1)(output.as_json)
    rows = (row % (tokens, spell(source), line, number) for tokens, source, line, number in counts)
    output.write_encoded(rows, format)


def _print_inputs(counts: "TokenCounts", format: output.Format, title: str) -> None:
    rows = [(tokens, name) for name, tokens in counts.files]
    if format == "table":
        from textembed_cli.views.counts import show_count

        show_count(counts, title=title)
    elif format == "json":
        output.write_json({"total": counts.total, "inputs": [{"input": name, "tokens": n} for n, name in rows]})
    elif format == "plain" and len(rows) == 1:
        output.write(f"{counts.total}\n")
    else:
        total = [(counts.total, "total")] if len(rows) > 1 and format != "jsonl" else []
        print_rows(["Tokens", "Input"], rows + total, format)
