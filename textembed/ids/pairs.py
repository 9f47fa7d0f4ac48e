"""Join pairs of documents by a vocabulary's template, such as [CLS] A [SEP] B [SEP]."""

from array import array
from typing import TYPE_CHECKING

from textembed.corpus.parts import int64s
from textembed.errors import UsageError, option
from textembed.ids._rows import FIRST_TEXT, SECOND_TEXT, Documents
from textembed.ids.block import IdBlock, as_ids
from textembed.ids.length_limit import length_limit

if TYPE_CHECKING:
    from textembed.spec import Side
    from textembed.tokenizer import Tokenizer


class PairJoiner:
    """A pair that is too long loses tokens from its longer text first, as in tokenizers."""

    def __init__(
        self, tokenizer: "Tokenizer", template: bool, max_len: int | None, truncate: bool, truncate_side: "Side | None"
    ) -> None:
        texts = {"A": FIRST_TEXT, "B": SECOND_TEXT}
        items = [(item, kind) for item, kind in tokenizer._tables.pair if template or item in texts]
        numbered = [(texts[item] if isinstance(item, str) else item, kind) for item, kind in items]
        self._items = array("q", [number for pair in numbered for number in pair])
        self._markers = [item for item, _ in items if isinstance(item, int)]
        self._limit = length_limit(tokenizer, max_len, truncate, truncate_side, (self._markers, ()))

    def join(self, firsts: IdBlock, seconds: IdBlock) -> tuple[IdBlock, memoryview, int]:
        """From whole documents without markers: the pairs, each ID's type, and how many pairs were cut."""
        if len(firsts.ends) != len(seconds.ends):
            raise UsageError(
                f"give one {option('pairs')} for each document: there are {len(seconds.ends)} for {len(firsts.ends)}"
            )
        limit, width = self._limit, firsts.ids.itemsize
        side = limit and limit.cut_side
        room = limit.max_len - len(self._markers) if limit and side else len(firsts.ids) + len(seconds.ids)
        ids, ends, types, cut = Documents(firsts.ids, firsts.ends).paired(
            Documents(seconds.ids, seconds.ends), self._items, room, side == "left"
        )
        pairs = IdBlock(as_ids(ids, width), int64s(ends))
        if limit and not side:
            limit.apply(pairs, lambda index: f"pair {index + 1}")
        return pairs, as_ids(types, 4), cut
