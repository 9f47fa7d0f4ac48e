"""`--max-len` and `--truncate`, for IDs from any source."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from textembed.corpus.parts import int64s
from textembed.errors import InputError, UsageError
from textembed.ids.block import IdBlock, as_ids

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer


class LengthLimit:
    """Refuses or cuts documents of more than `max_len` IDs. It must be given the blocks in order."""

    def __init__(self, max_len: int, truncate: bool, markers: tuple[Sequence[int], Sequence[int]]) -> None:
        least = len(markers[0]) + len(markers[1]) + 1
        if max_len < least:
            raise UsageError(f"--max-len {max_len} leaves no room for text; it must be at least {least}")
        self.max_len = min(max_len, 1 << 62)
        self.truncate = truncate
        self.truncated = 0
        self._closing = len(markers[1])
        self._earlier = 0

    def apply(self, block: IdBlock, locate: Callable[[int], str]) -> IdBlock:
        """`locate` names the block's n-th document."""
        from textembed.kernels.id_rows import Documents

        earlier, self._earlier = self._earlier, block.carried(self._earlier)
        documents = Documents(block.ids, block.ends)
        if self.truncate:
            ids, ends, cut = documents.truncated(self.max_len, self._closing, earlier)
            self.truncated += cut
            kept = as_ids(ids, block.ids.itemsize)
            return IdBlock(kept, int64s(ends), continued=block.continued, unfinished=block.unfinished)
        if documents.longest(earlier) > self.max_len:
            for index, (segment, ends_here) in enumerate(block.segments()):
                if (length := len(segment) + (0 if index else earlier)) > self.max_len:
                    raise InputError(
                        f"{locate(index)} has {'' if ends_here else 'at least '}{length:,} tokens, "
                        f"more than --max-len {self.max_len}; pass --truncate to cut it"
                    )
        return block


def length_limit(tokenizer: "Tokenizer", max_len: int | None, truncate: bool, template: bool) -> LengthLimit | None:
    """The limit that these options ask for, if any."""
    if max_len is not None:
        return LengthLimit(max_len, truncate, tokenizer.markers if template else ((), ()))
    if truncate:
        raise UsageError("--truncate needs --max-len, the length to cut documents to")
    return None
