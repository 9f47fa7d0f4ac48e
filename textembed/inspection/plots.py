"""The rank-frequency curve of a corpus's tokens."""

from textembed.errors import InputError
from textembed.inspection.usage import Usage
from textembed.support.files import StrPath
from textembed.support.plotting import new_figure
from textembed.support.visible import visible

LABELLED_RANKS = (1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000)


def plot_ranks(usage: Usage, path: StrPath, *, force: bool = False) -> None:
    """Write a PNG or SVG of each token's count against its rank, on log scales, with a few tokens named."""
    ids = usage.commonest(len(usage.counts))
    if not ids:
        raise InputError("the corpus has no tokens, so there is no curve to plot")
    counts = [usage.counts[id] for id in ids]
    with new_figure(path, size=(7, 4.5), force=force) as figure:
        axes = figure.subplots()
        axes.loglog(range(1, len(ids) + 1), counts, label="tokens")
        axes.plot([1, len(ids)], [counts[0], counts[0] / len(ids)], ":", color="grey", label="Zipf's law: 1 / rank")
        for rank in (rank for rank in LABELLED_RANKS if rank <= len(ids)):
            point = rank, counts[rank - 1]
            axes.plot(*point, "o", color="C0", markersize=3)
            label = visible(usage.tokenizer.token_bytes(ids[rank - 1]), spaces=True)
            axes.annotate(label[:24], point, xytext=(4, 4), textcoords="offset points")
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}")
            axis.set_minor_formatter("")
        title = f"{usage.tokens:,} tokens by rank · {visible(usage.tokenizer.name)}"
        axes.set(title=title, xlabel="rank", ylabel="count")
        axes.legend(frameon=False)
