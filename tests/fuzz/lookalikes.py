"""Draws members of the known families of split patterns in many spellings, and patterns that only resemble them."""

import re

from textembed.engine.patterns.families import LOWER, PREFIX, UPPER

_PARTS = re.compile(r"\\p\{\w+\}|\\.|\(\?[i<]?[:>=!]|\{[0-9,]+\}|.")
_NEAR_MISSES = [
    *["", "", "+", "+", "?", "*", "{2}", "{2,3}", "{0,2}", "|", "^", "$", " ", "'", "/", "s", "l"],
    *[r"\p{L}", r"\p{M}", r"\p{N}", r"\p{Lu}", r"\p{Ll}", r"\d", r"\s", r"\S", r"\w", r"\n", r"\z", r"\b"],
    *["(?:", "(?i:", "(?>", "(?=", "(?!"],
]


def shuffled(choices, items):
    items = list(items)
    return [items.pop(choices.below(len(items))) for _ in range(len(items))]


def contractions(choices):
    endings = choices.pick(
        [["s", "t", "re", "ve", "m", "ll", "d"], ["[sdmt]", "ll", "ve", "re"], ["[ts]", "(?:m|d)", "[rv]e", "ll"]]
    )
    endings, group = shuffled(choices, endings), choices.pick(["(?:", "(?i:", "(?i:"])
    each = "|".join(f"'{ending}" for ending in endings)
    return choices.pick(["", f"{group}{each})", f"'{group}{'|'.join(endings)})", f"(?:{each})"])


def member(choices):
    """In the dialect of `tokenizer.json`."""

    def maybe(text="+"):
        return text * choices.flag()

    def none_of(*members):
        return f"[^{''.join(shuffled(choices, members))}]"

    digits = r"\p{N}" + choices.pick(["", "+", "++", "{1}", "{1,}", "{1,2}", "{1,2}", "{1,3}", "{1,4}", "{1,10}"])
    digits = choices.pick([digits, digits, f"(?>{digits})", f"({digits})"])
    short, signs = contractions(choices), none_of(r"\s", r"\p{L}", r"\p{N}")
    spaces = [maybe(rf"\s+{maybe()}\z"), r"\s+(?!\S)", rf"\s{maybe()}"]
    lines = [rf"\s*[\r\n]{maybe()}", *spaces]
    kind = choices.pick(["gpt2", "cl100k", "cl100k", "marks", "o200k"])
    if kind == "gpt2":
        branches = [short, rf" ?{maybe()}\p{{L}}+{maybe()}", f" ?{maybe()}{digits}", f" ?{signs}+{maybe()}", *spaces]
        return "|".join(filter(None, branches))
    if kind == "o200k":
        short = short and f"(?:{short})?{maybe()}"
        words = [f"{PREFIX}{UPPER}*{LOWER}+{maybe()}{short}", f"{PREFIX}{UPPER}+{maybe()}{LOWER}*{maybe()}{short}"]
        short, rest = "", [rf" ?{signs}+{maybe()}[\r\n/]*{maybe()}", *lines]
    else:
        prefix = none_of(r"\r", "\n", r"\p{L}", r"\p{N}")
        words = [rf"{prefix}?{maybe()}\p{{L}}+{maybe()}"]
        if kind == "marks":
            words, signs = [rf"{prefix}?[\p{{M}}\p{{L}}]+{maybe()}"], none_of(r"\s", r"\p{L}", r"\p{M}", r"\p{N}")
        rest = [rf" ?{maybe()}{signs}+{maybe()}[\n\r]*{maybe()}", maybe(rf"\s+{maybe()}\z"), *lines]
    branches = [*words, *rest]
    branches.insert(choices.pick([len(words), len(words), 0, len(branches)]), digits)
    return "|".join(filter(None, [short, *branches]))


def lookalike(choices):
    """A member with one change, which may leave it meaning the same, or not valid."""
    pattern = member(choices)
    if choices.below(4) == 3:
        branches = pattern.split("|")
        moved = branches.pop(choices.below(len(branches)))
        branches[choices.below(len(branches) + 1) : 0] = [moved] * choices.flag()
        return "|".join(branches)
    parts = _PARTS.findall(pattern.replace("\n", r"\n"))
    at = choices.below(len(parts))
    parts[at : at + choices.flag()] = [choices.pick(_NEAR_MISSES)]
    return "".join(parts)
