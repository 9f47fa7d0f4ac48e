r"""Turn a pattern of a `tokenizer.json` into a search that the `regex` library can run.

`regex` has a Unicode version and a dialect of its own, so it is never asked what a character is. It searches the
text's classes for a pattern over classes: `[2]+|[1]` in "2201", for `\p{L}+|\d` in "é中 7".
"""

from collections.abc import Callable
from functools import lru_cache

import regex

from textembed.engine.patterns import code_point_sets as sets
from textembed.engine.patterns.alphabets import alphabet_of, code_points
from textembed.engine.patterns.code_point_sets import CodePoints
from textembed.engine.patterns.searching import Plan, SpanFinder, planned_finder
from textembed.engine.patterns.syntax import naming, shown
from textembed.engine.patterns.tree import Characters, Choice, Group, Node, Reference, Repeat, Sequence, parse, walk
from textembed.errors import VocabularyError


@lru_cache(maxsize=32)
def span_finder(pattern: str) -> SpanFinder:
    """For a pattern in the dialect of `tokenizer.json`. Raises VocabularyError if it cannot be run."""
    return planned_finder(plan_for(pattern))


def plan_for(pattern: str) -> Plan:
    with naming(pattern):
        tree = parse(pattern)
        # A reference to a group compares characters, not classes.
        alphabet = None if any(isinstance(node, Reference) for node in walk(tree)) else alphabet_of(tree)
        body = _spelled(
            tree, lambda node: sets.of_characters(map(chr, alphabet.classes[node])) if alphabet else code_points(node)
        )
    # As in tokenizers: no second try where a match was empty, and no empty match where the last one ended.
    search = rf"(?>{body})(?:(?!\G)|\A)"
    try:
        regex.compile(search)
    except regex.error as error:
        reason = str(error).partition(" at position")[0]  # a position in our spelling, which the user never saw
        raise VocabularyError(f"the pattern {shown(pattern)} is not valid: {reason}") from None
    return {"shown": shown(pattern), "search": search, "runs": alphabet.runs if alphabet else []}


def _spelled(node: Node, members: Callable[[Characters], CodePoints]) -> str:
    match node:
        case Characters():
            ranges = "".join(rf"\U{start:08x}-\U{stop - 1:08x}" for start, stop in sets.ranges_of(members(node)))
            return f"[{ranges}]" if ranges else "(?!)"
        case Sequence(items):
            return "".join(_spelled(item, members) for item in items)
        case Choice(items):
            return f"(?:{'|'.join(_spelled(item, members) for item in items)})"
        case Repeat(body, least, most, lazy):
            return f"(?:{_spelled(body, members)}){{{least},{'' if most is None else most}}}{'?' * lazy}"
        case Group(opening, body):
            return f"{opening}{_spelled(body, members)})"
        case Reference(group):
            return rf"\g<{group}>"
