"""Sort documents by their random keys, and copy their IDs into that order.

A pile's index has an entry for each document, or for each fragment of one that was spread over several runs:

    | key * 2 + whether the document ends here: int64 | where the fragment ends among the pile's IDs: int64 |

Equal keys stay in the order of their sources, so fragments meet again.
"""

from collections.abc import Callable

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View

Fragment = cython.struct(tag=int64_t, start=int64_t, stop=int64_t, source=int64_t)
# The IDs of one source that are in memory.
Loaded = cython.struct(start=int64_t, stop=int64_t, data=Bytes)
# Bytes that are still in the cache when they are hashed and written.
CHUNK = cython.declare(cython.const[Size], 1 << 18)


def index_of_run(keys: object, ends: object, tokens: int64_t) -> Buffer:
    """The index of an unsorted run. A key beyond its `ends` is that of the unfinished document."""
    numbers: View = View(keys)
    stops: View = View(ends)
    index: Buffer = Buffer(2 * numbers.size)
    at: Size
    for at in range(numbers.size // 8):
        ends_here: cython.bint = at < stops.size // 8
        tag: int64_t = 2 * cython.cast(cython.pointer[int64_t], numbers.data)[at] + ends_here
        index.append(cython.address(tag), 8)
        index.append(stops.data + 8 * at if ends_here else cython.cast(Bytes, cython.address(tokens)), 8)
    return index


@cython.final
@cython.cclass
class Sorter:
    """`sources` has a part of each one's index, and where its first fragment starts. Keys are in `low:high`."""

    # Those of the sorted pile: its index, and the int64 ends of the documents that end in it.
    index = cython.declare(Buffer, visibility="readonly")
    ends = cython.declare(Buffer, visibility="readonly")
    tokens = cython.declare(int64_t, visibility="readonly")
    fragments: Buffer
    loaded: Buffer
    held: list[View]
    count: Size
    width: Size
    # How many fragments have been copied, and how many loaded.
    copied: Size
    ready: Size

    def __init__(self, sources: list[tuple[object, int]], low: int64_t, high: int64_t, width: Size) -> None:
        unsorted: Buffer = Buffer()
        fragment: Fragment
        at: Size
        for source, (part, start) in enumerate(sources):
            view: View = View(part)
            entries = cython.cast(cython.pointer[int64_t], view.data)
            fragment.source, fragment.stop = source, start
            for at in range(view.size // 16):
                fragment.tag, fragment.start, fragment.stop = entries[2 * at], fragment.stop, entries[2 * at + 1]
                if not (low <= fragment.tag >> 1 < high and 0 <= fragment.start <= fragment.stop):
                    raise ValueError("the index of a pile is damaged")
                unsorted.append(cython.address(fragment), cython.sizeof(Fragment))
        self.count, self.width = unsorted.size // cython.sizeof(Fragment), width
        self.fragments, self.loaded = Buffer(unsorted.size), Buffer(len(sources) * cython.sizeof(Loaded))
        self.index, self.ends, self.held = Buffer(16 * self.count), Buffer(8 * self.count), [View(b"")] * len(sources)
        places: Buffer = Buffer(8 * self.count + 16)
        with cython.nogil:
            self.sort(cython.cast(cython.pointer[Fragment], unsorted.data), low, high, places)
            for fragment in cython.cast(cython.pointer[Fragment], self.fragments.data)[: self.count]:
                self.tokens += fragment.stop - fragment.start
                self.index.append(cython.address(fragment.tag), 8)
                self.index.append(cython.address(self.tokens), 8)
                if fragment.tag & 1:
                    self.ends.append(cython.address(self.tokens), 8)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def sort(self, unsorted: cython.pointer[Fragment], low: int64_t, high: int64_t, room: Buffer) -> cython.void:
        """Keys are spread evenly, so as many buckets as keys leave little for an insertion sort to do."""
        places = cython.cast(cython.pointer[int64_t], memset(room.data, 0, 8 * self.count + 16))
        out = cython.cast(cython.pointer[Fragment], self.fragments.data)
        scale: cython.double = self.count / cython.cast(cython.double, high - low)
        at: Size
        for at in range(self.count):
            places[cython.cast(Size, ((unsorted[at].tag >> 1) - low) * scale) + 1] += 1
        for at in range(self.count):
            places[at + 1] += places[at]
        for at in range(self.count):
            bucket: Size = cython.cast(Size, ((unsorted[at].tag >> 1) - low) * scale)
            out[places[bucket]] = unsorted[at]
            places[bucket] += 1
        for at in range(self.count):
            fragment: Fragment = out[at]
            place: Size = at
            while place and out[place - 1].tag >> 1 > fragment.tag >> 1:
                out[place] = out[place - 1]
                place -= 1
            out[place] = fragment

    def load(self, read: Callable[[int, int, int], bytes], most: int64_t) -> bool:
        """Fetch about `most` more IDs, by `read(source, start, stop)`. False if there are none left.

        Neighbours in the result are neighbours in a sorted source too, so each source is read once.
        """
        fragments = cython.cast(cython.pointer[Fragment], self.fragments.data)
        loaded = cython.cast(
            cython.pointer[Loaded], memset(self.loaded.data, 0, len(self.held) * cython.sizeof(Loaded))
        )
        self.ready = self.copied
        while self.ready < self.count and most >= 0:
            fragment: Fragment = fragments[self.ready]
            span = loaded + fragment.source
            span.start = min(span.start, fragment.start) if span.stop else fragment.start
            span.stop = max(span.stop, fragment.stop)
            self.ready, most = self.ready + 1, most - (fragment.stop - fragment.start)
        source: Size
        for source in range(len(self.held)):
            span = loaded + source
            view: View = View(read(source, span.start, span.stop) if span.stop > span.start else b"")
            if view.size != (span.stop - span.start) * self.width:
                self.ready = self.copied
                raise EOFError
            self.held[source], span.data = view, view.data
        return self.ready > self.copied

    def take(self) -> Buffer:
        """The next of the loaded IDs. It is empty when they are used up."""
        out: Buffer = Buffer(2 * CHUNK)
        with cython.nogil:
            while self.copied < self.ready and out.size < CHUNK:
                fragment: Fragment = cython.cast(cython.pointer[Fragment], self.fragments.data)[self.copied]
                span: Loaded = cython.cast(cython.pointer[Loaded], self.loaded.data)[fragment.source]
                if fragment.stop > fragment.start:
                    size: Size = (fragment.stop - fragment.start) * self.width
                    out.append(span.data + (fragment.start - span.start) * self.width, size)
                self.copied += 1
        return out
