"""Whether bytes are valid UTF-8, in loops that the compiler vectorises.

Each byte is judged from the three before it, with no state and no branch:

    ... | third | second | first | byte |     `byte` must be a continuation exactly when a lead is that far back

The text is taken to have ASCII on both sides, so a character that is cut off at either end is a fault.
"""

import cython
from cython.cimports.libc.stdint import int8_t, uint8_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.textembed.native._buffers import Bytes, Size, View

# Short enough that a stray accent in English text slows little around it.
STRIDE = cython.declare(cython.const[Size], 256)
REACH = cython.declare(cython.const[Size], 3)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_ascii(text: Bytes, size: Size) -> cython.bint:
    seen: uint8_t = 0
    at: Size
    for at in range(size):
        seen |= text[at]
    return seen < 0x80


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def has_fault(text: Bytes, size: Size) -> cython.bint:
    """Judge `size` bytes. The REACH bytes before them must be readable."""
    faults: uint8_t = 0
    at: Size
    for at in range(size):
        byte: uint8_t = text[at]
        first: uint8_t = text[at - 1]
        signed: int8_t = byte
        expected: uint8_t = (first >= 0xC0) | (text[at - 2] >= 0xE0) | (text[at - 3] >= 0xF0)
        below_a0: uint8_t = signed < -0x60
        below_90: uint8_t = signed < -0x70
        overlong: uint8_t = ((byte & 0xFE) == 0xC0) | ((first == 0xE0) & below_a0) | ((first == 0xF0) & below_90)
        surrogate: uint8_t = (first == 0xED) & (below_a0 ^ 1)
        too_large: uint8_t = (byte >= 0xF5) | ((first == 0xF4) & (below_90 ^ 1))
        faults |= (expected ^ (signed < -0x40)) | overlong | surrogate | too_large
    return faults


def is_utf8(text: Bytes, size: Size) -> cython.bint:
    edge = cython.declare(uint8_t[8])
    rim: Size = min(size, REACH)
    memset(edge, 0, 8)
    memcpy(edge + REACH, text, rim)
    if has_fault(edge + REACH, rim):
        return False
    at: Size = rim
    while at + STRIDE <= size:
        if (text[at - 1] >= 0x80 or not is_ascii(text + at, STRIDE)) and has_fault(text + at, STRIDE):
            return False
        at += STRIDE
    if has_fault(text + at, size - at):
        return False
    memset(edge, 0, 8)
    memcpy(edge + REACH - rim, text + size - rim, rim)
    return not has_fault(edge + REACH, 1)


def is_valid(data: object) -> bool:
    """Whether a contiguous object holds whole, valid UTF-8."""
    view: View = View(data)
    with cython.nogil:
        valid: cython.bint = is_utf8(view.data, view.size)
    return valid
