"""The loops over every entry of a vocabulary file, on the objects that the JSON parser made.

Each stops at the first fault, and leaves it to the caller to say what is wrong.
"""

from typing import Any

import cython
from cython.cimports.cpython.unicode import PyUnicode_AsUTF8AndSize
from cython.cimports.libc.math import INFINITY, isfinite
from cython.cimports.libc.stdint import UINT64_MAX, int64_t, uint64_t

MAX_EXPONENT = cython.declare(cython.const[cython.int], 308)
POWERS_OF_TEN = cython.declare(cython.double[309], [float(f"1e{exponent}") for exponent in range(309)])


def read_number(spelling: str) -> float:
    """A valid JSON number as `tokenizers` reads it: as many digits as fit 64 bits, rounded, and then scaled."""
    at: cython.p_const_char = PyUnicode_AsUTF8AndSize(spelling, cython.NULL)
    sign: cython.double = -1 if at[0] == ord("-") else 1
    at += sign < 0
    significand: uint64_t = 0
    exponent: int64_t = 0
    is_full: cython.bint = False
    in_fraction: cython.bint = False
    while at[0] == ord(".") or ord("0") <= at[0] <= ord("9"):
        if at[0] == ord("."):
            in_fraction = True
        else:
            digit: uint64_t = at[0] - ord("0")
            is_full |= significand > (UINT64_MAX - digit) // 10
            if not is_full:
                significand = significand * 10 + digit
            exponent += is_full - in_fraction
        at += 1
    if at[0]:
        exponent += max(min(int(cython.cast(bytes, at + 1)), 1 << 32), -1 << 32)
    value: cython.double = sign * significand
    while exponent < -MAX_EXPONENT and value:
        value /= POWERS_OF_TEN[MAX_EXPONENT]
        exponent += MAX_EXPONENT
    if not value or exponent > MAX_EXPONENT:
        return value and sign * INFINITY
    return value * POWERS_OF_TEN[exponent] if exponent >= 0 else value / POWERS_OF_TEN[-exponent]


def has_sound_ids(vocab: dict[str, Any], limit: int) -> bool:
    """Whether the IDs are distinct ints from 0 and below `limit`."""
    taken: bytearray = bytearray(len(vocab) // 8 + 1)
    for value in vocab.values():
        if type(value) is not int or not 0 <= value < limit:
            return False
        id: cython.Py_ssize_t = value
        if id >> 3 >= len(taken):
            taken += bytes((id >> 3) + 1)
        if taken[id >> 3] >> (id & 7) & 1:
            return False
        taken[id >> 3] |= 1 << (id & 7)
    return True


def read_pairs(entries: list[Any], vocab: dict[str, Any], prefix_size: cython.Py_ssize_t) -> Any:
    """Merges as tuples, up to the first that is not "a b" or ["a", "b"] with both parts and the result in `vocab`."""
    pairs = []
    left: str
    right: str
    for entry in entries:
        if type(entry) is str:
            line: str = entry
            space: cython.Py_ssize_t = line.find(" ")
            left, right = line[:space], line[space + 1 :]
            if space < 0 or " " in right:
                break
        elif type(entry) is list and len(entry) == 2 and type(entry[0]) is str and type(entry[1]) is str:
            left, right = entry
        else:
            break
        if (
            left not in vocab
            or right not in vocab
            or left + (right[prefix_size:] if prefix_size else right) not in vocab
        ):
            break
        pairs.append((left, right))
    return pairs


def read_scored(entries: list[Any]) -> Any:
    """From [token, score] pairs, each token's last position and the scores, up to the first pair that is not one."""
    vocab: dict[str, object] = {}
    scores: list[object] = []
    for entry in entries:
        if type(entry) is not list or len(entry) != 2:
            break
        token, score = entry
        if type(score) is int:
            score = read_number(str(score))
        if type(token) is not str or type(score) is not float or not isfinite(score):
            break
        vocab[token] = len(scores)
        scores.append(score)
    return vocab, scores
