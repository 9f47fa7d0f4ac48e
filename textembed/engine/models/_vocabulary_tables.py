"""The loops that compile a vocabulary: its tokens, and for BPE its merges and their hash table."""

from collections.abc import Callable, Mapping, Sequence

import cython
from cython.cimports.libc.stdint import UINT32_MAX, int32_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.engine.models._bpe import BytePairModel
from cython.cimports.textembed.engine.models._merge_table import (
    MAKES_SPECIAL,
    SEED_COUNT,
    Merge,
    bridge_bit,
    filter_bit,
    hash_pair,
    slot_for,
)
from cython.cimports.textembed.engine.models._merger import Traced
from cython.cimports.textembed.engine.models._model import EXISTS, IN_MODEL, RAW_BYTES, SPECIAL
from cython.cimports.textembed.native._buffers import Buffer, Size, View
from cython.cimports.textembed.native._intrinsics import hash_below
from cython.cimports.textembed.native._lexicon import Lexicon
from cython.cimports.textembed.native._utf8 import decode, step_back


def list_tokens(
    vocab: Mapping[str, int], added: Mapping[int, str], size: int, to_bytes: Callable[[str], bytes] | None
) -> tuple[Lexicon, bytearray]:
    """Every token by ID, and its flags but for ADDED and SPECIAL. `to_bytes` reads a byte-level model's tokens."""
    spelled: list = [None] * size  # type: ignore[type-arg]
    for token, number in vocab.items():
        spelled[number] = token
    tokens: Lexicon = Lexicon(expected=len(vocab))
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


