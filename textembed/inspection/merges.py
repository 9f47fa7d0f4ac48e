"""The BPE merges that build a word.

" rings" ─┬─ " r" ─┬─ " "
          │        └─ "r"
          └─ "ings" ─ ...
"""

from typing import NamedTuple, cast

from textembed.engine.models._bpe import BytePairModel
from textembed.errors import UsageError, VocabularyError
from textembed.tokenizer import Tokenizer

LONGEST_WORD = 256


class MergeTree(NamedTuple):
    """A token and the two `parts` that it was merged from. Lower ranks merge first; a leaf has no rank or parts."""

    id: int
    text: bytes
    rank: int | None
    parts: tuple["MergeTree", ...]


def merge_trees(tokenizer: Tokenizer, word: str) -> list[MergeTree]:
    """A tree for each token of `word`, without markers."""
    kind = tokenizer._tables.model.kind
    if kind != "BPE":
        raise VocabularyError(f"{tokenizer.name} is a {kind} vocabulary, which has no merges; encode shows its splits")
    if len(word) > LONGEST_WORD:
        raise UsageError(f"a tree is for a word or a phrase, of up to {LONGEST_WORD} characters, not {len(word):,}")
    ids = tokenizer.encode(word, template=False)
    model = cast(BytePairModel, tokenizer._tables.model.make(tokenizer._tables.tokens, allow_special=False))
    # No merge crosses a finished token's edges, so a token is built in the same way wherever it stands.
    merges = {
        token: (rank, (left, right))
        for piece in tokenizer._tables.pretokenizer.make(allow_special=False).split_bytes(word.encode())
        if isinstance(piece, bytes)
        for left, right, rank, token, _, _ in model.trace(piece)[1]
    }

    def tree(id: int) -> MergeTree:
        rank, parts = merges.get(id, (None, ()))
        return MergeTree(id, tokenizer.token_bytes(id), rank, tuple(map(tree, parts)))

    return list(map(tree, ids))
