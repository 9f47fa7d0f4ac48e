"""Pad documents to the length of the longest. That is known only at the end, so they wait in a spool."""

import operator
from array import array
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple, Self

from textembed.corpus.long_documents import spooling
from textembed.corpus.parts import int64s
from textembed.errors import UsageError, option
from textembed.ids._rows import Documents, shifted
from textembed.ids.block import IdBlock, as_ids
from textembed.ids.length_limit import choose_side

if TYPE_CHECKING:
    from textembed.spec import Side
    from textembed.tokenizer import Tokenizer

# The IDs in a padded block.
CELLS = 1 << 18


class Padding(NamedTuple):
    id: int
    side: "Side"


def padding_for(tokenizer: "Tokenizer", pad: bool, pad_id: int | None, pad_side: "Side | None") -> Padding:
    """The padding that these options ask for, where one was given. The ID defaults to the pad token, else the end's."""
    if not pad:
        raise UsageError(f"{option('pad_side' if pad_id is None else 'pad_id')} needs {option('pad', True)}")
    id = next((each for each in (pad_id, tokenizer.pad_id, tokenizer.end_id) if each is not None), None)
    if id is None:
        raise UsageError(f"{tokenizer.name} has no pad or end token; name the ID to pad with in {option('pad_id')}")
    if not 0 <= id < tokenizer.size:
        raise UsageError(f"{option('pad_id', id)} is not in {tokenizer.name}, whose IDs are 0 to {tokenizer.size - 1}")
    return Padding(operator.index(id), choose_side(pad_side, tokenizer.pad_side))


class Padded:
    """Entering reads all the blocks and sets `shape`. Iterating then gives the rows, with their mask of 0 and 1."""

    def __init__(self, blocks: Iterable[IdBlock], padding: Padding) -> None:
        self._blocks = blocks
        self._pad_id, self._pads_left = padding.id, padding.side == "left"
        self._width = 2
        self.shape = 0, 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._ids, self._ends = stack.enter_context(spooling()), stack.enter_context(spooling())
            rows = columns = tokens = earlier = 0
            for block in self._blocks:
                self._width = block.ids.itemsize
                self._ids.write(block.ids)
                self._ends.write(shifted(block.ends, tokens))
                columns = max(columns, Documents(block.ids, block.ends).longest(earlier))
                rows, tokens, earlier = rows + len(block.ends), tokens + len(block.ids), block.carried(earlier)
            self._ids.flush()
            self._ends.flush()
            self.shape = rows, columns
            self._spools = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._spools.close()

    def __iter__(self) -> Iterator[tuple[IdBlock, memoryview]]:
        self._ids.seek(0)
        self._ends.seek(0)
        columns, start = self.shape[1], 0
        while data := self._ends.read(8 * max(CELLS // max(columns, 1), 1)):
            ends = int64s(shifted(data, -start))
            start += ends[-1]
            if columns <= CELLS:
                yield self._rows(ends, columns, False, False)
                continue
            # A row that is longer than a block goes out in several.
            lead = columns - ends[0] if self._pads_left else 0
            for first in range(0, columns, CELLS):
                stop = min(first + CELLS, columns)
                real = memoryview(array("q", [len(range(max(first, lead), min(stop, lead + ends[0])))]))
                yield self._rows(real, stop - first, first > 0, stop < columns)

    def _rows(self, ends: memoryview, columns: int, continued: bool, unfinished: bool) -> tuple[IdBlock, memoryview]:
        real = as_ids(self._ids.read(ends[-1] * self._width), self._width)
        ids, mask = Documents(real, ends).padded(columns, self._pad_id, self._pads_left)
        row_ends = memoryview(array("q", [columns * (row + 1) for row in range(len(ends) - unfinished)]))
        return IdBlock(as_ids(ids, self._width), row_ends, continued=continued, unfinished=unfinished), memoryview(mask)


def refuse_conversations(chat: object) -> None:
    if chat:
        raise UsageError(
            f"{option('pad', True)} cannot be combined with {option('chat', True)}; "
            "for padded batches with labels, pack the conversations and open them with PackedDataset"
        )
