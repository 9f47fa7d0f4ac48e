"""The rules of _cutter.py for 32 bytes of ASCII at once. It is built only for x86-64.

    bytes -> groups -> the rules that fail, for each of four positions -> a bit for each cut -> their places

A group is the characters that share a mask. One instruction looks 32 bytes up in a table of 16, so there may be 16
groups, and the 16 rules are taken eight at a time.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.textembed.engine.cuts._cutter import AsciiScanner
from cython.cimports.textembed.native._buffers import Bytes, Size
from cython.cimports.textembed.native._intrinsics import trailing_zeros

# The first three of the 32 bytes have been taken in already, and are only looked back at.
STEP = cython.declare(cython.const[Size], 29)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _at(address: cython.p_const_void) -> Vector:
    return load(cython.cast(cython.pointer[Vector], address))


@cython.final
@cython.cclass
class VectorScanner(AsciiScanner):
    """`masks` has the mask of each ASCII character, and at most 16 different ones."""

    # Each table is there twice, once for either half of a vector.
    # For each row of 16 characters, their groups XOR those of the row before.
    rows: uint8_t[8 * 32]
    # For each byte of a mask, its value in each group.
    failures: uint8_t[8 * 32]
    # For each four bits, the positions of those that are set.
    positions: Size[16 * 4]

    def __init__(self, masks: list[int]) -> None:
        distinct = sorted(set(masks))
        groups = [0] * 16 + [distinct.index(mask) for mask in masks]
        for table in range(8):
            for index in range(32):
                code = 16 * table + index % 16
                self.rows[32 * table + index] = groups[code] ^ groups[code + 16]
                self.failures[32 * table + index] = distinct[index % 16 % len(distinct)] >> 8 * table & 0xFF
        for bits in range(16):
            for index, position in enumerate([bit for bit in range(4) if bits >> bit & 1]):
                self.positions[4 * bits + index] = position

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def scan(self, text: Bytes, at: cython.pointer[Size], stop: Size, cuts: cython.pointer[Size]) -> Size:
        here: Size = at[0]
        count: Size = 0
        while True:
            characters: Vector = _at(text + here - 3)
            found: uint32_t = self._cuts_among(characters) >> 3
            others: uint64_t = top_bits(characters) >> 3
            if others or here + STEP >= stop:
                taken: Size = min(trailing_zeros(others | 1 << STEP), stop - here)
                at[0] = here + taken
                return count + self._write(found & (1 << taken) - 1, here - 1, cuts + count)
            count += self._write(found, here - 1, cuts + count)
            here += STEP

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _cuts_among(self, characters: Vector) -> uint32_t:
        """A bit for each character that is the fourth of a rule that holds."""
        fourth: Vector = repeat_byte(0)
        index: cython.int
        for index in range(8):
            # A character finds nothing in the rows after its own, and those before it cancel out.
            fourth = differing(fourth, look_up(_at(self.rows + 32 * index), characters))
            characters = subtract(characters, repeat_byte(16))
        before: Vector = pick_halves(fourth, fourth, 0)
        first, second, third = window(fourth, before, 13), window(fourth, before, 14), window(fourth, before, 15)
        all_fail: Vector = repeat_byte(-1)
        for index in range(2):
            tables = self.failures + 32 * index
            early: Vector = either(look_up(_at(tables), first), look_up(_at(tables + 64), second))
            late: Vector = either(look_up(_at(tables + 128), third), look_up(_at(tables + 192), fourth))
            all_fail = both(all_fail, either(early, late))
        return ~top_bits(equal(all_fail, repeat_byte(-1)))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _write(self, found: uint32_t, start: Size, cuts: cython.pointer[Size]) -> Size:
        """Four cuts are written for each four bits, and the next four overwrite those that are too many."""
        count: Size = 0
        starts: Vector = repeat_size(start)
        _: cython.int
        for _ in range(8):
            places: Vector = add_sizes(starts, _at(self.positions + 4 * (found & 15)))
            store(cython.cast(cython.pointer[Vector], cuts + count), places)
            count += count_bits(found & 15)
            found >>= 4
            starts = add_sizes(starts, repeat_size(4))
        return count
