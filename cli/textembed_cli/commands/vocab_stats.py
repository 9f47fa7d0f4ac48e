from typing import TYPE_CHECKING, Annotated

from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.models import PlotFile
from textembed_cli.options.shared import (
    CorpusOptions,
    CorpusPaths,
    Force,
    FormatOption,
    MatchingOptions,
    Threads,
    VocabularyOptions,
)
from textembed_cli.progress import ProgressBar
from textembed_cli.views.rows import print_plain

if TYPE_CHECKING:
    from textembed import Usage

FACTS = "documents bytes characters words tokens bytes_per_token tokens_per_word unknown unknown_rate unused_tokens"


def vocab_stats(
    *,
    paths: CorpusPaths,
    top: Annotated[int, Option("--top", min=0, metavar="N", help="How many common and unused tokens to list.")] = 10,
    plot: PlotFile = None,
    force: Force = False,
    reading: CorpusOptions,
    vocabulary: VocabularyOptions,
    matching: MatchingOptions,
    format: FormatOption = None,
    threads: Threads = None,
) -> None:
    """Measure how well a vocabulary fits a corpus.

    Gives bytes per token, for each file too, tokens per word, the unknown rate, and the commonest and the unused
    tokens. Markers are not counted, and a word is a run without whitespace. --plot draws the rank-frequency curve.

    Examples:
      textembed vocab stats corpus/ -v gpt2
      textembed vocab stats articles.jsonl.gz --top 30 --plot ranks.png
    """
    from textembed.inspection.usage import measure_usage, plot_ranks
    from textembed.support.plotting import check_plot

    if plot:
        check_plot(plot, force=force)
    corpus = reading.open(paths, exclude=(plot,))
    tokenizer = vocabulary.load()
    with ProgressBar("Counting") as progress:
        usage = measure_usage(tokenizer, corpus, threads=threads, progress=progress, **matching.keywords)
    if plot:
        plot_ranks(usage, plot, force=force)
    if (chosen := output.choose_format(format)) == "table":
        from textembed_cli.views.vocabulary import show_usage

        show_usage(usage, top)
    else:
        _print_data(usage, top, chosen)
    output.report_losses(corpus, unknown=usage.unknown)


def _print_data(usage: "Usage", top: int, format: output.Format) -> None:
    text = usage.tokenizer.token_bytes
    facts = {"vocabulary": usage.tokenizer.name} | {name: getattr(usage, name) for name in FACTS.split()}
    lists = {
        "commonest": [{"id": id, "text": text(id), "count": usage.counts[id]} for id in usage.commonest(top)],
        "unused": [{"id": id, "text": text(id)} for id in usage.unused(top)],
    }
    files = [fit._asdict() | {"bytes_per_token": fit.bytes_per_token} for fit in usage.by_file]
    if format == "plain":
        listed = [(name, *entry.values()) for name, entries in lists.items() for entry in entries]
        print_plain([*facts.items(), *listed, *(("file", *file.values()) for file in files)])
    else:
        output.write_json(facts | lists | {"files": files})
