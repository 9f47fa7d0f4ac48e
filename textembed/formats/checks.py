"""What every vocabulary must satisfy, whatever its format. Checks run in bulk; only a failure is looked for singly."""

import operator
import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import filterfalse, starmap
from typing import Any

from textembed.errors import VocabularyError
from textembed.spec import MAX_VOCABULARY_SIZE


class _Short(reprlib.Repr):
    def repr_bytes(self, value: bytes, level: int) -> str:
        """A JSON number with a fraction is held as the bytes that spell it."""
        return value[: self.maxstring].decode()


_SHORT = _Short()
_SHORT.maxstring = 60
_SHORT.maxlevel = 2
shown = _SHORT.repr


def check_text(text: str) -> str:
    """Refuse lone surrogates, which JSON can spell and UTF-8 cannot."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise VocabularyError(f"it has a lone surrogate, {text[error.start]!r}, which is not text") from None
    return text


def check_vocab(vocab: Mapping[str, Any]) -> None:
    ids = vocab.values()
    if not vocab:
        raise VocabularyError("it has no tokens")
    if set(map(type, ids)) != {int} or min(ids) < 0 or max(ids) >= MAX_VOCABULARY_SIZE:
        token = next(token for token, id in vocab.items() if type(id) is not int or not 0 <= id < MAX_VOCABULARY_SIZE)
        raise VocabularyError(
            f"the ID of {shown(token)} is {shown(vocab[token])}; IDs are whole numbers from 0 to "
            f"{MAX_VOCABULARY_SIZE - 1:,}"
        )
    if len(set(ids)) != len(ids):
        shared = first_repeated(ids)
        first, second, *_ = (token for token, id in vocab.items() if id == shared)
        raise VocabularyError(f"{shown(first)} and {shown(second)} have the same ID, {shared}")
    check_text("".join(vocab))


def check_merges(merges: Sequence[tuple[str, str]], vocab: Mapping[str, int], prefix: str = "") -> None:
    """Both parts of each merge must be tokens, and so must its result, which drops the second part's `prefix`."""
    results = (left + right[len(prefix) :] for left, right in merges) if prefix else starmap(operator.add, merges)
    for tokens in (map(operator.itemgetter(0), merges), map(operator.itemgetter(1), merges), results):
        for missing in filterfalse(vocab.__contains__, tokens):
            raise VocabularyError(f"a merge needs the token {shown(missing)}, which is not in the vocabulary")


def first_repeated(items: Iterable[Any]) -> Any:
    return next(item for item, count in Counter(items).items() if count > 1)
