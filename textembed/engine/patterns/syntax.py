"""Read a regular expression as a list of symbols, refusing the syntax on which the engines in use disagree.

Those engines are Oniguruma (tokenizers 0.23), fancy-regex (tokenizers 1.0 and tiktoken) and Python's `regex`.
"""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from textembed.errors import VocabularyError

# The longest published patterns list the letters of many scripts, in about 2,000 characters.
MAX_PATTERN_LENGTH = 20_000
MAX_NESTING = 32
# `regex` unrolls the least count of a repeat, at a few hundred bytes for each turn.
MAX_COUNT = 100_000


class PatternError(ValueError):
    """Its message completes "the pattern has ..."."""


class Symbol(NamedTuple):
    kind: str  # the name of a group in the expressions below
    text: str
    flags: frozenset[str]  # those in force after it
    in_set: bool


_ANYWHERE = r"""
    (?P<open_set>\[\^?)
  | (?P<property>\\[pP](?:\{[^}]*\}|[A-Za-z]))
  | (?P<shorthand>\\[dDsSwWhH])
  | (?P<code>\\[xu]\{[0-9A-Fa-f]+\}|\\x[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\U[0-9A-Fa-f]{8})
  | (?P<character>\\[aefnrtv]|\\[^0-9A-Za-z]|[^\\])
  | (?P<unsupported>\\.?)
"""
_IN_SET = re.compile(
    r"(?P<ambiguous>\[:\^?[a-z]+:\]|--|~~) | (?P<close_set>\]) | (?P<intersect>&&) | (?P<dash>-) |" + _ANYWHERE,
    re.VERBOSE | re.DOTALL,
)
_OUTSIDE = re.compile(
    r"""
    (?P<comment>\(\?\#[^)]*\))
  | (?P<flags>\(\?[imsx]*(?:-[imsx]+)?\))
  | (?P<open>\(\?(?:[imsx]*(?:-[imsx]+)?:|[>=!]|<[=!]|P?<\w+>)|\((?![?*]))
  | (?P<close>\)) | (?P<bar>\|) | (?P<dot>\.|\\N(?!\{)) | (?P<line_break>\\R)
  | (?P<anchor>[$^]|\\[AzbB])
  | (?P<reference>\\[1-9](?![0-9])|\\k<\w+>)
  | (?P<repeat>[?*+][?+]?)
  | (?P<count>\{(?:[0-9]+(?:,[0-9]*)?|,[0-9]+)\}\??)
  | (?P<ambiguous>\\Z|\{,\}|\([?*].?)
  |"""
    + _ANYWHERE,
    re.VERBOSE | re.DOTALL,
)
_FILLER = re.compile(r"(?:[ \t\r\n]+|#[^\n]*)*")
_ESCAPES = dict(zip("aefnrtv", "\a\x1b\f\n\r\t\v", strict=True))
_WORD = r"\w\x{200C}\x{200D}"
_SHORTHANDS = {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]"}
_TEXT_ANCHORS = {"^": r"\A", "$": r"\z"}
_LINE_ANCHORS = {"^": r"(?<![^\n])", "$": "$"}


def shown(pattern: str) -> str:
    return repr(pattern if len(pattern) <= 60 else pattern[:57] + "...").replace("\\\\", "\\")


@contextmanager
def naming(pattern: str) -> Iterator[None]:
    """Turns a PatternError into an error about the vocabulary that has this pattern."""
    try:
        yield
    except PatternError as error:
        raise VocabularyError(f"the pattern {shown(pattern)} has {error}") from None


