"""Score a table on analogies and on word similarity, by gensim's rules.

Case is ignored: a word is the first token that spells it in any case. Questions with an unknown word are left out.
"""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from textembed.embedding.model import Model, as_model
from textembed.embedding.tables import Floats, unit
from textembed.errors import UsageError, option
from textembed.similarity._analogies import improve_answers
from textembed.similarity.evaluation_sets import Analogies, WordPairs, read_evaluation_set
from textembed.similarity.words import whole_words
from textembed.support.files import StrPath

DEFAULT_TOP = 300_000
# Cosines are worked out for this many pairs of a question's word and a candidate at a time.
_BLOCK_COSINES = 1 << 21
_BLOCK_QUESTIONS = 1 << 15


@dataclass(frozen=True)
class Score:
    """`score` is the share of right answers for analogies, and Spearman's correlation for word pairs.

    It is None where too few of the `total` items could be `used`. Only word pairs have `pearson`.
    """

    name: str
    kind: Literal["analogies", "pairs"]
    score: float | None
    used: int
    total: int
    pearson: float | None = None
    sections: tuple["Score", ...] = ()


def evaluate(
    model: Model | StrPath,
    path: StrPath,
    *,
    top: int = DEFAULT_TOP,
    case_sensitive: bool = False,
    encoding: str | None = None,
) -> Score:
    """Score the model on a file of analogies or of word pairs, using the words among its first `top` tokens."""
    if top < 1:
        raise UsageError(f"{option('top')} must be at least 1, not {top}")
    items = read_evaluation_set(path, encoding)
    words = _Words(as_model(model), top, case_sensitive)
    if isinstance(items, Analogies):
        return _score_analogies(words, items, os.fspath(path))
    return _score_pairs(words, items, os.fspath(path))


class _Words:
    """The candidates, numbered from 0. `first[n]` is the first candidate that is the same word as number `n`."""

    def __init__(self, model: Model, top: int, case_sensitive: bool) -> None:
        self.model = model
        self.case_sensitive = case_sensitive
        words = whole_words(model.tokenizer, min(top, model.size))
        self.ids = np.fromiter(words, np.int32, len(words))
        self.numbers: dict[str, int] = {}
        self.first = np.array([self.numbers.setdefault(self.fold(word), n) for n, word in enumerate(words.values())])

    def fold(self, word: str) -> str:
        """An accent is the same whether it is composed or not."""
        return unicodedata.normalize("NFC", word if self.case_sensitive else word.upper())

    def number(self, items: Sequence[Sequence[str]], width: int) -> NDArray[np.int64]:
        """`(N, width)` candidates' numbers, with -1 for an unknown word."""
        numbers = [self.numbers.get(self.fold(word), -1) for item in items for word in item]
        return np.array(numbers, np.int64).reshape(-1, width)

    def vectors(self, numbers: NDArray[np.int64] | slice) -> Floats:
        return unit(self.model.rows(self.ids[numbers]))


def _score_analogies(words: _Words, analogies: Analogies, name: str) -> Score:
    questions = words.number([question for section in analogies.sections.values() for question in section], 4)
    used = questions.min(axis=1) >= 0
    right = np.zeros_like(used)
    asked = np.flatnonzero(used)
    for start in range(0, len(asked), _BLOCK_QUESTIONS):
        batch = asked[start : start + _BLOCK_QUESTIONS]
        right[batch] = _answers(words, questions[batch, :3]) == questions[batch, 3]

    def score(name: str, part: slice, sections: tuple[Score, ...] = ()) -> Score:
        count = int(used[part].sum())
        share = int(right[part].sum()) / count if count else None
        return Score(name, "analogies", share, count, len(used[part]), sections=sections)

    edges = np.cumsum([0, *map(len, analogies.sections.values())])
    sections = (score(title, slice(*edges[n : n + 2])) for n, title in enumerate(analogies.sections) if title)
    return score(name, slice(None), tuple(sections))


def _answers(words: _Words, questions: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each `a b c`, the word other than those that is nearest to b - a + c.

    That is the one with the highest cos b - cos a + cos c. Questions share their words (Google's 19,544 have 905),
    so multiplying each word by the candidates, and then adding, is far less work than multiplying each question.
    """
    asked, rows = np.unique(questions, return_inverse=True)
    rows = np.ascontiguousarray(rows.reshape(questions.shape), np.int32)
    asked_vectors = words.vectors(asked)
    best, answers = np.full(len(questions), -np.inf, np.float32), np.full(len(questions), -1, np.int32)
    step = max(_BLOCK_COSINES // max(len(asked), words.model.dim), 1)
    for start in range(0, len(words.ids), step):
        candidates = words.vectors(np.s_[start : start + step])
        cosines = asked_vectors @ candidates.T
        # NaN is never the highest, so a word is ruled out for just those questions that it is part of.
        same = words.first[start : start + step]
        own = np.flatnonzero(np.isin(same, asked))
        cosines[np.searchsorted(asked, same[own]), own] = np.nan
        cosines[:, ~candidates.any(axis=1)] = np.nan
        improve_answers(cosines, len(candidates), start, rows, best, answers)
    return np.where(answers >= 0, words.first[answers], -1)


def _score_pairs(words: _Words, pairs: WordPairs, name: str) -> Score:
    numbers = words.number(pairs.pairs, 2)
    used = numbers.min(axis=1) >= 0
    cosines = np.einsum("ij,ij->i", words.vectors(numbers[used, 0]), words.vectors(numbers[used, 1]))
    scores = np.array(pairs.scores)[used]
    spearman, pearson = _correlation(_ranks(scores), _ranks(cosines)), _correlation(scores, cosines)
    return Score(name, "pairs", spearman, len(scores), len(used), pearson)


def _ranks(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """Equal values share the mean of their ranks."""
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: NDArray[np.floating] = (np.cumsum(counts) - (counts - 1) / 2)[groups]
    return ranks


def _correlation(x: NDArray[np.floating], y: NDArray[np.floating]) -> float | None:
    return float(np.corrcoef(x, y)[0, 1]) if len(x) > 1 and np.ptp(x) and np.ptp(y) else None
