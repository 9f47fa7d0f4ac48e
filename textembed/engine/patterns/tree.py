r"""Parse a pattern of a `tokenizer.json` into a tree, in which spellings of the same thing are equal.

    a|[cb]++      Choice(a, Group("(?>", Repeat([bc], 1, None)))

Groups that only group are gone, a possessive repeat is an atomic group, and an anchor is its look-arounds.
"""

import re
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import field
from functools import lru_cache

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
from textembed.support.frozen import frozen

ATOMIC = "(?>"
LOOK_AROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_ABBREVIATIONS = {
    r"\A": r"(?<![\s\S])",
    r"\z": r"(?![\s\S])",
    "^": r"\A|(?<=\n)(?!\z)",
    "$": r"(?![^\n])",
    r"\b": boundary(r"\w", r"\b"),
    r"\B": boundary(r"\w", r"\B"),
    r"\R": r"(?>\r\n|[\n\v\f\r\x85\u2028\u2029])",
    r"\N": r"[^\n]",
    ".": r"[^\n]",
}
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}


@frozen
class Characters:
    """Any one of a set. A member is a code point, or a key for whatever else the set lists."""

    members: frozenset[Hashable]
    negated: bool
    ignores_case: bool
    symbols: tuple[Symbol, ...] = field(compare=False)


@frozen
class Sequence:
    items: tuple["Node", ...]


@frozen
class Choice:
    items: tuple["Node", ...]


@frozen
class Repeat:
    body: "Node"
    least: int
    most: int | None
    lazy: bool = False


@frozen
class Group:
    """A look-around, an atomic group, or one that captures for a reference."""

    opening: str
    body: "Node"


@frozen
class Reference:
    group: str


Node = Characters | Sequence | Choice | Repeat | Group | Reference


@lru_cache(maxsize=64)
def parse(pattern: str) -> Node:
    """Raises PatternError."""
    symbols = read(pattern)
    tree = _choice(deque(symbols), captures=any(symbol.kind == "reference" for symbol in symbols))
    if _unrolled_size(tree) > MAX_COUNT:
        raise PatternError(f"counts that multiply to more than the limit of {MAX_COUNT:,}")
    return tree


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Sequence | Choice):
        for item in node.items:
            yield from walk(item)
    elif isinstance(node, Repeat | Group):
        yield from walk(node.body)


def items_of(node: Node, kind: type[Sequence] | type[Choice]) -> tuple[Node, ...]:
    return node.items if isinstance(node, kind) else (node,)


def joined(kind: type[Sequence] | type[Choice], nodes: list[Node]) -> Node:
    items = tuple(item for node in nodes for item in items_of(node, kind))
    return items[0] if len(items) == 1 else kind(items)


def can_be_empty(node: Node) -> bool:
    match node:
        case Sequence(items):
            return all(map(can_be_empty, items))
        case Choice(items):
            return any(map(can_be_empty, items))
        case Repeat(body, least):
            return not least or can_be_empty(body)
        case Group(opening, body):
            return opening in LOOK_AROUNDS or can_be_empty(body)
    return isinstance(node, Reference)


def _unrolled_size(node: Node) -> int:
    match node:
        case Sequence(items) | Choice(items):
            return sum(map(_unrolled_size, items))
        case Repeat(body, least):
            return max(1, least) * max(1, _unrolled_size(body))
        case Group(_, body):
            return _unrolled_size(body)
    return 1


def _choice(symbols: deque[Symbol], captures: bool) -> Node:
    """All up to the closing parenthesis."""
    branches: list[list[Node]] = [[]]
    while symbols and (symbol := symbols.popleft()).kind != "close":
        if "m" in symbol.flags:
            raise PatternError("the flag (?m), which versions of tokenizers read differently")
        if symbol.kind == "bar":
            branches.append([])
        elif symbol.kind != "flags":
            branches[-1].append(_repeated(_atom(symbol, symbols, captures), symbols))
    return joined(Choice, [joined(Sequence, branch) for branch in branches])


def _atom(symbol: Symbol, symbols: deque[Symbol], captures: bool) -> Node:
    match symbol.kind:
        case "open":
            body = _choice(symbols, captures)
            matters = symbol.text in (ATOMIC, *LOOK_AROUNDS) or (captures and not symbol.text.endswith(":"))
            return Group(symbol.text, body) if matters else body
        case "reference" if "i" in symbol.flags:
            raise PatternError(f"{symbol.text} under (?i), which is not supported")
        case "reference":
            return Reference(referenced(symbol.text))
        case "dot" if symbol.text == "." and "s" in symbol.flags:
            return parse(r"[\s\S]")
        case "dot" | "anchor" | "line_break":
            return parse(_ABBREVIATIONS[symbol.text])
    spelling = [symbol]
    depth = int(symbol.kind == "open_set")
    while depth:
        spelling.append(symbols.popleft())
        depth += (spelling[-1].kind == "open_set") - (spelling[-1].kind == "close_set")
    listed = spelling[1:-1] or spelling
    keys = tuple(map(_key, listed))
    # Order matters only in ranges, intersections and inner sets.
    is_plain = all(each.kind in ("character", "code", "property", "shorthand") for each in listed)
    # Under (?i), brackets can change what a property or a shorthand matches.
    ignores_case = "i" in symbol.flags
    members = frozenset(keys if is_plain else [keys])
    if ignores_case and not all(isinstance(member, int) for member in members):
        members |= {symbol.kind}
    return Characters(members, symbol.text == "[^", ignores_case, tuple(spelling))


def _key(symbol: Symbol) -> Hashable:
    if symbol.kind in ("character", "code"):
        return code_point(symbol)
    if symbol.kind == "property":
        return property_name(symbol)
    # \w has a few more characters outside a set.
    return symbol.text + "]" * (symbol.in_set and symbol.text in (r"\w", r"\W"))


def _repeated(node: Node, symbols: deque[Symbol]) -> Node:
    """A second repeat applies to the first: x{1,3}+ is (?:x{1,3})+."""
    repeats = 0
    while symbols and symbols[0].kind in ("repeat", "count"):
        text = symbols.popleft().text
        # After a lazy repeat, a + is a second repeat to one version, and makes the first possessive to the other.
        is_lazy_and_more = text in ("??", "*?", "+?") and symbols and symbols[0].text.startswith("+")
        if re.fullmatch(r"\{[0-9]+\}\?", text) or is_lazy_and_more or repeats == 2:
            raise PatternError(f"the repeat {text} in a place where versions of tokenizers read it differently")
        if text[0] in _COUNTS:
            (least, most), manner = _COUNTS[text[0]], text[1:]
        else:
            counts, _, manner = text[1:].partition("}")
            first, last = counts.split(",")[0], counts.split(",")[-1]
            least, most = int(first[:20] or 0), int(last[:20]) if last else None
        if (least, most) != (1, 1):
            node = Repeat(node, least, most, lazy=manner == "?")
        if manner == "+":
            node = Group(ATOMIC, node)
        repeats += 1
    return node
