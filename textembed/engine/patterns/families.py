r"""Recognise the patterns that the hand-written scanners cover, by their structure.

A family is a list of branches with a few settings. A pattern belongs to one only if each of its branches is, as a
tree, one that is listed here; whatever is not recognised is still run, by an automaton.
"""

from functools import lru_cache
from itertools import product
from typing import Literal, NamedTuple

from textembed.engine.patterns.syntax import PatternError
from textembed.engine.patterns.tree import (
    ATOMIC,
    Characters,
    Choice,
    Group,
    Node,
    Repeat,
    Sequence,
    items_of,
    joined,
    parse,
)

Contractions = Literal["none", "lowercase", "any case"]
# A literal text: each code point, and whether it is a letter whose case is ignored.
Word = tuple[tuple[int, bool], ...]

PREFIX = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTIONS = ("'s", "'t", "'re", "'ve", "'m", "'ll", "'d")
# More than this many cannot be the contractions, however they are spelled.
_MOST_WORDS = 64


class Family(NamedTuple):
    kind: Literal["gpt2", "cl100k", "o200k"]
    # The most in one piece, or 0 for any number.
    digits: int
    contractions: Contractions
    # Whether combining marks are letters.
    marks: bool = False
    # Whether the whitespace that ends a text is one piece.
    whole_tail: bool = False


@lru_cache(maxsize=64)
def family_of(regex: str) -> Family | None:
    branches = branches_of(regex)
    leading = next((index for index, branch in enumerate(branches) if _words(branch) is None), 0)
    contractions = _contractions(Choice(tuple(branches[:leading])))
    rest = branches[leading:]
    if contractions is None or len(rest) < 5:
        return None
    return _gpt2(rest, contractions) or _tiktoken(rest, contractions)


def _gpt2(branches: list[Node], contractions: Contractions) -> Family | None:
    letters, numbers, others, *spaces = branches
    space, *number = items_of(numbers, Sequence)
    digits = _digits(joined(Sequence, number))
    if (
        digits is not None
        and _is(space, " ?", " ?+")
        and _is(letters, r" ?\p{L}+", r" ?+\p{L}+")
        and _is(others, r" ?[^\s\p{L}\p{N}]+", r" ?+[^\s\p{L}\p{N}]+")
        and _are_last_spaces(spaces)
    ):
        return Family("gpt2", digits, contractions)
    return None


def _tiktoken(branches: list[Node], contractions: Contractions) -> Family | None:
    # No other branch can begin at a digit, so the place of this one makes no difference.
    numbers = [digits for branch in branches if (digits := _digits(branch)) is not None]
    branches = [branch for branch in branches if _digits(branch) is None]
    if len(numbers) != 1 or len(branches) < 5:
        return None
    first, second, *rest = branches
    lower, upper = _cased_word(first, f"{PREFIX}{UPPER}*{LOWER}+"), _cased_word(second, f"{PREFIX}{UPPER}+{LOWER}*")
    if lower and lower == upper and contractions == "none":
        is_o200k = _are_signs(rest[0], r"[^\s\p{L}\p{N}]", r"[\r\n/]") and _are_lines(rest[1:])
        return Family("o200k", numbers[0], lower) if is_o200k else None
    whole_tail = _is_tail(rest[0])
    if not _are_lines(rest[whole_tail:]):
        return None
    if _is(first, rf"{PREFIX}\p{{L}}+", rf"{PREFIX}+\p{{L}}+") and _are_signs(second, r"[^\s\p{L}\p{N}]", r"[\r\n]"):
        return Family("cl100k", numbers[0], contractions, False, whole_tail)
    # A mark can be this prefix, so a possessive one would match less.
    if _is(first, rf"{PREFIX}[\p{{L}}\p{{M}}]+") and _are_signs(second, r"[^\s\p{L}\p{M}\p{N}]", r"[\r\n]"):
        return Family("cl100k", numbers[0], contractions, True, whole_tail)
    return None


def branches_of(regex: str) -> list[Node]:
    try:
        return list(map(_relaxed, items_of(parse(regex), Choice)))
    except PatternError:
        return []


def _relaxed(branch: Node) -> Node:
    """Without the atomic groups that nothing after them could make give anything back."""
    items, optional = list(items_of(branch, Sequence)), list[Node]()
    while items:
        match items[-1]:
            case Group(opening, body) if opening == ATOMIC:
                items[-1:] = items_of(body, Sequence)
            case Repeat(least=0):
                optional.insert(0, items.pop())
            case _:
                break
    return joined(Sequence, items + optional)


def _is(node: Node, *spellings: str) -> bool:
    return node in map(parse, spellings)


def _digits(node: Node) -> int | None:
    if isinstance(node, Repeat) and node.least == 1 and not node.lazy and _is(node.body, r"\p{N}"):
        return node.most or 0
    return 1 if _is(node, r"\p{N}") else None


def _are_signs(branch: Node, signs: str, after: str) -> bool:
    return _is(branch, f" ?{signs}+{after}*", f" ?+{signs}+{after}*")


def _is_tail(branch: Node) -> bool:
    return _is(branch, r"\s+\z", r"\s++\z")


def _are_lines(branches: list[Node]) -> bool:
    return _is(branches[0], r"\s*[\r\n]+", r"\s*[\r\n]") and _are_last_spaces(branches[1:])


def _are_last_spaces(branches: list[Node]) -> bool:
    r"""`\s+(?!\S)` takes all that `\s+\z` would, and leaves only single spaces for the last branch."""
    if len(branches) == 3 and _is_tail(branches[0]):
        branches = branches[1:]
    return len(branches) == 2 and _is(branches[0], r"\s+(?!\S)") and _is(branches[1], r"\s+", r"\s")


def _cased_word(branch: Node, word: str) -> Contractions | None:
    """Which contractions may follow, if the branch is that word."""
    *items, last = items_of(branch, Sequence) or [branch]
    if isinstance(last, Repeat) and last == Repeat(last.body, 0, 1) and _is(joined(Sequence, items), word):
        return _contractions(last.body)
    return "none" if _is(branch, word) else None


def _contractions(node: Node) -> Contractions | None:
    """No contraction begins another, so their order and grouping make no difference."""
    words = _words(node)
    for ignores_case in False, True:
        if words == {tuple((ord(each), ignores_case and each != "'") for each in word) for word in _CONTRACTIONS}:
            return "any case" if ignores_case else "lowercase"
    return "none" if words == set() else None


def _words(node: Node) -> set[Word] | None:
    """All the texts that the node matches, if it lists a few."""
    if isinstance(node, Characters):
        codes = [code for code in node.members if isinstance(code, int)]
        is_listed = len(codes) == len(node.members) and not node.negated
        return {((code, node.ignores_case and code != ord("'")),) for code in codes} if is_listed else None
    if not isinstance(node, Sequence | Choice):
        return None
    words: set[Word] = {()} if isinstance(node, Sequence) else set()
    for more in map(_words, node.items):
        if more is None or len(words) > _MOST_WORDS:
            return None
        words = {first + last for first, last in product(words, more)} if isinstance(node, Sequence) else words | more
    return words
