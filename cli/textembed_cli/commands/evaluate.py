from typing import Annotated

from textembed_cli import output
from textembed_cli.options import Argument, Option
from textembed_cli.options.models import ModelOptions
from textembed_cli.options.shared import FormatOption, Threads
from textembed_cli.views.rows import print_rows

MEASURES = {"analogies": "accuracy", "pairs": "spearman"}


def evaluate(
    *,
    paths: Annotated[list[str], Argument(metavar="FILE...", help="Analogies (a b c d) or word pairs (a b score).")],
    source: ModelOptions,
    top: Annotated[int, Option("--top", min=1, metavar="N", help="Use only the first N tokens.")] = 300_000,
    case_sensitive: Annotated[bool, Option("--case-sensitive", help="Tell Paris from paris.")] = False,
    sections: Annotated[bool, Option("--sections", help="Also score each section of an analogy file.")] = False,
    encoding: Annotated[
        str | None, Option("--encoding", metavar="NAME", help="The files' encoding. Default: UTF-8.")
    ] = None,
    threads: Threads = None,
    format: FormatOption = None,
) -> None:
    """Score a table on analogy and word-similarity sets, by gensim's rules.

    Analogies get the share of right answers, and word pairs the correlation between cosines and people's ratings.
    An item is used only if each of its words is one token.

    Examples:
      textembed evaluate questions-words.txt wordsim353.tsv -m my-model
      textembed evaluate questions-words.txt -m gpt2 --top 30000 --sections
    """
    import textembed

    model = source.load(threads=threads)
    scores = [
        textembed.evaluate(model, path, top=top, case_sensitive=case_sensitive, encoding=encoding) for path in paths
    ]
    is_table = output.choose_format(format) == "table"
    rows: list[tuple[object, ...]] = []
    for whole in scores:
        for score in (whole, *(whole.sections if sections else ())):
            section = None if score is whole else score.name
            names = [f"  {section}" if section else whole.name] if is_table else [whole.name, section]
            rows.append((*names, MEASURES[score.kind], score.score, score.pearson, score.used, score.total))
    columns = ["File", *["Section"] * (not is_table), "Measure", "Score", "Pearson", "Used", "Total"]
    print_rows(columns, rows, format, title=f"Scores of {model.name}")
    for score in scores:
        if score.score is None:
            output.warn(
                f"{score.name} has no score: the model has the words of {score.used:,} of its {score.total:,} items"
            )
