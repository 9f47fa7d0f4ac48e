"""A 32-bit value for every code point, and for some of them a text. `engine/normalizers/characters.py` writes it.

    table:  | where the texts start: uint32 | blocks: uint16[BLOCK_COUNT] | values: uint32[][BLOCK_SIZE] | texts |
    value:  | where its text is, or 0: 20 bits | the user's own: 12 bits |
    text:   | size: uint8 | UTF-8 |

The value of a code point is `values[blocks[code / BLOCK_SIZE]][code % BLOCK_SIZE]`. Equal blocks are stored once.
The first block comes first, so `values[byte]` is the value of an ASCII character.
"""

import cython
from cython.cimports.libc.stdint import uint16_t, uint32_t
from cython.cimports.textembed.native._buffers import Bytes, Size, View
from cython.cimports.textembed.native._utf8 import Character, decode


class CharacterTable:
    def __init__(self, table: object) -> None:
        self.view = View(table)
        header: cython.pointer[cython.const[uint32_t]] = cython.cast(cython.pointer[uint32_t], self.view.data)
        self.blocks = cython.cast(cython.pointer[uint16_t], header + 1)
        self.values = cython.cast(cython.pointer[uint32_t], self.blocks + BLOCK_COUNT)
        self.texts = self.view.data + header[0]

    def get(self, code: uint32_t) -> uint32_t:
        return self.values[self.blocks[code >> BLOCK_BITS] << BLOCK_BITS | code & BLOCK_SIZE - 1]

    def read(self, at: Bytes) -> Entry:
        """The character that starts at `at`, with its value."""
        if at[0] < 0x80:
            return Entry(self.values[at[0]], at[0], 1)
        character: Character = decode(at)
        return Entry(self.get(character.code), character.code, character.width)

    def find(self, text: Bytes, position: Size, end: Size, bits: uint32_t) -> Size:
        """Where the next character is whose value has any of `bits`, or `end`."""
        while position < end:
            entry: Entry = self.read(text + position)
            if entry.value & bits:
                break
            position += entry.width
        return position
