"""Our pre-tokenizer and that of tokenizers, side by side."""

import json
import random
from collections import Counter

from hypothesis import strategies

from support.normalizers import with_true_origins
from textembed import Corpus
from textembed.engine.normalizers.compiling import compile_normalizers
from textembed.engine.pretokenizers.compiling import compile_pretokenizer
from textembed.errors import InputError
from textembed.spec import Spec, WordLevel
from textembed.training.counting.pieces import PieceCounter

# The flags of a place.
STARTS, ENDS = 3, 4
# Something of each class and width that a scanner tells apart, and all parts of the contractions.
FRAGMENTS = [
    *"  \n\n\r\t\x0b\x1c\x85\xa0\u3000\u2028''/.!$_-\0\u200d\xad\u0378",
    *"aAsStTdDmlLvVrReEſKéÉǅʰ中あー・\u0301\u093e𐐀𐐨🍵€。▁Ⓐ’🇩🇪🏽",
    *"019²Ⅷ٣𝟙",
    *["'s", "'ll", "'RE", "'ve", "1234", "\r\n", "   ", "\u200d🍵"],
]
awkward_text = strategies.lists(strategies.sampled_from(FRAGMENTS), max_size=24).map("".join)


def random_texts(count, longest, alphabet=FRAGMENTS):
    chance = random.Random(count)
    # Each text draws on a few characters, so that runs and repeats are common.
    return [
        "".join(chance.choices(chance.sample(alphabet, chance.randint(2, 12)), k=chance.randint(1, longest)))
        for _ in range(count)
    ]


def compiled(*pre_tokenizers, **parts):
    spec = Spec(WordLevel({}), pre_tokenizers=pre_tokenizers, **parts)
    return compile_pretokenizer(spec, compile_normalizers(spec.normalizers))


def splitter(*pre_tokenizers, allow_special=True, **parts):
    """A function from text to its pieces, with IDs for added tokens."""
    kernel = compiled(*pre_tokenizers, **parts).make(allow_special=allow_special)

    def split(text, *place):
        pieces = kernel.split_bytes(text.encode(), *place)
        return [piece if isinstance(piece, int) else piece.decode() for piece in pieces]

    return split


def assert_cuts_are_safe(*pre_tokenizers, texts):
    """Stretches, and blocks that end at nearly every cut, give the pieces of the whole. Returns whether it has cuts."""
    counter = PieceCounter(Spec(WordLevel({}), pre_tokenizers=pre_tokenizers))
    whole = counter.tables.pretokenizer.make(allow_special=False)
    expected = Counter(piece for text in texts for piece in whole.split_bytes(text.encode()))
    assert dict(counter.count(Corpus.from_texts(texts), threads=1).items()) == expected, pre_tokenizers
    for data in (text.encode() for text in texts if len(text) < 40):
        # The cutter leaves the last three bytes of a window unread.
        for at in {counter.cut(memoryview(data + b"   ")[: size + 3]) for size in range(len(data) + 1)} - {0}:
            halves = whole.split_bytes(data[:at], STARTS) + whole.split_bytes(data[at:], ENDS)
            assert halves == whole.split_bytes(data), (pre_tokenizers, data, at)
    return any(counter.tables.cuts)


def drops_text(tokenizer, text, allow_special):
    try:
        tokenizer.encode(text, allow_special=allow_special)
    except InputError:
        return True
    return False


def assert_same_offsets(tokenizer, reference, texts, *, allow_special=True, template=True):
    """`reference` is a Tokenizer of tokenizers 0.23. Returns how many texts have other IDs there, and are left out."""
    description = json.loads(reference.to_str())
    if "Precompiled" in str(description["normalizer"]):
        description["normalizer"] = with_true_origins(description["normalizer"])
        reference = type(reference).from_str(json.dumps(description))
    reference.encode_special_tokens = not allow_special
    options = {"allow_special": allow_special, "template": template, "unknown": "skip"}
    left_out = 0
    for text in texts:
        ids, offsets = tokenizer.encode_with_offsets(text, **options)
        assert ids == tokenizer.encode(text, **options), ascii(text)
        expected = reference.encode(text, add_special_tokens=template)
        if ids != expected.ids:
            left_out += 1
        elif drops_text(tokenizer, text, allow_special):
            # tokenizers misplaces the rest of that piece.
            assert all(start >= early for (start, _), (early, _) in zip(offsets, expected.offsets, strict=True))
        else:
            assert offsets == expected.offsets, ascii(text)
    return left_out
