"""Encode rendered conversations: a special token counts only where the template wrote it.

    text:     <|im_start|>assistant\\n Hello<|im_end|> \\n <|im_start|>...
    edges:                           ^ TRAIN         ^ REST             ^ DONE

The encoder notes how many IDs come before each edge, as it does for the ends of documents. Nearly every edge is at
an added token or a safe cut. For any other it counts up to the cut before it, and leaves a `Window` for the caller
to finish with offsets.
"""

from typing import Any

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.chat._traced import TEMPLATE
from cython.cimports.textembed.engine.cuts._cutter import Cutter, Scan
from cython.cimports.textembed.engine.encoding._encoder import DOCUMENT_END, Encoder
from cython.cimports.textembed.engine.encoding._walker import STARTS
from cython.cimports.textembed.engine.normalizers._normalizer import ENDS_SEGMENT, STARTS_SEGMENT
from cython.cimports.textembed.engine.pretokenizers._added_tokens import Match
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._utf8 import skip_white_space, skip_white_space_back

TRAIN = cython.declare(cython.const[cython.int], 0)
REST = cython.declare(cython.const[cython.int], 1)
DONE = cython.declare(cython.const[cython.int], 2)
# How many bytes from an edge a safe cut is looked for.
REACH = cython.declare(cython.const[Size], 48)

Edge = cython.struct(position=int64_t, kind=int64_t)
Window = cython.struct(edge=int64_t, start=int64_t, end=int64_t, place=int64_t)


