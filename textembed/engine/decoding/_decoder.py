"""From IDs to text, by copying each token's precomputed text.

    Slot, 16 bytes:  | text, up to 15 bytes        | length 0-15            |
                or:  | start | size | unused       | LONG, SKIPPABLE, MISSING|   the text is in the pool

A short token is one 16-byte store, after which the output advances by its true length. Every ID is checked
against the number of slots; `build_slots` keeps each (start, size) inside the pool.

Tokens that open a document may read differently (no leading space). While a document's `state` is not 0,
`opening(id, state)` gives the token's text and the next state; the answers are remembered.
"""

import mmap
from typing import Any

import cython
from cython.cimports.cpython.buffer import PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.long import PyLong_CheckExact
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.sequence import PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE
from cython.cimports.cpython.unicode import PyUnicode_CopyCharacters, PyUnicode_DecodeUTF8, PyUnicode_New
from cython.cimports.libc.stdint import uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.posix.mman import madvise
from cython.cimports.textembed.engine.models._model import EXISTS, SPECIAL
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import all_ones_if, likely
from cython.cimports.textembed.native._strings import units_of, width_of
from cython.cimports.textembed.native._utf8 import count_characters, is_utf8, step_back

# The output buffer is kept for the next call, which makes a short one 20% faster, unless it has grown past this.
LARGEST_SPARE = cython.declare(Size, 1 << 22)
LONG_TEXT = cython.declare(cython.const[Size], 1 << 21)
# Few enough bytes to stay in the processor's cache.
DECODED_AT_ONCE = cython.declare(cython.const[Size], 1 << 14)


class NotAnId(Exception):
    """A value is no token's ID, or the values come in a form that the kernel does not read."""


def end_to_end(texts: list[Any]) -> tuple[Buffer, Buffer]:
    """Texts, each str or bytes, as `build_slots` takes them."""
    joined: Buffer = Buffer()
    starts: Buffer = Buffer(4 * len(texts) + 4)
    start: uint32_t = 0
    starts.append(cython.address(start), 4)
    for text in texts:
        data: bytes = cython.cast(str, text).encode() if type(text) is str else text
        joined.append(cython.cast(cython.p_char, data), len(data))
        start += len(data)
        starts.append(cython.address(start), 4)
    return joined, starts


def build_slots(text: object, starts: object, flags: object) -> tuple[bytes, bytes]:
    """The slots and the pool, from texts laid end to end, their uint32 starts (one more) and their flags."""
    texts: View = View(text)
    bounds: View = View(starts)
    kinds: View = View(flags)
    if bounds.size != 4 * (kinds.size + 1):
        raise ValueError("there must be one more start than tokens")
    start = cython.cast(cython.pointer[cython.const[uint32_t]], bounds.data)
    slots: Buffer = Buffer(kinds.size * cython.sizeof(Slot))
    pool: Buffer = Buffer()
    slot = cython.declare(Slot)
    id: Size
    for id in range(kinds.size):
        if not start[id] <= start[id + 1] <= texts.size:
            raise ValueError("the starts must rise and stay inside the text")
        size: uint32_t = start[id + 1] - start[id]
        memset(cython.address(slot), 0, cython.sizeof(Slot))
        if not kinds.data[id] & EXISTS:
            slot.length = MISSING
        elif size <= INLINE and not kinds.data[id] & SPECIAL:
            memcpy(cython.address(slot), texts.data + start[id], size)
            slot.length = size
        else:
            slot.start, slot.size = pool.size, size
            slot.length = SKIPPABLE if kinds.data[id] & SPECIAL else LONG
            pool.append(texts.data + start[id], size)
        slots.append(cython.address(slot), cython.sizeof(Slot))
    return bytes(slots), bytes(pool)


