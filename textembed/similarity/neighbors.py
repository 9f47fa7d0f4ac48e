"""The tokens whose rows point most nearly the way that a word, or a sum of words, does."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from textembed.embedding.model import Model, as_model
from textembed.embedding.tables import Floats
from textembed.errors import InputError, UsageError
from textembed.similarity.cosines import dot, shared_direction, unit
from textembed.similarity.queries import Term, parse_query
from textembed.similarity.words import word_of
from textembed.support.files import StrPath
from textembed.support.scalars import plain_arguments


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
        shared = shared_direction(model.stored)
        mean -= (mean @ shared) * shared
    return mean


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
