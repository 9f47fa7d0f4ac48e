import re
from typing import TYPE_CHECKING, Annotated

from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Argument, Option
from textembed_cli.options.models import ModelOptions
from textembed_cli.options.shared import FormatOption, VocabularyOptions
from textembed_cli.views.rows import print_plain
from textembed_cli.views.token_rows import load_tokens, print_tokens

if TYPE_CHECKING:
    from textembed import Summary

MOST_ROWS = 256


def vocab_show(
    *,
    name: Annotated[str | None, Argument(metavar="[VOCAB]", help="The same as -v VOCAB.")] = None,
    ids: Annotated[
        str | None, Option("--ids", metavar="RANGE", help="List tokens instead: 7, 100-119, 100:120, 50000- or all.")
    ] = None,
    dim: Annotated[
        int | None,
        Option("--dim", min=1, metavar="C", help="A (V, C) table's parameter count; with --ids, seeded rows."),
    ] = None,
    seed: Annotated[int, Option("--seed", min=0, metavar="N", help="For those rows, as in embed.")] = 0,
    vocabulary: VocabularyOptions,
    tables: ModelOptions,
    format: FormatOption = None,
) -> None:
    """Describe a vocabulary, or list a range of its tokens.

    The description has its kind, size, stages and special tokens, and its tokens by length and by script. With -m
    the listing has each token's row of the table, and with --dim its row of the table that embed would seed.

    Examples:
      textembed vocab show gpt2 --dim 768
      textembed vocab show -v gpt2 --ids 5850-5860
      textembed vocab show -m model/ --ids 0-9
      textembed vocab show --ids all --format jsonl
    """
    if name is not None:
        if vocabulary.source is not None:
            raise UsageError("name one vocabulary; vocab compare takes several")
        vocabulary.source = name
    tokenizer, model = load_tokens(vocabulary, tables)
    chosen = output.choose_format(format)
    if ids is not None:
        from textembed.inspection.tokens import used_ids

        listed = used_ids(tokenizer, _parse_range(ids, tokenizer.size))
        if dim:
            from textembed import InputEmbedding

            embedding = InputEmbedding(model or tokenizer, dim, seed=seed)
            if model is None:
                output.note(f"The table is untrained: its rows are random (seed {seed}).")
            model = embedding.model
        print_tokens(tokenizer, listed, format, title="Tokens", most=MOST_ROWS, model=model)
        return

    from textembed.inspection.summary import summarize_vocabulary

    summary = summarize_vocabulary(tokenizer)
    dim = dim or (model.dim if model else None)
    if chosen == "table":
        from textembed_cli.views.vocabulary import show_summary

        show_summary(tokenizer, summary, dim)
    else:
        _print_data(summary, dim, chosen)


def _parse_range(text: str, size: int) -> range:
    """`A-B` includes B, and `A:B` stops before it, as in Python."""
    match = re.fullmatch(r"(\d{0,20})(?:(-|:)(\d{0,20}))?", ":" if text == "all" else text.strip())
    if not match or not match[0] or match[0].startswith("-"):
        raise UsageError(f"'{text}' is not a range of IDs; write 7, 100-119, 100:120, 50000- or all")
    first, mark, last = match.groups()
    start = int(first or 0)
    stop = start + 1 if not mark else int(last) + (mark == "-") if last else size
    if not start < min(stop, size):
        raise UsageError(f"the range {text} holds none of this vocabulary's IDs, which run from 0 to {size - 1}")
    return range(start, min(stop, size))


def _print_data(summary: "Summary", dim: int | None, format: output.Format) -> None:
    facts = {"name": summary.name, "kind": summary.kind, "size": summary.size, "tokens": summary.tokens}
    if dim:
        facts |= {"dim": dim, "parameters": summary.parameters(dim)}
    if format == "plain":
        rows: list[tuple[object, ...]] = [
            *facts.items(),
            *(("stage", *stage) for stage in summary.stages),
            *(("special", token.id, token.spelling) for token in summary.special),
            *(("length", *entry) for entry in summary.by_length.items()),
            *(("script", *entry) for entry in summary.by_script.items()),
        ]
        print_plain(rows)
    else:
        details = {
            "stages": [{"stage": stage, "description": description} for stage, description in summary.stages],
            "special": [{"id": token.id, "token": token.spelling} for token in summary.special],
            "by_length": summary.by_length,
            "by_script": summary.by_script,
        }
        output.write_json(facts | details)
