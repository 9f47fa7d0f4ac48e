"""The tables that give the scanners a class for each code point. Their layout is drawn in `_scanners.py`."""

import re
from array import array
from collections.abc import Callable, Iterable
from functools import cache

from textembed.engine.patterns import published as patterns
from textembed.engine.patterns._scanners import (  # type: ignore[attr-defined]
    ALONE,
    FLAG_HALF,
    GAP,
    JOINER,
    LOWER,
    MARK,
    MODIFIER,
    NEWLINE,
    NOT_WORD,
    NUMBER,
    OTHER,
    PAGE_BITS,
    PAGE_COUNT,
    PICTURE,
    SPACE,
    SPACED,
    SYMBOL,
    UPPER,
    VISIBLE,
    WORD,
)
from textembed.engine.unicode import properties as unicode

_LETTERS = {"Lu": UPPER, "Lt": UPPER, "Ll": LOWER, "L": UPPER | LOWER, "M": MARK, "N": NUMBER, "P": SYMBOL, "S": SYMBOL}
_WORD_PARTS = {
    "L": VISIBLE | SPACED,
    "N": VISIBLE | SPACED,
    "M": VISIBLE | SPACED | MODIFIER,
    "So": VISIBLE | PICTURE,
}


def _listed(characters: str) -> list[range]:
    """The inside of a pattern's set, such as "a-z_"."""
    return [range(ord(item[0]), ord(item[-1]) + 1) for item in re.findall(r"(?s).-.|.", characters)]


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
    "letters": lambda: _paint(_by_category(_LETTERS, OTHER), ("white_space", SPACE), (_listed("\r\n"), NEWLINE)),
    "words": lambda: _paint(NOT_WORD, ("word", WORD), ("white_space", GAP)),
    "bert": lambda: _paint(WORD, ("punctuation", ALONE), ("white_space", GAP)),
    "whitespace": lambda: _paint(GAP, ("white_space", NOT_WORD)),
    "punctuation": lambda: _paint(GAP, ("punctuation", ALONE)),
    "numeric": lambda: _paint(GAP, ("numeric", WORD)),
    "numbers": lambda: _by_category({"N": WORD}, GAP),
    "ascii_digits": lambda: _paint(GAP, (_listed("0-9"), WORD)),
    "cjk": lambda: _paint(GAP, (_listed(patterns.DEEPSEEK_CJK), WORD)),
    "characters": lambda: _paint(ALONE),
    "word_parts": lambda: _paint(
        _by_category(_WORD_PARTS, VISIBLE),
        (_listed(patterns.UNSPACED), VISIBLE),
        (_listed(patterns.WORD_JOINERS), VISIBLE | JOINER),
        (_listed(patterns.FLAG_HALVES), VISIBLE | PICTURE | FLAG_HALF),
        (_listed(patterns.SKIN_TONES), VISIBLE | MODIFIER),
        ("white_space", GAP),
    ),
}


@cache
def class_table(name: str) -> bytes:
    classes = _TABLES[name]()
    page_size = 1 << PAGE_BITS
    pages: dict[bytes, int] = {}
    index = [pages.setdefault(classes[at : at + page_size], len(pages)) for at in range(0, len(classes), page_size)]
    return array("H", index).tobytes().ljust(2 * PAGE_COUNT, b"\0") + b"".join(pages)
