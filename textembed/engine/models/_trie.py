"""The tokens that a text starts with. Edges are whole characters, and live in one hash table.

    nodes[hash(parent, character)] = | parent | character | token or -1 | a bit per child's character |

A node's number is its slot + FIRST_NODE; 0 marks a free slot. There are two roots: WHOLE for tokens as they
are spelled, and CONTINUING for WordPiece's without their "##". The bits are a filter: most look-ups that would
fail are never made.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memset
from cython.cimports.textembed.engine.models._model import IN_MODEL
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import hash_below
from cython.cimports.textembed.native._lexicon import SPREAD, Lexicon


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _take_character(text: Bytes, at: cython.pointer[Size]) -> uint32_t:
    """The character's UTF-8 bytes as one number, which tells characters apart without decoding them."""
    packed: uint32_t = text[at[0]]
    # The first byte has a leading 1 for each byte of the character.
    more: uint8_t = packed << 1 if packed >= 0x80 else 0
    at[0] += 1
    while more & 0x80:
        packed = packed << 8 | text[at[0]]
        at[0] += 1
        more <<= 1
    return packed


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _child_bit(character: uint32_t) -> uint32_t:
    return cython.cast(uint32_t, 1) << (character & 31)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _slot(
    nodes: cython.pointer[cython.const[Node]], capacity: uint64_t, parent: uint64_t, character: uint32_t
) -> uint64_t:
    """Where the edge is, or the free slot where it would go."""
    at: uint64_t = hash_below((character * SPREAD + parent) * SPREAD, capacity)
    while nodes[at].parent and (nodes[at].parent != parent or nodes[at].character != character):
        at = at + 1 if at + 1 < capacity else 0
    return at


class Trie:
    """One thread's way into the nodes that `build_trie` made. `longest` is the longest token's size."""

    def __init__(self, nodes: object, longest: Size) -> None:
        self.held = View(nodes)
        self.nodes = cython.cast(cython.pointer[Node], self.held.data)
        self.capacity = self.held.size // cython.sizeof(Node)
        self.room = Buffer(longest * cython.sizeof(Prefix))
        self.found = cython.cast(cython.pointer[Prefix], self.room.data)

    def prefixes(self, root: uint32_t, text: Bytes, size: Size) -> Size:
        """Fill `found`, shortest first, and return how many there are."""
        count: Size = 0
        at: Size = 0
        parent: uint64_t = root
        children: uint32_t = ~cython.cast(uint32_t, 0)
        while at < size:
            character: uint32_t = _take_character(text, cython.address(at))
            if not children & _child_bit(character):
                break
            slot: uint64_t = _slot(self.nodes, self.capacity, parent, character)
            if not self.nodes[slot].parent:
                break
            self.found[count].size = at
            self.found[count].token = self.nodes[slot].token
            count += self.nodes[slot].token >= 0
            children = self.nodes[slot].children
            parent = slot + FIRST_NODE
        return count


@cython.cfunc
def _insert(table: Buffer, root: uint32_t, text: Bytes, size: Size, token: cython.int) -> Size:
    """Returns the number of new nodes, which is at most `size`."""
    nodes = cython.cast(cython.pointer[Node], table.data)
    added: Size = 0
    at: Size = 0
    parent: uint64_t = root
    while at < size:
        character: uint32_t = _take_character(text, cython.address(at))
        slot: uint64_t = _slot(nodes, table.size // cython.sizeof(Node), parent, character)
        if not nodes[slot].parent:
            nodes[slot] = Node(parent, character, -1, 0)
            added += 1
        if parent >= FIRST_NODE:
            nodes[parent - FIRST_NODE].children |= _child_bit(character)
        parent = slot + FIRST_NODE
    if size:
        nodes[parent - FIRST_NODE].token = token
    return added


def build_trie(tokens: Lexicon, flags: bytes, continuing_prefix: bytes | None = None) -> Buffer:
    """The nodes for the model's tokens, which must be UTF-8. Early IDs, the common ones, get their home slots."""
    skip: Size = len(continuing_prefix or b"")
    # Published vocabularies have two to three nodes per token. A table that gets too full is made anew.
    capacity: Size = 4 * (len(flags) - flags.count(0)) + 16
    table: Buffer = Buffer()
    token: Size
    while True:
        table.resize(capacity * cython.sizeof(Node))
        memset(table.data, 0, table.size)
        used: Size = 0
        for token in range(tokens.count):
            text = tokens.text + tokens.starts[token]
            size: Size = tokens.starts[token + 1] - tokens.starts[token]
            if not flags[token] & IN_MODEL:
                continue
            if used + 2 * size > capacity * 3 // 4:
                break
            used += _insert(table, WHOLE, text, size, token)
            if continuing_prefix is None or size < skip:
                continue
            if memcmp(text, cython.cast(cython.p_char, continuing_prefix), skip) == 0:
                used += _insert(table, CONTINUING, text + skip, size - skip, token)
        else:
            return table
        capacity += capacity // 2
