"""What kind of vocabulary this is, and what its tokens are like."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import regex

from textembed.inspection.tokens import Token, list_tokens, token_texts
from textembed.tokenizer import Tokenizer

# Scripts in everyday use. The letters of any other are counted together.
SCRIPTS = """Latin Han Cyrillic Arabic Hangul Hiragana Katakana Devanagari Greek Hebrew Thai Bengali Tamil Telugu
Kannada Malayalam Gujarati Gurmukhi Oriya Sinhala Myanmar Khmer Lao Tibetan Georgian Armenian Ethiopic Mongolian
Thaana"""
SYMBOLS = "Punctuation, symbols"
_OTHER_CLASSES = {
    "Other letters": r"[\p{L}\p{M}]",
    "Numbers": r"\p{N}",
    "Parts of characters": r"\p{Cs}",
    "Whitespace, controls": r"[\s\p{Cc}]",
}
_LETTER = regex.compile(r"[\p{L}\p{M}]")


class Summary(NamedTuple):
    """`size` is V, the highest ID + 1; `tokens` is lower where IDs have gaps.

    `stages` describes the pipeline in order. `by_length` counts tokens by their text's characters (a stray byte
    is one), and `by_script` by their first letter's script, the commonest first. Neither counts special tokens.
    """

    name: str
    kind: str
    size: int
    tokens: int
    special: list[Token]
    stages: list[tuple[str, str]]
    by_length: dict[int, int]
    by_script: dict[str, int]

    def parameters(self, dim: int) -> int:
        """The size of a `(V, dim)` table."""
        return self.size * dim


def summarize_vocabulary(tokenizer: Tokenizer) -> Summary:
    texts = token_texts(tokenizer)
    tokens = len(texts)
    for id in tokenizer.special_ids:
        del texts[id]
    ordinary = [text.decode("utf-8", "surrogateescape") for text in texts.values()]
    return Summary(
        tokenizer.name,
        tokenizer._tables.model.kind,
        tokenizer.size,
        tokens,
        list_tokens(tokenizer, sorted(tokenizer.special_ids)),
        [(stage, description) for stage, description in tokenizer._tables.stages],
        dict(sorted(Counter(map(len, ordinary)).items())),
        _count_scripts(ordinary),
    )


def _count_scripts(texts: Collection[str]) -> dict[str, int]:
    # A token is judged by one character, so the regular expression sees thousands of them, not every token.
    telling = Counter([first if (first := text.lstrip()[:1]).isalpha() else _telling_character(text) for text in texts])
    classes = {script: rf"\p{{Script={script}}}" for script in SCRIPTS.split()} | _OTHER_CLASSES
    names = list(classes)
    classify = regex.compile("|".join(f"({members})" for members in classes.values())).match
    counts: Counter[str] = Counter()
    for character, count in telling.items():
        match = classify(character)
        counts[names[match.lastindex - 1] if match and match.lastindex else SYMBOLS] += count
    return dict(counts.most_common())


def _telling_character(text: str) -> str:
    """The first letter or mark, or failing that the first character that is not whitespace."""
    letter = _LETTER.search(text)
    return letter[0] if letter else text.lstrip()[:1] or " "
