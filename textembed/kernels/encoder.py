"""One thread's way from documents to IDs.

    document  -> added tokens, and the segments between them
    segment   -> stretches, about a word each, cut where that cannot change the IDs
    stretch   -> its IDs from the memo; or a gap, filled later by normalizer -> pre-tokenizer -> pieces -> model

Without a Cutter, the whole segment goes through the pre-tokenizer, and the memo holds pieces instead.
All text must have a Buffer's slack behind it. IDs are written at their final width, two bytes or four.
"""

from array import array

import cython
from cython.cimports.cpython.list import PyList_New, PyList_SET_ITEM
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.ref import Py_INCREF
from cython.cimports.libc.stdint import int64_t, uint16_t, uint32_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.kernels.added_tokens import AddedTokens, Match
from cython.cimports.textembed.kernels.buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.kernels.cutter import Cutter, Scan
from cython.cimports.textembed.kernels.gaps import WORTH_FILLING, Gaps, narrow
from cython.cimports.textembed.kernels.memo import BATCH, Batch, Memo
from cython.cimports.textembed.kernels.model import Model
from cython.cimports.textembed.kernels.normalizer import ENDS_SEGMENT, STARTS_SEGMENT
from cython.cimports.textembed.kernels.pretokenizer import Pretokenizer
from cython.cimports.textembed.kernels.strings import is_ascii, length_of, units_of

# Below this, handing over the GIL costs more than encoding does.
WORTH_RELEASING = cython.declare(cython.const[Size], 2048)
# Scratch that one huge text has blown up is not kept for ever.
WORTH_KEEPING = cython.declare(cython.const[Size], 1 << 22)


class UnrepresentableError(Exception):
    """Its arguments are the bytes that have no token, and the number of their document."""


