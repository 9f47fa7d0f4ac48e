from typing import TYPE_CHECKING, Annotated, Any

from textembed.errors import TextembedError, UsageError
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.shared import VOCABULARY, FormatOption, MatchingOptions, Pattern, TextInput, Threads
from textembed_cli.progress import ProgressBar
from textembed_cli.views.rows import print_plain

if TYPE_CHECKING:
    from textembed import Corpus, Tokenizer


def vocab_compare(
    *,
    source: TextInput,
    vocabularies: Annotated[
        list[str],
        Option("-v", "--vocab", metavar="VOCAB", help="A vocabulary. Give two or more.", panel=VOCABULARY),
    ],
    pattern: Pattern = None,
    matching: MatchingOptions,
    format: FormatOption = None,
    threads: Threads = None,
) -> None:
    """Compare vocabularies on a text or a corpus.

    For text given as an argument: their splits, one above the other. For files or stdin: their tokens and bytes per
    token for each file, and how many tokens each pair has in common. Markers are left out.

    Examples:
      textembed vocab compare "Unbelievably, 12345 rings!" -v gpt2 -v bert-base-uncased -v t5-small
      textembed vocab compare -i corpus/ -v gpt2 -v vocab.json
    """
    if len(vocabularies) < 2:
        raise UsageError("give two vocabularies or more, each after its own -v")
    corpus = source.open()
    tokenizers = [_load(name, pattern) for name in vocabularies]
    chosen = output.choose_format(format)
    if source.texts:
        _compare_splits(tokenizers, source.texts, chosen, matching.keywords)
    else:
        _compare_counts(tokenizers, corpus, chosen, matching.keywords | {"threads": threads})


def _load(name: str, pattern: str | None) -> "Tokenizer":
    """One --pattern serves several vocabularies, so it goes only to those that do not open without it."""
    from textembed.tokenizer import Tokenizer

    try:
        return Tokenizer.load(name)
    except TextembedError:
        if pattern is None:
            raise
        return Tokenizer.load(name, pattern=pattern)


def _compare_splits(
    tokenizers: list["Tokenizer"], texts: list[str], format: output.Format, options: dict[str, Any]
) -> None:
    from textembed.inspection.comparison import align_splits

    splits = [align_splits(tokenizers, text, **options) for text in texts]
    if format == "table":
        from textembed_cli.views.comparison import show_splits

        show_splits(tokenizers, splits)
        return
    records: list[dict[str, Any]] = []
    for number, aligned in enumerate(splits):
        for row, tokenizer in enumerate(tokenizers):
            ids = [id for span in aligned for id in span.ids[row]]
            tokens = list(map(tokenizer.token_bytes, ids))
            records.append({"document": number, "vocabulary": tokenizer.name, "ids": ids, "texts": tokens})
    if format == "plain":
        print_plain((each["vocabulary"], len(each["ids"]), *each["texts"]) for each in records)
    else:
        output.write_records(records, format)


def _compare_counts(
    tokenizers: list["Tokenizer"], corpus: "Corpus", format: output.Format, options: dict[str, Any]
) -> None:
    from textembed.inspection.comparison import compare_counts, vocabulary_overlap

    with ProgressBar("Counting") as progress:
        counts = compare_counts(tokenizers, corpus, progress=progress, **options)
    overlaps = vocabulary_overlap(tokenizers)
    files: list[dict[str, Any]] = [
        {
            "file": fits[0].file,
            "tokens": [fit.tokens for fit in fits],
            "bytes": fits[0].bytes,
            "bytes_per_token": [fit.bytes_per_token for fit in fits],
        }
        for fits in zip(*(each.by_file for each in counts), strict=True)
    ]
    totals = [each.total for each in counts]
    names = [tokenizer.name for tokenizer in tokenizers]
    if format == "table":
        from textembed_cli.views.counts import show_counts

        show_counts(names, counts, overlaps)
    elif format == "plain":
        print_plain([("vocabularies", *names)])
        print_plain(("file", file["file"], *file["tokens"]) for file in files)
        print_plain([("total", *totals), *(("overlap", *overlap) for overlap in overlaps)])
        print_plain(("bytes_per_token", file["file"], *file["bytes_per_token"]) for file in files)
    else:
        output.write_json(
            {
                "vocabularies": names,
                "files": files,
                "total": totals,
                "bytes_per_token": [each.bytes_per_token for each in counts],
                "unknown": [each.unknown for each in counts],
                "overlap": [overlap._asdict() for overlap in overlaps],
            }
        )
    output.report_losses(corpus, unknown=sum(each.unknown for each in counts))
