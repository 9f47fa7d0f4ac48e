"""Make any text, and any bytes, safe to print and plain to see.

b" caf\\xc3" -> ␣caf\\xc3        "a\\tb\\x1b[0m" -> a\\tb\\x1b[0m        "\\u202e" -> \\u202e
"""

from collections.abc import Iterator

SPACE = "␣"
_NAMED = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
# Python reads a byte that is not UTF-8 as this plus the byte.
_ESCAPED_BYTES = 0xDC00
# Terminals disagree about the width of variation selectors and skin tones, and Hangul fillers look like nothing.
_UNCERTAIN = frozenset("\ufe0e\ufe0f\U0001f3fb\U0001f3fc\U0001f3fd\U0001f3fe\U0001f3ff\u115f\u1160\u3164\uffa0")


def visible(text: str | bytes, *, spaces: bool = False, lines: bool = False) -> str:
    """`text` with escapes for all that a terminal would hide or obey.

    `spaces` marks spaces too, as a token needs; `lines` keeps line breaks and tabs, as running text needs.
    """
    if isinstance(text, str) and text.isascii() and text.isprintable() and not spaces:
        return text
    return "".join(run for run, _ in visible_runs(text, spaces=spaces, lines=lines))


def visible_runs(text: str | bytes, *, spaces: bool = False, lines: bool = False) -> Iterator[tuple[str, bool]]:
    """The parts of `visible(text)`, each with whether it stands for something else."""
    if isinstance(text, bytes):
        text = text.decode("utf-8", "surrogateescape")
    if text.isascii() and text.isprintable() and not spaces:
        yield text, False
        return
    start = 0
    for place, character in enumerate(text):
        if character == " " and spaces:
            mark = SPACE
        elif (character.isprintable() and character not in _UNCERTAIN) or (lines and character in "\n\t"):
            continue
        else:
            mark = _escape(character)
        yield text[start:place], False
        yield mark, True
        start = place + 1
    yield text[start:], False


def _escape(character: str) -> str:
    code = ord(character)
    if character in _NAMED:
        return _NAMED[character]
    if code < 0x80 or 0x80 <= code - _ESCAPED_BYTES <= 0xFF:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