@cython.cclass
class Encoder:
    """`markers` are the IDs before and after a document. Added tokens are passed over unless `emits_added`."""

    def __init__(
        self,
        added: AddedTokens | None,
        cutter: Cutter | None,
        memo: Memo,
        pretokenizer: Pretokenizer,
        model: Model,
        *,
        id_size: int,
        markers: tuple[list[int], list[int]],
        emits_added: bool = True,
    ) -> None:
        self.added, self.cutter, self.memo, self.pretokenizer, self.model = added, cutter, memo, pretokenizer, model
        self.id_size, self.emits_added = id_size, emits_added
        self.gaps = Gaps(None if cutter is None else pretokenizer, model, id_size)
        self.before, self.after, self.text, self.own_out = Buffer(), Buffer(), Buffer(), Buffer()
        self.before.extend(array("I", markers[0]))
        self.after.extend(array("I", markers[1]))

    def encode(self, text: object, template: cython.bint, skip_unknown: cython.bint) -> list[int]:
        self.measure(text, template, skip_unknown)
        ids = self.ids_from(0)
        if self.text.size > WORTH_KEEPING:
            self.text, self.own_out = Buffer(), Buffer()
        return ids

    def measure(self, text: object, template: cython.bint, skip_unknown: cython.bint) -> Size:
        """How many IDs a document has. They stay here, for `ids_from`."""
        if not isinstance(text, str):
            raise TypeError(f"encode takes one str, not {type(text).__name__}; encode_batch takes several")
        string = cython.cast(cython.pointer[PyObject], text)
        self.text.size = 0
        if is_ascii(string):
            self.text.append(units_of(string), length_of(string))
        else:
            utf8: bytes = str.encode(text)
            self.text.append(cython.cast(cython.p_char, utf8), len(utf8))
        out: Buffer = self.own_out
        out.size = 0
        size: int64_t = 0
        self.begin(out, cython.address(size))
        self.write_markup(cython.cast(cython.pointer[uint32_t], self.before.data), template * self.before.size // 4)
        if self.text.size < WORTH_RELEASING:
            self.document(self.text.data, self.text.size, STARTS | ENDS_SEGMENT)
            self._fill_gaps()
        else:
            with cython.nogil:
                self.document(self.text.data, self.text.size, STARTS | ENDS_SEGMENT)
                self._fill_gaps()
        self.write_markup(cython.cast(cython.pointer[uint32_t], self.after.data), template * self.after.size // 4)
        self.table = self.out = None
        if self.model.dropped and not skip_unknown:
            raise UnrepresentableError(bytes(self.model.missing), 0)
        return out.size // self.id_size

    def ids_from(self, first: Size) -> list[int]:
        out: Buffer = self.own_out
        ids: list = PyList_New(out.size // self.id_size - first)  # type: ignore[type-arg]
        shorts, longs = cython.cast(cython.pointer[uint16_t], out.data), cython.cast(cython.pointer[uint32_t], out.data)
        index: Size
        for index in range(len(ids)):
            number: object = shorts[first + index] if self.id_size == 2 else longs[first + index]
            Py_INCREF(number)
            PyList_SET_ITEM(ids, index, number)
        return ids

    def encode_block(
        self, text: Buffer, ends: object, continued: cython.bint, template: cython.bint, skip_unknown: cython.bint
    ) -> tuple[Buffer, Buffer, int]:
        """The IDs of a Block's text, the int64 ends of its documents among them, and how much was unknown."""
        held: View = View(ends)
        text_ends = cython.cast(cython.pointer[int64_t], held.data)
        finished: Size = held.size // 8
        out: Buffer = Buffer(text.size * self.id_size // 2)
        id_ends: Buffer = Buffer()
        # Each document's size in bytes, until the end. The last is that of one that goes on.
        id_ends.resize(held.size + 8)
        sizes = cython.cast(cython.pointer[int64_t], memset(id_ends.data, 0, id_ends.size))
        self.begin(out, sizes)
        start: Size = 0
        index: Size
        with cython.nogil:
            for index in range(finished + 1):
                end: Size = text_ends[index] if index < finished else text.size
                if not start <= end <= text.size:
                    raise ValueError("a document's end lies outside its block")
                if index == finished and start == end:
                    break
                place: cython.int = STARTS if index or not continued else 0
                self.document_number, self.document_start = index, out.size
                if template and place:
                    self.write_markup(cython.cast(cython.pointer[uint32_t], self.before.data), self.before.size // 4)
                self.document(text.data + start, end - start, place | (ENDS_SEGMENT if index < finished else 0))
                if template and index < finished:
                    self.write_markup(cython.cast(cython.pointer[uint32_t], self.after.data), self.after.size // 4)
                sizes[index] += out.size - self.document_start
                start = end
            self._fill_gaps()
            for index in range(finished):
                sizes[index] = (sizes[index] >> self.id_size // 2) + (sizes[index - 1] if index else 0)
            unknown: Size = self._count_unknown()
        self.table = self.out = None
        if self.model.dropped and not skip_unknown:
            raise UnrepresentableError(bytes(self.model.missing), self.gaps.first_loss)
        id_ends.size = held.size
        return out, id_ends, unknown

    def begin(self, out: Buffer, sizes: cython.pointer[int64_t]) -> cython.int:
        self.out, self.sizes = out, sizes
        self.table = self.memo.current()
        self.model.dropped = self.unknown_as_markup = self.document_number = self.gaps.count = 0
        return 0

    def document(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        match = cython.declare(Match)
        start: Size = 0
        while self.added is not None and self.added.find(text, size, start, cython.address(match)):
            if match.start > start:
                self.segment(text + start, match.start - start, place | ENDS_SEGMENT)
            self.added_token(text, cython.address(match))
            start, place = match.end, place & ENDS_SEGMENT | STARTS_SEGMENT
        return self.segment(text + start, size - start, place) if start < size else 0

    def added_token(self, text: Bytes, match: cython.pointer[Match]) -> cython.int:
        return self.write_markup(cython.cast(cython.pointer[uint32_t], cython.address(match.id)), self.emits_added)

    def segment(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        return self._by_pieces(text, size, place) if self.cutter is None else self._by_stretches(text, size, place)

    def _by_stretches(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        # One stretch ends where the next starts, so one array holds both.
        cuts: cython.pointer[Size] = self.starts + 1
        batch = self._batch(text, cuts)
        scan: Scan = self.cutter.begin(0)
        self.starts[0] = 0
        while scan.at < size:
            batch.count = self.cutter.scan(cython.address(scan), text, min(size, scan.at + BATCH - 2), cuts)
            if scan.at >= size:
                batch.count += self.cutter.finish(cython.address(scan), cuts + batch.count) + 1
                cuts[batch.count - 1] = size
            if batch.count:
                self._look_up(
                    cython.address(batch),
                    0 if self.starts[0] else place & STARTS,
                    0 if scan.at < size else place & ENDS_SEGMENT,
                )
                self.starts[0] = cuts[batch.count - 1]
        return 0

    def _by_pieces(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        self.pretokenizer.split(text, size, place)
        batch = self._batch(self.pretokenizer.text, self.ends)
        index: Size
        for index in range(self.pretokenizer.count):
            piece = self.pretokenizer.pieces + index
            if piece.added < 0:
                self.starts[batch.count], self.ends[batch.count] = piece.start, piece.end
                batch.count += 1
            if batch.count and (piece.added >= 0 or batch.count == BATCH or index + 1 == self.pretokenizer.count):
                self._look_up(cython.address(batch), 0, 0)
                batch.count = 0
            if piece.added >= 0:
                self.write_markup(cython.cast(cython.pointer[uint32_t], cython.address(piece.added)), self.emits_added)
        # The pieces last only until the next segment is split.
        return self._fill_gaps()

    def _batch(self, text: Bytes, ends: cython.pointer[Size]) -> Batch:
        return Batch(text, cython.address(self.starts[0]), ends, 0, cython.address(self.keys[0]))

    def _look_up(self, batch: cython.pointer[Batch], first_place: cython.int, last_place: cython.int) -> cython.int:
        self.table.prepare(batch, first_place, last_place)
        self.gaps.count += self.table.recall(batch, self.out, self.gaps.open + self.gaps.count, self.document_number)
        return self._fill_gaps() if self.gaps.count >= WORTH_FILLING else 0

    def _fill_gaps(self) -> cython.int:
        if self.gaps.count:
            size: Size = self.out.size
            self.gaps.fill(self.table, self.out, self.sizes)
            self.document_start += self.out.size - size
        return 0

    def write(self, ids: cython.pointer[cython.const[uint32_t]], count: Size) -> cython.int:
        narrow(self.out.reserve(count * self.id_size), ids, count, self.id_size)
        self.out.size += count * self.id_size
        return 0

    def write_markup(self, ids: cython.pointer[cython.const[uint32_t]], count: Size) -> cython.int:
        """Write markers or added tokens. An unknown token among them stands for itself, not for lost text."""
        index: Size
        for index in range(count):
            self.unknown_as_markup += ids[index] == cython.cast(uint32_t, self.model.unknown_id)
        return self.write(ids, count) if count else 0

    def _count_unknown(self) -> Size:
        unknown: cython.int = self.model.unknown_id
        count: Size = 0
        if unknown >= 0 and self.id_size == 2:
            for short in cython.cast(cython.pointer[uint16_t], self.out.data)[: self.out.size // 2]:
                count += short == cython.cast(uint16_t, unknown)
        elif unknown >= 0:
            for wide in cython.cast(cython.pointer[uint32_t], self.out.data)[: self.out.size // 4]:
                count += wide == cython.cast(uint32_t, unknown)
        return count - self.unknown_as_markup + self.model.dropped
