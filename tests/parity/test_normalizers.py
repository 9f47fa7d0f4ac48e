"""Every code point, alone and beside those that show its properties, against tokenizers 1.0."""

import json
import subprocess

import pytest

from support.normalizers import CHAINS, as_json, awkward_texts, normalizing
from textembed.engine.unicode import properties as unicode

# Release 1.0 cannot show normalized text, but a model of single bytes spells it out.
REFERENCE = """
import json, sys, tokenizers
normalizer, texts = json.load(sys.stdin)
model = {"type": "BPE", "vocab": {f"<0x{byte:02X}>": byte for byte in range(256)}, "merges": [], "byte_fallback": True}
file = {"version": "1.0", "added_tokens": [], "normalizer": normalizer, "model": model}
tokenizer = tokenizers.Tokenizer.from_str(json.dumps(file)).compile()
json.dump([bytes(tokenizer.encode(text).ids).decode() for text in texts], sys.stdout)
"""
CODES = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE1000), 0xF0000, 0x10FFFD, 0x10FFFF]


def every_character(context="{}"):
    texts = [context.format(chr(code)) for code in CODES]
    return ["".join(texts[start : start + 16]) for start in range(0, len(texts), 16)]


@pytest.fixture
def compare(peers_python):
    def check(name, texts):
        normalizer = {"type": "Sequence", "normalizers": [as_json(step) for step in CHAINS[name]]}
        answer = subprocess.check_output(
            [peers_python, "-c", REFERENCE], input=json.dumps([normalizer, texts]).encode()
        )
        ours = normalizing(*CHAINS[name])
        for text, expected in zip(texts, json.loads(answer), strict=True):
            assert ours(text) == expected, ascii(text)

    return check


@pytest.mark.parametrize("name", CHAINS)
def test_characters_and_awkward_texts(compare, name):
    compare(name, [*every_character(), *awkward_texts(3000, seed=5)])


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC"])
def test_combining_classes_and_compositions(compare, form):
    # Since Unicode 16, some composed characters compose again with what precedes them.
    recent = sorted({*"".join(c + pair for c, pair in unicode.mapping("composed_of").items() if c > "\U00011380")})
    stacks = awkward_texts(20_000, [*recent, "\u0301"])
    compare(form, [*every_character("a\u0345{}\u0334\u0301"), *unicode.mapping("canonical").values(), *stacks])


@pytest.mark.parametrize(
    "context",
    ["\u0600{}", "\u0308{}", "{}\u1100\u0308", "{}\u1161\u0308", "{}©\u0308", "{}\u200d©\u0308"]
    + [f"{left}\u0915\u0308" for left in ("\u0915\u094d{}", "\u0915{}", "{}\u094d")],
    ids=ascii,
)
def test_grapheme_boundaries(compare, context):
    compare("precompiled odd", every_character(context + "\n"))
