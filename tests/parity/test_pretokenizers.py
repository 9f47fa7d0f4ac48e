"""The pieces of all kinds of characters, and of awkward texts, against tokenizers 1.0."""

import json
import random
import subprocess

import pytest

from support.pieces import FRAGMENTS, splitter
from textembed.engine.patterns import published as patterns
from textembed.spec import Digits, Metaspace, Pattern, Punctuation, Spec, Split, WordLevel, WordSplit
from textembed.vocab.tokenizer_json import to_json

# Release 1.0 cannot show pieces, but a model whose tokens are our pieces shows whether it finds the same.
REFERENCE = """
import json, sys, tokenizers
file, texts = json.load(sys.stdin)
tokenizer = tokenizers.Tokenizer.from_str(file).compile()
json.dump([list(tokenizer.encode(text).ids) for text in texts], sys.stdout)
"""
UNKNOWN = "not a piece"
# Every character of Unicode 16 and the gaps among them, but only a sample of the large uniform blocks.
DENSE = [(0, 0x3400), (0x4DB0, 0x4E10), (0x9F90, 0xAC10), (0xD790, 0xD800), (0xF8F0, 0x14700), (0x16100, 0x17010)]
DENSE += [(0x187F0, 0x19200), (0x1AFF0, 0x20010), (0xE0000, 0xE0200)]
SAMPLED = [(0x3400, 0xD800, 97), (0xE000, 0x34000, 97), (0x34000, 0x110000, 9973)]
CHARACTERS = [chr(code) for span in DENSE + SAMPLED for code in range(*span)]


def split(pattern, behavior="Isolated"):
    return Split(Pattern(pattern, is_regex=True), behavior)


SCANNED = {
    **{name: [split(pattern)] for name, pattern in patterns.NAMED.items()},
    **{name: [WordSplit(name)] for name in ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")},
    "deepseek": [split(pattern) for pattern in patterns.DEEPSEEK],
    "words": [WordSplit("WhitespaceSplit"), split(patterns.WORD)],
    "digits": [Digits()],
    "punctuation": [Punctuation()],
    "t5": [WordSplit("WhitespaceSplit"), Metaspace()],
}
CLASSES = [
    *[r"\w", r"[\w]", r"\d", r"\s", r"(?i)\p{Lu}", r"(?i)[a-zßǆ]"],
    *[rf"\p{{{name}}}" for name in ("Han", "Latin", "Arabic", "Hiragana", "Common", "Inherited", "Cn", "Letter", "Mn")],
    *[rf"\p{{{name}}}" for name in ("Alphabetic", "Alnum", "ASCII", "Emoji", "Ideographic", "White_Space")],
]


@pytest.fixture
def compare(peers_python):
    def check(steps, texts):
        pieces = list(map(splitter(*steps), texts))
        tokens = [UNKNOWN, *{piece for row in pieces for piece in row}]
        spec = Spec(WordLevel({token: id for id, token in enumerate(tokens)}, UNKNOWN), pre_tokenizers=tuple(steps))
        question = json.dumps([to_json(spec), texts]).encode()
        answer = json.loads(subprocess.check_output([peers_python, "-c", REFERENCE], input=question))
        differing = [
            text for text, row, ids in zip(texts, pieces, answer, strict=True) if row != [tokens[id] for id in ids]
        ]
        assert not differing, ascii(differing[:5])

    return check


def every_character(context):
    return ["".join(map(context.format, CHARACTERS[at : at + 32])) for at in range(0, len(CHARACTERS), 32)]


@pytest.mark.parametrize("name", SCANNED)
def test_compiled_scanners(compare, name):
    generator = random.Random(6)
    awkward = ["".join(generator.choices(FRAGMENTS, k=10)) for _ in range(20_000)]
    compare(SCANNED[name], [*every_character("a{0}A!{0}1\n"), *awkward])


@pytest.mark.parametrize("pattern", CLASSES)
def test_classes_in_other_patterns(compare, pattern):
    compare([split(pattern, "Removed")], every_character("{}"))


@pytest.mark.parametrize("behavior", ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"])
def test_behaviors_with_empty_matches_and_anchors(compare, behavior):
    generator = random.Random(7)
    texts = ["".join(generator.choices("ab1 \né", k=8)) for _ in range(2000)]
    for pattern in (r"a*", r"|a", r"\b", r"^\s*|.$", r"(?=\d)|b"):
        compare([split(pattern, behavior)], texts)
