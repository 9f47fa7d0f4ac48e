"""The tokens whose rows point most nearly the way that a word, or a sum of words, does."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from textembed.embedding.model import Model, as_model
from textembed.embedding.tables import Floats, Stored, dot, look_up, unit
from textembed.errors import InputError, UsageError
from textembed.similarity.words import Term, parse_query, word_of
from textembed.support.files import StrPath
from textembed.support.inputs import tracked
from textembed.support.plotting import RED, label_of, new_figure
from textembed.support.scalars import plain_arguments
from textembed.support.visible import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LABELLED_NEIGHBORS = 60
_SAMPLED_ROWS = 2048
# N directions at random add up to a length of about the root of N. This many times that is no chance.
_BEYOND_CHANCE = 10


@dataclass(frozen=True)
class Neighbor:
    """`token` is the text that the token stands for, and `similarity` its row's cosine with the query."""

    id: int
    token: bytes
    similarity: float


@dataclass(frozen=True, eq=False)
class Neighbors:
    """`found` is best first. `left_out` are the query's own words in other spellings, which ranked among them."""

    query: str
    terms: list[Term]
    found: list[Neighbor]
    left_out: list[Neighbor]
    # Of length 1: the direction of each term, and of their signed sum.
    term_vectors: Floats = field(repr=False)
    vector: Floats = field(repr=False)


@plain_arguments
def neighbors(model: Model | StrPath, query: str, k: int = 10, *, keep_variants: bool = False) -> Neighbors:
    """The `k` tokens nearest to `query` by cosine: a word, or a sum such as "king - man + woman".

    The query's own tokens are left out, and so are "king" and " King" beside " king", unless `keep_variants`.
    A word of several tokens is the mean of their rows, less any direction that the whole table shares.
    """
    if k < 1:
        raise UsageError(f"the number of neighbours must be at least 1, not {k}")
    model = as_model(model)
    tokenizer = model.tokenizer
    terms = parse_query(tokenizer, query)
    term_vectors = unit(np.stack([_term_vector(model, term) for term in terms]))
    for term, direction in zip(terms, term_vectors, strict=True):
        if not direction.any():
            raise InputError(f"{model.name} has learned nothing about {term.text!r}: its row is zero or not finite")
    total = np.sum([term.sign * direction for term, direction in zip(terms, term_vectors, strict=True)], axis=0)
    if np.abs(total).max() < 1e-6:
        raise InputError(f"the terms of {query!r} cancel out, so nothing is near to it")
    vector = unit(total[None])[0]

    own_ids = {token_id for term in terms for token_id in term.ids}
    # In a vocabulary of characters, "A" is no mere spelling of "a".
    own_words = {term.text.strip().casefold() for term in terms if len(term.text.strip()) > 1 and not keep_variants}
    found: list[Neighbor] = []
    left_out: list[Neighbor] = []
    for token_id, similarity in _ranking(model, vector, k + 8 * len(terms)):
        if token_id not in own_ids and tokenizer.token(token_id) is not None:
            is_own = word_of(tokenizer, token_id).casefold() in own_words
            (left_out if is_own else found).append(Neighbor(token_id, tokenizer.token_bytes(token_id), similarity))
            if len(found) == k:
                break
    return Neighbors(query, terms, found, left_out, term_vectors, vector)


def _term_vector(model: Model, term: Term) -> Floats:
    """Averaging several rows leaves mostly what all rows share, and nearest to that are tokens that mean nothing."""
    mean: Floats = model.rows(term.ids).mean(axis=0)
    if len(term.ids) > 1:
        shared = _shared_direction(model.stored)
        mean -= (mean @ shared) * shared
    return mean


def _shared_direction(table: Stored) -> Floats:
    """The way that the rows lean, as those of a transformer's table do; zeros if they lean no way."""
    rows = unit(look_up(table, np.arange(0, len(table), max(len(table) // _SAMPLED_ROWS, 1))))
    total: Floats = rows.sum(axis=0)
    length = float(np.linalg.norm(total))
    return total / length if length > _BEYOND_CHANCE * len(rows) ** 0.5 else np.zeros_like(total)


def _ranking(model: Model, vector: Floats, expected: int) -> Iterator[tuple[int, float]]:
    """Every row that has a direction, nearest first. Only about as many as are used get sorted."""
    scales = model.inverse_lengths
    cosines = np.multiply(dot(model.stored, vector), scales, out=np.full_like(scales, -np.inf), where=scales > 0)
    ceiling = np.inf
    while ceiling > -np.inf:
        floor = np.partition(cosines, -expected)[-expected] if expected < len(cosines) else -np.inf
        ids = np.flatnonzero((cosines >= floor) & (cosines < ceiling) & (scales > 0))
        ids = ids[np.argsort(-cosines[ids], kind="stable")]
        yield from zip(ids.tolist(), cosines[ids].clip(-1, 1).tolist(), strict=True)
        ceiling, expected = floor, 4 * expected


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
    names = [
        label_of(result.query, spaces=False),
        *(label_of(term.text, spaces=False) for term in result.terms if is_sum),
    ]
    names += [label_of(neighbor.token) for neighbor in result.found[:MOST_LABELLED_NEIGHBORS]]
    with new_figure(path, size=(8, 6), force=force) as figure:
        axes = figure.subplots()
        cosines = [neighbor.similarity for neighbor in result.found]
        (x, y), first = points.T, len(own)
        dots = axes.scatter(x[first:], y[first:], c=cosines, cmap="viridis_r", s=45, edgecolors="0.3", linewidths=0.5)
        axes.scatter(x[0], y[0], color=RED, marker="*", s=170)
        axes.scatter(x[1:first], y[1:first], color=RED, marker="s", s=30)
        axes.set(xticks=[], yticks=[], title=f"Nearest to {names[0]} in {visible(model.name)}")
        axes.set_xlabel(f"first principal component ({shares[0]:.0%} of the variance)")
        axes.set_ylabel(f"second ({shares[1]:.0%})")
        axes.margins(0.12)
        figure.colorbar(dots, label="cosine with the query", shrink=0.6)
        _annotate(axes, points, names, len(own))


def _annotate(axes: "Axes", points: Floats, names: list[str], own: int) -> None:
    """Put each name at the nearest place around its point where it covers no other name or point."""
    from matplotlib.transforms import Bbox

    axes.get_figure(root=True).draw_without_rendering()  # type: ignore[union-attr]
    taken = [Bbox([spot - 4, spot + 4]) for spot in axes.transData.transform(points[: len(names)])]
    offsets = [(side * 7, rise) for step in range(12) for rise in {step * 10, -step * 10} for side in (1, -1)]
    for number, (point, name) in enumerate(zip(points, names, strict=False)):
        label = axes.annotate(name, tuple(point), (0, 0), textcoords="offset points", va="center", in_layout=False)
        label.set(color=RED if number < own else "black", fontweight="bold" if number == 0 else "normal")
        for offset in [*offsets, offsets[0]]:
            label.set(position=offset, ha="left" if offset[0] > 0 else "right")
            box = label.get_window_extent()
            if not box.count_overlaps(taken) and box.x0 > axes.bbox.x0 and box.x1 < axes.bbox.x1:
                break
        taken.append(box)
        if offset[1]:
            line = {"arrowstyle": "-", "color": "0.7", "linewidth": 0.6, "shrinkA": 0, "shrinkB": 4}
            axes.annotate("", tuple(point), offset, textcoords="offset points", arrowprops=line, in_layout=False)
