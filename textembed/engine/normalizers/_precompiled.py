"""The Precompiled normalizer: SentencePiece's character map, as tokenizers applies it.

A short grapheme is looked up whole, and the *shortest* key that starts it replaces all of it: a full-width letter
takes the accent after it along. Other graphemes are looked up character by character.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t
from cython.cimports.textembed.engine.normalizers._charsmap import Charsmap, Rule
from cython.cimports.textembed.engine.normalizers._normalizer import Normalizer, Step
from cython.cimports.textembed.engine.unicode._character_table import CharacterTable
from cython.cimports.textembed.engine.unicode._graphemes import grapheme_end, stands_apart
from cython.cimports.textembed.native._buffers import Bytes, Size
from cython.cimports.textembed.native._utf8 import decode


class Precompiled(Step):
    def __init__(self, charsmap: object, graphemes: object) -> None:
        self.rules, self.graphemes = Charsmap(charsmap), CharacterTable(graphemes)
        byte: uint8_t
        for byte in range(0x80):
            self.stays[byte] = stands_apart(self.graphemes, byte)
            self.stays[byte] &= not self.rules.match(cython.address(byte), 1, False).key_size

    def apply(self, normalizer: Normalizer, place: cython.int) -> cython.int:
        text: Bytes = normalizer.text
        size: Size = normalizer.size
        position: Size = 0
        while position < size:
            if self.stays[text[position]] and (position + 1 == size or text[position + 1] < 0x80):
                position += 1
                continue
            end: Size = grapheme_end(self.graphemes, text, position, size)
            if end - position <= LONGEST_WHOLE_GRAPHEME:
                if rewrite(self, normalizer, position, end):
                    position = end
                    continue
                # Were its first character a key, that would have matched.
                position += decode(text + position).width
            while position < end:
                width: Size = decode(text + position).width
                rewrite(self, normalizer, position, position + width)
                position += width
        return 0

    def is_independent(self, first: uint32_t, last: uint32_t) -> cython.bint:
        return stands_apart(self.graphemes, first) and stands_apart(self.graphemes, last)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def rewrite(step: Precompiled, normalizer: Normalizer, start: Size, end: Size) -> cython.int:
    """Replace the text from `start` to `end` if a key starts it, and return whether one did."""
    rule: Rule = step.rules.match(normalizer.text + start, end - start, False)
    if not rule.key_size:
        return False
    if normalizer.track:
        replace_with_origins(normalizer, start, end, rule)
    else:
        normalizer.replace(start, end, rule.content, rule.size)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def replace_with_origins(normalizer: Normalizer, start: Size, end: Size, rule: Rule) -> cython.int:
    """New characters take the old ones as their origins in turn, and those that are added share the last."""
    normalizer.drop(start, end)
    written: Size = 0
    while written < rule.size:
        width: Size = decode(rule.content + written).width
        normalizer.write(rule.content + written, width, min(start, end - 1))
        written += width
        if start < end:
            start += decode(normalizer.text + start).width
    return 0
