from typing import Annotated

from typer import Option

from textembed.errors import InputError
from textembed_cli import output
from textembed_cli.options.shared import (
    ConversationOptions,
    EncodingOptions,
    FormatOption,
    TextInput,
    Threads,
    VocabularyOrModel,
)
from textembed_cli.progress import ProgressBar
from textembed_cli.views.rows import print_rows


def count(
    *,
    source: TextInput,
    most: Annotated[
        int | None, Option("--max", min=0, metavar="N", help="Exit with status 1 if the total is above N.")
    ] = None,
    vocabulary: VocabularyOrModel,
    encoding: EncodingOptions,
    conversations: ConversationOptions,
    format: FormatOption = None,
    threads: Threads = None,
) -> None:
    """Count tokens, markers included.

    Piped, one input gives the number alone, and several give a row each and a total, as wc does.

    Examples:
      textembed count "the ring fell"
      textembed count -i docs/ -v gpt2
      git diff | textembed count --max 8000
    """
    from textembed.budgeting.counting import TokenCounts, count_tokens
    from textembed.corpus.corpus import Corpus

    conversations.apply(source.reading, encoding)
    tokenizer = vocabulary.load()
    if source.texts:
        each = [count_tokens(tokenizer, Corpus.from_texts([text]), **encoding.keywords) for text in source.texts]
        totals = [(text, counts.total) for text, counts in zip(source.texts, each, strict=True)]
        counts = TokenCounts(totals, sum(counts.unknown for counts in each))
        corpus = None
    else:
        corpus = source.open()
        with ProgressBar("Counting") as progress:
            counts = count_tokens(tokenizer, corpus, threads=threads, progress=progress, **encoding.keywords)

    chosen = output.choose_format(format)
    rows = [(tokens, name) for name, tokens in counts.files]
    if chosen == "table":
        from textembed_cli.views.counts import show_count

        show_count(counts, title=f"Tokens · {tokenizer.name}")
    elif chosen == "json":
        output.write_json({"total": counts.total, "inputs": [{"input": name, "tokens": n} for n, name in rows]})
    elif chosen == "plain" and len(rows) == 1:
        output.write(f"{counts.total}\n")
    else:
        total = [(counts.total, "total")] if len(rows) > 1 and chosen != "jsonl" else []
        print_rows(["Tokens", "Input"], rows + total, chosen)
    output.report_losses(corpus, unknown=counts.unknown)
    if most is not None and counts.total > most:
        raise InputError(f"{output.plural(counts.total, 'token')} is {counts.total - most:,} over --max {most}")
