"""The candidates that pruning starts from: a corpus's characters, and the tokens of an oversized BPE.

WordPiece tells a word's start from its middle. There each word is *marked*: it gets a space in front, which counts
as part of its first character. So " un" stands for "un", and "able" for "##able".
"""

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.textembed.native._buffers import Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import is_continuation
from cython.cimports.textembed.native._utf8 import count_characters, decode
from cython.cimports.textembed.training.bpe._counted_pieces import CountedPieces

from textembed.native._buffers import zeroed_pages

CODE_POINTS = cython.declare(cython.const[Size], 0x110000)


def count_alphabet(pieces: CountedPieces, *, marked: cython.bint) -> dict[str, int]:
    """How often each character occurs, by code point. The marked ones come last, each with its space."""
    memory: View = View(zeroed_pages(2 * 8 * CODE_POINTS, touched_in_order=True))
    counts = cython.cast(cython.pointer[int64_t], memory.data)
    text: Bytes = pieces.text.data
    highest: Size = 0
    at: Size = 0
    piece: Size
    code: Size
    for piece in range(pieces.count):
        at += marked
        row = counts + marked * CODE_POINTS
        while at < pieces.ends[piece]:
            code = text[at]
            if code < 0x80:
                at += 1
            else:
                character = decode(text + at)
                code = character.code
                at += character.width
            row[code] += pieces.counts[piece]
            highest = max(highest, code)
            row = counts
    alphabet = {}
    for mark in range(1 + marked):
        for code in range(highest + 1):
            if counts[mark * CODE_POINTS + code]:
                alphabet[" " * mark + chr(code)] = counts[mark * CODE_POINTS + code]
    return alphabet


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_whole(token: Bytes, size: Size) -> cython.bint:
    """Whether a token, which is whole characters or else part of one, is whole characters."""
    lead: uint8_t = token[0]
    return lead < 0x80 or (lead >= 0xC0 and size >= 2 + (lead >= 0xE0) + (lead >= 0xF0))


def merge_seeds(
    merger: object, count: Size, *, most_bytes: Size, min_count: int64_t, marked: cython.bint
) -> dict[str, int]:
    """Up to `count` tokens of several characters, with their counts. The PairMerger's IDs for bytes are their values.

    Part of a character never joins anything outside that character. `most_bytes` does not count a mark.
    """
    tokens: list[bytes] = [bytes([byte]) for byte in range(256)]
    seeds: dict[str, int] = {}
    best, merge, discard = merger.best, merger.merge, merger.discard
    while len(seeds) < count and (pair := best()) and pair[2] >= min_count:
        PyErr_CheckSignals()
        left: bytes = tokens[pair[0]]
        right: bytes = tokens[pair[1]]
        token: bytes = left + right
        is_inside: cython.bint = is_continuation(cython.cast(Bytes, right)[0])
        has_mark: cython.bint = marked and cython.cast(Bytes, left)[0] == 0x20
        if not is_inside and not (
            _is_whole(left, len(left)) and _is_whole(right, len(right)) and len(token) - has_mark <= most_bytes
        ):
            discard(pair[0], pair[1])
            continue
        merge(pair[0], pair[1], len(tokens))
        tokens.append(token)
        if not is_inside and count_characters(token, len(token)) - has_mark > 1:
            seeds[token.decode()] = pair[2]
    return seeds
