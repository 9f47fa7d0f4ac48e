"""What all models share. A model turns one piece into IDs; each thread has its own.

`encode` appends to two arrays, which the caller reads and empties:

    ids:   uint32, the piece's tokens
    ends:  uint32, where in the piece each of them ends

A caller that needs no `ends` may set a `sink`. The IDs of a long piece then move there as they are found.

Text that has no token at all, not even an unknown one, is counted in `dropped`; the first is kept in `missing`.
A token then need not start where the last one ended, so a caller may set `starts` to get a Start for each such token.
On its own, this class is the WordLevel model: a piece is one token.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint16_t, uint32_t
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._lexicon import Lexicon

if not cython.compiled:
    # How type checkers know the flags, whose values are in model.pxd.
    EXISTS: int
    ADDED: int
    SPECIAL: int
    RAW_BYTES: int


def narrow(
    into: cython.pointer[uint8_t], ids: cython.pointer[cython.const[uint32_t]], count: Size, id_size: cython.int
) -> cython.void:
    """Write IDs at their final width. `into` may be where they are."""
    index: Size
    if id_size == 4:
        memmove(into, ids, 4 * count)
    else:
        for index in range(count):
            short: uint16_t = ids[index]
            memcpy(into + 2 * index, cython.address(short), 2)


def append_ids(
    out: Buffer, ids: cython.pointer[cython.const[uint32_t]], count: Size, id_size: cython.int
) -> cython.int:
    narrow(out.reserve(count * id_size), ids, count, id_size)
    out.size += count * id_size
    return 0


class PieceModel:
    def __init__(
        self,
        tokens: Lexicon,
        flags: object,
        *,
        allow_special: bool,
        unknown_id: int | None = None,
        byte_fallback: bool = False,
    ) -> None:
        self.ids, self.ends, self.missing = Buffer(), Buffer(), Buffer()
        self.tokens = tokens
        self.flags = View(flags)
        self.barred = 0 if allow_special else SPECIAL
        self.unknown_id = -1 if unknown_id is None else unknown_id
        self.byte_fallback = byte_fallback
        for byte in range(256 if byte_fallback else 0):
            name: bytes = b"<0x%02X>" % byte
            self.byte_tokens[byte] = tokens.find(name, len(name))

    def encode(self, text: Bytes, size: Size) -> cython.int:
        token: cython.int = self.find(text, size)
        return self.emit(token, size) if token >= 0 else self.emit_unknown(text, 0, size)

    def encode_all(self, text: Bytes, jobs: cython.pointer[Job], count: Size) -> cython.int:
        """Several pieces, in order. A model that can overlap their work overrides this."""
        index: Size
        for index in range(count):
            self.encode(text + jobs[index].start, jobs[index].size)
            jobs[index].ids_end, jobs[index].dropped = self.ids.size // 4, self.dropped
        return 0

    def find(self, text: Bytes, size: Size) -> cython.int:
        """The ID of the token that text spells, or -1 where there is none that text may give."""
        token: cython.int = self.tokens.find(text, size)
        return -1 if token < 0 or self.flags.data[token] & self.barred else token

    def emit(self, token: uint32_t, end: Size) -> cython.int:
        if self.ids.size + 4 > min(self.ids.capacity, self.ends.capacity):
            self.ids.reserve(4)
            self.ends.reserve(4)
        cython.cast(cython.pointer[uint32_t], self.ids.data + self.ids.size)[0] = token
        cython.cast(cython.pointer[uint32_t], self.ends.data + self.ends.size)[0] = end
        self.ids.size += 4
        self.ends.size += 4
        return 0

    def flush(self, keep: Size) -> cython.int:
        """Move all but the last `keep` IDs to the sink, which must be set."""
        count: Size = self.ids.size // 4 - keep
        ids = cython.cast(cython.pointer[uint32_t], self.ids.data)
        append_ids(cython.cast(Buffer, self.sink), ids, count, self.sink_id_size)
        memmove(self.ids.data, self.ids.data + 4 * count, 4 * keep)
        memmove(self.ends.data, self.ends.data + 4 * count, 4 * keep)
        self.ids.size = self.ends.size = 4 * keep
        return 0

    def rewind(self, sink: Buffer, size: Size) -> cython.void:
        """Forget all IDs but the first `size` bytes of the sink."""
        sink.size = size
        self.ids.size = self.ends.size = 0

    def emit_unknown(self, text: Bytes, start: Size, end: Size) -> cython.int:
        if self.unknown_id >= 0:
            return self.emit(self.unknown_id, end)
        self.note_start(self.ids.size // 4, end)
        return self.drop(text + start, end - start)

    def note_start(self, index: Size, position: Size) -> cython.int:
        start: Start = Start(index, position)
        return 0 if self.starts is None else self.starts.append(cython.address(start), cython.sizeof(Start))

    def drop(self, text: Bytes, size: Size) -> cython.int:
        if not self.dropped:
            self.missing.size = 0
            self.missing.append(text, size)
        self.dropped += 1
        return 0

    def has_bytes(self, text: Bytes, size: Size) -> cython.bint:
        """Whether the text can be spelled with tokens such as <0xE2>."""
        at: Size = 0
        while self.byte_fallback and at < size and self.byte_tokens[text[at]] >= 0:
            at += 1
        return at == size
