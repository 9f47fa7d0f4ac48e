"""The normalizer of a SentencePiece `.model` file: the longest rule at each position, and spaces written as "▁".

User-defined pieces are `protected` from the rules. `entangled` has a byte for each of the first code points, which
is set if a rule or such a piece can tie it to a neighbour.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t
from cython.cimports.libc.string import memcmp
from cython.cimports.textembed.engine.normalizers._charsmap import Charsmap, Rule
from cython.cimports.textembed.engine.normalizers._normalizer import ENDS_SEGMENT, STARTS_SEGMENT, Normalizer, Step
from cython.cimports.textembed.engine.pretokenizers._added_tokens import AddedTokens, Match
from cython.cimports.textembed.native._buffers import Bytes, Size, View
from cython.cimports.textembed.native._utf8 import decode, encode

MARK = cython.declare(cython.p_const_uchar, b"\xe2\x96\x81")
MARK_SIZE = cython.declare(Size, 3)


class SentencePiece(Step):
    def __init__(
        self,
        charsmap: object,
        entangled: object,
        spellings: object,
        entries: object,
        add_dummy_prefix: bool,
        remove_extra_spaces: bool,
    ) -> None:
        self.rules, self.entangled = Charsmap(charsmap), View(entangled)
        self.protected = AddedTokens(spellings, entries, None, True)
        self.add_dummy_prefix, self.remove_extra_spaces = add_dummy_prefix, remove_extra_spaces

    def apply(self, normalizer: Normalizer, place: cython.int) -> cython.int:
        text: Bytes = normalizer.text
        wants_prefix: cython.bint = self.add_dummy_prefix and place & STARTS_SEGMENT != 0
        after_space: cython.bint = self.remove_extra_spaces and place & STARTS_SEGMENT != 0
        start: Size
        end: Size = 0
        piece: Match = Match(-1, -1, 0)
        while end < normalizer.size:
            start = end
            if piece.start < start and not self.protected.find(text, normalizer.size, start, cython.address(piece)):
                piece.start = normalizer.size
            rule: Rule = Rule(piece.end - start, text + start, piece.end - start)
            if piece.start != start:
                rule = self.rules.match(text + start, normalizer.size - start, True)
            if rule.key_size:
                end += rule.key_size
            else:
                end += 1 if text[start] < 0x80 else decode(text + start).width
                if text[start] != 0x20 and not wants_prefix:
                    after_space = False
                    continue
                rule = Rule(0, text + start, end - start)
            normalizer.drop(start, end)
            if after_space and rule.size == 1 and rule.content[0] == 0x20:
                continue
            if wants_prefix:
                normalizer.write(MARK, MARK_SIZE, start)
                wants_prefix = False
            while after_space and rule.size and rule.content[0] == 0x20:
                rule.content += 1
                rule.size -= 1
            if rule.size:
                write_marked(normalizer, rule, start, end)
                after_space = self.remove_extra_spaces and rule.content[rule.size - 1] == 0x20
        if self.remove_extra_spaces and place & ENDS_SEGMENT:
            normalizer.commit()
            end = normalizer.size
            while ends_with_mark(normalizer.text, end):
                end -= MARK_SIZE
            normalizer.narrow(0, end)
        return 0

    def is_independent(self, first: uint32_t, last: uint32_t) -> cython.bint:
        if first != last or first >= self.entangled.size or self.entangled.data[first]:
            return False
        encoded = cython.declare(uint8_t[4])
        width: Size = encode(first, encoded)
        rule: Rule = self.rules.match(encoded, width, True)
        if not rule.key_size:
            rule = Rule(0, cython.address(encoded[0]), width)
        if not self.remove_extra_spaces or not rule.size:
            return True
        return rule.content[rule.size - 1] != 0x20 and not ends_with_mark(rule.content, rule.size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def ends_with_mark(text: Bytes, size: Size) -> cython.bint:
    return size >= MARK_SIZE and memcmp(text + size - MARK_SIZE, MARK, MARK_SIZE) == 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def write_marked(normalizer: Normalizer, rule: Rule, start: Size, end: Size) -> cython.int:
    """Write a rule's content with marks for its spaces. All of it comes from all of the key."""
    size: Size = 0
    index: Size
    for index in range(rule.size):
        is_space: cython.bint = rule.content[index] == 0x20
        normalizer.write(MARK if is_space else rule.content + index, MARK_SIZE if is_space else 1, start)
        size += MARK_SIZE if is_space else 1
    if normalizer.track:
        for index in range(size):
            normalizer.written_origins(size)[index].end = normalizer.origins[end - 1].end
    return 0
