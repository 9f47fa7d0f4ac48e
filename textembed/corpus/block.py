"""The unit of work that passes from the reader to the engine."""

from collections.abc import Callable

from textembed.kernels.buffers import Buffer

# Given the start of a long document, the last offset at which it may be cut without changing its IDs, or 0.
Cut = Callable[[memoryview], int]
# Called with the amount done so far and the total, where that is known.
Progress = Callable[[int, int | None], None]


class Block:
    """Documents laid end to end as valid UTF-8. A long document is spread over several blocks.

    text:  | rest of a document | a document | start of a document |
                             ends[0]      ends[1]
    """

    def __init__(self, text: Buffer, ends: memoryview, *, continued: bool = False) -> None:
        self.text = text
        # Where each document that ends in this block ends, as int64.
        self.ends = ends
        # Whether the first document began in an earlier block.
        self.continued = continued

    def locate(self, document: int) -> str:
        """Where this block's `document`-th document came from, for error messages."""
        return f"document {document + 1}"
