"""Finds added tokens in text as `tokenizers` does: the leftmost, and of those the longest.

    entries:    | start, size, id, flags | ...   one for each token, sorted by spelling; no spelling is empty
    spellings:  the tokens' bytes, end to end
    pairs:      a bit for each two bytes that a token can begin with

Tokens that share a prefix are neighbours, so the entries are a trie: each byte of text narrows a range of them.
"""

import cython
from cython.cimports.libc.stdint import uint8_t
from cython.cimports.libc.string import memchr
from cython.cimports.textembed.engine.patterns._scanners import WORD, Classes
from cython.cimports.textembed.native._buffers import Bytes, Size, View
from cython.cimports.textembed.native._utf8 import skip_white_space, skip_white_space_back, step_back

# Text is searched in windows that grow, so that looking for a rare first byte costs little when a match is near.
FIRST_WINDOW = cython.declare(Size, 128)
LARGEST_WINDOW = cython.declare(Size, 8192)


class AddedTokens:
    """`words` tells the WORD characters, and may be None when no token is a single word."""

    def __init__(self, spellings: object, entries: object, words: Classes | None, allow_special: bool) -> None:
        self.held_spellings = View(spellings)
        self.held_entries = View(entries)
        self.spellings = self.held_spellings.data
        self.entries = cython.cast(cython.pointer[cython.const[Entry]], self.held_entries.data)
        self.count = self.held_entries.size // cython.sizeof(Entry)
        self.words = words
        self.allow_special = allow_special
        index: Size
        for index in range(self.count):
            entry: Entry = self.entries[index]
            if not 0 < entry.size <= self.held_spellings.size - cython.cast(Size, entry.start):
                raise ValueError("a table of added tokens is damaged")
            if words is None and entry.flags & SINGLE_WORD:
                raise ValueError("a token that is a single word needs character classes")
            note_beginning(self, self.spellings + entry.start, entry.size)

    def find(self, text: Bytes, size: Size, start: Size, match: cython.pointer[Match]) -> cython.bint:
        """The first token from `start` on. It strips no further back than `start`, but sees the word before it."""
        position: Size = next_candidate(self, text, size, start)
        while position < size:
            entry: cython.pointer[cython.const[Entry]] = longest_at(self, text + position, size - position)
            if entry == cython.NULL:
                position += 1
            elif entry.flags & SPECIAL and not self.allow_special:
                position += entry.size  # It is plain text, all of it.
            elif entry.flags & SINGLE_WORD and touches_word(self.words, text, size, position, position + entry.size):
                position += 1
            else:
                match[0] = Match(position, position + entry.size, entry.id)
                if entry.flags & LSTRIP:
                    match.start = skip_white_space_back(text, match.start, start)
                if entry.flags & RSTRIP:
                    match.end = skip_white_space(text, match.end, size)
                return True
            position = next_candidate(self, text, size, position)
        return False

    def find_all(self, text: bytes) -> list[tuple[int, int, int]]:
        """The (start, end, ID) of each token."""
        matches = []
        match: Match = Match(0, 0, 0)
        while self.find(text, len(text), match.end, cython.address(match)):
            matches.append((match.start, match.end, match.id))
        return matches


@cython.cfunc
def note_beginning(tokens: AddedTokens, spelling: Bytes, size: Size) -> cython.void:
    if not memchr(tokens.first_bytes, spelling[0], tokens.first_byte_count):
        tokens.first_bytes[tokens.first_byte_count] = spelling[0]
        tokens.first_byte_count += 1
    second: cython.int
    for second in range(0 if size == 1 else spelling[1], 256 if size == 1 else spelling[1] + 1):
        pair: cython.uint = spelling[0] << 8 | second
        tokens.pairs[pair // 8] |= 1 << pair % 8


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def may_begin(tokens: AddedTokens, text: Bytes, size: Size, position: Size) -> cython.bint:
    pair: cython.uint = text[position] << 8 | (text[position + 1] if position + 1 < size else 0)
    return tokens.pairs[pair // 8] >> pair % 8 & 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def next_candidate(tokens: AddedTokens, text: Bytes, size: Size, start: Size) -> Size:
    """The first position from `start` on whose two bytes begin some token, or `size`."""
    if tokens.first_byte_count > FEW_FIRST_BYTES:
        while start < size and not may_begin(tokens, text, size, start):
            start += 1
        return start
    window: Size = FIRST_WINDOW
    index: cython.int
    while start < size:
        window_end: Size = min(start + window, size)
        nearest: Size = window_end
        for index in range(tokens.first_byte_count):
            nearest = next_with(tokens, tokens.first_bytes[index], text, size, start, nearest)
        if nearest < window_end:
            return nearest
        start = window_end
        window = min(2 * window, LARGEST_WINDOW)
    return size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def next_with(tokens: AddedTokens, first: uint8_t, text: Bytes, size: Size, start: Size, end: Size) -> Size:
    while True:
        hit: Bytes = cython.cast(Bytes, memchr(text + start, first, end - start))
        if hit == cython.NULL:
            return end
        if may_begin(tokens, text, size, hit - text):
            return hit - text
        start = hit - text + 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def longest_at(tokens: AddedTokens, text: Bytes, size: Size) -> cython.pointer[cython.const[Entry]]:
    longest: cython.pointer[cython.const[Entry]] = cython.NULL
    low: Size = 0
    high: Size = tokens.count
    depth: Size
    for depth in range(size):
        if byte_of(tokens, low, depth) != text[depth]:
            low = first_from(tokens, low, high, depth, text[depth])
        if byte_of(tokens, high - 1, depth) != text[depth]:
            high = first_from(tokens, low, high, depth, text[depth] + 1)
        if low >= high:
            break
        if tokens.entries[low].size == depth + 1:
            longest = tokens.entries + low
    return longest


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def byte_of(tokens: AddedTokens, index: Size, depth: Size) -> cython.int:
    """-1 past the token's end, which is how it sorts."""
    return tokens.spellings[tokens.entries[index].start + depth] if depth < tokens.entries[index].size else -1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def first_from(tokens: AddedTokens, low: Size, high: Size, depth: Size, byte: cython.int) -> Size:
    """The first entry of the range whose byte at `depth` is at least `byte`."""
    while low < high:
        middle: Size = (low + high) >> 1
        if byte_of(tokens, middle, depth) < byte:
            low = middle + 1
        else:
            high = middle
    return low


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def touches_word(words: Classes, text: Bytes, size: Size, start: Size, end: Size) -> cython.bint:
    if start > 0 and words.at(text, size, step_back(text, start)) == WORD:
        return True
    return words.at(text, size, end) == WORD
