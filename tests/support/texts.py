"""Texts to encode: a model-written story, the tricky texts, and generated Unicode."""

import json
import random
from pathlib import Path

STORY = """The ring fell from the queen's hand, and the king didn't hear it ring on the stones.
A quick brown fox found it in the morning, while the lazy dog was sleeping by the door.
"Hello, world!" said the fox. "I've found 1 ring, 23 buttons and 4567 grains of wheat."
The cat sat on the wall and watched them running through the garden, over and over.
They'll tell you that nothing was lost; we're not so sure, and I do not think it's true.
    def count(words): return len(words) + 1  # the naïve café in 東京 serves tea 🍵
"""

_LINES = Path(__file__).parents[1].joinpath("tricky_texts.jsonl").read_bytes().splitlines()
TRICKY = [json.loads(line)["text"] for line in _LINES]
# Without the characters that the Unicode data of tokenizers 0.23 lacks.
TRICKY_IN_OLD_UNICODE = [each["text"] for each in map(json.loads, _LINES) if each["kind"] != "new_unicode"]

_FRAGMENTS = [
    *" " * 8,
    *"\n\n\r\t\v\f\x00\x1c\x85\xa0\u1680\u2003\u2028\u3000\u200b\u200d\ufeff\ufffd\ufe0f",
    *"'''.,!?-_/#<>|[]▁Ġ’´¨ſKİıßΣςǅﬁ½²٣０",
    *("\r\n", "  ", "'s", "'LL", "n't", "##", "the", "Ring", "FELL", "12", "3456", "e\u0301", "<0x41>", "👩‍👩‍👧", "🇳🇿"),
]
# Blocks where scripts, marks and compatibility forms are dense; then all of the planes that have characters.
_RANGES = [
    *[(0x20, 0x7F)] * 3,
    *((0x80, 0x250), (0x300, 0x370), (0x370, 0x700), (0x900, 0xF00), (0x1100, 0x1200), (0x1E00, 0x2200)),
    *((0x3000, 0x3400), (0x4E00, 0x5200), (0xAC00, 0xAE00), (0xFB00, 0x10000), (0x1F300, 0x1FB00)),
    *((0, 0xD800), (0xE000, 0x20000), (0x20000, 0x34000), (0xE0000, 0xE0200)),
]


def unicode_texts(count, *, seed=0, extra=()):
    """Short texts that mix runs of characters from all of Unicode with troublesome fragments and `extra` ones."""
    chance = random.Random(seed)

    def part():
        draw = chance.random()
        if extra and draw < 0.03:
            return chance.choice(extra)
        if draw < 0.55:
            return chance.choice(_FRAGMENTS)
        span = chance.choice(_RANGES)
        return "".join(chr(chance.randrange(*span)) for _ in range(chance.randint(1, 4)))

    return ["".join(part() for _ in range(chance.randint(1, 24))) for _ in range(count)]
