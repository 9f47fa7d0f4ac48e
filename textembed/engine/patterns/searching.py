"""Search through the `regex` library, within a time limit: for `Replace`, and for splits that have no automaton."""

from array import array
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from typing import TypedDict

import regex

from textembed.engine.patterns._scanners import too_slow

# A search runs in turns. A turn is long enough for one match to span all the text that is left.
TURN_SECONDS = 2.0
TURN_SECONDS_PER_CHARACTER = 5e-7
# A turn that gets less far than this is the last. Published patterns are some thirty times as fast.
LEAST_CHARACTERS_PER_SECOND = 100_000
# An earlier pre-tokenizer may hand over single words or digits. They repeat, and cost less to look up than to search.
SHORT_BYTES = 16
SHORT_TEXTS_KEPT = 4096

# From UTF-8 text to the byte offsets of its matches, in order. Threads may share one.
SpanFinder = Callable[[bytes], Iterator[tuple[int, int]]]


class Plan(TypedDict):
    """What `plans.plan_for` makes of a pattern. JSON can hold it."""

    shown: str
    search: str
    # The class and length of each run of code points. With none, the text is searched as it is.
    runs: list[tuple[int, int]]


def planned_finder(plan: Plan) -> SpanFinder:
    search = regex.compile(plan["search"])
    classes = "".join([chr(number) * length for number, length in plan["runs"]])

    def find_spans(data: bytes) -> Iterator[tuple[int, int]]:
        text = data.decode()
        searched = text.translate(classes) if classes else text
        edges = array("q")
        while not _take_turn(search, searched, edges, start := edges[-1] if edges else 0):
            reached = edges[-1] if edges else 0
            if reached - start < LEAST_CHARACTERS_PER_SECOND * _turn_seconds(len(text) - start):
                raise too_slow(plan["shown"], text[reached : reached + 30])
        offsets = iter(edges) if text.isascii() else _in_bytes(text, edges)
        return zip(offsets, offsets, strict=True)

    spans_of_short = lru_cache(SHORT_TEXTS_KEPT)(lambda data: tuple(find_spans(data)))
    return lambda data: iter(spans_of_short(data)) if len(data) <= SHORT_BYTES else find_spans(data)


def _take_turn(search: regex.Pattern[str], text: str, edges: array[int], start: int) -> bool:
    """Add the start and end of each match to `edges`, and tell whether the text's end was reached."""
    # The clock is the whole process's. Keeping the GIL for the whole turn keeps most other work off it.
    matches = search.finditer(text, start, concurrent=False, timeout=_turn_seconds(len(text) - start))
    try:
        edges.extend(chain.from_iterable(map(regex.Match.span, matches)))
    except TimeoutError, MemoryError:
        return False
    return True


def _turn_seconds(characters: int) -> float:
    return TURN_SECONDS + TURN_SECONDS_PER_CHARACTER * characters


def _in_bytes(text: str, edges: array[int]) -> Iterator[int]:
    offset = previous = 0
    for edge in edges:
        if edge > previous:
            offset += len(text[previous:edge].encode())
            previous = edge
        yield offset
