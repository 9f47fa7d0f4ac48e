r"""Turn a pattern of a `tokenizer.json` into a search that the `regex` library can run.

`regex` has a Unicode version and a dialect of its own, so it is never asked what a character is. Characters that
the pattern cannot tell apart form a class, and it searches the text's classes for a pattern over classes:

    pattern  \p{L}+|\d     classes  0: the rest, 1: digits, 2: letters     searched  [2]+|[1]  in  "2201" for "é中 7"
"""

from functools import lru_cache
from itertools import chain, pairwise

import regex

from textembed.engine.patterns import code_point_sets as sets
from textembed.engine.patterns.code_point_sets import CodePoints
from textembed.engine.patterns.parts import parts_of
from textembed.engine.patterns.searching import Plan, SpanFinder, planned_finder
from textembed.engine.patterns.syntax import PatternError, read
from textembed.errors import VocabularyError

# Finding the classes takes a step for each set and edge; past this many, the text is searched as it is.
_MAX_CLASSING_STEPS = 1_000_000


@lru_cache(maxsize=32)
def span_finder(pattern: str) -> SpanFinder:
    """For a pattern in the dialect of `tokenizer.json`. Raises VocabularyError if it cannot be run."""
    return planned_finder(plan_for(pattern))


def plan_for(pattern: str) -> Plan:
    shown = repr(pattern if len(pattern) <= 60 else pattern[:57] + "...").replace("\\\\", "\\")
    try:
        symbols = read(pattern)
        parts = parts_of(symbols)
    except PatternError as error:
        raise VocabularyError(f"the pattern {shown} has {error}") from None
    distinct = list({part: None for part in parts if not isinstance(part, str)})
    edges = sorted(set(chain(sets.EVERYTHING, *distinct)))
    runs: list[tuple[int, int]]
    # A reference to a group compares characters, not classes.
    as_it_is = any(symbol.kind == "reference" for symbol in symbols) or len(distinct) * len(edges) > _MAX_CLASSING_STEPS
    runs, members = ([], distinct) if as_it_is else _classify(distinct, edges)
    spellings = dict(zip(distinct, map(_spelled, members), strict=True))
    body = "".join(part if isinstance(part, str) else spellings[part] for part in parts)
    # As in tokenizers: no second try where a match was empty, and no empty match where the last one ended.
    search = rf"(?>{body})(?:(?!\G)|\A)"
    try:
        regex.compile(search)
    except regex.error as error:
        reason = str(error).partition(" at position")[0]  # a position in our spelling, which the user never saw
        raise VocabularyError(f"the pattern {shown} is not valid: {reason}") from None
    return {"shown": shown, "search": search, "runs": runs}


def _classify(distinct: list[CodePoints], edges: list[int]) -> tuple[list[tuple[int, int]], list[CodePoints]]:
    """The class and length of each run of code points between `edges`, and the classes that each set is made of."""
    classes: dict[tuple[bool, ...], int] = {}
    runs = []
    for start, stop in pairwise(edges):
        memberships = tuple(sets.contains(points, start) for points in distinct)
        runs.append((classes.setdefault(memberships, len(classes)), stop - start))
    return runs, [
        sets.of_characters(chr(number) for memberships, number in classes.items() if memberships[index])
        for index in range(len(distinct))
    ]


def _spelled(points: CodePoints) -> str:
    ranges = "".join(rf"\U{start:08x}-\U{stop - 1:08x}" for start, stop in sets.ranges_of(points))
    return f"[{ranges}]" if ranges else "(?!)"
