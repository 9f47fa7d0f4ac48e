from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options.models import ModelOptions, PlotFile
from textembed_cli.options.shared import Force, FormatOption, TextInput, Threads
from textembed_cli.views.rows import print_plain

MOST_SHOWN = 24


def similarity(
    *,
    text: TextInput,
    source: ModelOptions,
    plot: PlotFile = None,
    force: Force = False,
    threads: Threads = None,
    format: FormatOption = None,
) -> None:
    """Compare texts by the cosines between their pooled vectors.

    1 is the same direction, and about 0 is unrelated. Piped, each text has a row, with its cosine to every text.

    Examples:
      textembed similarity king queen banana -m my-model
      textembed similarity -i titles.txt --lines -m minishlab/potion-base-8M --plot titles.png
    """
    import textembed
    from textembed.similarity.texts import short_label
    from textembed.support.plotting import check_plot

    if len(text.texts) == 1:
        raise UsageError("give two texts or more, each in its own quotes")
    if format == "ids":
        raise UsageError("similarity gives cosines, so --format is table, plain, json or jsonl")
    if plot:
        check_plot(plot, force=force)
    model = source.load(threads=threads)
    corpus = text.open(exclude=(plot,))
    result = textembed.compare_texts(model, corpus.documents(), threads=threads)
    if len(result.texts) < 2:
        raise UsageError(
            f"the input is {output.plural(len(result.texts), 'document')}; to compare its lines, pass --lines"
        )
    if plot:
        textembed.plot_similarities(result, plot, force=force)
    rows = (row.astype(float).round(6).tolist() for row in result.cosines)
    chosen = output.choose_format(format)
    if chosen == "table":
        from textembed_cli.views import screen

        shown = range(min(len(result.texts), MOST_SHOWN))
        table = [(n + 1, short_label(result.texts[n]), *result.cosines[n, shown].tolist()) for n in shown]
        caption = f"The first {len(shown)} of {len(result.texts):,} texts" if len(shown) < len(result.texts) else None
        columns = ["", "Text", *(str(n + 1) for n in shown)]
        screen.show(screen.table(columns, table, title=f"Cosines in {model.name}", caption=caption))
    elif chosen == "plain":
        print_plain(rows)
    else:
        output.write_records(({"text": t, "cosines": row} for t, row in zip(result.texts, rows, strict=True)), chosen)
    output.report_losses(corpus, unknown=result.counts.unknown, truncated=result.counts.truncated)
    if blank := [t for t, own in zip(result.texts, result.cosines.diagonal(), strict=True) if not own]:
        others = f" and {output.plural(len(blank) - 1, 'other text')}" if blank[1:] else ""
        output.warn(f"the cosines of {short_label(blank[0])!r}{others} are 0, for lack of a known token")
    if plot:
        output.note(f"Wrote {plot}")
