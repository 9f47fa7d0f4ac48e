"""Work out which of a byte-level BPE's merges may be done ahead of their turn, and beside which bytes.

A merge may if nothing else can take either of its tokens first, and if nothing can take its result before the
moment at which it would have been made. The merge loop then starts further on, and ends in the same place.
"""

import cython
from cython.cimports.libc.stdint import UINT32_MAX, uint8_t, uint32_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.engine.models._bpe import FOLDED_CHARACTERS, BytePair, BytePairModel, Fold
from cython.cimports.textembed.engine.models._merger import MAKES_SPECIAL, NO_TOKEN, Merge, Step
from cython.cimports.textembed.engine.models._model import SPECIAL
from cython.cimports.textembed.native._buffers import Buffer, Size
from cython.cimports.textembed.native._lexicon import Lexicon
from cython.cimports.textembed.native._utf8 import encode

# For one token, the lowest rank at which it merges with a neighbour, by that neighbour's nearest byte's bit.
Threats = cython.struct(before=uint32_t[32], after=uint32_t[32])


def pair_bytes(model: BytePairModel, listed: Buffer) -> Buffer:
    """A BytePair for each two bytes."""
    tokens: Lexicon = model.tokens
    table: Buffer = Buffer()
    table.resize(256 * 256 * cython.sizeof(BytePair))
    memset(table.data, 0xFF, table.size)
    pairs = cython.cast(cython.pointer[BytePair], table.data)
    merges = cython.cast(cython.pointer[Merge], listed.data)
    count: Size = listed.size // cython.sizeof(Merge)
    for merge in merges[:count]:
        pair = pairs + (tokens.text[tokens.starts[merge.left + 1] - 1] << 8 | tokens.text[tokens.starts[merge.right]])
        if _size(tokens, merge.left) == 1:
            pair.takes_left = min(pair.takes_left, merge.rank)
        if _size(tokens, merge.right) == 1:
            pair.takes_right = min(pair.takes_right, merge.rank)
        if _size(tokens, merge.left) + _size(tokens, merge.right) == 2 and not merge.token & MAKES_SPECIAL:
            pair.rank, pair.token = merge.rank, merge.token
    for merge in merges[:count]:
        _hold_back(pairs, tokens, merge.left, merge.rank)
        _hold_back(pairs, tokens, merge.right, merge.rank)
    return table


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _size(tokens: Lexicon, token: uint32_t) -> uint32_t:
    return tokens.starts[token + 1] - tokens.starts[token]


@cython.cfunc
@cython.exceptval(check=False)
def _hold_back(pairs: cython.pointer[BytePair], tokens: Lexicon, token: uint32_t, used_at: uint32_t) -> cython.void:
    """A token of two bytes that is used at a lower rank than its own must wait for its turn."""
    if _size(tokens, token) == 2:
        pair = pairs + (tokens.text[tokens.starts[token]] << 8 | tokens.text[tokens.starts[token] + 1])
        pair.rank = UINT32_MAX if used_at <= pair.rank else pair.rank


def fold_characters(model: BytePairModel, listed: Buffer) -> Buffer:
    """A Fold for each character of two or three bytes.

    Its bytes may be merged ahead of their turn if nothing outside can take a token at its edge before that
    token is used up, or before the character is finished. The neighbouring bytes for which something can
    are the Fold's blocked ones.
    """
    threats: Buffer = Buffer()
    rows: Buffer = _gather_threats(model, listed, threats)
    folds: Buffer = Buffer()
    folds.resize(FOLDED_CHARACTERS * cython.sizeof(Fold))
    text = cython.declare(uint8_t[4])
    code: cython.int
    for code in range(FOLDED_CHARACTERS):
        fold = cython.cast(cython.pointer[Fold], folds.data) + code
        memset(fold, 0, cython.sizeof(Fold))
        fold.tokens[0] = NO_TOKEN
        size: cython.int = encode(code, text)
        lacking: cython.int = model.byte_symbols[text[0]] | model.byte_symbols[text[size // 2]]
        if lacking | model.byte_symbols[text[size - 1]] < 0 or not 0 < model.trace_whole(text, size) < size:
            continue
        _fold(model, fold, size, cython.cast(cython.pointer[uint32_t], rows.data), threats)
    return folds


@cython.cfunc
def _fold(
    model: BytePairModel, fold: cython.pointer[Fold], size: uint32_t, rows: cython.pointer[uint32_t], threats: Buffer
) -> cython.void:
    """Fill in the Fold of the character that was just traced."""
    table = cython.cast(cython.pointer[Threats], threats.data)
    history: Buffer = model.merger.history
    latest: uint32_t = 0
    for step in cython.cast(cython.pointer[Step], history.data)[: history.size // cython.sizeof(Step)]:
        merge: Merge = step.merge
        if (model.flags.data[merge.left] | model.flags.data[merge.right] | model.flags.data[merge.token]) & SPECIAL:
            return
        latest = max(latest, merge.rank)
        fold.blocked_before |= _bits_up_to(table[rows[merge.left]].before, latest) if step.start == 0 else 0
        fold.blocked_after |= _bits_up_to(table[rows[merge.right]].after, latest) if step.end == size else 0
    symbols = model.merger.reserve(0)
    last: uint32_t = symbols[symbols[0].end != size].token
    if not (model.flags.data[symbols[0].token] | model.flags.data[last]) & SPECIAL:
        fold.tokens[0] = symbols[0].token
        fold.tokens[1] = NO_TOKEN if symbols[0].end == size else last
        fold.blocked_before |= _bits_up_to(table[rows[symbols[0].token]].before, latest)
        fold.blocked_after |= _bits_up_to(table[rows[last]].after, latest)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _bits_up_to(ranks: cython.pointer[uint32_t], latest: uint32_t) -> uint32_t:
    bits: uint32_t = 0
    bit: cython.int
    for bit in range(32):
        bits |= cython.cast(uint32_t, ranks[bit] <= latest) << bit
    return bits


@cython.cfunc
def _gather_threats(model: BytePairModel, listed: Buffer, threats: Buffer) -> Buffer:
    """Fill `threats`, and return each ID's row in it. Tokens that cannot lie within a character share row 0."""
    tokens: Lexicon = model.tokens
    room: Buffer = Buffer(4 * tokens.count)
    rows = cython.cast(cython.pointer[uint32_t], room.data)
    count: uint32_t = 1
    token: Size
    for token in range(tokens.count):
        rows[token] = count if 0 < _size(tokens, token) <= 3 and tokens.text[tokens.starts[token]] >= 0x80 else 0
        count += rows[token] != 0
    threats.resize(count * cython.sizeof(Threats))
    memset(threats.data, 0xFF, threats.size)
    table = cython.cast(cython.pointer[Threats], threats.data)
    for merge in cython.cast(cython.pointer[Merge], listed.data)[: listed.size // cython.sizeof(Merge)]:
        # Only a merge at the edge of a character, not one inside it, is a threat from outside.
        if tokens.text[tokens.starts[merge.right]] & 0xC0 != 0x80:
            rank = (
                table[rows[merge.right]].before + model.neighbour_bits[tokens.text[tokens.starts[merge.left + 1] - 1]]
            )
            rank[0] = min(rank[0], merge.rank)
            rank = table[rows[merge.left]].after + model.neighbour_bits[tokens.text[tokens.starts[merge.right]]]
            rank[0] = min(rank[0], merge.rank)
    return room
