"""The tables that give the scanners a class for each code point. Their layout is drawn in `kernels/scanners.py`."""

from array import array
from collections.abc import Callable, Iterable
from functools import cache

from textembed.engine import unicode
from textembed.kernels.scanners import (
    ALONE,
    GAP,
    LOWER,
    MARK,
    NEWLINE,
    NOT_WORD,
    NUMBER,
    OTHER,
    PAGE_BITS,
    PAGE_COUNT,
    SPACE,
    SYMBOL,
    UPPER,
    WORD,
)

_LETTERS = {"Lu": UPPER, "Lt": UPPER, "Ll": LOWER, "L": UPPER | LOWER, "M": MARK, "N": NUMBER, "P": SYMBOL, "S": SYMBOL}
_NEWLINES = [range(0x0A, 0x0B), range(0x0D, 0x0E)]
# Hiragana, katakana and the ideographs of Unicode 1.1, as DeepSeek lists them.
_CJK = [range(0x3040, 0x3100), range(0x4E00, 0x9FA6)]


def _by_category(classes: dict[str, int], default: int) -> bytes:
    translation = bytes(classes.get(name, classes.get(name[0], default)) for name in unicode.CATEGORIES)
    return unicode.categories().translate(translation.ljust(256))


def _paint(background: bytes | int, *layers: tuple[str | Iterable[range], int]) -> bytes:
    """Each layer gives a class to the code points of a Unicode property, or to a list of them."""
    classes = bytearray(bytes([background]) * unicode.CODE_POINTS if isinstance(background, int) else background)
    for where, kind in layers:
        for span in unicode.ranges(where) if isinstance(where, str) else where:
            classes[span.start : span.stop] = bytes([kind]) * len(span)
    return bytes(classes)


_TABLES: dict[str, Callable[[], bytes]] = {
    "letters": lambda: _paint(_by_category(_LETTERS, OTHER), ("white_space", SPACE), (_NEWLINES, NEWLINE)),
    "words": lambda: _paint(NOT_WORD, ("word", WORD), ("white_space", GAP)),
    "bert": lambda: _paint(WORD, ("punctuation", ALONE), ("white_space", GAP)),
    "whitespace": lambda: _paint(GAP, ("white_space", NOT_WORD)),
    "punctuation": lambda: _paint(GAP, ("punctuation", ALONE)),
    "numeric": lambda: _paint(GAP, ("numeric", WORD)),
    "numbers": lambda: _by_category({"N": WORD}, GAP),
    "cjk": lambda: _paint(GAP, (_CJK, WORD)),
    "characters": lambda: _paint(ALONE),
}


@cache
def class_table(name: str) -> bytes:
    classes = _TABLES[name]()
    page_size = 1 << PAGE_BITS
    pages: dict[bytes, int] = {}
    index = [pages.setdefault(classes[at : at + page_size], len(pages)) for at in range(0, len(classes), page_size)]
    return array("H", index).tobytes().ljust(2 * PAGE_COUNT, b"\0") + b"".join(pages)
