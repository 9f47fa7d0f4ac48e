"""How alike texts are: the cosines between their pooled vectors."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from textembed.corpus.texts import refuse_columns
from textembed.embedding.model import Model, as_model
from textembed.embedding.pooler import Pooler
from textembed.embedding.pooling import Pooled
from textembed.embedding.tables import Floats
from textembed.errors import InputError, UsageError
from textembed.ids.stream import IdCounts
from textembed.support.files import StrPath
from textembed.support.inputs import tracked
from textembed.support.plotting import label_of, new_figure
from textembed.support.visible import visible

# Their matrix takes 400 MB.
MOST_TEXTS = 10_000
MOST_LABELLED, MOST_NUMBERED = 60, 16
LONGEST_LABEL = 32


class Similarities:
    """The float32 `(N, N)` `cosines` of `texts`. A text with no known token has 0 with all, and with itself."""

    def __init__(self, texts: Sequence[str], cosines: Floats, counts: IdCounts, name: str) -> None:
        self.texts = texts
        self.cosines = cosines
        self.counts = counts
        self.name = name

    def __repr__(self) -> str:
        return f"<Similarities of {len(self.texts):,} texts in {self.name}>"


@tracked
def compare_texts(model: Model | StrPath, texts: Iterable[str], *, threads: int | None = None) -> Similarities:
    """The cosine of each text with each other one."""
    if isinstance(texts, str | bytes):
        raise UsageError("expected several texts, not one; put them in a list")
    refuse_columns(texts)
    model, listed = as_model(model), list(islice(texts, MOST_TEXTS + 1))
    if len(listed) > MOST_TEXTS:
        raise InputError(f"a matrix of cosines takes up to {MOST_TEXTS:,} texts; to rank more, use search")
    pooled = Pooled(Pooler(model), listed, normalize=True, threads=threads)
    vectors = pooled._array(len(listed))
    cosines = vectors @ vectors.T
    return Similarities(listed, np.clip(cosines, -1, 1, out=cosines), pooled.counts, model.name)


def short_label(text: str) -> str:
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"


@tracked
def plot_similarities(similarities: Similarities, path: StrPath, *, force: bool = False) -> None:
    """A heat map of the cosines, as PNG or SVG."""
    cosines, count = similarities.cosines, len(similarities.texts)
    if not count:
        raise InputError("there are no texts, so there is nothing to plot")
    side = min(4 + 0.45 * count, 13)
    with new_figure(path, size=(side + 1, side), force=force) as figure:
        axes = figure.subplots()
        figure.colorbar(axes.imshow(cosines, "RdBu_r", vmin=-1, vmax=1), label="cosine", shrink=0.7)
        axes.set_title(f"Similarity in {visible(similarities.name)}")
        if count <= MOST_LABELLED:
            labels = [label_of(short_label(text), spaces=False) for text in similarities.texts]
            axes.set_xticks(range(count), labels, rotation=45, ha="right", rotation_mode="anchor")
            axes.set_yticks(range(count), labels)
        if count <= MOST_NUMBERED:
            for (row, column), cosine in np.ndenumerate(cosines):
                color = "white" if abs(cosine) > 0.6 else "black"
                axes.text(column, row, f"{cosine:.2f}", ha="center", va="center", color=color)
