"""Compile a spec's added tokens. Some are looked for in raw text, and the rest in what is left, once normalized."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence

from textembed.engine.normalizers.loading import make_normalizer
from textembed.engine.patterns.character_classes import class_table
from textembed.engine.pretokenizers._added_tokens import LSTRIP, RSTRIP, SINGLE_WORD, SPECIAL  # type: ignore[attr-defined]
from textembed.engine.tables import Tables
from textembed.errors import VocabularyError
from textembed.spec import AddedToken, SentencePieceNormalizer, Spec

# Text that nearly matches is read again from its next byte, so this bounds the work for each byte.
MAX_LITERAL_BYTES = 1024


def by_pass(spec: Spec) -> tuple[list[AddedToken], list[AddedToken]]:
    """The tokens to find in raw text, and those to find in normalized text.

    With no normalizer, the first pass takes them all, unless that could change what is found.
    """
    tokens = [token for token in spec.added_tokens if token.content]
    for token in tokens:
        if len(token.content.encode()) > MAX_LITERAL_BYTES:
            raise VocabularyError(f"added token {token.id} is longer than the limit of {MAX_LITERAL_BYTES:,} bytes")
    raw = [token for token in tokens if not token.normalized]
    normalized = [token for token in tokens if token.normalized]
    if spec.normalizers or (raw and normalized and _interfere(raw, normalized)):
        return raw, normalized
    return tokens, []


def _interfere(raw: Sequence[AddedToken], normalized: Sequence[AddedToken]) -> bool:
    if any(token.single_word for token in normalized):
        return True
    tokens = [*raw, *normalized]
    strips = any(token.lstrip or token.rstrip for token in tokens)
    if strips and any(token.content != token.content.strip() for token in tokens):
        return True
    # A raw token that begins first wins in one pass as in two, unless it is passed over.
    may_be_passed_over = [token for token in raw if token.special or token.single_word]
    return _can_begin_inside(raw, normalized) or _can_begin_inside(normalized, may_be_passed_over)


def _can_begin_inside(inner: Sequence[AddedToken], outer: Sequence[AddedToken]) -> bool:
    spellings = {token.content for token in inner}
    ordered = sorted(spellings)
    lengths = {len(spelling) for spelling in spellings}
    initials = {spelling[0] for spelling in spellings}
    tails = (token.content[at:] for token in outer for at, first in enumerate(token.content) if first in initials)
    for tail in tails:
        following = bisect_left(ordered, tail)
        if following < len(ordered) and ordered[following].startswith(tail):
            return True
        if any(tail[:length] in spellings for length in lengths):
            return True
    return False


def compile_added_tokens(spec: Spec, tables: Tables) -> None:
    """The normalizer must be in `tables` already: a normalized token is looked for in its normalized spelling."""
    raw, normalized = by_pass(spec)
    _write(tables, "raw_tokens", [token.content.encode() for token in raw], raw)
    spellings = [token.content.encode() for token in normalized]
    # SentencePiece lists its pieces in their normalized spelling already.
    as_listed = any(isinstance(step, SentencePieceNormalizer) for step in spec.normalizers)
    if normalized and not as_listed and (normalizer := make_normalizer(tables)):
        spellings = [normalizer.normalize(spelling) for spelling in spellings]
    _write(tables, "normalized_tokens", spellings, normalized)


def _write(tables: Tables, name: str, spellings: list[bytes], listed: list[AddedToken]) -> None:
    # Of tokens that are spelled alike, that with the lowest ID is found.
    tokens = dict(sorted(zip(spellings, listed, strict=True), key=lambda pair: -pair[1].id))
    spellings = sorted(filter(None, tokens))
    entries = array("I")
    start = 0
    for spelling in spellings:
        token = tokens[spelling]
        flags = SPECIAL * token.special | LSTRIP * token.lstrip | RSTRIP * token.rstrip
        entries.extend((start, len(spelling), token.id, flags | SINGLE_WORD * token.single_word))
        start += len(spelling)
    special = sum(tokens[spelling].special for spelling in spellings)
    single_word = any(token.single_word for token in tokens.values())
    tables.settings[name] = {"special": special, "ordinary": len(spellings) - special, "single_word": single_word}
    tables.arrays[f"{name}_spellings"] = b"".join(spellings)
    tables.arrays[f"{name}_entries"] = entries.tobytes()
    entries[3::4] = array("I", [0]) * len(spellings)
    tables.arrays[f"{name}_plain_entries"] = entries.tobytes()
    if single_word:
        tables.arrays["classes_words"] = class_table("words")
