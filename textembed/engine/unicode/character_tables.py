"""Write the tables of `engine/unicode/_character_table.py`."""

# A kernel's constants are declared in its .pxd, which mypy does not read.
# mypy: disable-error-code="attr-defined"

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping

from textembed.engine.unicode._character_table import BLOCK_BITS, BLOCK_COUNT, BLOCK_SIZE, TEXT_SHIFT


class TableWriter:
    """Every value starts as 0."""

    def __init__(self) -> None:
        self._blocks: defaultdict[int, array[int]] = defaultdict((array("I", [0]) * BLOCK_SIZE).__copy__)
        self._texts = bytearray(1)  # The empty text, for the values that have none.

    def fill(self, ranges: Iterable[range], value: int) -> None:
        """Set the value of whole ranges of code points."""
        cell = array("I", [value])
        for codes in ranges:
            start = codes.start
            while start < codes.stop:
                number, offset = divmod(start, BLOCK_SIZE)
                count = min(codes.stop - start, BLOCK_SIZE - offset)
                self._blocks[number][offset : offset + count] = cell * count
                start += count

    def mark(self, codes: Iterable[int], bits: int) -> None:
        """Add bits to the values of code points."""
        for code in codes:
            self._blocks[code >> BLOCK_BITS][code % BLOCK_SIZE] |= bits

    def add_texts(self, texts: Mapping[str, str], bits: int = 0) -> None:
        """Give each character a text of under 256 bytes. It must have none yet."""
        for code, text in zip(map(ord, texts), map(str.encode, texts.values()), strict=True):
            self._blocks[code >> BLOCK_BITS][code % BLOCK_SIZE] |= len(self._texts) << TEXT_SHIFT | bits
            self._texts.append(len(text))
            self._texts += text

    def to_bytes(self) -> bytes:
        distinct = {self._blocks[0].tobytes(): 0}
        numbers = array("H", [distinct.setdefault(bytes(4 * BLOCK_SIZE), 1)]) * BLOCK_COUNT
        for number, block in sorted(self._blocks.items()):
            numbers[number] = distinct.setdefault(block.tobytes(), len(distinct))
        body = b"".join([numbers, *distinct])
        return b"".join([array("I", [4 + len(body)]), body, self._texts])
