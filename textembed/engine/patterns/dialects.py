r"""Respell a pattern as tiktoken and Python read it, so that it means the same in a `tokenizer.json`.

written    saved              because, saved as it is,
^  $       \A  \z             it would match at each line
x{1,3}+    (?>x{1,3})         it would repeat, and not be possessive
\w         [\w and joiners]   it would lack U+200C and U+200D, and have "²" and "½"
(?s).      [\s\S]             the flag would be an error, and (?m) would take its place
"""

from textembed.engine.patterns.syntax import PatternError, Symbol, boundary, code_point, property_name, read

_WORD = r"\w\x{200C}\x{200D}"
_SHORTHANDS = {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]"}
_TEXT_ANCHORS = {"^": r"\A", "$": r"\z"}
_LINE_ANCHORS = {"^": r"(?<![^\n])", "$": "$"}


def to_saved_dialect(pattern: str) -> str:
    """Raises PatternError."""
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
