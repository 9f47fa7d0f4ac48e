"""Unigram scores, read and written as `tokenizers` reads them.

It turns the digits into a float and divides by a power of ten. That rounds twice, and lands one bit away from
Python's reading for a quarter of T5's scores. The bit decides between segmentations that would otherwise tie.
"""

import math

# More digits than this overflow its 64-bit significand, and are ignored.
_MAX_DIGITS = 19
_MAX_EXPONENT = 308
_POWERS_OF_TEN = [float(10**exponent) for exponent in range(_MAX_EXPONENT + 1)]


def read_score(spelling: bytes) -> float:
    """Raises ValueError or IndexError for a number far outside the range of log-probabilities."""
    whole, _, fraction = spelling.partition(b".")
    if len(spelling) <= _MAX_DIGITS + 2 and fraction.isdigit():
        return float(whole + fraction) / _POWERS_OF_TEN[len(fraction)]
    number, _, exponent = spelling.lower().partition(b"e")
    whole, _, fraction = number.partition(b".")
    while fraction and abs(int(whole + fraction)) >= 2**64:
        fraction = fraction[: min(len(fraction) - 1, _MAX_EXPONENT)]
    power = int(exponent or 0) - len(fraction)
    significand = float(whole + fraction)
    return significand * _POWERS_OF_TEN[power] if power >= 0 else significand / _POWERS_OF_TEN[-power]


def write_score(score: float) -> str:
    """A spelling that `read_score` turns back into `score`; the nearest one where there is none."""
    neighbours = (score, math.nextafter(score, math.inf), math.nextafter(score, -math.inf))
    for spell in (repr, *(f"{{:.{digits}e}}".format for digits in (16, 17, 18))):
        for spelling in map(spell, neighbours):
            if read_score(spelling.encode()) == score:
                return spelling
    return repr(score)
