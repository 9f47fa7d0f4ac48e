"""What every vocabulary must satisfy, whatever its format. Checks run in bulk; only a failure is looked for singly."""

import reprlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

from textembed.errors import VocabularyError
from textembed.spec import MAX_VOCABULARY_SIZE
from textembed.vocab._entries import has_sound_ids, read_pairs

# Finding a token's merges takes time in the square of its length. Published ones are far shorter than this.
MAX_TOKEN_LENGTH = 4096

_SHORT = reprlib.Repr()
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


def check_vocab(vocab: dict[str, Any]) -> None:
    if not vocab:
        raise VocabularyError("it has no tokens")
    check_text("".join(vocab))
    if has_sound_ids(vocab, MAX_VOCABULARY_SIZE):
        return
    for token, id in vocab.items():
        if type(id) is not int or not 0 <= id < MAX_VOCABULARY_SIZE:
            raise VocabularyError(
                f"the ID of {shown(token)} is {shown(id)}; IDs are whole numbers from 0 to {MAX_VOCABULARY_SIZE - 1:,}"
            )
    shared = first_repeated(vocab.values())
    first, second, *_ = (token for token, id in vocab.items() if id == shared)
    raise VocabularyError(f"{shown(first)} and {shown(second)} have the same ID, {shared}")


def check_lengths(tokens: Iterable[str]) -> None:
    """For a BPE whose merges are worked out from its tokens."""
    if len(longest := max(tokens, key=len, default="")) > MAX_TOKEN_LENGTH:
        raise VocabularyError(f"its token {shown(longest)} is longer than the limit of {MAX_TOKEN_LENGTH:,}")


def checked_merges(entries: list[Any], vocab: dict[str, int], prefix: str = "") -> list[tuple[str, str]]:
    """Read lines ("a b") or pairs. Both parts must be tokens, and so must the result, less the second's `prefix`."""
    if entries and isinstance(entries[0], str) and entries[0].startswith("#version"):
        entries = entries[1:]
    merges: list[tuple[str, str]] = read_pairs(entries, vocab, len(prefix))
    if len(merges) == len(entries):
        return merges
    wrong = entries[len(merges)]
    match wrong.split(" ") if isinstance(wrong, str) else wrong:
        case [str(left), str(right)]:
            missing = next(token for token in (left, right, left + right[len(prefix) :]) if token not in vocab)
            raise VocabularyError(f"the merge {shown(wrong)} needs the token {shown(missing)}, which it lacks")
    raise VocabularyError(f"the merge {shown(wrong)} is not a pair of tokens")


def first_repeated(items: Iterable[Any]) -> Any:
    return next(item for item, count in Counter(items).items() if count > 1)