@cython.final
@cython.cclass
class RenderingEncoder(Encoder):
    """Its stages find special tokens too. `guarded` has a byte for each ID: 1 if only a template may spell it."""

    safe_cuts: Cutter
    guarded: View
    sources: Buffer
    edges: Buffer
    windows: Buffer
    edge_number: Size

    def __init__(self, *parts: Any, safe_cuts: Cutter | None, guarded: bytes, **options: Any) -> None:
        super().__init__(*parts, **options)
        self.safe_cuts, self.guarded = safe_cuts, View(guarded)
        self.sources, self.edges, self.windows = Buffer(), Buffer(), Buffer()

    def encode_renderings(
        self, renderings: list[Any], spans: list[Any], skip_unknown: cython.bint, count_before: Any
    ) -> tuple[Buffer, Buffer, Buffer, int]:
        """The IDs, the int64 end of each conversation, a byte of mask for each ID, and how much was unknown.

        `count_before(text, place, position, is_start)` counts the IDs of a window that come before an edge in it.
        """
        self._gather(renderings, spans)
        edges = cython.cast(cython.pointer[Edge], self.edges.data)
        count: Size = self.edges.size // cython.sizeof(Edge)
        ids: Buffer = Buffer(self.text.size * self.id_size // 2)
        held: Buffer = Buffer(8 * count + 8)
        before = cython.cast(cython.pointer[int64_t], memset(held.data, 0, 8 * count + 8))
        self._begin(ids, before, False)
        start: Size = 0
        index: Size
        with cython.nogil:
            for index in range(count):
                if edges[index].kind == DONE:
                    self.conversation(start, edges[index].position)
                    start = edges[index].position
            self.leave_text()
            for index in range(count):
                before[index] = before[index] // self.id_size + (before[index - 1] if index else 0)
            unknown: Size = self._count_unknown()
        if self.model.dropped:
            self.gaps.first_loss = sum([edges[index].kind == DONE for index in range(self.gaps.first_loss)])
        self._end(skip_unknown)
        windows = cython.cast(cython.pointer[Window], self.windows.data)
        for index in range(cython.cast(Size, self.windows.size // cython.sizeof(Window))):
            window: Window = windows[index]
            edge: Edge = edges[window.edge]
            text = cython.cast(cython.p_char, self.text.data)[window.start : window.end]
            before[window.edge] += count_before(text, window.place, edge.position - window.start, edge.kind == TRAIN)
        ends, mask = self._mask(before, ids.size // self.id_size)
        return ids, ends, mask, unknown

    @cython.cfunc
    def _gather(self, renderings: list[Any], spans: list[Any]) -> cython.int:
        self.text.size = self.sources.size = self.edges.size = self.windows.size = self.edge_number = 0
        for rendering, trained in zip(renderings, spans):  # noqa: B905
            text: bytes = rendering.text
            sources: bytes = rendering.sources
            done: Size = 0
            for start, end in trained:
                if not done <= start <= end <= len(text):
                    raise ValueError("a span lies outside its conversation")
                self._add_edge(self.text.size + start, TRAIN)
                self._add_edge(self.text.size + end, REST)
                done = end
            self.text.append(cython.cast(cython.p_char, text), len(text))
            self.sources.append(cython.cast(cython.p_char, sources), len(sources))
            self._add_edge(self.text.size, DONE)
        return 0

    @cython.cfunc
    def _add_edge(self, position: Size, kind: cython.int) -> cython.int:
        edge: Edge = Edge(position, kind)
        return self.edges.append(cython.address(edge), cython.sizeof(Edge))

    @cython.cfunc
    def _mask(self, before: cython.pointer[int64_t], size: Size) -> tuple[Buffer, Buffer]:
        edges = cython.cast(cython.pointer[Edge], self.edges.data)
        ends: Buffer = Buffer()
        mask: Buffer = Buffer(size)
        memset(mask.data, 0, size)
        mask.size = size
        index: Size
        for index in range(cython.cast(Size, self.edges.size // cython.sizeof(Edge))):
            if edges[index].kind == DONE:
                ends.append(before + index, 8)
            elif edges[index].kind == REST and before[index - 1] < min(before[index], size):
                memset(mask.data + before[index - 1], 1, min(before[index], size) - before[index - 1])
        return ends, mask

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def edge(self) -> Edge:
        return cython.cast(cython.pointer[Edge], self.edges.data)[self.edge_number]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def pass_edge(self) -> cython.int:
        self.edge_number += 1
        return self._mark(DOCUMENT_END)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def conversation(self, base: Size, end: Size) -> cython.int:
        text: Bytes = self.text.data + base
        match = cython.declare(Match)
        place: cython.int = STARTS
        done: Size = 0
        searched: Size = 0
        while self.added is not None and self.added.find(text, end - base, searched, cython.address(match)):
            # A token may have taken the whitespace around it, whoever wrote that.
            first: Size = skip_white_space(text, match.start, match.end)
            last: Size = skip_white_space_back(text, match.end, first)
            if first == last:
                first, last = match.start, match.end
            if match.id < self.guarded.size and self.guarded.data[match.id]:
                own: Size = self.count_own(base + first, base + last)
                if own < last - first:
                    searched = first + 1 if own else last
                    continue
            self.between_tokens(base + done, base + match.start, place)
            while self.edge().kind != DONE and self.edge().position <= base + (
                last - 1 if self.edge().kind == TRAIN else first
            ):
                self.pass_edge()
            self.visit_added(match.id)
            done = searched = match.end
            place = STARTS_SEGMENT
        self.between_tokens(base + done, end, place)
        while self.edge().kind != DONE:
            self.pass_edge()
        return self.pass_edge()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def count_own(self, start: Size, end: Size) -> Size:
        count: Size = 0
        at: Size
        for at in range(start, end):
            count += self.sources.data[at] == TEMPLATE
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def between_tokens(self, start: Size, end: Size, place: cython.int) -> cython.int:
        after = cython.declare(Size)
        while start < end and self.edge().position < end:
            position: Size = self.edge().position
            if position > start:
                cut: Size = self.cuts_around(start, position, end, cython.address(after))
                if cut > start:
                    self.segment(self.text.data + start, cut - start, place)
                    start, place = cut, 0
                if cut < position:
                    window: Window = Window(self.edge_number, cut, after, place | ENDS_SEGMENT * (after == end))
                    self.windows.append(cython.address(window), cython.sizeof(Window))
            self.pass_edge()
        return self.segment(self.text.data + start, end - start, place | ENDS_SEGMENT) if start < end else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def cuts_around(self, start: Size, position: Size, end: Size, after: cython.pointer[Size]) -> Size:
        """The last safe cut up to `position`, or `start`. `after` gets the next one, or `end`."""
        after[0] = end
        if self.safe_cuts is None:
            return start
        cuts = cython.declare(Size[112])
        first: Size = max(start, position - REACH)
        while self.text.data[first] & 0xC0 == 0x80:
            first += 1
        scan: Scan = self.safe_cuts.begin(first)
        count: Size = self.safe_cuts.scan(cython.address(scan), self.text.data, min(end, position + REACH), cuts)
        while count and cuts[count - 1] > position:
            count -= 1
            after[0] = cuts[count]
        return max(start, cuts[count - 1]) if count else start
