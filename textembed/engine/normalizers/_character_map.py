"""The normalizer step that rewrites each character on its own: Lowercase, StripAccents, Nmt and most of BERT's.

A character's value in the table is 0 if it stays, REPLACED with a text (or with none, to remove it), or PADDED to
put a space on either side of it.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t
from cython.cimports.textembed.engine.normalizers._normalizer import Normalizer, Step
from cython.cimports.textembed.engine.unicode._character_table import TEXT_SHIFT, CharacterTable, Entry
from cython.cimports.textembed.native._buffers import Bytes, Size
from cython.cimports.textembed.native._utf8 import encode


@cython.cclass
class CharacterMap(Step):
    def __init__(self, table: object) -> None:
        self.table = CharacterTable(table)

    def apply(self, normalizer: Normalizer, place: cython.int) -> cython.int:
        padded = cython.declare(uint8_t[6])
        end: Size = 0
        while True:
            start: Size = self.table.find(normalizer.text, end, normalizer.size, REPLACED | PADDED)
            if start == normalizer.size:
                return 0
            entry: Entry = self.table.read(normalizer.text + start)
            end = start + entry.width
            if entry.value & PADDED:
                encode(entry.code, padded + 1)
                padded[0] = padded[entry.width + 1] = 0x20
                normalizer.replace(start, end, padded, entry.width + 2)
            else:
                text: Bytes = self.table.texts + (entry.value >> TEXT_SHIFT)
                normalizer.replace(start, end, text + 1, text[0])

    def is_independent(self, first: uint32_t, last: uint32_t) -> cython.bint:
        return True
