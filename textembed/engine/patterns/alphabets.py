r"""Divide the code points into the classes that a pattern can tell apart.

pattern  \p{L}+|\d     classes  0: the rest, 1: digits, 2: letters
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from textembed.engine.patterns import code_point_sets as sets
from textembed.engine.patterns.code_point_sets import CodePoints
from textembed.engine.patterns.syntax import PatternError, Symbol, code_point, property_name
from textembed.engine.patterns.tree import Characters, Node, walk

# Finding the classes takes a step for each set and edge.
_MOST_STEPS = 1_000_000


class Alphabet(NamedTuple):
    size: int
    # The class and length of each run of code points.
    runs: list[tuple[int, int]]
    # What each of the pattern's sets is made of.
    classes: dict[Characters, frozenset[int]]

    def spans(self) -> Iterator[tuple[int, slice]]:
        """The class and the code points of each run."""
        start = 0
        for number, length in self.runs:
            yield number, slice(start, start := start + length)


def alphabet_of(tree: Node) -> Alphabet | None:
    """None if the pattern has too many sets. Raises PatternError."""
    distinct = list({node: None for node in walk(tree) if isinstance(node, Characters)})
    # At each edge, a bit for each set that begins or ends there.
    changes = defaultdict(int, dict.fromkeys(sets.EVERYTHING, 0))
    for index, characters in enumerate(distinct):
        for edge in code_points(characters):
            changes[edge] |= 1 << index
    if len(distinct) * len(changes) > _MOST_STEPS:
        return None
    numbers: dict[int, int] = {}
    runs, inside = [], 0
    for start, stop in pairwise(sorted(changes)):
        inside ^= changes[start]
        runs.append((numbers.setdefault(inside, len(numbers)), stop - start))
    classes = {
        characters: frozenset(number for inside, number in numbers.items() if inside >> index & 1)
        for index, characters in enumerate(distinct)
    }
    return Alphabet(len(numbers), runs, classes)


@lru_cache
def code_points(characters: Characters) -> CodePoints:
    """Raises PatternError."""
    return _members(characters.symbols[0], deque(characters.symbols[1:]))


def _members(symbol: Symbol, symbols: deque[Symbol]) -> CodePoints:
    negated = False
    if symbol.kind == "shorthand":
        return sets.shorthand(symbol.text[1], symbol.in_set)
    if symbol.kind == "open_set":
        points, negated = _set(symbols), symbol.text == "[^"
    elif symbol.kind == "property":
        name, negated = property_name(symbol)
        points = sets.named(name)
    else:
        first = last = code_point(symbol)
        if symbol.in_set and symbols[0].kind == "dash" and symbols[1].kind != "close_set":
            symbols.popleft()
            end = symbols.popleft()
            if end.kind not in ("character", "code") or (last := code_point(end)) < first:
                raise PatternError(f"{symbol.text}-{end.text}, which is not a range")
        points = (first, last + 1)
    if "i" in symbol.flags:
        points = sets.in_any_case(points)
    return sets.complement(points) if negated else points


def _set(symbols: deque[Symbol]) -> CodePoints:
    operands: list[list[CodePoints]] = [[]]
    while (symbol := symbols.popleft()).kind != "close_set":
        if symbol.kind == "intersect":
            operands.append([])
        else:
            operands[-1].append(_members(symbol, symbols))
    return sets.intersection(*(sets.union(*members) for members in operands))
