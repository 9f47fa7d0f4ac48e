"""Normalizer steps that put one text for another: Prepend, Strip, each kind of Replace, and maps of characters."""

from collections.abc import Callable, Iterable

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t
from cython.cimports.libc.string import memcmp
from cython.cimports.textembed.engine.normalizers._normalizer import ENDS_SEGMENT, STARTS_SEGMENT, Normalizer, Step
from cython.cimports.textembed.engine.unicode._character_table import TEXT_SHIFT, CharacterTable, Entry
from cython.cimports.textembed.native._buffers import Bytes, Size, View
from cython.cimports.textembed.native._utf8 import (
    Character,
    decode,
    encode,
    is_white_space,
    skip_white_space,
    skip_white_space_back,
)


class Prepend(Step):
    def __init__(self, prefix: str) -> None:
        self.prefix = View(prefix.encode())

    def apply(self, normalizer: Normalizer, place: cython.int) -> cython.int:
        if place & STARTS_SEGMENT:
            normalizer.drop(0, 0)
            normalizer.write(self.prefix.data, self.prefix.size, 0)
        return 0

    def is_independent(self, first: uint32_t, last: uint32_t) -> cython.bint:
        return True


class Strip(Step):
    def __init__(self, left: bool, right: bool) -> None:
        self.left, self.right = left, right

    def apply(self, normalizer: Normalizer, place: cython.int) -> cython.int:
        start: Size = 0
        end: Size = normalizer.size
        if self.left and place & STARTS_SEGMENT:
            start = skip_white_space(normalizer.text, start, end)
        if self.right and place & ENDS_SEGMENT:
            end = skip_white_space_back(normalizer.text, end, start)
        normalizer.narrow(start, end)
        return 0

    def is_independent(self, first: uint32_t, last: uint32_t) -> cython.bint:
        return not (is_white_space(first) or is_white_space(last))


class ReplaceText(Step):
    """Replaces literal text, which is not empty."""

    def __init__(self, pattern: str, content: str) -> None:
        self.pattern, self.content = View(pattern.encode()), View(content.encode())

    def apply(self, normalizer: Normalizer, place: cython.int) -> cython.int:
        text: Bytes = normalizer.text
        width: Size = self.pattern.size
        lead: uint8_t = self.pattern.data[0]
        position: Size = 0
        while position <= normalizer.size - width:
            if text[position] == lead and (width == 1 or memcmp(text + position, self.pattern.data, width) == 0):
                normalizer.replace(position, position + width, self.content.data, self.content.size)
                position += width
            else:
                position += 1
        return 0

    def is_independent(self, first: uint32_t, last: uint32_t) -> cython.bint:
        position: Size = 0
        while position < self.pattern.size:
            character: Character = decode(self.pattern.data + position)
            if character.code in (first, last):
                return character.width == self.pattern.size
            position += character.width
        return True


class ReplaceRuns(Step):
    """Replaces each run of at least `shortest` spaces, or of white space of any kind."""

    def __init__(self, any_white_space: bool, shortest: int, content: str) -> None:
        self.any_white_space, self.shortest, self.content = any_white_space, shortest, View(content.encode())

    def apply(self, normalizer: Normalizer, place: cython.int) -> cython.int:
        text: Bytes = normalizer.text
        position: Size = 0
        while position < normalizer.size:
            if text[position] > 0x20 and (text[position] < 0xC0 or not self.any_white_space):
                position += 1
                continue
            start: Size = position
            length: Size = 0
            while position < normalizer.size:
                character: Character = (
                    Character(text[position], 1) if text[position] < 0x80 else decode(text + position)
                )
                if not is_member(self, character.code):
                    break
                position += character.width
                length += 1
            if length >= self.shortest:
                normalizer.replace(start, position, self.content.data, self.content.size)
            position += 1
        return 0

    def is_independent(self, first: uint32_t, last: uint32_t) -> cython.bint:
        return not (is_member(self, first) or is_member(self, last))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_member(runs: ReplaceRuns, code: uint32_t) -> cython.bint:
    return code == 0x20 or (runs.any_white_space and is_white_space(code))


class ReplaceMatches(Step):
    """Replaces what `find` finds: it takes the text, and gives each match's start and end in bytes, in order."""

    def __init__(self, find: Callable[[bytes], Iterable[tuple[int, int]]], content: str) -> None:
        self.find, self.content = find, View(content.encode())

    def apply(self, normalizer: Normalizer, place: cython.int) -> cython.int:
        with cython.gil:
            replace_matches(self, normalizer)
        return 0


@cython.cfunc
def replace_matches(step: ReplaceMatches, normalizer: Normalizer) -> None:
    for start, end in step.find(normalizer.text[: normalizer.size]):
        normalizer.replace(start, end, step.content.data, step.content.size)


class CharacterMap(Step):
    """Rewrites each character on its own: Lowercase, StripAccents, Nmt and most of BERT's normalizer.

    Its value in the table is 0 if it stays, REPLACED with a text (or none), or PADDED with a space on either side.
    """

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
