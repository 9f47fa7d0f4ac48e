"""Unigram scores, written so that `tokenizers` reads them back unchanged.

It turns a number's digits into a float and divides by a power of ten. That rounds twice, and lands one bit away from
Python's reading for a quarter of T5's scores. The bit decides between splits that would otherwise tie.
"""

import math

from textembed.vocab._entries import read_number

_SPELLINGS = (repr, *(f"{{:.{digits}e}}".format for digits in (16, 17, 18)))


def write_score(score: float) -> str:
    """A spelling that is read as `score`; the nearest one where there is none."""
    if read_number(spelling := repr(float(score))) == score:
        return spelling
    neighbours = (math.nextafter(score, math.inf), math.nextafter(score, -math.inf), score)
    spellings = (spell(number) for spell in _SPELLINGS for number in neighbours)
    return next((each for each in spellings if read_number(each) == score), spelling)
