"""Read a table's rows as float32, whatever precision they are stored in.

    | row 0: C numbers of 4 or 2 bytes | row 1 | ... | row V - 1 |

A memory-mapped table may start at any address, so nothing here assumes alignment. Callers check their indices.
"""

import cython
from cython.cimports.libc.stdint import uint16_t, uint32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textembed.native._buffers import Bytes, Size, View

FLOAT32 = cython.declare(cython.int, 0)
FLOAT16 = cython.declare(cython.int, 1)
BFLOAT16 = cython.declare(cython.int, 2)
PRECISIONS = {"float32": FLOAT32, "float16": FLOAT16, "bfloat16": BFLOAT16}


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def from_float16(half: uint32_t) -> cython.float:
    """Move the exponent and fraction into place, and let a multiplication by 2^112 correct the exponent's bias."""
    value: cython.float
    bits: uint32_t = ((half & 0x8000) << 16) | ((half & 0x7FFF) << 13)
    bits |= 0x7F800000 if half & 0x7C00 == 0x7C00 else 0  # infinity and NaN
    memcpy(cython.address(value), cython.address(bits), 4)
    return value * cython.cast(cython.float, 5.192296858534828e33)


class Rows:
    def __init__(self, table: object, width: Size, precision: str) -> None:
        self.view = View(table)
        self.precision = PRECISIONS[precision]
        if width < 1:
            raise ValueError("a row needs at least one number")
        self.width = width
        self.stride = width * (4 if self.precision == FLOAT32 else 2)
        self.count = self.view.size // self.stride

    def row(self, index: Size, scratch: cython.p_float) -> cython.p_const_float:
        """The row where it lies, if it can be used there, else a copy in `scratch`."""
        source: Bytes = self.view.data + index * self.stride
        half: uint16_t = 0
        bits: uint32_t
        c: Size
        width: Size = self.width
        if self.precision == FLOAT32:
            if cython.cast(cython.size_t, source) % 4 == 0:
                return cython.cast(cython.p_const_float, source)
            memcpy(scratch, source, self.stride)
        elif self.precision == FLOAT16:
            for c in range(width):
                memcpy(cython.address(half), source + 2 * c, 2)
                scratch[c] = from_float16(half)
        else:
            for c in range(width):
                memcpy(cython.address(half), source + 2 * c, 2)
                bits = cython.cast(uint32_t, half) << 16
                memcpy(scratch + c, cython.address(bits), 4)
        return scratch