def read(pattern: str) -> list[Symbol]:
    """The pattern's symbols, less comments. Groups and sets are balanced, and each repeat has something to repeat."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise PatternError(f"more than the limit of {MAX_PATTERN_LENGTH:,} characters")
    symbols: list[Symbol] = []
    for symbol in _scan(pattern):
        _check(symbol, symbols[-1].kind if symbols else "open")
        symbols.append(symbol)
    _check_groups(symbols)
    return symbols


def _check_groups(symbols: list[Symbol]) -> None:
    """Engines disagree on a reference to a group that has not ended, and on which groups end a flag set inside them."""
    numbers = map(str, itertools.count(1))
    opened: list[tuple[str, list[str]]] = []
    ended: set[str] = set()
    for kind, text, *_ in symbols:
        if kind == "open":
            captures = re.fullmatch(r"\((?:\?P?<(\w+)>)?", text)
            opened.append((text, [next(numbers), captures[1] or ""] if captures else []))
        elif kind == "close":
            ended.update(opened.pop()[1])
        elif kind == "reference" and referenced(text) not in ended:
            raise PatternError(f"{text} before the end of its group, which regex engines read differently")
        elif kind == "flags" and opened and not opened[-1][0].endswith(":"):
            raise PatternError(f"{text} inside a group, which regex engines read differently; write {text[:-1]}:...)")


def referenced(text: str) -> str:
    r"""The group's number in \1, or its name in \k<name>."""
    return text[1:].removeprefix("k").strip("<>")


def _scan(pattern: str) -> Iterator[Symbol]:
    groups = [frozenset[str]()]
    sets = position = 0
    kind = ""
    while position < len(pattern):
        if not sets and "x" in groups[-1] and (filler := _FILLER.match(pattern, position)) and filler[0]:
            position = filler.end()
            continue
        found = (_IN_SET if sets else _OUTSIDE).match(pattern, position)
        assert found and found.lastgroup  # the last two alternatives take any character
        kind = "character" if kind == "open_set" and found[0] == "]" else found.lastgroup
        position = found.end()
        if kind == "open":
            groups.append(_with_flags(groups[-1], found[0]) if found[0].endswith(":") else groups[-1])
        elif kind == "flags":
            groups[-1] = _with_flags(groups[-1], found[0])
        elif kind == "close":
            groups.pop()
        if not groups:
            raise PatternError("a ) that closes nothing")
        if len(groups) + sets > MAX_NESTING:
            raise PatternError(f"more than the limit of {MAX_NESTING} levels of nesting")
        if kind != "comment":
            yield Symbol(kind, found[0], groups[-1], sets > 0)
        sets += (kind == "open_set") - (kind == "close_set")
    if sets or len(groups) > 1:
        raise PatternError(f"a {'[' if sets else '('} that is never closed")


def _with_flags(flags: frozenset[str], text: str) -> frozenset[str]:
    on, _, off = text[2:-1].partition("-")
    return flags.union(on).difference(off)


def _check(symbol: Symbol, previous: str) -> None:
    kind, text = symbol.kind, symbol.text
    if kind in ("ambiguous", "unsupported"):
        raise PatternError(f"{text}, which regex engines read differently or not at all")
    if kind == "flags" and previous not in ("open", "bar", "flags"):
        raise PatternError(f"{text} within a branch, which regex engines read differently; write {text[:-1]}:...)")
    if kind in ("repeat", "count") and previous in ("open", "bar", "flags", "anchor"):
        raise PatternError(f"a {text} with nothing to repeat")
    if kind == "count":
        digits = re.findall("[0-9]+", text)
        counts = [int(count[:20]) for count in digits]
        if counts != sorted(counts) or counts[-1] > MAX_COUNT:
            raise PatternError(f"{text}, whose counts must rise and be at most {MAX_COUNT:,}")
    if kind in ("character", "code") and (code_point(symbol) > 0x10FFFF or 0xD800 <= code_point(symbol) < 0xE000):
        raise PatternError(f"{text!a}, which is not a character")


def code_point(symbol: Symbol) -> int:
    """Of a symbol that stands for one character."""
    if symbol.kind == "code":
        return int(symbol.text[2:].strip("{}"), 16)
    return ord(_ESCAPES.get(symbol.text[1], symbol.text[1]) if len(symbol.text) == 2 else symbol.text)


