"""Choices that follow from a seed. Any one of them can be worked out alone, on any thread or machine."""

import cython
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.native._buffers import Buffer, View

# The multipliers of SplitMix64. Changing them would change every validation split and every shuffle.
GOLDEN = cython.declare(uint64_t, int("9E3779B97F4A7C15", 16))
MIX_A = cython.declare(uint64_t, int("BF58476D1CE4E5B9", 16))
MIX_B = cython.declare(uint64_t, int("94D049BB133111EB", 16))
# Shuffling sorts documents by keys below this.
KEYS = 1 << 62
# Four rounds mix large numbers well, but leave some orders of a handful far likelier than others.
ROUNDS = cython.declare(cython.const[cython.int], 12)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def scramble(value: uint64_t) -> uint64_t:
    value = (value ^ value >> 30) * MIX_A
    value = (value ^ value >> 27) * MIX_B
    return value ^ value >> 31


@cython.ccall
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def draw(seed: uint64_t, number: uint64_t) -> uint64_t:
    """The `number`-th random value of a seed. It can seed further draws."""
    return scramble(scramble(seed) + GOLDEN * (number + 1))


def held_out(first: int64_t, count: int64_t, total: int64_t, chosen: int64_t, seed: uint64_t) -> Buffer:
    """A byte for each of `count` documents from `first`: 1 for those among the `chosen` of `total`.

    The corpus is divided into `chosen` equal strata, and the seed picks one document from each. So the number is
    exact, and every region of the corpus has its share.
    """
    if min(first, count, chosen) < 0 or chosen > total:
        raise ValueError("the counts do not fit together")
    flags: Buffer = Buffer(count)
    flags.size = count
    memset(flags.data, 0, count)
    if not chosen:
        return flags
    width: cython.double = total / cython.cast(cython.double, chosen)
    stratum: int64_t
    for stratum in range(max(cython.cast(int64_t, first / width) - 1, 0), chosen):
        start: int64_t = cython.cast(int64_t, stratum * width)
        stop: int64_t = total if stratum + 1 == chosen else cython.cast(int64_t, (stratum + 1) * width)
        if start >= first + count:
            break
        pick: int64_t = start + cython.cast(int64_t, draw(seed, stratum) % cython.cast(uint64_t, max(stop - start, 1)))
        if first <= pick < first + count:
            flags.data[pick - first] = 1
    return flags


def shuffle_keys(first: int64_t, held: object, boundary: uint64_t, seed: uint64_t) -> Buffer:
    """A random int64 for each document from `first`: from `boundary` up where `held` has a 1, and else below it."""
    flags: View = View(held)
    keys: Buffer = Buffer(8 * flags.size)
    keys.size = 8 * flags.size
    if not 0 < boundary <= KEYS:
        raise ValueError("the boundary is not among the keys")
    above: uint64_t = max(KEYS - boundary, 1)
    # Not the draws that chose the documents to hold out.
    seed = draw(~seed, 0)
    index: int64_t
    for index in range(flags.size):
        random: uint64_t = draw(seed, first + index)
        key: uint64_t = boundary + random % above if flags.data[index] else random % boundary
        cython.cast(cython.pointer[uint64_t], keys.data)[index] = key
    return keys


def permuted(index: uint64_t, size: uint64_t, seed: uint64_t) -> uint64_t:
    """What stands at `index` in a random order of `range(size)`, which is never written out.

    A Feistel network permutes the numbers below a power of four. One that lands past `size` goes through again.
    """
    if index >= size:
        raise IndexError(index)
    half: cython.int = 2
    while half < 32 and size >> 2 * half:
        half += 1
    round: cython.int
    while True:
        left: uint64_t = index >> half
        right: uint64_t = index - (left << half)
        for round in range(ROUNDS):
            left, right = right, left ^ draw(seed, right * ROUNDS + round) >> 64 - half
        index = left << half | right
        if index < size:
            return index