class Joiner:
    """Takes IDs as a list or tuple of ints, or as a flat array of uint16 or of 32- or 64-bit integers."""

    def __init__(self, slots: object, pool: object, opening: Any) -> None:
        self.held_slots = View(slots)
        self.held_pool = View(pool)
        self.slots = cython.cast(cython.pointer[cython.const[Slot]], self.held_slots.data)
        self.count = self.held_slots.size // cython.sizeof(Slot)
        self.opening = opening
        self.openings = {}  # type: ignore[var-annotated]

    def to_bytes(self, ids: object, skip_special: cython.bint, state: cython.int) -> bytes:
        out: Buffer = self._join(ids, skip_special, cython.address(state))
        data = _as_bytes(out)
        _put_back(self, out)
        return data

    def to_text(self, ids: object, skip_special: cython.bint, state: cython.int, replace: cython.bint) -> str:
        out: Buffer = self._join(ids, skip_special, cython.address(state))
        text = _as_text(out.data, out.size, "replace" if replace else "strict")
        _put_back(self, out)
        return text

    def resume(self, ids: object, skip_special: cython.bint, state: cython.int) -> tuple[bytes, int]:
        """The bytes of one part of a document, and the state for the next part."""
        out: Buffer = self._join(ids, skip_special, cython.address(state))
        data = _as_bytes(out)
        _put_back(self, out)
        return data, state

    def texts(self) -> list[bytes]:
        """Every ID's text; an ID that no token has gets none."""
        texts = []
        for slot in self.slots[: self.count]:
            if slot.length <= INLINE:
                texts.append(cython.cast(cython.p_char, cython.address(slot))[: slot.length])
            else:
                texts.append(self.held_pool.data[slot.start : slot.start + slot.size])
        return texts

    def _join(self, ids: object, skip_special: cython.bint, state: cython.p_int) -> Buffer:
        """The result is the caller's own, until it is put back."""
        out: Buffer = self.spare
        self.spare = None
        if out is None:
            out = Buffer()
        out.size = 0
        if type(ids) is list or type(ids) is tuple:
            chunk = cython.declare(uint32_t[CHUNK])
            done: Size = 0
            while done < PySequence_Fast_GET_SIZE(ids):
                count: Size = _read_objects(ids, done, chunk, self.count)
                self._add(out, chunk, count, skip_special, state)
                done += count
        else:
            self._add_array(out, ids, skip_special, state)
        return out

    def _add_array(self, out: Buffer, ids: object, skip_special: cython.bint, state: cython.p_int) -> cython.int:
        array = cython.declare(Py_buffer)
        try:
            PyObject_GetBuffer(ids, cython.address(array), PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
        except (TypeError, ValueError, BufferError):
            raise NotAnId from None
        try:
            if array.ndim != 1 or not array.format[0] or array.format[1] or array.format[0] not in b"HiIlLqQ":
                raise NotAnId
            chunk = cython.declare(uint32_t[CHUNK])
            done: Size
            for done in range(0, array.shape[0], CHUNK):
                count: Size = min(array.shape[0] - done, CHUNK)
                _read_array(
                    cython.cast(cython.p_uchar, array.buf) + done * array.itemsize, array.itemsize, count, chunk
                )
                self._add(out, chunk, count, skip_special, state)
        finally:
            PyBuffer_Release(cython.address(array))
        return 0

    def _add(
        self,
        out: Buffer,
        ids: cython.pointer[cython.const[uint32_t]],
        count: Size,
        skip_special: cython.bint,
        state: cython.p_int,
    ) -> cython.int:
        at: Size = 0
        while state[0] and at < count and ids[at] < self.count and self.slots[ids[at]].length != MISSING:
            if not (skip_special and self.slots[ids[at]].length == SKIPPABLE):
                key: object = cython.cast(uint64_t, state[0]) * self.count + ids[at]
                known: Any = self.openings.get(key)
                if known is None:
                    known = self.openings[key] = self.opening(ids[at], state[0])
                text: bytes = known[0]
                out.append(cython.cast(cython.p_char, text), len(text))
                state[0] = known[1]
            at += 1
        at += self._copy(out, ids + at, count - at, skip_special)
        if at < count:
            raise NotAnId
        return 0

    def _copy(
        self, out: Buffer, ids: cython.pointer[cython.const[uint32_t]], count: Size, skip_special: cython.bint
    ) -> Size:
        """Returns how many IDs it copied: fewer than `count` if it met one that no token has."""
        slots: cython.pointer[cython.const[Slot]] = self.slots
        limit: uint32_t = self.count
        end: cython.pointer[uint8_t] = out.reserve(count * INLINE)
        at: Size = 0
        while at < count and likely(ids[at] < limit):
            slot: cython.pointer[cython.const[Slot]] = slots + ids[at]
            length: cython.size_t = slot.length
            if likely(length <= INLINE):
                memcpy(end, slot, cython.sizeof(Slot))
                end += length
            elif length == MISSING:
                break
            elif length == LONG or not skip_special:
                out.size = end - out.data
                out.append(self.held_pool.data + slot.start, slot.size)
                end = out.reserve((count - at) * INLINE)
            at += 1
        out.size = end - out.data
        return at


@cython.cfunc
@cython.inline
def _put_back(decoder: Joiner, out: Buffer) -> cython.int:
    """Only once its bytes have been copied: making a `str` can run Python code, and so let another thread decode."""
    if out.capacity <= LARGEST_SPARE:
        decoder.spare = out
    return 0


@cython.cfunc
@cython.inline
def _as_bytes(out: Buffer) -> bytes:
    return PyBytes_FromStringAndSize(cython.cast(cython.p_char, out.data), out.size)


@cython.cfunc
@cython.exceptval(-1, check=False)
def _read_objects(ids: object, start: Size, chunk: cython.pointer[uint32_t], limit: uint32_t) -> Size:
    count: Size = min(PySequence_Fast_GET_SIZE(ids) - start, CHUNK)
    at: Size
    for at in range(count):
        item = PySequence_Fast_GET_ITEM(ids, start + at)
        if not likely(PyLong_CheckExact(cython.cast(object, item))):
            raise NotAnId
        id: Size = cython.cast(Size, cython.cast(object, item))
        if not likely(cython.cast(cython.size_t, id) < limit):
            raise NotAnId
        chunk[at] = id
    return count


@cython.cfunc
@cython.exceptval(check=False)
def _read_array(data: Bytes, width: Size, count: Size, chunk: cython.pointer[uint32_t]) -> cython.void:
    """A value that does not fit, a negative one too, becomes one that no token has."""
    at: Size
    narrow = cython.declare(uint16_t)
    wide = cython.declare(uint64_t)
    if width == 2:
        for at in range(count):
            memcpy(cython.address(narrow), data + 2 * at, 2)
            chunk[at] = narrow
    elif width == 8:
        for at in range(count):
            memcpy(cython.address(wide), data + 8 * at, 8)
            chunk[at] = wide | all_ones_if(wide >> 32 != 0)
    else:
        memcpy(chunk, data, count * width)


@cython.cfunc
def _as_text(data: Bytes, size: Size, errors: cython.p_const_char) -> str:
    """A long `str` is made once, at its final size and width, which is 1.5 times as fast for multilingual text.

    Python's decoder starts narrow, and copies all that it has whenever a wider character comes.
    """
    if size < LONG_TEXT or (widest := _widest(data, size)) < 0x80 or not is_utf8(data, size):
        return PyUnicode_DecodeUTF8(cython.cast(cython.p_char, data), size, cython.cast(cython.p_char, errors))
    count: Size = count_characters(data, size)
    text: str = PyUnicode_New(count, widest)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        start: cython.size_t = cython.cast(cython.size_t, units_of(cython.cast(cython.pointer[PyObject], text)))
        start -= start % mmap.PAGESIZE
        madvise(
            cython.cast(cython.p_void, start),
            count * width_of(cython.cast(cython.pointer[PyObject], text)),
            mmap.MADV_HUGEPAGE,
        )
    done: Size = 0
    written: Size = 0
    while done < size:
        end: Size = size if size - done <= DECODED_AT_ONCE else step_back(data, done + DECODED_AT_ONCE)
        part: str = PyUnicode_DecodeUTF8(cython.cast(cython.p_char, data + done), end - done, cython.NULL)
        written += PyUnicode_CopyCharacters(text, written, part, 0, len(part))
        done = end
    return text


@cython.cfunc
@cython.exceptval(check=False)
def _widest(data: Bytes, size: Size) -> cython.int:
    """The last code point of the narrowest kind of `str` that holds the text."""
    highest: uint8_t = 0
    at: Size
    for at in range(size):
        highest = max(highest, data[at])
    return 0x7F if highest < 0x80 else 0xFF if highest < 0xC4 else 0xFFFF if highest < 0xF0 else 0x10FFFF
