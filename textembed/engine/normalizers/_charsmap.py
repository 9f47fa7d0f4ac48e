"""SentencePiece's precompiled character map: rules that replace a key with a content.

    map:    | the trie's size in bytes: uint32 | trie: uint32[] | contents: UTF-8, each ended by a zero byte |
    unit:   | 0 | offset: 21 bits | offset is shifted: 1 | a key ends here: 1 | byte: 8 |
    leaf:   | 1 | where the content starts: 31 bits |

The trie is a double array in the layout of darts-clone. From a node, the unit for a byte is at `node ^ byte`; if it
holds that byte, the next node is at its index ^ its offset. Where a key ends, the leaf is at the node itself.

The map comes from a user's file. `is_sound` checks the leaves once; `match` checks every other index, and reads at
most LONGEST_KEY bytes, in case the trie has a cycle. An empty map has no rules.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import is_continuation
from cython.cimports.textembed.native._utf8 import MAX_CHARACTER_BYTES, decode

LEAF = cython.declare(uint32_t, 1 << 31)
ENDS_KEY = cython.declare(uint32_t, 1 << 8)
# The published maps take a few million probes.
MOST_PROBES = cython.declare(Size, 100_000_000)


class Charsmap:
    def __init__(self, charsmap: object) -> None:
        self.view = View(charsmap)
        header: cython.pointer[uint32_t] = cython.cast(cython.pointer[uint32_t], self.view.data)
        if self.view.size >= 8 and 4 <= header[0] <= self.view.size - 4:
            self.units, self.unit_count = header + 1, header[0] // 4
            self.root = offset_of(self.units[0])
            self.contents = cython.cast(cython.pointer[uint8_t], self.units + self.unit_count)
            self.contents_size = self.view.data + self.view.size - self.contents

    def is_sound(self) -> bool:
        """Whether there is a trie, and each of its keys leads to the start of a character in valid UTF-8."""
        index: uint32_t
        for index in range(self.unit_count):
            if self.units[index] & (LEAF | ENDS_KEY) == ENDS_KEY:
                node: uint32_t = index ^ offset_of(self.units[index])
                start: Size = self.units[node] & ~LEAF if node < self.unit_count else self.contents_size
                if start >= self.contents_size or is_continuation(self.contents[start]):
                    return False
        try:
            return bool(self.unit_count) and self.contents[: self.contents_size].decode() is not None
        except UnicodeDecodeError:
            return False

    def has_long_key(self) -> bool:
        """Whether some path through the trie is longer than `match` reads. A cycle is."""
        # For each node, 1 + the longest path to it so far. Each round finds at least one more step of every path.
        scratch: bytearray = bytearray(cython.sizeof(cython.int) * (self.unit_count + 1))
        depths = cython.cast(cython.p_int, cython.cast(cython.p_char, scratch))
        depths[min(self.root, self.unit_count)] = 1
        grew: cython.bint = True
        index: uint32_t
        while grew:
            grew = False
            for index in range(self.unit_count):
                unit: uint32_t = self.units[index]
                parent: uint32_t = index ^ unit & 0xFF
                child: uint32_t = index ^ offset_of(unit)
                if unit & LEAF or not unit & 0xFF or max(parent, child) >= self.unit_count:
                    continue
                if depths[parent] > LONGEST_KEY:
                    return True
                if depths[parent] and depths[parent] >= depths[child]:
                    depths[child], grew = depths[parent] + 1, True
        return False

    def match(self, text: Bytes, size: Size, longest: cython.bint) -> Rule:
        """The shortest or the longest rule whose key starts the text; with none, its `key_size` is 0."""
        rule: Rule = Rule(0, self.contents, 0)
        node: uint32_t = self.root
        index: Size
        for index in range(min(size, LONGEST_KEY)):
            unit: uint32_t = self.unit_for(node, text[index])
            if not unit:
                break
            node ^= text[index] ^ offset_of(unit)
            if unit & ENDS_KEY and (index + 1 == size or not is_continuation(text[index + 1])):
                rule = Rule(index + 1, self.contents + (self.units[node] & ~LEAF), 0)
                if not longest:
                    break
        if rule.key_size:
            while rule.content + rule.size < self.contents + self.contents_size and rule.content[rule.size]:
                rule.size += 1
        return rule

    def unit_for(self, node: uint32_t, byte: uint8_t) -> uint32_t:
        """The unit that leads on from a node, or 0."""
        index: uint32_t = node ^ byte
        return (
            self.units[index] if byte and index < self.unit_count and self.units[index] & (LEAF | 0xFF) == byte else 0
        )

    def later_characters(self, limit: Size) -> bytes:
        """For each code point below `limit`, whether it may be in a key after the first character."""
        return KeyWalk(self, limit).run()


@cython.final
@cython.cclass
class KeyWalk:
    """Visits, once each, the nodes that lie between the characters of keys."""

    rules: Charsmap
    waiting: Buffer
    seen: bytearray
    later: bytearray
    probes: Size
    character: bytearray

    def __init__(self, rules: Charsmap, limit: int) -> None:
        self.rules, self.waiting, self.character = rules, Buffer(), bytearray(MAX_CHARACTER_BYTES)
        self.seen, self.later = bytearray(rules.unit_count), bytearray(limit)

    def run(self) -> bytes:
        self.follow(self.rules.root, 0, False)
        while self.waiting.size:
            self.waiting.size -= cython.sizeof(uint32_t)
            self.follow(cython.cast(cython.pointer[uint32_t], self.waiting.data + self.waiting.size)[0], 0, True)
        return bytes(self.later) if self.probes < MOST_PROBES else b"\1" * len(self.later)

    @cython.cfunc
    def follow(self, node: uint32_t, depth: cython.int, is_later: cython.bint) -> cython.void:
        """Follow each character from a node, of which `depth` bytes are in `character` already."""
        byte: cython.int
        for byte in range(0x80 if depth else 1, 0xC0 if depth else 0xF5):
            self.probes += 1
            unit: uint32_t = self.rules.unit_for(node, byte)
            if not unit or (not depth and is_continuation(byte)) or self.probes >= MOST_PROBES:
                continue
            self.character[depth] = byte
            child: uint32_t = node ^ byte ^ offset_of(unit)
            if depth + 1 < decode(self.character).width:
                self.follow(child, depth + 1, is_later)
                continue
            if is_later and decode(self.character).code < len(self.later):
                self.later[decode(self.character).code] = True
            if child < self.rules.unit_count and not self.seen[child]:
                self.seen[child] = True
                self.waiting.append(cython.address(child), cython.sizeof(child))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def offset_of(unit: uint32_t) -> uint32_t:
    return unit >> 10 << (8 if unit & 0x200 else 0)