def prune_merges(model: BytePairModel) -> tuple[Buffer, bytearray]:
    """The merges that can ever apply, and for each ID whether its own text merges to it (up to 13% faster to know).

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
        if flags[token] & IN_MODEL and model.trace_whole(tokens.text + tokens.starts[token], size) == 1:
            if model.merger.reserve(0).token != token:
                continue
            # Where special tokens are barred, one that is a part of this token stands in its way.
            parts: cython.int = 0
            for step in cython.cast(cython.pointer[Traced], history.data)[: history.size // cython.sizeof(Traced)]:
                parts |= flags[step.merge.left] | flags[step.merge.right]
            whole[token] = 0 if parts & SPECIAL else 1
            if history.size:
                _add_merge(used, flags, (cython.cast(cython.pointer[Traced], history.data + history.size) - 1).merge)
    return used, whole


def list_seams(tokens: Lexicon, listed: Buffer) -> set[tuple[int, int]]:
    """The pairs of code points that a merge joins. The tokens must be UTF-8."""
    seams = set()
    for merge in cython.cast(cython.pointer[Merge], listed.data)[: listed.size // cython.sizeof(Merge)]:
        last: Size = step_back(tokens.text, tokens.starts[merge.left + 1])
        seams.add((decode(tokens.text + last).code, decode(tokens.text + tokens.starts[merge.right]).code))
    return seams


def before_superwords(tokens: Lexicon, listed: Buffer) -> tuple[Buffer, bytearray]:
    """The merges that rank before the first to put a space after a word, and a 1 for each two bytes that none joins."""
    merges = cython.cast(cython.pointer[Merge], listed.data)
    count: Size = listed.size // cython.sizeof(Merge)
    text, starts = tokens.text, tokens.starts
    first: uint32_t = UINT32_MAX
    for merge in merges[:count]:
        may_be_first: cython.bint = merge.rank < first and text[starts[merge.right]] == ord(" ")
        if may_be_first and tokens[merge.left].decode(errors="ignore").strip():
            first = merge.rank
    early: Buffer = Buffer()
    breaks: bytearray = bytearray(b"\1" * (1 << 16))
    for merge in merges[:count]:
        if merge.rank < first:
            early.append(cython.address(merge), cython.sizeof(Merge))
            breaks[text[starts[merge.left + 1] - 1] | text[starts[merge.right]] << 8] = 0
    return early, breaks


def filter_bridges(tokens: Lexicon, listed: Buffer, early: Buffer) -> bytearray:
    """A bit for each two early tokens that a late merge can join, or the tokens that they grow into.

    `listed` has one merge for a token. Gives nothing if an early merge could follow a late one.
    """
    merges = cython.cast(cython.pointer[Merge], listed.data)
    count: Size = listed.size // cython.sizeof(Merge)
    early_merges = cython.cast(cython.pointer[Merge], early.data)
    early_count: Size = early.size // cython.sizeof(Merge)
    room: Buffer = Buffer()
    size: Size = tokens.count * cython.sizeof(cython.p_void)
    late = cython.cast(cython.pointer[cython.pointer[Merge]], memset(room.reserve(size), 0, size))
    index: Size
    for index in range(count):
        # Where special tokens are barred, a token may be made in another way.
        if merges[index].token & MAKES_SPECIAL:
            return bytearray()
        late[merges[index].token] = merges + index
    for merge in early_merges[:early_count]:
        late[merge.token] = cython.NULL
    for merge in early_merges[:early_count]:
        if late[merge.left] or late[merge.right]:
            return bytearray()

    # With 32 bits for each merge, few other pairs pass for bridges.
    bridges: bytearray = bytearray(4 * (count - early_count))
    for merge in merges[:count]:
        if late[merge.token]:
            left, right = merge.left, merge.right
            while late[left]:
                left = late[left].right
            while late[right]:
                right = late[right].left
            bit: uint64_t = bridge_bit(left, right, len(bridges))
            bridges[bit >> 3] |= 1 << (bit & 7)
    return bridges


def index_merges(listed: Buffer) -> tuple[Buffer, Buffer]:
    """The seeds and merges of a merge table (see _merge_table.pxd). Of two Merges for one pair, the later counts."""
    count: Size = listed.size // cython.sizeof(Merge)
    # With spare slots and about two pairs to a seed, a few tries place a bucket.
    slot_count: Size = count + count // 4 + 8
    seeds: Buffer = Buffer()
    merges: Buffer = Buffer()
    while True:
        seeds.resize(2 * (slot_count * 2 // 5))
        merges.resize(slot_count * cython.sizeof(Merge))
        if _place_all(cython.cast(cython.pointer[Merge], listed.data), count, seeds, merges):
            return seeds, merges
        slot_count += slot_count // 4


@cython.cfunc
def _place_all(listed: cython.pointer[Merge], count: Size, seeds: Buffer, merges: Buffer) -> cython.bint:
    """Place the largest buckets first, while most slots are free. False if no seed suits one of them."""
    bucket_count: uint32_t = seeds.size // 2
    room: Buffer = Buffer(4 * (count + 2 * bucket_count))
    memset(room.data, 0, 8 * bucket_count)
    # A bucket is a chain: `firsts` and `nexts` hold an index + 1, or 0 at its end.
    firsts = cython.cast(cython.pointer[uint32_t], room.data)
    sizes = firsts + bucket_count
    nexts = sizes + bucket_count
    largest: uint32_t = 0
    index: Size
    bucket: uint32_t
    for index in range(count - 1, -1, -1):
        bucket = hash_below(hash_pair(listed[index].left, listed[index].right), bucket_count)
        link: uint32_t = firsts[bucket]
        while link and (listed[link - 1].left != listed[index].left or listed[link - 1].right != listed[index].right):
            link = nexts[link - 1]
        if not link:
            nexts[index] = firsts[bucket]
            firsts[bucket] = index + 1
            sizes[bucket] += 1
            largest = max(largest, sizes[bucket])

    memset(seeds.data, 0, seeds.size)
    memset(merges.data, 0xFF, merges.size)
    size: uint32_t
    for size in range(largest, 0, -1):
        for bucket in range(bucket_count):
            if sizes[bucket] == size:
                seed: cython.int = _place_bucket(listed, firsts[bucket], nexts, merges)
                if seed < 0:
                    return False
                cython.cast(cython.pointer[uint16_t], seeds.data)[bucket] = seed
    return True


@cython.cfunc
@cython.exceptval(check=False)
def _place_bucket(
    listed: cython.pointer[Merge], first: uint32_t, nexts: cython.pointer[uint32_t], merges: Buffer
) -> cython.int:
    """Find a seed that sends the whole chain to free slots, and put it there. Returns it with its filter, or -1."""
    slots = cython.cast(cython.pointer[Merge], merges.data)
    slot_count: uint64_t = merges.size // cython.sizeof(Merge)
    seed: cython.int
    for seed in range(SEED_COUNT):
        link: uint32_t = first
        bits: cython.int = 0
        while link:
            hashed: uint64_t = hash_pair(listed[link - 1].left, listed[link - 1].right)
            bits |= 1 << filter_bit(hashed)
            slot = slots + slot_for(hashed, seed, slot_count)
            if slot.left != UINT32_MAX:
                break
            slot[0] = listed[link - 1]
            link = nexts[link - 1]
        if not link:
            return bits | seed
        placed: uint32_t = first
        while placed != link:
            slot = slots + slot_for(hash_pair(listed[placed - 1].left, listed[placed - 1].right), seed, slot_count)
            slot.left = UINT32_MAX
            placed = nexts[placed - 1]
    return -1
