"""Fill in the IDs that the memo did not have at hand, many stretches at a time.

    out:  | IDs | IDs | IDs |        becomes        | IDs | a gap's IDs | IDs | a gap's IDs | IDs |
                ^     ^ gaps

One at a time, a new stretch spends most of its time waiting for memory: for the memo's further slots, and for the
model's tables. Together they wait once.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.libc.string import memcmp, memcpy, memmove
from cython.cimports.textembed.engine.encoding._memo import LONG, Gap, Slot, Table, key_place
from cython.cimports.textembed.engine.models._model import Job, PieceModel, narrow
from cython.cimports.textembed.engine.pretokenizers._pretokenizer import Pretokenizer
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _are_twins(first: cython.pointer[Gap], second: cython.pointer[Gap]) -> cython.bint:
    if first.key.low != second.key.low or first.key.high != second.key.high:
        return False
    return not first.key.high & LONG or memcmp(first.text, second.text, first.size) == 0


class Gaps:
    """The memo appends to `open`. Without a `pretokenizer`, each gap is one piece."""

    def __init__(self, pretokenizer: Pretokenizer | None, model: PieceModel, id_size: int) -> None:
        self.pretokenizer, self.model, self.id_size = pretokenizer, model, id_size
        self.text, self.jobs = Buffer(), Buffer()

    def fill(self, table: Table, out: Buffer, sizes: cython.pointer[int64_t]) -> cython.int:
        """Close all gaps, and add their bytes to their documents' `sizes`."""
        # An empty job comes first, so that every other starts where the one before it ended.
        self.text.size = self.jobs.size = 0
        self._add_job(self.text.data, 0)
        is_known: cython.bint = True
        index: Size
        for index in range(self.count):
            if not table.search(self.open + index):
                self._plan(index)
                is_known = False
        if not is_known:
            self._work_out(table)
        self._splice(out, sizes)
        self.count = 0
        return 0

    def _plan(self, index: Size) -> cython.int:
        """Give a gap the jobs for its pieces, or those of an earlier gap with the same text."""
        gap = self.open + index
        # `recent` is a small hash table of gaps, by the number of their slot in the memo.
        recent = self.recent + cython.cast(cython.size_t, gap.key.home) // cython.sizeof(Slot) % RECENT
        twin = self.open + recent[0]
        gap.is_new = not (recent[0] < index and not twin.ids and _are_twins(twin, gap))
        if not gap.is_new:
            gap.first_job, gap.job_end = twin.first_job, twin.job_end
            return 0
        recent[0] = index
        gap.first_job = self.jobs.size // cython.sizeof(Job)
        if self.pretokenizer is None:
            self._add_job(gap.text, gap.size)
        else:
            self.pretokenizer.split(gap.text, gap.size, key_place(cython.address(gap.key)))
            for piece in self.pretokenizer.pieces[: self.pretokenizer.count]:
                self._add_job(self.pretokenizer.text + piece.start, piece.end - piece.start)
        gap.job_end = self.jobs.size // cython.sizeof(Job)
        return 0

    def _add_job(self, text: Bytes, size: Size) -> cython.int:
        cython.cast(cython.pointer[Job], self.jobs.reserve(cython.sizeof(Job)))[0] = Job(self.text.size, size, 0, 0)
        self.jobs.size += cython.sizeof(Job)
        return self.text.append(text, size)

    def _work_out(self, table: Table) -> cython.int:
        jobs = cython.cast(cython.pointer[Job], self.jobs.data)
        jobs[0].dropped = self.model.dropped
        self.model.ids.size = self.model.ends.size = 0
        self.model.encode_all(self.text.data, jobs + 1, self.jobs.size // cython.sizeof(Job) - 1)
        ids = self.model.ids.data
        narrow(ids, cython.cast(cython.pointer[uint32_t], ids), self.model.ids.size // 4, self.id_size)
        index: Size
        for index in range(self.count):
            gap = self.open + index
            if gap.ids:
                continue
            before, last = jobs + gap.first_job - 1, jobs + gap.job_end - 1
            gap.ids = ids + before.ids_end * self.id_size
            gap.ids_size = (last.ids_end - before.ids_end) * self.id_size
            # A stretch that lost text is never remembered, so that each loss is counted.
            if last.dropped == before.dropped:
                if gap.is_new:
                    table.store(gap)
            elif not gap.is_new:
                self.model.dropped += last.dropped - before.dropped
            elif not before.dropped:
                self.first_loss = gap.document
        return 0

    def _splice(self, out: Buffer, sizes: cython.pointer[int64_t]) -> cython.int:
        more: Size = 0
        index: Size
        for index in range(self.count):
            more += self.open[index].ids_size
            sizes[self.open[index].document] += self.open[index].ids_size
        out.reserve(more)
        # From the back, so that each ID moves once.
        end: Size = out.size
        out.size += more
        for index in range(self.count - 1, -1, -1):
            gap = self.open + index
            memmove(out.data + gap.at + more, out.data + gap.at, end - gap.at)
            more -= gap.ids_size
            memcpy(out.data + gap.at + more, gap.ids, gap.ids_size)
            end = gap.at
        return 0
