"""List and search a vocabulary's tokens, by the text that they stand for: " ring", not "Ġring"."""

from collections.abc import Iterable
from itertools import compress
from time import monotonic
from typing import Literal, NamedTuple

from textembed.engine.models._model import ADDED, SPECIAL
from textembed.errors import UsageError
from textembed.tokenizer import Tokenizer

PATTERN_SECONDS = 10


class Token(NamedTuple):
    """`text` is what the token stands for, and may be part of a character. `spelling` is how the file writes it."""

    id: int
    text: bytes
    spelling: str
    kind: Literal["ordinary", "added", "special"]


def list_tokens(tokenizer: Tokenizer, ids: Iterable[int] | None = None) -> list[Token]:
    """The tokens with these IDs, or all of them. IDs that the vocabulary does not use are left out."""
    flags = tokenizer._tables.tokens.flags
    return [
        Token(
            id,
            tokenizer.token_bytes(id),
            spelling,
            "special" if flags[id] & SPECIAL else "added" if flags[id] & ADDED else "ordinary",
        )
        for id in (range(tokenizer.size) if ids is None else ids)
        if 0 <= id < tokenizer.size and (spelling := tokenizer.token(id)) is not None
    ]


def used_ids(tokenizer: Tokenizer, among: range | None = None) -> list[int]:
    """The IDs that have a token, of all or of a range within the vocabulary."""
    among = range(tokenizer.size) if among is None else among
    return list(compress(among, tokenizer._tables.tokens.flags[among.start : among.stop]))


def token_texts(tokenizer: Tokenizer) -> dict[int, bytes]:
    """Each ID in use, with the text that it stands for."""
    return dict(compress(enumerate(tokenizer._decoder.all_token_bytes()), tokenizer._tables.tokens.flags))


def search_tokens(tokenizer: Tokenizer, query: str, *, regex: bool = False, ignore_case: bool = False) -> list[int]:
    """The IDs of the tokens whose text contains `query`, or a match of it. The shortest, so the closest, come first."""
    texts = token_texts(tokenizer)
    if regex:
        found = _matches(texts, query, ignore_case)
    elif ignore_case:
        folded = query.casefold()
        found = [id for id, text in texts.items() if folded in text.decode("utf-8", "replace").casefold()]
    else:
        wanted = query.encode("utf-8", "surrogateescape")
        found = [id for id, text in texts.items() if wanted in text]
    return sorted(found, key=lambda id: len(texts[id].strip()))


def _matches(texts: dict[int, bytes], pattern: str, ignore_case: bool) -> list[int]:
    import regex

    try:
        search = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0).search
        deadline = monotonic() + PATTERN_SECONDS
        return [
            id
            for id, text in texts.items()
            if search(text.decode("utf-8", "surrogateescape"), timeout=max(deadline - monotonic(), 0))
        ]
    except regex.error as error:
        raise UsageError(f"'{pattern}' is not a regular expression: {error}") from None
    except TimeoutError:
        raise UsageError(f"'{pattern}' took over {PATTERN_SECONDS} s; simplify it") from None
