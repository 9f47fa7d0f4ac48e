"""Added tokens, both ways.

`tokenizers` ignores the IDs that the file gives them. One that the model has takes the model's ID; the others are
numbered in the file's order, from the model's count of tokens.
"""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from textembed.errors import VocabularyError
from textembed.spec import AddedToken, TokenizerModel, Unigram
from textembed.vocab.checks import shown
from textembed.vocab.fields import Fields


def read_added_token(node: Fields, id: int) -> AddedToken:
    special = node.get("special", bool)
    flags = {flag: node.get(flag, bool, False) for flag in ("lstrip", "rstrip", "single_word")}
    return AddedToken(id, node.get("content", str), special, node.get("normalized", bool, not special), **flags)


def read_added_tokens(root: Fields, model: TokenizerModel) -> tuple[AddedToken, ...]:
    listed = [read_added_token(node, node.get("id", int)) for node in root.children("added_tokens")]
    tokens = _numbered(listed, model)
    outside = {token.id: token for token in tokens if token.content not in model.vocab}
    if outside and max(model.vocab.values()) >= min(outside):
        for name, id in model.vocab.items():
            if id in outside:
                raise VocabularyError(f"{shown(name)} and {shown(outside[id].content)} have the same ID, {id}")
    return tokens


def _numbered(listed: Iterable[AddedToken], model: TokenizerModel) -> tuple[AddedToken, ...]:
    count = len(model.scores if isinstance(model, Unigram) else model.vocab)
    tokens: dict[str, AddedToken] = {}
    for token in listed:
        if not token.content:
            continue
        if earlier := tokens.get(token.content):
            token = replace(token, id=earlier.id, special=earlier.special or token.special)
        id = token.id if earlier else model.vocab.get(token.content)
        if id is None:
            id, count = count, count + 1
        tokens[token.content] = token if token.id == id else replace(token, id=id)
    return tuple(tokens.values())


def write_added_tokens(
    tokens: Iterable[AddedToken], model: TokenizerModel
) -> tuple[list[dict[str, Any]], TokenizerModel]:
    """The entries, and the model to save with them: it gains the tokens if they would be renumbered otherwise."""
    ordered = tuple(sorted(tokens, key=lambda token: token.id))
    if _numbered(ordered, model) != ordered:
        if isinstance(model, Unigram):
            raise VocabularyError("a Unigram model's added tokens must follow its own without a gap in their IDs")
        model = replace(model, vocab={**model.vocab, **{token.content: token.id for token in ordered}})
    return list(map(asdict, ordered)), model
