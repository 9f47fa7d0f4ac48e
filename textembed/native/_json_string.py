"""Write UTF-8 as a JSON string, as `json.dumps(text, ensure_ascii=False)` does. `chunk` gains 20% by it."""

import cython
from cython.cimports.libc.stdint import uint8_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size

LONGEST_ESCAPE = cython.declare(cython.const[Size], 6)
# For each byte: what stands for it, and in the last of 8 bytes its length. So each byte is one store, with no branch.
WRITTEN = cython.declare(uint8_t[2048])


def _fill_table() -> None:
    escapes = {code: b"\\u%04x" % code for code in range(0x20)}
    escapes |= {code: b"\\%c" % letter for code, letter in zip(b'\b\f\n\r\t"\\', b'bfnrt"\\', strict=True)}
    for code in range(256):
        written: bytes = escapes.get(code, bytes([code]))
        memcpy(WRITTEN + 8 * cython.cast(Size, code), cython.cast(cython.p_char, written), len(written))
        WRITTEN[8 * code + 7] = len(written)


_fill_table()


def escaped(text: bytes) -> bytes:
    """What goes between the quotes."""
    out: Buffer = Buffer()
    end = out.reserve(LONGEST_ESCAPE * len(text) + 8)
    byte: uint8_t
    for byte in cython.cast(Bytes, text)[: len(text)]:
        memcpy(end, WRITTEN + 8 * byte, 8)
        end += WRITTEN[8 * byte + 7]
    return out.data[: end - out.data]
