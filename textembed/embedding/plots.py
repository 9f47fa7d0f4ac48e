"""Pictures, as PNG or SVG: heat maps of E, P and X, and the loss curve."""

from collections.abc import Mapping, Sequence

import numpy as np

from textembed.embedding.embedded import PARTS, Embedded, PartName
from textembed.embedding.tables import color_limit
from textembed.errors import InputError
from textembed.support.files import StrPath
from textembed.support.inputs import tracked
from textembed.support.plotting import BLUE, RED, label_of, new_figure
from textembed.support.visible import visible

MOST_DOCUMENTS = 4
MOST_POSITIONS = 2048
MOST_LABELLED_TOKENS = 48


@tracked
def plot_embedding(
    embedded: Embedded, path: StrPath, *, parts: Sequence[PartName] = PARTS, force: bool = False
) -> None:
    """Heat maps side by side, with a row for each token, of the first few documents."""
    numbers = np.flatnonzero(embedded.lengths)[:MOST_DOCUMENTS].tolist()
    if not numbers:
        raise InputError("the input has no tokens, so there is nothing to plot")
    lengths = np.minimum(embedded.lengths[numbers], MOST_POSITIONS).tolist()
    heights = [
        0.7 + 0.17 * min(length, MOST_LABELLED_TOKENS) if length <= MOST_LABELLED_TOKENS else 4 for length in lengths
    ]
    tiles = [(range(n, n + 1), range(length)) for n, length in zip(numbers, lengths, strict=True)]
    maps = {part: [embedded.compute(part, tile)[0] for tile in tiles] for part in parts}
    # One scale for all, so that X can be seen to be the sum.
    limit = color_limit(np.concatenate([values for part in parts for values in maps[part]]))
    with new_figure(path, size=(2 + 3.6 * len(parts), 1.5 + sum(heights)), force=force) as figure:
        grid = figure.subplots(len(numbers), len(parts), squeeze=False, sharey="row", height_ratios=heights)
        for part, column in zip(parts, grid.T, strict=True):
            for axes, values in zip(column, maps[part], strict=True):
                image = axes.imshow(values, "RdBu_r", aspect="auto", interpolation="nearest", vmin=-limit, vmax=limit)
                axes.locator_params(integer=True)
                axes.spines[:].set(visible=True, color="0.7")
            column[0].set_title(embedded.formula(part))
            column[-1].set_xlabel("dimension")
        inch = 1 / sum(heights)
        figure.colorbar(image, ax=grid, location="bottom", extend="both", aspect=40, fraction=inch / 3, pad=inch / 10)
        for axes, number, length in zip(grid[:, 0], numbers, lengths, strict=True):
            notes = [f"document {number + 1}"] * (embedded.shape[0] > 1)
            if embedded.has_tokens and length <= MOST_LABELLED_TOKENS:
                tokens = map(embedded.model.tokenizer.token_bytes, embedded.document(number).tolist())
                axes.set_yticks(range(length), [label_of(token) for token in tokens])
            else:
                notes.append(
                    "position" + (f" (of {embedded.lengths[number]:,})" if embedded.lengths[number] > length else "")
                )
            axes.set_ylabel(", ".join(notes))
        figure.suptitle(f"{visible(embedded.model.name)}: (B, T, C) = {embedded.shape}")


def plot_loss(
    path: StrPath,
    curves: Mapping[str, Sequence[Sequence[float]]],
    *,
    title: str = "Loss",
    x_label: str = "step",
    force: bool = False,
) -> None:
    """Each curve is a name and its `(step, loss)` points, as in a trained model's `settings["loss"]`."""
    with new_figure(path, size=(7, 4.2), force=force) as figure:
        axes = figure.subplots()
        axes.set_prop_cycle(color=[BLUE, RED, "0.4"])
        for name, points in curves.items():
            if len(points):
                steps, losses = np.asarray(points, float).T
                marker = "o" if len(points) < 30 else ""
                axes.plot(steps, losses, marker=marker, markersize=3, label=f"{visible(name)}: {losses[-1]:.3f}")
        axes.set(title=visible(title), xlabel=visible(x_label), ylabel="loss (nats)")
        axes.grid(axis="y", color="0.9")
        if axes.lines:
            axes.legend(edgecolor="none", framealpha=1)
