"""Any regular expression is refused clearly, or matches what it matches in tokenizers."""

import json

from fuzz import oracles
from fuzz.choices import Choices
from support.normalizers import awkward_texts
from textembed.errors import VocabularyError

ATOMS = [
    *"aab A1é中.-]^$|",
    *(rf"\{letter}" for letter in "sSwWdDbBAzZnrth.-1"),
    *(r"\p{L}", r"\P{N}", r"\p{^Lu}", r"\p{Han}", r"\x41", r"\x{E9}", r"\u00e9", "(?i)", "(?-i)", "(?m)"),
]
MEMBERS = [*"ab A1é-^.", "a-z", "A-é", r"\s", r"\S", r"\w", r"\W", r"\d", r"\n", r"\]", r"\p{Lu}", "[b1]", "&&"]
GROUPS = ["(", "(?:", "(?i:", "(?-i:", "(?>", "(?=", "(?!", "(?<=", "(?<!", "(?<x>"]
REPEATS = [
    *[""] * 12,
    "?",
    "*",
    "+",
    "??",
    "*?",
    "+?",
    "?+",
    "*+",
    "++",
    "{2}",
    "{1,2}",
    "{,2}",
    "{2,}",
    "{1,2}+",
    "{2}?",
]
CHARACTERS = [*"aaabbAB  \n\r\t11²éÉß中.-]_"]
BYTES = {"type": "BPE", "vocab": {f"<0x{byte:02X}>": byte for byte in range(256)}, "merges": [], "byte_fallback": True}


def pattern(choices, depth=0):
    return "".join(atom(choices, depth) + choices.pick(REPEATS) for _ in range(1 + choices.below(3)))


def atom(choices, depth):
    match choices.below(5):
        case 3:
            return f"[{choices.pick(['', '^'])}{''.join(choices.several(MEMBERS, 3))}]"
        case 4 if depth < 2:
            return f"{choices.pick(GROUPS)}{pattern(choices, depth + 1)})"
    return choices.pick(ATOMS)


def check(data):
    regex = pattern(Choices(data))
    # A model of single bytes spells out what the normalizer made.
    normalizer = {"type": "Replace", "pattern": {"Regex": regex}, "content": "#"}
    file = json.dumps({"version": "1.0", "added_tokens": [], "normalizer": normalizer, "model": BYTES})
    try:
        tokenizer = oracles.load(file.encode())
    except VocabularyError as error:
        assert "pattern" in str(error)
        return 0
    try:
        return oracles.check_against_tokenizers(tokenizer, file, [*awkward_texts(30, CHARACTERS)])
    except AssertionError as error:
        error.add_note(regex)
        raise
