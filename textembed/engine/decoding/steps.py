"""The decoders of `tokenizer.json`, as functions from a list of tokens to a list of texts.

They make the tables that the kernel copies from, and run as they are for a chain that no table can hold.
A step is a list that JSON can hold: its name, then its settings.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, groupby
from typing import Any

from textembed.engine.unicode import standins

Step = Sequence[Any]

# No token holds a lone surrogate, so it can separate them while all are edited as one string.
_SEPARATOR = "\udcff"
_HEX_DIGITS = frozenset("0123456789abcdefABCDEF")
_CLEANUP = (
    *((f" {mark}", mark) for mark in ".?!,"),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((f" {ending}", ending) for ending in ("'s", "'ve", "'re")),
)


def run_steps(steps: Iterable[Step], tokens: list[str]) -> list[str]:
    for name, *settings in steps:
        tokens = _STEPS[name](tokens, *settings) if tokens else tokens
    return tokens


def fallback_byte(token: str) -> int | None:
    """The byte that a token such as "<0x0A>" stands for."""
    if len(token) == 6 and token.startswith("<0x") and token[5] == ">" and _HEX_DIGITS.issuperset(token[3:5]):
        return int(token[3:5], 16)
    return None


def byte_level_bytes(token: str) -> bytes:
    try:
        return standins.to_bytes(token)
    except UnicodeEncodeError:
        return token.encode()


def _replace_each(tokens: list[str], *pairs: tuple[str, str]) -> list[str]:
    text = _SEPARATOR.join(tokens)
    for old, new in pairs:
        text = text.replace(old, new)
    return text.split(_SEPARATOR) if tokens else []


def _replace(tokens: list[str], old: str, new: str) -> list[str]:
    return _replace_each(tokens, (old, new))


def _replace_matches(tokens: list[str], pattern: str, new: str) -> list[str]:
    from textembed.engine.patterns.plans import span_finder

    find_spans = span_finder(pattern)

    def replaced(token: bytes) -> str:
        edges = [0, *chain.from_iterable(find_spans(token)), len(token)]
        return new.join(token[start:end].decode() for start, end in zip(edges[::2], edges[1::2], strict=True))

    return [replaced(token.encode()) if token else token for token in tokens]


def _spaces(tokens: list[str]) -> list[str]:
    return tokens[:1] + [" " + token for token in tokens[1:]]


def _metaspace(tokens: list[str], replacement: str, was_prepended: bool) -> list[str]:
    texts = _replace(tokens, replacement, " ")
    if was_prepended:
        texts[0] = tokens[0].replace(replacement, "")
    return texts


def _wordpiece(tokens: list[str], prefix: str, cleanup: bool) -> list[str]:
    text = (_SEPARATOR + " ").join(tokens).replace(f"{_SEPARATOR} {prefix}", _SEPARATOR)
    return _replace_each([text], *_CLEANUP if cleanup else ())


def _suffix(tokens: list[str], suffix: str) -> list[str]:
    return [*_replace(tokens[:-1], suffix, " "), tokens[-1].replace(suffix, "")]


def _strip(tokens: list[str], character: str, start: int, stop: int) -> list[str]:
    tokens = [token[:start].lstrip(character) + token[start:] for token in tokens]
    return [token[:-stop] + token[-stop:].rstrip(character) for token in tokens] if stop else tokens


def _byte_fallback(tokens: list[str]) -> list[str]:
    texts: list[str] = []
    for is_text, run in groupby(tokens, lambda token: fallback_byte(token) is None):
        if is_text:
            texts += run
            continue
        data = bytes(fallback_byte(token) or 0 for token in run)
        try:
            texts.append(data.decode())
        except UnicodeDecodeError:
            texts += "\ufffd" * len(data)
    return texts


def _byte_level(tokens: list[str]) -> list[str]:
    return [b"".join(map(byte_level_bytes, tokens)).decode(errors="replace")]


_STEPS: dict[str, Callable[..., list[str]]] = {
    "Spaces": _spaces,
    "Replace": _replace,
    "ReplaceMatches": _replace_matches,
    "Metaspace": _metaspace,
    "WordPiece": _wordpiece,
    "Suffix": _suffix,
    "Strip": _strip,
    "ByteFallback": _byte_fallback,
    "ByteLevel": _byte_level,
    "Fuse": lambda tokens: ["".join(tokens)],
}
