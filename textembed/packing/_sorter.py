"""Sort documents by their random keys, and copy their IDs into that order.

A pile's index has an entry for each document, or for each fragment of one that was spread over several runs:

    | key * 2 + whether the document ends here: int64 | where the fragment ends among the pile's IDs: int64 |

Equal keys stay in the order of their sources, so fragments meet again.
"""

from collections.abc import Callable

import cython
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import prefetch

from textembed.native._buffers import zeroed_pages

Entry = cython.struct(tag=int64_t, end=int64_t)
Fragment = cython.struct(tag=int64_t, start=int64_t, size=int32_t, source=int32_t)
# The IDs of one source that are in memory.
Loaded = cython.struct(start=int64_t, stop=int64_t, data=Bytes)
# Bytes that are still in the cache when they are hashed and written.
CHUNK = cython.declare(cython.const[Size], 1 << 18)
# How many fragments before its turn one is fetched.
AHEAD = cython.declare(cython.const[Size], 12)


def index_of_run(keys: object, ends: object, tokens: int64_t) -> Buffer:
    """The index of an unsorted run. A key beyond its `ends` is that of the unfinished document."""
    numbers: View = View(keys)
    stops: View = View(ends)
    index: Buffer = Buffer(2 * numbers.size)
    index.size = 2 * numbers.size
    at: Size
    with cython.nogil:
        for at in range(numbers.size // 8):
            ends_here: cython.bint = at < stops.size // 8
            tag: int64_t = 2 * cython.cast(cython.pointer[int64_t], numbers.data)[at] + ends_here
            end: int64_t = cython.cast(cython.pointer[int64_t], stops.data)[at] if ends_here else tokens
            cython.cast(cython.pointer[Entry], index.data)[at] = Entry(tag, end)
    return index


@cython.final
@cython.cclass
class Sorter:
    """`sources` has a part of each one's index, and where its first fragment starts. Keys are in `low:high`."""

    tokens = cython.declare(int64_t, visibility="readonly")
    documents = cython.declare(int64_t, visibility="readonly")
    low: int64_t
    high: int64_t
    width: Size
    count: Size
    sources: Size
    # Holds the sorted `fragments`, and then where the next one of each bucket goes.
    memory: View
    fragments: cython.pointer[Fragment]
    places: cython.pointer[int32_t]
    # Holds the IDs that are `loaded`.
    ids: object
    loaded: Buffer
    # How many fragments have been copied, and how many loaded.
    copied: Size
    ready: Size

    def __init__(self, sources: list[tuple[Buffer, int]], low: int64_t, high: int64_t, width: Size) -> None:
        """Keys are spread evenly, so as many buckets as keys leave little for an insertion sort to do."""
        parts = [View(index) for index, _ in sources]
        self.low, self.high, self.width, self.sources = low, high, width, len(sources)
        part: View
        for part in parts:
            self.count += part.size // cython.sizeof(Entry)
        self.memory = View(zeroed_pages((self.count + 2) * (cython.sizeof(Fragment) + 4)))
        self.fragments = cython.cast(cython.pointer[Fragment], self.memory.data)
        self.places = cython.cast(cython.pointer[int32_t], self.fragments + self.count)
        self.loaded = Buffer(self.sources * cython.sizeof(Loaded))
        for part, (_, start) in zip(parts, sources, strict=True):
            if not self.count_buckets(part, start):
                raise ValueError("the index of a pile is damaged")
        at: Size
        for at in range(self.count):
            self.places[at + 1] += self.places[at]
        for source, (_, start) in enumerate(sources):
            self.fill_buckets(parts[source], start, source)
        with cython.nogil:
            for at in range(self.count):
                fragment: Fragment = self.fragments[at]
                place: Size = at
                while place and self.fragments[place - 1].tag >> 1 > fragment.tag >> 1:
                    self.fragments[place] = self.fragments[place - 1]
                    place -= 1
                self.fragments[place] = fragment
                self.tokens += fragment.size
                self.documents += fragment.tag & 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def bucket(self, entry: Entry) -> Size:
        scale: cython.double = self.count / cython.cast(cython.double, self.high - self.low)
        return cython.cast(Size, ((entry.tag >> 1) - self.low) * scale)

    @cython.cfunc
    def count_buckets(self, part: View, start: int64_t) -> cython.bint:
        """False if an entry is not sound."""
        entry: Entry
        with cython.nogil:
            for entry in cython.cast(cython.pointer[Entry], part.data)[: part.size // cython.sizeof(Entry)]:
                if not (self.low <= entry.tag >> 1 < self.high and 0 <= start <= entry.end <= start + 0x7FFFFFFF):
                    return False
                self.places[self.bucket(entry) + 1] += 1
                start = entry.end
        return True

    @cython.cfunc
    def fill_buckets(self, part: View, start: int64_t, source: int32_t) -> cython.void:
        entry: Entry
        with cython.nogil:
            for entry in cython.cast(cython.pointer[Entry], part.data)[: part.size // cython.sizeof(Entry)]:
                place = self.places + self.bucket(entry)
                self.fragments[place[0]] = Fragment(entry.tag, start, entry.end - start, source)
                place[0] += 1
                start = entry.end

    def index(self, only_ends: cython.bint) -> Buffer:
        """That of the sorted pile; or `only_ends`, the int64 ends of the documents that end in it."""
        out: Buffer = Buffer(self.count * cython.sizeof(Entry))
        values = cython.cast(cython.pointer[int64_t], out.data)
        end: int64_t = 0
        fragment: Fragment
        with cython.nogil:
            for fragment in self.fragments[: self.count]:
                end += fragment.size
                values[0] = fragment.tag
                values[not only_ends] = end
                values += fragment.tag & 1 if only_ends else 2
        out.size = cython.cast(Bytes, values) - out.data
        return out

    def load(
        self, read: Callable[[int, int, memoryview], None], most: int64_t, room_for: Callable[[int], memoryview]
    ) -> bool:
        """Fetch about `most` more IDs, by `read(source, first ID, room to fill)`. False if there are none left.

        Neighbours in the result are neighbours in a sorted source too, so each source is read once.
        """
        loaded = cython.cast(cython.pointer[Loaded], memset(self.loaded.data, 0, self.sources * cython.sizeof(Loaded)))
        stop: Size = self.copied
        self.ready = self.copied
        with cython.nogil:
            while stop < self.count and most >= 0:
                fragment: Fragment = self.fragments[stop]
                span = loaded + fragment.source
                span.start = min(span.start, fragment.start) if span.stop else fragment.start
                span.stop = max(span.stop, fragment.start + fragment.size)
                stop, most = stop + 1, most - fragment.size
        source: Size
        sizes = [(loaded[source].stop - loaded[source].start) * self.width for source in range(self.sources)]
        self.ids = room = room_for(sum(sizes))
        for source, size in enumerate(sizes):
            loaded[source].data = View(room).data
            if size:
                read(source, loaded[source].start, room[:size])
            room = room[size:]
        self.ready = stop
        return self.ready > self.copied

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def ids_of(self, number: Size) -> Bytes:
        span = cython.cast(cython.pointer[Loaded], self.loaded.data) + self.fragments[number].source
        return span.data + (self.fragments[number].start - span.start) * self.width

    def take(self) -> Buffer:
        """The next of the loaded IDs. It is empty when they are used up."""
        out: Buffer = Buffer(2 * CHUNK)
        with cython.nogil:
            while self.copied < self.ready and out.size < CHUNK:
                prefetch(self.ids_of(min(self.copied + AHEAD, self.ready - 1)))
                size: Size = self.fragments[self.copied].size * self.width
                if size:
                    memcpy(out.reserve(size), self.ids_of(self.copied), size)
                out.size += size
                self.copied += 1
        return out
