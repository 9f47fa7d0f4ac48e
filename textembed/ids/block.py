"""Documents of IDs, a block at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from textembed.errors import InputError
from textembed.native._buffers import Buffer


class IdBlock:
    """IDs laid end to end. A long document is spread over several blocks, and may have no IDs in some."""

    # How many of them are the unknown token, plus any text that was dropped. Only an encoder sets this.
    unknown = 0
    # For conversations, which are always whole: a byte for each ID, 1 where it is trained on.
    mask: memoryview | None = None

    def __init__(self, ids: memoryview, ends: memoryview, *, continued: bool = False, unfinished: bool = False) -> None:
        # uint16 or uint32.
        self.ids = ids
        # Where each document that ends in this block ends, as int64.
        self.ends = ends
        # Whether the first document began in an earlier block, and whether the last goes on in a later one.
        self.continued = continued
        self.unfinished = unfinished

    def segments(self) -> Iterator[tuple[memoryview, bool]]:
        """The IDs that each document has here, and whether it ends here."""
        start = 0
        for end in self.ends:
            yield self.ids[start:end], True
            start = end
        if self.unfinished:
            yield self.ids[start:], False

    def masked(self) -> Iterator[tuple[memoryview, memoryview]]:
        """The IDs and the mask of each conversation."""
        assert self.mask is not None
        start = 0
        for end in self.ends:
            yield self.ids[start:end], self.mask[start:end]
            start = end

    def divided(self, most: int) -> Iterator["IdBlock"]:
        """The same documents, in blocks of up to `most` IDs."""
        from array import array
        from bisect import bisect_right

        start, first, continued = 0, 0, self.continued
        for stop in (*range(most, len(self.ids), most), len(self.ids)):
            last = bisect_right(self.ends, stop)
            ends = array("q", (end - start for end in self.ends[first:last]))
            unfinished = self.unfinished if stop == len(self.ids) else not ends or start + ends[-1] < stop
            yield IdBlock(self.ids[start:stop], memoryview(ends), continued=continued, unfinished=unfinished)
            start, first, continued = stop, last, unfinished

    def carried(self, earlier: int) -> int:
        """How many IDs the unfinished document has so far, given the same number for the block before."""
        return len(self.ids) - self.ends[-1] if self.ends else earlier + len(self.ids)


def as_ids(data: Buffer | bytes | bytearray | memoryview, width: int) -> memoryview:
    """Bytes as IDs of `width` bytes each."""
    code: Literal["H", "I"] = "H" if width == 2 else "I"
    return memoryview(data).cast(code)


def one_document(ids: Sequence[int]) -> IdBlock:
    import array

    return IdBlock(memoryview(array.array("I", ids)), memoryview(array.array("q", [len(ids)])))


def whole_documents(blocks: Iterable[IdBlock]) -> Iterator[memoryview]:
    """The IDs of each document, joined where it is spread over blocks."""
    begun = bytearray()
    for block in blocks:
        for ids, ends_here in block.segments():
            if begun or not ends_here:
                begun += ids
            if ends_here:
                yield as_ids(begun, ids.itemsize) if begun else ids
                begun = bytearray()


def no_such_document(name: object, number: int, count: int) -> InputError:
    return InputError(f"{name} has no document {number}: it holds {count:,}, numbered from 0")
