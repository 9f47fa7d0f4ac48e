"""The decoder's tables, and the decoders of `tokenizer.json` as steps from a list of tokens to a list of texts.

The steps make the texts that the kernel copies from, and run as they are for a chain that no table can hold.
"""

from collections.abc import Iterable
from itertools import chain, groupby
from typing import Literal

from textembed.engine.cache import Array, Record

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


class Step(Record):
    def run(self, tokens: list[str]) -> list[str]:
        """There is at least one token."""
        raise NotImplementedError


class DecoderTables(Record):
    """`slots` and `pool` hold what each token gives in the middle of a document."""

    slots: Array
    pool: Array
    steps: list[Step]
    # The first steps, which edit each token alone, and the one after them, if it turns tokens into bytes.
    edits: list[Step]
    to_bytes: "ByteLevel | ByteFallback | None"
    # The last step, if all it does is to strip the start of the text.
    strip: "Strip | None"
    # The added tokens that stand for another text than their own.
    respelled: dict[int, str]
    first_differs: bool
    sentencepiece_strip: Literal["none", "first", "all"] | None
    stepwise: bool
    rewrites_earlier_text: bool


def run_steps(steps: Iterable[Step], tokens: list[str]) -> list[str]:
    for step in steps:
        tokens = step.run(tokens) if tokens else tokens
    return tokens


def fallback_byte(token: str) -> int | None:
    """The byte that a token such as "<0x0A>" stands for."""
    if len(token) == 6 and token.startswith("<0x") and token[5] == ">" and _HEX_DIGITS.issuperset(token[3:5]):
        return int(token[3:5], 16)
    return None


def _replace_each(tokens: list[str], *pairs: tuple[str, str]) -> list[str]:
    text = _SEPARATOR.join(tokens)
    for old, new in pairs:
        text = text.replace(old, new)
    return text.split(_SEPARATOR) if tokens else []


class Replace(Step):
    old: str
    new: str

    def run(self, tokens: list[str]) -> list[str]:
        return _replace_each(tokens, (self.old, self.new))


class ReplaceMatches(Step):
    pattern: str
    new: str

    def run(self, tokens: list[str]) -> list[str]:
        from textembed.engine.patterns.plans import span_finder

        find_spans = span_finder(self.pattern)

        def replaced(token: bytes) -> str:
            edges = [0, *chain.from_iterable(find_spans(token)), len(token)]
            return self.new.join(token[start:end].decode() for start, end in zip(edges[::2], edges[1::2], strict=True))

        return [replaced(token.encode()) if token else token for token in tokens]


class Spaces(Step):
    def run(self, tokens: list[str]) -> list[str]:
        return tokens[:1] + [" " + token for token in tokens[1:]]


class Metaspace(Step):
    replacement: str
    was_prepended: bool

    def run(self, tokens: list[str]) -> list[str]:
        texts = _replace_each(tokens, (self.replacement, " "))
        if self.was_prepended:
            texts[0] = tokens[0].replace(self.replacement, "")
        return texts


class WordPiece(Step):
    prefix: str
    cleanup: bool

    def run(self, tokens: list[str]) -> list[str]:
        text = (_SEPARATOR + " ").join(tokens).replace(f"{_SEPARATOR} {self.prefix}", _SEPARATOR)
        return _replace_each([text], *_CLEANUP if self.cleanup else ())


class Suffix(Step):
    suffix: str

    def run(self, tokens: list[str]) -> list[str]:
        return [*_replace_each(tokens[:-1], (self.suffix, " ")), tokens[-1].replace(self.suffix, "")]


class Strip(Step):
    character: str
    start: int
    stop: int

    def run(self, tokens: list[str]) -> list[str]:
        character, start, stop = self.character, self.start, self.stop
        tokens = [token[:start].lstrip(character) + token[start:] for token in tokens]
        return [token[:-stop] + token[-stop:].rstrip(character) for token in tokens] if stop else tokens


class ByteFallback(Step):
    def run(self, tokens: list[str]) -> list[str]:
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


class ByteLevel(Step):
    def run(self, tokens: list[str]) -> list[str]:
        from textembed.engine.unicode import standins

        return [b"".join(map(standins.decoded, tokens)).decode(errors="replace")]


class Fuse(Step):
    def run(self, tokens: list[str]) -> list[str]:
        return ["".join(tokens)]
