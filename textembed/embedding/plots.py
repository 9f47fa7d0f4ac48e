"""Pictures, as PNG or SVG: heat maps of E, P and X, a map of neighbours, and the loss curve."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from textembed.embedding.embedded import PARTS, Embedded, Part
from textembed.embedding.model import Model
from textembed.embedding.tables import Floats, color_limit
from textembed.errors import InputError
from textembed.similarity.cosines import unit
from textembed.similarity.neighbors import Neighbors
from textembed.support.files import StrPath
from textembed.support.inputs import tracked
from textembed.support.plotting import new_figure
from textembed.support.visible import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DOCUMENTS = 4
MOST_POSITIONS = 2048
MOST_LABELLED_TOKENS = 48
MOST_LABELLED_NEIGHBORS = 60
_LONGEST_LABEL = 24
_BLUE, _RED = "#2166ac", "#b2182b"


@tracked
def plot_embedding(embedded: Embedded, path: StrPath, *, parts: Sequence[Part] = PARTS, force: bool = False) -> None:
    """Heat maps side by side, with a row for each token, of the first few documents."""
    numbers = np.flatnonzero(embedded.lengths)[:MOST_DOCUMENTS].tolist()
    if not numbers:
        raise InputError("the input has no tokens, so there is nothing to plot")
    lengths = np.minimum(embedded.lengths[numbers], MOST_POSITIONS).tolist()
    heights = [
        0.7 + 0.17 * min(length, MOST_LABELLED_TOKENS) if length <= MOST_LABELLED_TOKENS else 4 for length in lengths
    ]
    with new_figure(path, size=(2 + 3.6 * len(parts), 1.5 + sum(heights)), force=force) as figure:
        grid = figure.subplots(len(numbers), len(parts), squeeze=False, sharey="row", height_ratios=heights)
        for part, column in zip(parts, grid.T, strict=True):
            tiles = [(range(n, n + 1), range(length)) for n, length in zip(numbers, lengths, strict=True)]
            maps = [embedded.compute(part, tile)[0] for tile in tiles]
            limit = color_limit(np.concatenate(maps))
            for axes, values in zip(column, maps, strict=True):
                image = axes.imshow(values, "RdBu_r", aspect="auto", interpolation="nearest", vmin=-limit, vmax=limit)
                axes.locator_params(integer=True)
                axes.spines[:].set(visible=True, color="0.7")
            column[0].set_title(embedded.formula(part))
            column[-1].set_xlabel("dimension")
            figure.colorbar(
                image,
                ax=column,
                location="bottom",
                extend="both",
                aspect=40,
                fraction=0.3 / sum(heights),
                pad=0.1 / sum(heights),
            )
        for axes, number, length in zip(grid[:, 0], numbers, lengths, strict=True):
            notes = [f"document {number + 1}"] * (embedded.shape[0] > 1)
            if length <= MOST_LABELLED_TOKENS:
                tokens = map(embedded.model.tokenizer.token_bytes, embedded.document(number).tolist())
                axes.set_yticks(range(length), [_label(token) for token in tokens])
            else:
                notes.append(
                    "position" + (f" (of {embedded.lengths[number]:,})" if embedded.lengths[number] > length else "")
                )
            axes.set_ylabel(", ".join(notes))
        figure.suptitle(f"{visible(embedded.model.name)}: (B, T, C) = {embedded.shape}")


@tracked
def plot_neighbors(model: Model, result: Neighbors, path: StrPath, *, force: bool = False) -> None:
    """The query, its terms and its neighbours, on the plane in which their directions differ most."""
    is_sum = len(result.terms) > 1
    own = np.vstack([result.vector, *(result.term_vectors if is_sum else ())])
    vectors = np.vstack([own, unit(model.rows([neighbor.id for neighbor in result.found]))])
    centred = vectors - vectors.mean(axis=0)
    left, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    points = np.pad(left * sizes, ((0, 0), (0, 1)))[:, :2]
    shares = np.pad(sizes**2 / (np.sum(sizes**2) or 1), (0, 1))
    names = [_label(result.query, spaces=False), *(_label(term.text, spaces=False) for term in result.terms if is_sum)]
    names += [_label(neighbor.token) for neighbor in result.found[:MOST_LABELLED_NEIGHBORS]]
    with new_figure(path, size=(8, 6), force=force) as figure:
        axes = figure.subplots()
        cosines = [neighbor.similarity for neighbor in result.found]
        (x, y), first = points.T, len(own)
        dots = axes.scatter(x[first:], y[first:], c=cosines, cmap="viridis_r", s=45, edgecolors="0.3", linewidths=0.5)
        axes.scatter(x[0], y[0], color=_RED, marker="*", s=170)
        axes.scatter(x[1:first], y[1:first], color=_RED, marker="s", s=30)
        axes.set(xticks=[], yticks=[], title=f"Nearest to {names[0]} in {visible(model.name)}")
        axes.set_xlabel(f"first principal component ({shares[0]:.0%} of the variance)")
        axes.set_ylabel(f"second ({shares[1]:.0%})")
        axes.margins(0.12)
        figure.colorbar(dots, label="cosine with the query", shrink=0.6)
        _annotate(axes, points, names, len(own))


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
        axes.set_prop_cycle(color=[_BLUE, _RED, "0.4"])
        for name, points in curves.items():
            if len(points):
                steps, losses = np.asarray(points, float).T
                marker = "o" if len(points) < 30 else ""
                axes.plot(steps, losses, marker=marker, markersize=3, label=f"{visible(name)}: {losses[-1]:.3f}")
        axes.set(title=visible(title), xlabel=visible(x_label), ylabel="loss (nats)")
        axes.grid(axis="y", color="0.9")
        if axes.lines:
            axes.legend(edgecolor="none", framealpha=1)


def _label(token: str | bytes, *, spaces: bool = True) -> str:
    text = visible(token, spaces=spaces)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _annotate(axes: "Axes", points: Floats, names: list[str], own: int) -> None:
    """Put each name at the nearest place around its point where it covers no other name or point."""
    from matplotlib.transforms import Bbox

    axes.get_figure(root=True).draw_without_rendering()  # type: ignore[union-attr]
    taken = [Bbox([spot - 4, spot + 4]) for spot in axes.transData.transform(points[: len(names)])]
    offsets = [(side * 7, rise) for step in range(12) for rise in {step * 10, -step * 10} for side in (1, -1)]
    for number, (point, name) in enumerate(zip(points, names, strict=False)):
        label = axes.annotate(name, tuple(point), (0, 0), textcoords="offset points", va="center", in_layout=False)
        label.set(color=_RED if number < own else "black", fontweight="bold" if number == 0 else "normal")
        for offset in [*offsets, offsets[0]]:
            label.set(position=offset, ha="left" if offset[0] > 0 else "right")
            box = label.get_window_extent()
            if not box.count_overlaps(taken) and box.x0 > axes.bbox.x0 and box.x1 < axes.bbox.x1:
                break
        taken.append(box)
        if offset[1]:
            line = {"arrowstyle": "-", "color": "0.7", "linewidth": 0.6, "shrinkA": 0, "shrinkB": 4}
            axes.annotate("", tuple(point), offset, textcoords="offset points", arrowprops=line, in_layout=False)
