"""From the words that people type to tokens, and back. GPT-2's word for king is " king", with its space.

In a query, a minus needs a space beside it, so `e-mail` is one word; `king-man+woman` is a sum because it has a plus
and is no token. Quotes take text exactly as it is: `"king"` has no space in front, and `"-"` is no operator.
"""

import difflib
import re
from dataclasses import dataclass

from textembed.errors import InputError, UsageError
from textembed.tokenizer import Tokenizer

# Word processors and web pages turn a minus into a dash.
_SIGNS = "-+−–—"
_SPACED_TERM = re.compile(
    rf"""\s*([{_SIGNS}]?)\s*(?:"([^"]+)"|'([^']+)'|(\S+(?:\s+[^{_SIGNS}\s]\S*)*))(?=\s+[{_SIGNS}]|\s*\Z)"""
)
_UNSPACED_SUM = re.compile(rf"\w+(?:[{_SIGNS}]\w+)+")
_SIGN_AFTER_WORD = re.compile(rf"(?<=\w)(?:\+|[{_SIGNS}]\s+)\w")
MAX_QUERY_LENGTH = 1000
# Vocabularies list their commonest words first.
_SUGGESTED_WORDS = 50_000


@dataclass(frozen=True)
class Term:
    """`sign` is 1 or -1. A term of several `ids` stands for the mean of their rows."""

    text: str
    sign: int
    ids: tuple[int, ...]


def parse_query(tokenizer: Tokenizer, query: str) -> list[Term]:
    if len(query) > MAX_QUERY_LENGTH:
        raise UsageError(f"the query has {len(query):,} characters, and the limit is {MAX_QUERY_LENGTH:,}")
    if query and len(ids := word_ids(tokenizer, query.strip() or query)) == 1:
        return [Term(query.strip() or query, 1, tuple(ids))]
    rest = query.strip()
    if "+" in rest and _UNSPACED_SUM.fullmatch(rest):
        rest = re.sub(f"[{_SIGNS}]", r" \g<0>", rest)
    terms: list[Term] = []
    while rest or not terms:
        match = _SPACED_TERM.match(rest)
        if not match or (match[4] and re.match(rf"[{_SIGNS}](\s|\Z)", match[4])):
            raise UsageError(f"cannot read the query {query!r}; give a word, or a sum such as 'king - man + woman'")
        text = match[2] or match[3] or match[4]
        ids = word_ids(tokenizer, text) if match[4] else exact_ids(tokenizer, text)
        if match[4] and len(ids) != 1 and (sign := _SIGN_AFTER_WORD.search(rest, *match.span(4))):
            rest = f"{rest[: sign.start()]} {rest[sign.start() :]}"
            continue
        if not ids:
            raise _unknown(tokenizer, text)
        terms.append(Term(text, 1 if match[1] in "+" else -1, tuple(ids)))
        rest = rest[match.end() :]
    return terms


def _unknown(tokenizer: Tokenizer, text: str) -> InputError:
    text = next((word for word in text.split() if not word_ids(tokenizer, word)), text)
    spellings = [word for word in (text.lower(), text.capitalize(), text.upper()) if word_ids(tokenizer, word)]
    if _UNSPACED_SUM.fullmatch(text) and all(word_ids(tokenizer, word) for word in text.split("-")):
        spellings.append(text.replace("-", " - "))
    spellings = spellings or difflib.get_close_matches(text, whole_words(tokenizer, _SUGGESTED_WORDS).values(), 1, 0.75)
    remedy = f"try {spellings[0]!r}" if spellings else "try a commoner word"
    return InputError(f"{text!r} is not in the vocabulary of {tokenizer.name}; {remedy}")


def exact_ids(tokenizer: Tokenizer, text: str) -> list[int]:
    """The tokens of just this text; none if any of it is unknown."""
    try:
        ids = tokenizer.encode(text, template=False)
    except InputError:
        return []
    return [] if tokenizer.unknown_id in ids else ids


def word_ids(tokenizer: Tokenizer, word: str) -> list[int]:
    """The tokens that a word has in running text, or the one token that it spells; none if it is unknown."""
    spaced = exact_ids(tokenizer, " " + word)
    bare = exact_ids(tokenizer, word)
    spelled = tokenizer.token_id(word)
    if len(spaced) == 1 and marks_words(tokenizer, spaced[0]):
        return spaced
    if spelled is not None and not (len(bare) == 1 and marks_words(tokenizer, bare[0])):
        return [spelled]
    if len(bare) == 1 or not spaced or not tokenizer.token_bytes(spaced[0]).strip():
        return bare
    return spaced


def marks_words(tokenizer: Tokenizer, token_id: int) -> bool:
    """Whether this token starts a word, by a space of its own."""
    return tokenizer.token_bytes(token_id).startswith(b" ")


def word_of(tokenizer: Tokenizer, token_id: int) -> str:
    """The token's text without the space that starts a word."""
    return tokenizer.token_bytes(token_id).decode("utf-8", "surrogateescape").removeprefix(" ")


def whole_words(tokenizer: Tokenizer, top: int) -> dict[int, str]:
    """The words among the first `top` tokens, by ID. Where a space starts words, the other tokens are fragments."""
    texts = {i: text for i, text in enumerate(tokenizer._decoder.all_token_bytes()[:top]) if text}
    spaced = {i: text[1:] for i, text in texts.items() if text.startswith(b" ") and text.strip()}
    # A list of words may have one that starts with a space, but then it is spelled with that space.
    has_marks = any(not (tokenizer.token(i) or "").startswith(" ") for i in spaced)
    return {i: text.decode("utf-8", "surrogateescape") for i, text in (spaced if has_marks else texts).items()}