def property_name(symbol: Symbol) -> tuple[str, bool]:
    r"""The bare name in a symbol such as \pL, \P{sc=Han} or \p{^Lu}, and whether it is negated."""
    name = symbol.text[2:].strip("{}")
    negated = (symbol.text[1] == "P") != name.startswith("^")
    return re.sub(r"(?i)^\^?(?:(?:sc|script|gc|general_?category)[=:]|is)?", "", name), negated


def boundary(word: str, anchor: str) -> str:
    r"""\b or \B, spelled out for a set of `word` characters."""
    after, before = ("!", "=") if anchor == r"\b" else ("=", "!")
    return f"(?:(?<={word})(?{after}{word})|(?<!{word})(?{before}{word}))"


def to_saved_dialect(pattern: str) -> str:
    r"""Respell a pattern as tiktoken and Python read it, so that it means the same in a `tokenizer.json`.

    written    saved              because, saved as it is,
    ^  $       \A  \z             it would match at each line
    x{1,3}+    (?>x{1,3})         it would repeat, and not be possessive
    \w         [\w and joiners]   it would lack U+200C and U+200D, and have "²" and "½"
    (?s).      [\s\S]             the flag would be an error, and (?m) would take its place
    """
    symbols = read(pattern)
    parts: list[str] = []
    open_parts: list[int] = []
    atom = 0  # where in `parts` the thing begins that a repeat would apply to
    for index, symbol in enumerate(symbols):
        previous = symbols[index - 1] if index else symbol._replace(kind="open")
        following = symbols[index + 1].kind if index + 1 < len(symbols) else "bar"
        if symbol.kind in ("repeat", "count") and previous.kind in ("repeat", "count"):
            if previous.kind != "count" or symbol.text != "+":
                raise PatternError(f"a repeat of a repeat, {previous.text}{symbol.text}; put the first in (?:...)")
            if following != "bar" or open_parts:  # With nothing after it, a repeat never gives back.
                parts[atom:] = ["(?>", *parts[atom:], ")"]
            continue
        if symbol.kind in ("open", "open_set"):
            open_parts.append(len(parts))
        elif symbol.kind in ("close", "close_set"):
            atom = open_parts.pop()
        elif symbol.kind not in ("repeat", "count"):
            atom = len(parts)
        is_stray_dash = symbol.kind == "dash" and previous.kind in ("shorthand", "property", "close_set")
        parts.append(r"\-" if is_stray_dash else _respell(symbol))
    return "".join(parts)


def _respell(symbol: Symbol) -> str:
    text = symbol.text
    match symbol.kind:
        case "anchor" if text in (r"\b", r"\B"):
            return boundary(_SHORTHANDS[r"\w"], text)
        case "anchor":
            return (_LINE_ANCHORS if "m" in symbol.flags else _TEXT_ANCHORS).get(text, text)
        case "dot" if text == "." and "s" in symbol.flags:
            return r"[\s\S]"
        case "shorthand" if text in (r"\h", r"\H"):
            raise PatternError(f"{text}, which regex engines read differently")
        case "shorthand":
            return _SHORTHANDS.get(text, text)
        case "property":
            name, negated = property_name(symbol)
            spelled = rf"\{'P' if negated else 'p'}{{{name}}}"
            return f"[{spelled}]" if "i" in symbol.flags and not symbol.in_set else spelled
        case "code":
            return rf"\x{{{code_point(symbol):X}}}"
        case "count" if "," not in text:
            return text.removesuffix("?")
        case "flags" | "open" if text.endswith((":", ")")):
            on, _, off = text[2:-1].partition("-")
            case = "-i" if "i" in off else "i" if "i" in on else ""
            return f"(?{case}{text[-1]}".replace("(?)", "")
        case "open":
            return text.replace("(?P<", "(?<")
    return text
