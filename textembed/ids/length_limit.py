"""`max_len` and `truncate`, for IDs from any source."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from textembed.corpus.parts import int64s
from textembed.errors import InputError, UsageError, option
from textembed.ids.block import IdBlock, as_ids, one_document

if TYPE_CHECKING:
    from textembed.spec import Side
    from textembed.tokenizer import Tokenizer


class LengthLimit:
    """Refuses documents of more than `max_len` IDs, or cuts them on one side. It must be given the blocks in order."""

    def __init__(self, max_len: int, cut_side: "Side | None", markers: tuple[Sequence[int], Sequence[int]]) -> None:
        opening, closing = map(len, markers)
        if max_len <= opening + closing:
            least = opening + closing + 1
            raise UsageError(f"{option('max_len', max_len)} leaves no room for text; it must be at least {least}")
        self.max_len = min(int(max_len), 1 << 60)
        self.cut_side = cut_side
        self.truncated = 0
        # A document that is cut keeps this many IDs of its start, and as many of its end as there is room for.
        self._head = opening if cut_side == "left" else self.max_len - closing
        self._earlier = 0
        self._unfinished = bytearray()

    def apply(self, block: IdBlock, locate: Callable[[int], str]) -> IdBlock:
        """`locate` names the block's n-th document."""
        if self.cut_side:
            return self._cut(block)
        from textembed.ids._rows import Documents

        earlier, self._earlier = self._earlier, block.carried(self._earlier)
        if Documents(block.ids, block.ends).longest(earlier) > self.max_len:
            for index, (segment, ends_here) in enumerate(block.segments()):
                if (length := len(segment) + (0 if index else earlier)) > self.max_len:
                    raise InputError(
                        f"{locate(index)} has {'' if ends_here else 'at least '}{length:,} tokens, "
                        f"more than {option('max_len', self.max_len)}; pass {option('truncate', True)} to cut it"
                    )
        return block

    def apply_to_list(self, ids: Sequence[int], place: str) -> list[int]:
        """The same for one whole document."""
        return self.apply(one_document(ids), lambda _: place).ids.tolist()

    def _cut(self, block: IdBlock) -> IdBlock:
        """The documents that end in this block, whole and cut. An unfinished one waits for its end."""
        from textembed.ids._rows import Documents, shifted

        width, finished = block.ids.itemsize, block.ends[-1] if block.ends else 0
        ids, ends = block.ids[:finished], block.ends
        if self._unfinished and ends:
            ends = int64s(shifted(ends, len(self._unfinished) // width))
            ids, self._unfinished = as_ids(self._unfinished + ids, width), bytearray()
        self._unfinished += block.ids[finished:]
        if len(self._unfinished) > 2 * self.max_len * width:
            # One ID too many stays, so that the document is still counted as cut.
            del self._unfinished[self._head * width : -(self.max_len - self._head + 1) * width]
        kept, kept_ends, cut = Documents(ids, ends).truncated(self.max_len, self._head)
        self.truncated += cut
        result = IdBlock(as_ids(kept, width), int64s(kept_ends))
        if block.mask is not None:
            side = slice(-self.max_len, None) if self.cut_side == "left" else slice(self.max_len)
            result.mask = memoryview(b"".join(mask[side] for _, mask in block.masked()))
        return result


def length_limit(
    tokenizer: "Tokenizer",
    max_len: int | None,
    truncate: bool,
    truncate_side: "Side | None",
    markers: tuple[Sequence[int], Sequence[int]],
) -> LengthLimit | None:
    """The limit that these options ask for, if any."""
    if truncate_side is not None and not truncate:
        raise UsageError(f"{option('truncate_side')} needs {option('truncate', True)}")
    if max_len is not None:
        side = choose_side(truncate_side, tokenizer.truncate_side) if truncate else None
        return LengthLimit(max_len, side, markers)
    if truncate:
        raise UsageError(f"{option('truncate', True)} needs {option('max_len')}, the length to cut documents to")
    return None


def choose_side(asked: "Side | None", default: "Side") -> "Side":
    if asked not in (None, "left", "right"):
        raise UsageError(f"a side is 'left' or 'right', not {asked!r}")
    return asked or default
