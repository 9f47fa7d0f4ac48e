r"""Turn a pattern of a `tokenizer.json` into a search that the `regex` library can run.

`regex` has a Unicode version and a dialect of its own, so it is never asked what a character is. Characters that
the pattern cannot tell apart form a class, and it searches the text's classes for a pattern over classes:

    pattern  \p{L}+|\d     classes  0: the rest, 1: digits, 2: letters     searched  [2]+|[1]  in  "2201" for "é中 7"
"""

import re
from collections import deque
from functools import lru_cache
from itertools import chain, pairwise

import regex

from textembed.engine.patterns import code_point_sets as sets
from textembed.engine.patterns.code_point_sets import CodePoints
from textembed.engine.patterns.searching import Plan, SpanFinder, planned_finder
from textembed.engine.patterns.syntax import (
    MAX_COUNT,
    PatternError,
    Symbol,
    boundary,
    code_point,
    property_name,
    read,
    referenced,
)
from textembed.errors import VocabularyError

# Finding the classes takes a step for each set and edge; past this many, the text is searched as it is.
_MAX_CLASSING_STEPS = 1_000_000

# What a pattern means: sets of code points, with the syntax of the `regex` library between.
Fragment = str | CodePoints

_NEWLINE = sets.of_characters("\n")
_ANCHORS: dict[str, list[Fragment]] = {
    r"\A": [r"\A"],
    r"\z": [r"\Z"],
    "^": [r"(?:\A|(?<=", _NEWLINE, r")(?!\Z))"],
    "$": [r"(?=\Z|", _NEWLINE, ")"],
}


@lru_cache(maxsize=32)
def span_finder(pattern: str) -> SpanFinder:
    """For a pattern in the dialect of `tokenizer.json`. Raises VocabularyError if it cannot be run."""
    return planned_finder(plan_for(pattern))


def plan_for(pattern: str) -> Plan:
    shown = repr(pattern if len(pattern) <= 60 else pattern[:57] + "...").replace("\\\\", "\\")
    try:
        symbols = read(pattern)
        fragments = _fragments_of(symbols)
    except PatternError as error:
        raise VocabularyError(f"the pattern {shown} has {error}") from None
    distinct = list({fragment: None for fragment in fragments if not isinstance(fragment, str)})
    edges = sorted(set(chain(sets.EVERYTHING, *distinct)))
    runs: list[tuple[int, int]]
    # A reference to a group compares characters, not classes.
    as_it_is = any(symbol.kind == "reference" for symbol in symbols) or len(distinct) * len(edges) > _MAX_CLASSING_STEPS
    runs, members = ([], distinct) if as_it_is else _classify(distinct, edges)
    spellings = dict(zip(distinct, map(_spelled, members), strict=True))
    body = "".join(fragment if isinstance(fragment, str) else spellings[fragment] for fragment in fragments)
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


def _fragments_of(symbols: list[Symbol]) -> list[Fragment]:
    """Raises PatternError."""
    fragments, turns = _group(deque(symbols))
    if turns > MAX_COUNT:
        raise PatternError(f"counts that multiply to more than the limit of {MAX_COUNT:,}")
    return fragments


def _group(symbols: deque[Symbol]) -> tuple[list[Fragment], int]:
    """The fragments up to the closing parenthesis, and how many atoms they are once least counts are written out."""
    fragments: list[Fragment] = []
    total = 0
    while symbols and (symbol := symbols.popleft()).kind != "close":
        if "m" in symbol.flags:
            raise PatternError("the flag (?m), which versions of tokenizers read differently")
        if symbol.kind == "open":
            inner, turns = _group(symbols)
            atom = ["(?:" if symbol.text.endswith(":") else symbol.text, *inner, ")"]
        else:
            atom, turns = _atom(symbol, symbols), 1
        repeats = 0
        while symbols and symbols[0].kind in ("repeat", "count"):
            repeat = symbols.popleft().text
            if re.fullmatch(r"\{[0-9]+\}\?", repeat) or repeats == 2:
                raise PatternError(f"the repeat {repeat} in a place where versions of tokenizers read it differently")
            # A second repeat applies to the first: x{1,3}+ is (?:x{1,3})+.
            atom = ["(?:", *atom, ")", repeat] if repeats else [*atom, repeat]
            turns *= max(1, int(least[1])) if (least := re.match(r"\{([0-9]+)", repeat)) else 1
            repeats += 1
        fragments += atom
        total += turns
    return fragments, total


def _atom(symbol: Symbol, symbols: deque[Symbol]) -> list[Fragment]:
    match symbol.kind:
        case "bar":
            return ["|"]
        case "flags":
            return []
        case "reference" if "i" in symbol.flags:
            raise PatternError(f"{symbol.text} under (?i), which is not supported")
        case "reference":
            return [rf"\g<{referenced(symbol.text)}>"]
        case "anchor" if symbol.text in _ANCHORS:
            return _ANCHORS[symbol.text]
        case "anchor":
            word = sets.shorthand("w", False)
            return [word if fragment == "w" else fragment for fragment in re.split("(w)", boundary("w", symbol.text))]
        case "dot":
            return [sets.EVERYTHING if "s" in symbol.flags and symbol.text == "." else sets.complement(_NEWLINE)]
        case "line_break":
            breaks = sets.of_characters("\n\v\f\r\x85\u2028\u2029")
            return ["(?>", sets.of_characters("\r"), _NEWLINE, "|", breaks, ")"]
    return [_members(symbol, symbols)]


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
