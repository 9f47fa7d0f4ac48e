"""One thread's way from documents to IDs.

    stretch -> its IDs from the memo; or a gap, filled later by normalizer -> pre-tokenizer -> pieces -> model

Stretches wait in a queue, as keys, while their slots of the memo are prefetched. Added tokens and the ends of documents
wait among them, as Marks, so that short documents fill the queue too. A long stretch skips the memo and the gaps.
IDs are written at their final width, two bytes or four.
"""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, TypeVar

import cython
from cython.cimports.cpython.list import PyList_New
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.ref import Py_INCREF, Py_XINCREF
from cython.cimports.libc.stdint import int64_t, uint16_t, uint32_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.engine.encoding._gaps import WORTH_FILLING, WORTH_RECALLING, Gaps
from cython.cimports.textembed.engine.encoding._long_stretches import LongStretches
from cython.cimports.textembed.engine.encoding._memo import Memo
from cython.cimports.textembed.engine.encoding._walker import STARTS, Stretches, Walker
from cython.cimports.textembed.engine.models._model import PieceModel, append_ids
from cython.cimports.textembed.engine.normalizers._normalizer import ENDS_SEGMENT, STARTS_DOCUMENT
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import unlikely
from cython.cimports.textembed.native._strings import write_utf8

from textembed.errors import InputError, UsageError, lone_surrogate, option

Method = TypeVar("Method", bound=Callable[..., Any])

# Below this, handing over the GIL costs more than encoding does.
WORTH_RELEASING = cython.declare(cython.const[Size], 2048)
# Every stage's scratch may have grown with the text, so an encoder that has seen more bytes at once is not used again.
LONGEST_BEFORE_REUSE = cython.declare(cython.const[Size], 1 << 21)
# Python's object for each number that has been asked for. Making one takes longer than finding the ID did.
_numbers = cython.declare(cython.pointer[PyObject][KEPT_NUMBERS])


class UnrepresentableError(Exception):
    """Its arguments are the bytes that have no token, and the number of their document."""

    def explained(self, place: str = "") -> InputError:
        missing = self.args[0]
        try:
            text = missing.decode()
            shown = repr(text) if len(text) <= 60 else f"{text[:60]!r}..."
        except UnicodeDecodeError:
            shown = f"the byte 0x{missing[0]:02X}"
        return InputError(
            f"{place}the vocabulary has no token for {shown}, and no unknown token; "
            f"pass {option('unknown', 'skip')} to drop such text"
        )


@cython.cclass
class Pool:
    """Lends each thread an object of its own, which a subclass's `make` gives when none is idle.

    The GIL is all the lock that it needs, so a fork cannot leave one held. In Python, lending would take as long as
    encoding a sentence.
    """

    # The one that came back last has a place to itself, because a list reallocates whenever it is emptied.
    latest: object
    others: list[Any]

    def __init__(self) -> None:
        self.others = []

    def make(self) -> Any:
        raise NotImplementedError

    def take(self) -> Any:
        return self._take()

    def give_back(self, lent: object, text_size: Size = 0) -> None:
        """`text_size` is how many bytes it had to handle at once."""
        self._give_back(lent, text_size)

    def drain(self) -> list[Any]:
        """Take all that are idle."""
        return [self.take() for _ in range(len(self.others) + (self.latest is not None))]

    @cython.cfunc
    def _take(self) -> Any:
        lent, self.latest = self.latest, None
        if lent is not None:
            return lent
        return self.others.pop() if self.others else self.make()

    @cython.cfunc
    def _give_back(self, lent: object, text_size: Size) -> None:
        if text_size <= LONGEST_BEFORE_REUSE:
            if self.latest is not None:
                self.others.append(self.latest)
            self.latest = lent


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def count_ids(size: Size, id_size: cython.int) -> Size:
    """How many IDs of 2 or 4 bytes fill `size` bytes. A shift is faster than a division."""
    return size >> id_size // 2


def number(value: Size) -> object:
    """The int for an ID or an offset."""
    if unlikely(cython.cast(cython.size_t, value) >= KEPT_NUMBERS):
        return value
    if unlikely(not _numbers[value]):
        made: object = value
        Py_INCREF(made)
        _numbers[value] = cython.cast(cython.pointer[PyObject], made)
    return cython.cast(object, _numbers[value])


def as_list(data: Bytes, start: Size, end: Size, id_size: cython.int) -> list[int]:
    shorts = cython.cast(cython.pointer[uint16_t], data) + start
    longs = cython.cast(cython.pointer[uint32_t], data) + start
    ids: list = PyList_New(end - start)  # type: ignore[type-arg]
    index: Size
    for index in range(end - start):
        id: uint32_t = shorts[index] if id_size == 2 else longs[index]
        # A borrowed pointer, so that the count of references is written once and not three times.
        kept = _numbers[id] if id < KEPT_NUMBERS else cython.cast(cython.pointer[PyObject], cython.NULL)
        if unlikely(not kept):
            made: object = number(id)
            kept = cython.cast(cython.pointer[PyObject], made)
        Py_XINCREF(kept)
        set_item(ids, index, kept)
    return ids


