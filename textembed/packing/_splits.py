"""Choose a split's documents from a run of IDs, and copy them with an end-of-text marker for each.

    stored:  | a a a | b b | c c c c | d d        documents a and c are chosen
    framed:  | a a a E | c c c c E |              or  | E a a a | E c c c c |

A document may have begun before the run and may go on after it; its marker belongs to the run that has that end.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint16_t, uint32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textembed.native._buffers import Buffer, Size, View

# A chosen document: its IDs in the stored run, where it ends in the framed one, and whether a marker leads it.
Span = cython.struct(start=int64_t, size=int64_t, framed_end=int64_t, leads=int64_t)
# In a run of conversations each ID takes four bytes, and this bit is set where it is trained on.
TRAINED = cython.declare(cython.const[cython.int], 31)


@cython.final
@cython.cclass
class Selection:
    """The documents whose flag is `wanted`. There is a flag for each of `ends`, and one more for an unfinished one."""

    tokens = cython.declare(int64_t, visibility="readonly")
    # int64: where each chosen document that ends in this run ends, in the framed one.
    ends = cython.declare(Buffer, visibility="readonly")
    spans: Buffer
    stored: int64_t

    def __init__(
        self,
        ends: object,
        size: int64_t,
        flags: object,
        wanted: uint8_t,
        continued: cython.bint,
        before: cython.bint,
        after: cython.bint,
    ) -> None:
        stops: View = View(ends)
        marks: View = View(flags)
        finished: Size = stops.size // 8
        self.ends, self.spans, self.stored = Buffer(stops.size), Buffer(), size
        start: int64_t = 0
        index: Size
        for index in range(marks.size):
            end: int64_t = cython.cast(cython.pointer[int64_t], stops.data)[index] if index < finished else size
            if not start <= end <= size:
                raise ValueError("the ends of documents are out of order")
            if marks.data[index] == wanted:
                leads: int64_t = before and not (continued and index == 0)
                self.tokens += leads + end - start + (after and index < finished)
                span: Span = Span(start=start, size=end - start, framed_end=self.tokens, leads=leads)
                self.spans.append(cython.address(span), cython.sizeof(Span))
                if index < finished:
                    self.ends.append(cython.address(self.tokens), 8)
            start = end

    def copy(self, ids: object, start: int64_t, stop: int64_t, width: cython.int, marker: uint32_t) -> Buffer:
        """The IDs `start:stop` of the framed run, at `width` bytes each."""
        source: View = View(ids)
        stored_width: cython.int = ids.itemsize
        if not (0 <= start <= stop <= self.tokens and source.size == self.stored * stored_width):
            raise ValueError("the range is not inside the run")
        if (stored_width, width) not in ((2, 2), (2, 4), (4, 4)):
            raise ValueError("IDs can only be kept at their width, or widened")
        result: Buffer = Buffer((stop - start) * width)
        result.size = (stop - start) * width
        out: cython.pointer[uint8_t] = result.data
        span: cython.pointer[Span] = self.span_at(start)
        index: Size
        with cython.nogil:
            while start < stop:
                if start == span.framed_end:
                    span += 1
                    continue
                begins: int64_t = (
                    (span - 1).framed_end if span > cython.cast(cython.pointer[Span], self.spans.data) else 0
                )
                within: int64_t = start - begins - span.leads
                count: int64_t = 1
                if not 0 <= within < span.size:
                    memcpy(out, cython.address(marker), 4)
                else:
                    count = min(span.size - within, stop - start)
                    first = source.data + (span.start + within) * stored_width
                    if width == stored_width:
                        memcpy(out, first, count * width)
                    else:
                        narrow = cython.cast(cython.pointer[uint16_t], first)
                        for index in range(count):
                            cython.cast(cython.pointer[uint32_t], out)[index] = narrow[index]
                out += count * width
                start += count
        return result

    @cython.cfunc
    @cython.exceptval(check=False)
    def span_at(self, position: int64_t) -> cython.pointer[Span]:
        """The first span that ends after `position`."""
        spans = cython.cast(cython.pointer[Span], self.spans.data)
        low: Size = 0
        high: Size = self.spans.size // cython.sizeof(Span)
        while low < high:
            middle: Size = (low + high) // 2
            if spans[middle].framed_end > position:
                high = middle
            else:
                low = middle + 1
        return spans + low


def lengths_and_offsets(ends: object, start: int64_t, width: int64_t) -> tuple[Buffer, Buffer]:
    """Each document's length as int32 and its byte offset as int64, given their int64 ends and the first's start."""
    stops: View = View(ends)
    lengths: Buffer = Buffer(stops.size // 2)
    offsets: Buffer = Buffer(stops.size)
    index: Size
    for index in range(stops.size // 8):
        end: int64_t = cython.cast(cython.pointer[int64_t], stops.data)[index]
        if not 0 <= end - start <= 0x7FFFFFFF:
            raise OverflowError("a length does not fit 31 bits")
        length: uint32_t = cython.cast(uint32_t, end - start)
        offset: int64_t = start * width
        lengths.append(cython.address(length), 4)
        offsets.append(cython.address(offset), 8)
        start = end
    return lengths, offsets


def join_mask(ids: object, mask: object) -> Buffer:
    """IDs of 2 or 4 bytes as those of a run of conversations, which carry their mask through every step."""
    numbers: View = View(ids)
    flags: View = View(mask)
    is_narrow: cython.bint = ids.itemsize == 2
    if numbers.size != flags.size * (2 if is_narrow else 4):
        raise ValueError("the mask does not fit its IDs")
    out: Buffer = Buffer(4 * flags.size)
    out.size = 4 * flags.size
    narrow, wide = (
        cython.cast(cython.pointer[uint16_t], numbers.data),
        cython.cast(cython.pointer[uint32_t], numbers.data),
    )
    index: Size
    for index in range(flags.size):
        bit: uint32_t = cython.cast(uint32_t, flags.data[index] != 0) << TRAINED
        cython.cast(cython.pointer[uint32_t], out.data)[index] = (narrow[index] if is_narrow else wide[index]) | bit
    return out


def part_of_masked(joined: Buffer, width: Size) -> Buffer:
    """What `join_mask` joined: the IDs at a `width` of 2 or 4 bytes, or at 1 the mask."""
    values, count = cython.cast(cython.pointer[uint32_t], joined.data), joined.size // 4
    out: Buffer = Buffer(joined.size)
    index: Size
    if width == 1:
        for index in range(count):
            out.data[index] = values[index] >> TRAINED
    elif width == 2:
        for index in range(count):
            cython.cast(cython.pointer[uint16_t], out.data)[index] = values[index]
    else:
        for index in range(count):
            cython.cast(cython.pointer[uint32_t], out.data)[index] = values[index] << 1 >> 1
    out.size = count * min(width, 4)
    return out
