"""The input of BPE training, checked once: a corpus's distinct pieces, and how often each occurs.

    text:    | the| ring|.|
    ends:         4     9 10       ascending, so no piece is empty
    counts:      12     3  7       at least 1

Bytes and pieces together are fewer than MAX_SIZE, so a position among them fits in 32 bits.
"""

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.native._buffers import Size, View

MAX_SIZE = (1 << 32) - 1


class CountedPieces:
    def __init__(self, text: object, ends: object, counts: object, *, width: int = 1) -> None:
        """`ends` and `counts` are int64. With a `width` of 2 or 4, `text` has IDs of that size in place of bytes."""
        if width not in (1, 2, 4):
            raise ValueError("an ID has 2 or 4 bytes")
        self.width = width
        self.text, self.ends_view, self.counts_view = View(text), View(ends), View(counts)
        self.ends = cython.cast(cython.pointer[int64_t], self.ends_view.data)
        self.counts = cython.cast(cython.pointer[int64_t], self.counts_view.data)
        self.count = self.ends_view.size // cython.sizeof(int64_t)
        size: Size = self.size
        if size + self.count >= MAX_SIZE:
            raise OverflowError("too many pieces")
        if self.ends_view.size != self.counts_view.size:
            raise ValueError("each piece needs an end and a count")
        piece: Size
        for piece in range(self.count):
            if not (self.ends[piece - 1] if piece else 0) < self.ends[piece] <= size or self.counts[piece] < 1:
                raise ValueError("pieces must be in order, and occur at least once")

    def __len__(self) -> Size:
        return self.count

    @property
    def size(self) -> int:
        return self.text.size // self.width

    def lowest_count(self, merge_count: Size) -> int:
        """A count that each of the first `merge_count` merges reaches.

        Until a piece is one token, it holds a pair with at least the piece's count, and no merge finishes two pieces.
        So if `merge_count` pieces reach a count, so do that many merges.
        """
        histogram: cython.uint[HISTOGRAM_SIZE]
        memset(histogram, 0, cython.sizeof(histogram))
        piece: Size
        for piece in range(self.count):
            length: int64_t = self.ends[piece] - (self.ends[piece - 1] if piece else 0)
            histogram[min(self.counts[piece], HISTOGRAM_SIZE - 1)] += length > 1
        count: cython.int = HISTOGRAM_SIZE - 1
        while count > 1 and merge_count > histogram[count]:
            merge_count -= histogram[count]
            count -= 1
        return count
