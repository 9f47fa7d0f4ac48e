"""Character properties, each at the Unicode version that the reference tokenizers have for it.

Python's `unicodedata` and `regex` move with their releases, and IDs would drift with them. The data here is
written by tools/unicode_tables.py.

    categories()                general category                                        Unicode 16
    ranges("white_space")       White_Space: `\\s`, and what every stage calls a space   any
    ranges("word")              `\\w` of the Whitespace pre-tokenizer                    16
    ranges("punctuation")       P* and ASCII symbols: Punctuation, BertPreTokenizer     16
    ranges("numeric")           N*: Digits                                              18
    ranges("accent")            M*: StripAccents                                        9
    ranges("bert_accent")       Mn: BertNormalizer                                      8
    ranges("bert_control")      Cc, Cf, Co and U+FFFD, but no tab, LF or CR             8
    ranges("GCB=Extend"), ...   what grapheme boundaries depend on                      17
    mapping("lowercase")        full lowercase, without context                         18
    mapping("canonical"), ...   decompositions, compositions and combining classes      17
"""

import json
import os
from functools import cache
from typing import Any

CODE_POINTS = 0x110000
CATEGORIES = (
    *("Lu", "Ll", "Lt", "Lm", "Lo", "Mn", "Mc", "Me", "Nd", "Nl", "No", "Pc", "Pd", "Ps", "Pe", "Pi", "Pf", "Po"),
    *("Sm", "Sc", "Sk", "So", "Zs", "Zl", "Zp", "Cc", "Cf", "Cs", "Co", "Cn"),
)


@cache
def categories() -> bytes:
    """For each code point, the index in CATEGORIES of its general category."""
    numbers = {name: bytes([number]) for number, name in enumerate(CATEGORIES)}
    classes = _load("classes")
    runs = zip(classes["category_names"].split(), classes["category_lengths"], strict=True)
    return b"".join([numbers[name] * length for name, length in runs])


def ranges(name: str) -> list[range]:
    """The code points that have a property, in order."""
    edges = _load("classes")[name]
    return list(map(range, edges[::2], edges[1::2], strict=False))


def mapping(name: str) -> dict[str, Any]:
    """A value for each character that has one. The result is shared: do not change it."""
    values: dict[str, Any] = _load("mappings")[name]
    return values


@cache
def _load(name: str) -> dict[str, Any]:
    with open(
        os.path.join(os.path.dirname(__file__), os.pardir, os.pardir, "data", f"unicode_{name}.json"), "rb"
    ) as file:
        properties: dict[str, Any] = json.load(file)
    return properties
