"""Work out which of a byte-level BPE's merges may be done early, while a piece is being spelled as symbols.

BPE merges in order of rank. A merge may jump the queue if no rival, another merge that needs one of the same tokens,
could come first, and if nothing could use its result before its own turn. The merge loop then has fewer symbols
to start from, and ends with the same tokens. There are two tables:

    BytePair:  for two neighbouring bytes, their merge and the ranks of its rivals
    Fold:      for a character of two or three bytes, the one or two tokens that its bytes merge to

Together they make new multilingual text about 30% faster to encode.
"""

import cython
from cython.cimports.libc.stdint import UINT32_MAX, uint8_t, uint32_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.engine.models._bpe import FOLDED_CHARACTERS, BytePair, BytePairModel, Fold
from cython.cimports.textembed.engine.models._merge_table import MAKES_SPECIAL, Merge
from cython.cimports.textembed.engine.models._merger import NO_TOKEN, Traced
from cython.cimports.textembed.engine.models._model import SPECIAL
from cython.cimports.textembed.native._buffers import Buffer, Size
from cython.cimports.textembed.native._intrinsics import is_continuation
from cython.cimports.textembed.native._lexicon import Lexicon
from cython.cimports.textembed.native._utf8 import encode

# For one token, the lowest rank at which it merges with a neighbour, by the group of that neighbour's nearest byte.
Rivals = cython.struct(before=uint32_t[32], after=uint32_t[32])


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

    Its bytes may be merged early unless a rival from outside could take a token at the character's edge first. The
    groups of neighbouring bytes that could bring such a rival are the Fold's blocked ones.
    """
    rivals: Buffer = Buffer()
    rows: Buffer = _gather_rivals(model, listed, rivals)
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
        _fold(model, fold, size, cython.cast(cython.pointer[uint32_t], rows.data), rivals)
    return folds


@cython.cfunc
def _fold(
    model: BytePairModel, fold: cython.pointer[Fold], size: uint32_t, rows: cython.pointer[uint32_t], rivals: Buffer
) -> cython.void:
    """Fill in the Fold of the character that was just traced."""
    table = cython.cast(cython.pointer[Rivals], rivals.data)
    history: Buffer = model.merger.history
    latest: uint32_t = 0
    for step in cython.cast(cython.pointer[Traced], history.data)[: history.size // cython.sizeof(Traced)]:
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
    """A bit for each group of bytes that has a rival of rank `latest` or lower."""
    bits: uint32_t = 0
    bit: cython.int
    for bit in range(32):
        bits |= cython.cast(uint32_t, ranks[bit] <= latest) << bit
    return bits


@cython.cfunc
def _gather_rivals(model: BytePairModel, listed: Buffer, rivals: Buffer) -> Buffer:
    """Fill `rivals`, and return each ID's row in it. Tokens that cannot lie within a character share row 0."""
    tokens: Lexicon = model.tokens
    room: Buffer = Buffer(4 * tokens.count)
    rows = cython.cast(cython.pointer[uint32_t], room.data)
    count: uint32_t = 1
    token: Size
    for token in range(tokens.count):
        rows[token] = count if 0 < _size(tokens, token) <= 3 and tokens.text[tokens.starts[token]] >= 0x80 else 0
        count += rows[token] != 0
    rivals.resize(count * cython.sizeof(Rivals))
    memset(rivals.data, 0xFF, rivals.size)
    table = cython.cast(cython.pointer[Rivals], rivals.data)
    for merge in cython.cast(cython.pointer[Merge], listed.data)[: listed.size // cython.sizeof(Merge)]:
        # Only a merge at the edge of a character, not one inside it, is a rival from outside.
        if not is_continuation(tokens.text[tokens.starts[merge.right]]):
            rank = table[rows[merge.right]].before + model.byte_groups[tokens.text[tokens.starts[merge.left + 1] - 1]]
            rank[0] = min(rank[0], merge.rank)
            rank = table[rows[merge.left]].after + model.byte_groups[tokens.text[tokens.starts[merge.right]]]
            rank[0] = min(rank[0], merge.rank)
    return room
