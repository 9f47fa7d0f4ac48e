r"""Run a pattern of a `tokenizer.json` that has no compiled scanner, through the `regex` library.

`regex` has a Unicode version and a dialect of its own, so it is never asked what a character is. Characters that
the pattern cannot tell apart form a class, and it searches the text's classes for a pattern over classes:

    pattern  \p{L}+|\d     classes  0: the rest, 1: digits, 2: letters     searched  [2]+|[1]  in  "2201" for "é中 7"
"""

from array import array
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, pairwise

import regex

from textembed.engine import code_point_sets as sets
from textembed.engine.code_point_sets import CodePoints
from textembed.engine.regex_parts import Part, parts_of
from textembed.errors import InputError, VocabularyError
from textembed.regex_syntax import PatternError, read

# A search may take this much processor time. Published patterns need a fiftieth of it.
BASE_SECONDS = 2.0
SECONDS_PER_CHARACTER = 1e-5

# Finding the classes takes a step for each set and edge; past this many, the text is searched as it is.
_MAX_CLASSING_STEPS = 1_000_000

Spans = Iterator[tuple[int, int]]


@lru_cache(maxsize=32)
def span_finder(pattern: str) -> Callable[[bytes], Spans]:
    """A function that gives the byte offsets of the pattern's matches in UTF-8 text. Threads may share it."""
    try:
        symbols = read(pattern)
        parts = parts_of(symbols)
        # A reference to a group compares characters, not classes.
        classes, spellings = _classify(parts, any(symbol.kind == "reference" for symbol in symbols))
        body = "".join(part if isinstance(part, str) else spellings[part] for part in parts)
        # As in tokenizers: no second try where a match was empty, and no empty match where the last one ended.
        compiled = regex.compile(rf"(?>{body})(?:(?!\G)|\A)")
    except PatternError as error:
        raise VocabularyError(f"the pattern {_shown(pattern)} has {error}") from None
    except regex.error as error:
        reason = str(error).partition(" at position")[0]  # a position in our spelling, which the user never saw
        raise VocabularyError(f"the pattern {_shown(pattern)} is not valid: {reason}") from None

    def find_spans(data: bytes) -> Spans:
        text = data.decode()
        seconds = BASE_SECONDS + SECONDS_PER_CHARACTER * len(text)
        # The clock is the whole process's. Keeping the GIL to the end keeps other threads' work off it.
        matches = compiled.finditer(text.translate(classes) if classes else text, concurrent=False, timeout=seconds)
        try:
            edges = array("q", chain.from_iterable(map(regex.Match.span, matches)))
        except (TimeoutError, MemoryError):
            raise InputError(
                f"the pattern {_shown(pattern)} backtracks too much on the text that begins {text[:30]!r} "
                f"(the limit is {seconds:.0f} s); use a pattern without nested or overlapping repeats"
            ) from None
        offsets = iter(edges) if text.isascii() else _in_bytes(text, edges)
        return zip(offsets, offsets, strict=True)

    return find_spans


def _classify(parts: list[Part], keep_text: bool) -> tuple[str, dict[CodePoints, str]]:
    """A table for `str.translate` from characters to classes ("" for none), and each set spelled for `regex`."""
    distinct = list({part: None for part in parts if not isinstance(part, str)})
    edges = sorted(set(chain(sets.EVERYTHING, *distinct)))
    if keep_text or len(distinct) * len(edges) > _MAX_CLASSING_STEPS:
        return "", {points: _spelled(points) for points in distinct}
    classes: dict[tuple[bool, ...], str] = {}
    table = []
    for start, stop in pairwise(edges):
        memberships = tuple(sets.contains(points, start) for points in distinct)
        table.append(classes.setdefault(memberships, chr(len(classes))) * (stop - start))
    return "".join(table), {
        points: _spelled(sets.of_characters(name for memberships, name in classes.items() if memberships[index]))
        for index, points in enumerate(distinct)
    }


def _spelled(points: CodePoints) -> str:
    ranges = "".join(rf"\U{start:08x}-\U{stop - 1:08x}" for start, stop in sets.ranges_of(points))
    return f"[{ranges}]" if ranges else "(?!)"


def _in_bytes(text: str, edges: "array[int]") -> Iterator[int]:
    offset = previous = 0
    for edge in edges:
        if edge > previous:
            offset += len(text[previous:edge].encode())
            previous = edge
        yield offset


def _shown(pattern: str) -> str:
    return repr(pattern if len(pattern) <= 60 else pattern[:57] + "...").replace("\\\\", "\\")
