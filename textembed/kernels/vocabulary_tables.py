"""The loops that compile a vocabulary: its tokens, and for BPE its merges and the shortcuts that follow from them."""

from collections.abc import Callable, Mapping, Sequence

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.kernels.bpe import FOLDED_CHARACTERS, BytePairModel, Fold
from cython.cimports.textembed.kernels.buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.kernels.lexicon import Lexicon
from cython.cimports.textembed.kernels.merger import MAKES_SPECIAL, NO_TOKEN, Merge, Step
from cython.cimports.textembed.kernels.model import EXISTS, IN_MODEL, RAW_BYTES, SPECIAL
from cython.cimports.textembed.kernels.utf8 import decode, encode, step_back

# For one token, the lowest rank at which it merges with a neighbour, by that neighbour's nearest byte's bit.
Threats = cython.struct(before=uint32_t[32], after=uint32_t[32])


def list_tokens(
    vocab: Mapping[str, int], added: Mapping[int, str], size: int, to_bytes: Callable[[str], bytes] | None
) -> tuple[Lexicon, bytearray]:
    """Every token by ID, and its flags but for ADDED and SPECIAL. `to_bytes` reads a byte-level model's tokens."""
    spelled: list = [None] * size  # type: ignore[type-arg]
    for token, number in vocab.items():
        spelled[number] = token
    tokens: Lexicon = Lexicon(expected=size)
    flags: bytearray = bytearray(size)
    index: Size
    for index, token in enumerate(spelled):
        text: bytes
        if token is None:
            text = added.get(index, "").encode()
            flags[index] = EXISTS if text else 0
        else:
            try:
                text = to_bytes(token) if to_bytes else token.encode()
                flags[index] = EXISTS | IN_MODEL | (RAW_BYTES if to_bytes else 0)
            except UnicodeEncodeError:
                text = token.encode()
                flags[index] = EXISTS
        tokens.add(text, len(text), flags[index] & IN_MODEL)
    return tokens, flags


@cython.cfunc
@cython.inline
def _add_merge(listed: Buffer, flags: bytes, merge: Merge) -> cython.int:
    merge.token |= MAKES_SPECIAL if flags[merge.token] & SPECIAL else 0
    return listed.append(cython.address(merge), cython.sizeof(Merge))


def list_merges(
    tokens: Lexicon, flags: bytes, vocab: Mapping[str, int], pairs: Sequence[tuple[str, str]], prefix_size: int
) -> Buffer:
    """Merges from a list of pairs. The right token loses its continuing prefix."""
    listed: Buffer = Buffer()
    joined: Buffer = Buffer()
    starts = tokens.starts
    rank: Size
    for rank, (first, second) in enumerate(pairs):
        left: uint32_t = vocab[first]
        right: uint32_t = vocab[second]
        rest: Size = min(starts[right] + cython.cast(Size, prefix_size), starts[right + 1])
        joined.size = 0
        joined.append(tokens.text + starts[left], starts[left + 1] - starts[left])
        joined.append(tokens.text + rest, starts[right + 1] - rest)
        token: cython.int = tokens.find(joined.data, joined.size)
        if token >= 0:
            _add_merge(listed, flags, Merge(left, right, rank, token))
    return listed


def derive_merges(tokens: Lexicon, flags: bytes, ranks: object) -> Buffer:
    """Merges for every way to split a token into two tokens. `ranks` is an int32 per ID; a negative one has none."""
    held: View = View(ranks)
    listed: Buffer = Buffer()
    token: Size
    split: Size
    for token in range(min(tokens.count, held.size // 4)):
        rank: int32_t = cython.cast(cython.pointer[int32_t], held.data)[token]
        text = tokens.text + tokens.starts[token]
        size: Size = tokens.starts[token + 1] - tokens.starts[token]
        for split in range(1, size if rank >= 0 and flags[token] & IN_MODEL else 0):
            left: cython.int = tokens.find(text, split)
            right: cython.int = tokens.find(text + split, size - split) if left >= 0 else -1
            if right >= 0:
                _add_merge(listed, flags, Merge(left, right, rank, token))
    return listed


def merges_stand_in(model: BytePairModel, listed: Buffer) -> bool:
    """Whether a merge takes the unknown token or one such as <0xE2>, which stand for other text than they spell."""
    standing_in: bytearray = bytearray(model.tokens.count)
    for token in [model.unknown_id, *(model.byte_tokens if model.byte_fallback else ())]:
        if token >= 0:
            standing_in[token] = True
    for merge in cython.cast(cython.pointer[Merge], listed.data)[: listed.size // cython.sizeof(Merge)]:
        if standing_in[merge.left] or standing_in[merge.right]:
            return True
    return False


@cython.cfunc
def _trace(model: BytePairModel, text: Bytes, size: Size) -> cython.int:
    model.merger.tracing, model.merger.history.size = True, 0
    return model.merge_range(text, size, 0, size)


def prune_merges(model: BytePairModel) -> tuple[Buffer, bytearray]:
    """The merges that can ever apply, and for each ID whether its own text merges to it.

    Within any text a token is built just as it is on its own, so only the last merge of that is needed.
    """
    tokens: Lexicon = model.tokens
    used: Buffer = Buffer()
    whole: bytearray = bytearray(tokens.count)
    flags: bytes = model.flags.data[: model.flags.size]
    history: Buffer = model.merger.history
    token: uint32_t
    for token in range(tokens.count):
        size: Size = tokens.starts[token + 1] - tokens.starts[token]
        if flags[token] & IN_MODEL and _trace(model, tokens.text + tokens.starts[token], size) == 1:
            if model.merger.reserve(0).token != token:
                continue
            whole[token] = True
            if history.size:
                _add_merge(used, flags, (cython.cast(cython.pointer[Step], history.data + history.size) - 1).merge)
    return used, whole


def list_seams(tokens: Lexicon, listed: Buffer) -> set[tuple[int, int]]:
    """The pairs of code points that a merge joins. The tokens must be UTF-8."""
    seams = set()
    for merge in cython.cast(cython.pointer[Merge], listed.data)[: listed.size // cython.sizeof(Merge)]:
        last: Size = step_back(tokens.text, tokens.starts[merge.left + 1])
        seams.add((decode(tokens.text + last).code, decode(tokens.text + tokens.starts[merge.right]).code))
    return seams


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
        if lacking | model.byte_symbols[text[size - 1]] < 0 or not 0 < _trace(model, text, size) < size:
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
        size: uint32_t = tokens.starts[token + 1] - tokens.starts[token]
        rows[token] = count if 0 < size <= 3 and tokens.text[tokens.starts[token]] >= 0x80 else 0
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