class Encoder(Walker):
    """`stages` are a Walker's. `markers` go before and after a document. `find_break` is for LongStretches."""

    def __init__(
        self,
        stages: Any,
        model: PieceModel,
        memo: Memo,
        *,
        id_size: int,
        markers: tuple[list[int], list[int]],
        find_break: object = None,
    ) -> None:
        super().__init__(*stages)
        self.model, self.memo, self.id_size = model, memo, id_size
        self.gaps = Gaps(None if self.cutter is None else self.pretokenizer, model, id_size)
        self.long_stretches = LongStretches(self.gaps.pretokenizer, model, find_break)
        model.sink_id_size = id_size
        self.before, self.after = _as_uint32(markers[0]), _as_uint32(markers[1])
        self.text, self.own_out = Buffer(), Buffer()

    def encode(self, text: object, template: cython.bint, skip_unknown: cython.bint) -> list[int]:
        try:
            self.measure(text, template, skip_unknown)
        except UnrepresentableError as error:
            raise error.explained() from None
        except UnicodeEncodeError as error:
            raise lone_surrogate("the text", error.object[error.start], error.start) from None
        return self.ids_from(0)

    def measure(self, text: object, template: cython.bint, skip_unknown: cython.bint) -> Size:
        """How many IDs a document has. They stay here, for `ids_from`."""
        if not isinstance(text, str):
            raise TypeError(f"encode takes one str, not {type(text).__name__}; encode_batch takes several")
        write_utf8(self.text, text)
        if self.text.size >= WORTH_RELEASING:
            self.memo.expect(self.text.size)
        size: int64_t = 0
        self.own_out.size = 0
        self._begin(self.own_out, cython.address(size), template)
        if self.text.size < WORTH_RELEASING:
            self.document(self.text.data, self.text.size, STARTS | ENDS_SEGMENT)
            self.leave_text()
        else:
            with cython.nogil:
                self.document(self.text.data, self.text.size, STARTS | ENDS_SEGMENT)
                self.leave_text()
        self._end(skip_unknown)
        return count_ids(size, self.id_size)

    def ids_from(self, first: Size) -> list[int]:
        return as_list(self.own_out.data, first, count_ids(self.own_out.size, self.id_size), self.id_size)

    def encode_block(
        self, text: Buffer, ends: object, continued: cython.bint, template: cython.bint, skip_unknown: cython.bint
    ) -> tuple[Buffer, Buffer, int]:
        """The IDs of a Block's text, the int64 ends of its documents among them, and how much was unknown."""
        finished: Size = View(ends).size // 8
        out: Buffer = Buffer(text.size * self.id_size // 2)
        # At first each document's size in bytes, and one more for a document that goes on.
        id_ends: Buffer = Buffer(8 * finished + 8)
        sizes = cython.cast(cython.pointer[int64_t], memset(id_ends.data, 0, 8 * finished + 8))
        self._begin(out, sizes, template)
        self.walk(text, ends, continued)
        with cython.nogil:
            self.leave_text()
            self._sum_sizes(finished)
            unknown: Size = self._count_unknown()
        self._end(skip_unknown)
        id_ends.size = 8 * finished
        return out, id_ends, unknown

    def _begin(self, out: Buffer, sizes: cython.pointer[int64_t], template: cython.bint) -> cython.int:
        self.out, self.sizes, self.template = out, sizes, template
        self.table, self.model.sink = self.memo.current(), cython.NULL
        self.model.dropped = self.unknown_as_markup = self.gaps.count = 0
        self.key_count = self.mark_count = self.document_number = self.document_start = 0
        return 0

    def _end(self, skip_unknown: cython.bint) -> cython.int:
        self.table = self.out = None
        if self.model.dropped and not skip_unknown:
            raise UnrepresentableError(bytes(self.model.missing), self.gaps.first_loss)
        return 0

    def document(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        if self.template and place & STARTS_DOCUMENT:
            self._write_markers(self.before)
        Walker.document(self, text, size, place)
        if self.template and place & ENDS_SEGMENT:
            self._write_markers(self.after)
        return self._mark(DOCUMENT_END)

    def visit(self, stretches: cython.pointer[Stretches]) -> cython.int:
        self.table.prepare(stretches, self.keys + self.key_count)
        self.key_count += stretches.count
        return self._recall() if self.key_count >= WORTH_RECALLING else 0

    def visit_long(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        self.leave_text()
        if not self.model.dropped:
            self.gaps.first_loss = self.document_number
        return self.long_stretches.encode(text, size, place, self.out)

    def visit_added(self, token: uint32_t) -> cython.int:
        # Here the unknown token stands for itself, not for lost text.
        self.unknown_as_markup += token == cython.cast(uint32_t, self.model.unknown_id)
        return self._mark(token)

    def leave_text(self) -> cython.int:
        if self.key_count or self.mark_count:
            self._recall()
        return self._fill_gaps()

    def _write_markers(self, markers: Buffer) -> cython.int:
        for token in cython.cast(cython.pointer[uint32_t], markers.data)[: markers.size // 4]:
            self.visit_added(token)
        return 0

    def _mark(self, token: cython.int) -> cython.int:
        self.marks[self.mark_count] = Mark(self.key_count, token)
        self.mark_count += 1
        return self._recall() if self.mark_count == WORTH_RECALLING or not self.key_count else 0

    def _recall(self) -> cython.int:
        """Write the IDs of all that waits: the keys, and the marks between them."""
        done: cython.int = 0
        index: cython.int
        for index in range(self.mark_count + 1):
            mark = self.marks + index
            stop: cython.int = mark.key_count if index < self.mark_count else self.key_count
            if stop > done:
                gaps = self.gaps.open + self.gaps.count
                self.gaps.count += self.table.recall(
                    self.keys + done, stop - done, self.out, gaps, self.document_number
                )
            done = stop
            if index < self.mark_count and mark.token != DOCUMENT_END:
                self.write(cython.cast(cython.pointer[uint32_t], cython.address(mark.token)), 1)
            elif index < self.mark_count:
                self.sizes[self.document_number] += self.out.size - self.document_start
                self.document_number, self.document_start = self.document_number + 1, self.out.size
        self.key_count = self.mark_count = 0
        return self._fill_gaps() if self.gaps.count >= WORTH_FILLING else 0

    def _fill_gaps(self) -> cython.int:
        if self.gaps.count:
            size: Size = self.out.size
            self.gaps.fill(self.table, self.out, self.sizes)
            self.document_start += self.out.size - size
        return 0

    def write(self, ids: cython.pointer[cython.const[uint32_t]], count: Size) -> cython.int:
        return append_ids(self.out, ids, count, self.id_size)

    def _sum_sizes(self, count: Size) -> cython.void:
        """Turn documents' sizes in bytes into their ends in IDs."""
        sizes = self.sizes
        index: Size
        for index in range(count):
            sizes[index] = count_ids(sizes[index], self.id_size) + (sizes[index - 1] if index else 0)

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


@cython.cfunc
def _as_uint32(ids: Any) -> Buffer:
    packed: Buffer = Buffer()
    id: uint32_t
    for id in ids:
        packed.append(cython.address(id), 4)
    return packed


@cython.ccall
def encode_text(
    pools: tuple[Any, Any], text: object, allow_special: object, template: cython.bint, unknown: object
) -> list[int]:
    """One document's IDs, from a borrowed Encoder. There is a Pool of them for each value of `allow_special`."""
    skip_unknown: cython.bint = skips_unknown(unknown)
    pool: Pool = pools[1] if allows_special(allow_special) else pools[0]
    encoder: Encoder = pool._take()
    try:
        return encoder.encode(text, template, skip_unknown)
    finally:
        pool._give_back(encoder, encoder.text.capacity)


def with_shortcut(method: Method) -> Method:
    """For `Tokenizer.encode`: a call with no limit runs no Python code, which would add half to a sentence's time."""

    @cython.binding(True)
    def encode(
        self: Any, text: Any, *, allow_special: Any = False, template: Any = True, unknown: Any = "token", **limit: Any
    ) -> Any:
        if limit or (pools := self._encoders) is None:
            return method(self, text, allow_special=allow_special, template=template, unknown=unknown, **limit)
        return encode_text(pools, text, allow_special, template, unknown)

    return update_wrapper(encode, method)  # type: ignore[return-value]


@cython.ccall
@cython.inline
def allows_special(allow_special: object) -> cython.bint:
    if allow_special is False or allow_special is True:
        return allow_special is True
    # tiktoken takes a set of names, which would allow every token here.
    if hasattr(allow_special, "__len__"):
        raise UsageError(f"allow_special is True or False, for all special tokens at once; not {allow_special!r}")
    return bool(allow_special)


@cython.ccall
@cython.inline
def skips_unknown(unknown: object) -> cython.bint:
    if unknown == "token":
        return False
    if unknown != "skip":
        raise UsageError(f"unknown must be 'token' or 'skip', not {unknown!r}")
    return True
