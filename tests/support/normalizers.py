"""Our normalizers, those of the references, and text that tells them apart."""

import base64
import random
from functools import cache

import sentencepiece
import tokenizers

from support.vocabularies import model_proto
from textembed import spec
from textembed.engine.normalizers import kinds
from textembed.engine.normalizers.compiling import compile_normalizers
from textembed.engine.normalizers.loading import make_normalizer

# All of Unicode 8, which every version of the references knows.
FRAGMENTS = [
    *"aeoAEIKz=<'`    \t\n\r\x0b\0\x01\x7f\x85\xa0\xad\u2003\u2028\u3000\u200b\ufeff\ufffd▁",
    *"éÉǖố\u212bẛİẞΣǅªﬁ½…´¨ﷺＡｅ㍿ｶﾞか中豈\U0002f800𐐀𝐀\ue000",
    *"\u0301\u0304\u0308\u0316\u0323\u0327\u0338\u0344\u0345\u034f\u05b0\u0651\u0f71\u0f73\u3099\ufe0f\u20e3",
    *"\u1100\u1161\u11a8\u11a7가각ㄱㅏ\u0b95\u0bc6\u0bbe\u0915\u093c\u094d\u0958\u093e\u0e01\u0e33\u0600\u0d4e",
    *"©™🍵🏽\u200d\u200c🇩🇪",
    *["\r\n", "``", "''", "  "],
]


def awkward_texts(count, fragments=FRAGMENTS, seed=0):
    """Each text repeats a few fragments, so that they meet in every order."""
    chance = random.Random(seed)
    for _ in range(count):
        yield "".join(chance.choices(chance.sample(fragments, chance.randint(1, 6)), k=chance.randint(0, 9)))


@cache
def charsmap(rules="nmt_nfkc"):
    """One of SentencePiece's own maps by name, or one that it compiles from pairs."""
    source = {"rule_name": rules} if isinstance(rules, str) else {"norm_map": list(rules)}
    model = sentencepiece.SentencePieceNormalizer(**source).serialized_model_proto()
    return model_proto(model).normalizer_spec.precompiled_charsmap


def compiled(*normalizers):
    return compile_normalizers(normalizers)


def normalizing(*normalizers):
    """A function from text, and optionally its place, to normalized text."""
    kernel = make_normalizer(compiled(*normalizers))
    return lambda text, *place: kernel.normalize(text.encode(), *place).decode()


def as_json(normalizer):
    match normalizer:
        case kinds.CharacterRule(name):
            return {"type": name}
        case kinds.BertNormalizer():
            return {"type": "BertNormalizer", **vars(normalizer)}
        case spec.Replace(spec.Pattern(text, is_regex), content):
            return {"type": "Replace", "pattern": {"Regex" if is_regex else "String": text}, "content": content}
        case kinds.Prepend(text):
            return {"type": "Prepend", "prepend": text}
        case kinds.Strip(left, right):
            return {"type": "Strip", "strip_left": left, "strip_right": right}
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(normalizer.charsmap).decode()}


def with_true_origins(normalizer):
    """A normalizer's JSON, respelled so that tokenizers keeps count of the control characters that a map removes.

    It misplaces what follows them when `Precompiled` removes them, but not when `Replace` does. So they pass through
    the map as another control character.
    """
    if normalizer["type"] == "Sequence":
        return {"type": "Sequence", "normalizers": list(map(with_true_origins, normalizer["normalizers"]))}
    if normalizer["type"] != "Precompiled":
        return normalizer
    mapping = tokenizers.normalizers.Precompiled(base64.b64decode(normalizer["precompiled_charsmap"]))
    controls = [code for code in (*range(0x20), *range(0x7F, 0xA0)) if not mapping.normalize_str(chr(code))]
    kept = "\U000e0fff"
    removed = "|".join([*(f"\\x{{{code:X}}}" for code in controls), kept])
    return {"type": "Sequence", "normalizers": [as_json(regex(removed, kept)), normalizer, as_json(literal(kept, ""))]}


def rules(*names):
    return tuple(map(kinds.CharacterRule, names))


def regex(pattern, content):
    return spec.Replace(spec.Pattern(pattern, is_regex=True), content)


def literal(pattern, content):
    return spec.Replace(spec.Pattern(pattern), content)


# Keys that start with characters of every kind, so that each rule for graphemes shows in the result.
ODD_RULES = (
    *((key, f"<{index}>") for index, key in enumerate("\r\u0600\u0d4e\u1100\u1161가\u0915©™🇩\u200d\u0308")),
    *[("e\u0301", "é"), ("ae", "æ"), ("aeo", " x  y "), ("z", ""), ("\t", " "), ("K", " k")],
)
CHAINS = {
    **{name: rules(name) for name in ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt"]},
    "bert": (kinds.BertNormalizer(),),
    "bert cased": (kinds.BertNormalizer(lowercase=False),),
    "bert with accents": (kinds.BertNormalizer(clean_text=False, strip_accents=False),),
    "bert unpadded": (kinds.BertNormalizer(handle_chinese_chars=False, strip_accents=True, lowercase=False),),
    "strip": (kinds.Strip(),),
    "strip left": (kinds.Strip(right=False), *rules("Lowercase")),
    "llama": (kinds.Prepend("▁"), literal(" ", "▁")),
    "clip": (*rules("NFC"), regex(r"\s+", " "), *rules("Lowercase")),
    "runs": (regex(r"\s{3,}", ""), regex(" +", "__")),
    "regex": (regex(r"[aeo]+(?=z)|\p{Mn}", "#"), regex("z*", "-")),
    "precompiled": (kinds.Precompiled(charsmap()),),
    "precompiled odd": (kinds.Precompiled(charsmap(ODD_RULES)),),
    "t5": (kinds.Precompiled(charsmap()), kinds.Strip(left=False), regex(" {2,}", "▁")),
    "albert": (
        *(literal("``", '"'), literal("''", '"'), *rules("NFKD", "StripAccents", "Lowercase")),
        *(kinds.Precompiled(charsmap()), regex(" {2,}", " ")),
    ),
    "composed twice": (*rules("NFC"), literal("é", ""), *rules("NFKC")),
}
