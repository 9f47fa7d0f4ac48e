"""The sets of code points that a pattern can name, as of Unicode 16 and as `tokenizers` reads them.

A set is the sorted edges of its ranges: (48, 58, 97, 103) is [0-9a-f].
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain

import regex

from textembed.engine.patterns.syntax import PatternError
from textembed.engine.unicode import properties as unicode

CodePoints = tuple[int, ...]

EVERYTHING: CodePoints = (0, unicode.CODE_POINTS)
# Those that have not changed since Unicode 16 but for new characters, so that `regex` can be asked for them.
_STABLE_PROPERTIES = {"alpha", "alphabetic", "alnum", "ascii", "emoji", "ideographic", "space", "whitespace"}


def of_ranges(ranges: Iterable[tuple[int, int]]) -> CodePoints:
    edges: list[int] = []
    for start, stop in sorted(ranges):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], stop)
        else:
            edges += start, stop
    return tuple(edges)


def of_characters(characters: Iterable[str]) -> CodePoints:
    return of_ranges((code, code + 1) for code in map(ord, characters))


def ranges_of(points: CodePoints) -> Iterable[tuple[int, int]]:
    return zip(points[::2], points[1::2], strict=True)


def contains(points: CodePoints, code: int) -> bool:
    return bisect_right(points, code) % 2 == 1


def union(*sets: CodePoints) -> CodePoints:
    return of_ranges(chain.from_iterable(map(ranges_of, set(sets))))


def complement(points: CodePoints) -> CodePoints:
    return tuple(sorted(set(points).symmetric_difference(EVERYTHING)))


def intersection(*sets: CodePoints) -> CodePoints:
    return complement(union(*map(complement, sets)))


@cache
def shorthand(letter: str, in_set: bool) -> CodePoints:
    r"""\d, \h, \s or \w, or in capitals their complements."""
    if letter.isupper():
        return complement(shorthand(letter.lower(), in_set))
    if letter == "d":
        return named("Nd")
    if letter == "h":
        return of_characters("0123456789ABCDEFabcdef")
    points = of_ranges((span.start, span.stop) for span in unicode.ranges("white_space" if letter == "s" else "word"))
    if letter == "s":
        return points
    # Oniguruma has no joiners in \w, and outside a set it looks Latin-1 up in a table that has a few more.
    points = intersection(points, complement(of_characters("\u200c\u200d")))
    return points if in_set else union(points, of_characters("²³¹¼½¾"))


@lru_cache
def named(name: str) -> CodePoints:
    """A general category, a script or one of a few other properties."""
    key = regex.sub(r"[ _-]", "", name.lower())
    if key == "any":
        return EVERYTHING
    if key.isascii() and key.isalpha():
        if category := _compiled(rf"\p{{gc={key}}}"):
            return _of_categories(category)
        if runs := _compiled(rf"\p{{{key}}}+" if key in _STABLE_PROPERTIES else rf"\p{{sc={key}}}+"):
            return _of_assigned(runs)
    raise PatternError(rf"\p{{{name}}}, which is no general category or script")


def _compiled(pattern: str) -> regex.Pattern[str] | None:
    try:
        return regex.compile(pattern)
    except regex.error:
        return None


def _of_categories(category: regex.Pattern[str]) -> CodePoints:
    """`regex` knows the names; a character of each category shows which ones a name covers."""
    table = unicode.categories()
    covered = bytes(bool(category.match(chr(table.index(number)))) for number in range(len(unicode.CATEGORIES)))
    members = table.translate(covered.ljust(256)) + b"\0"
    edges = [0]
    while (edge := members.find(len(edges) % 2, edges[-1])) >= 0:
        edges.append(edge)
    return tuple(edges[1:])


def _of_assigned(runs: regex.Pattern[str]) -> CodePoints:
    return of_ranges(
        (start + run.start(), start + run.end())
        for start, stop in ranges_of(complement(named("Cn")))
        for run in runs.finditer("".join(map(chr, range(start, stop))))
    )


@lru_cache
def in_any_case(points: CodePoints) -> CodePoints:
    """The set with all that simple case folding makes equal to one of its members."""
    found = (forms for forms in _case_forms() if any(contains(points, ord(form)) for form in forms))
    return union(points, of_characters(chain.from_iterable(found)))


@cache
def _case_forms() -> list[set[str]]:
    lowercase = {upper: lower for upper, lower in unicode.mapping("lowercase").items() if len(lower) == 1}
    small = (chr(code) for span in ranges_of(named("Ll")) for code in range(*span))
    forms = defaultdict(set)
    for character in {*lowercase, *lowercase.values(), *small, "\N{COMBINING GREEK YPOGEGRAMMENI}"}:
        if not contains(named("Cn"), ord(character)):
            forms[lowercase.get(character, character).casefold()].add(character)
    return [characters for characters in forms.values() if len(characters) > 1]
