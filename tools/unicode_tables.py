"""Write textembed/data/unicode_*.json from pinned releases: `python tools/unicode_tables.py`.

tokenizers takes its Unicode data from several crates, each of another version. Its IDs are the reference, so each
property is pinned to the version that it has there. Where no release of the character database on PyPI has a
property, tokenizers itself is asked about every code point.
"""

import json
import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent.parent / "textembed" / "data"
CREDIT = "Derived from the Unicode Character Database, (c) Unicode, Inc., under https://www.unicode.org/license.txt"
EVERYTHING = "".join(map(chr, range(0x110000)))
SCALARS = EVERYTHING[:0xD800] + EVERYTHING[0xE000:]
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)

Properties = dict[str, Any]


def ranges(characters: Iterable[str]) -> list[int]:
    """The start and the end of each range of consecutive code points, in one flat list."""
    codes = set(map(ord, characters))
    return sorted(codes ^ {code + 1 for code in codes})


def unicode_16() -> tuple[Properties, Properties]:
    import unicodedata2

    runs = [(name, len(list(run))) for name, run in groupby(map(unicodedata2.category, EVERYTHING))]
    return {"category_names": " ".join(name for name, _ in runs), "category_lengths": [n for _, n in runs]}, {}


def unicode_17_forms() -> tuple[Properties, Properties]:
    from unicodedata2 import combining, decomposition, normalize

    listed = [c for c in SCALARS if decomposition(c) and ord(c) not in HANGUL_SYLLABLES]
    composed = [c for c in listed if normalize("NFD", c) != c == normalize("NFC", c)]
    return {}, {
        "combining_class": {c: combining(c) for c in SCALARS if combining(c)},
        "canonical": {c: normalize("NFD", c) for c in listed if normalize("NFD", c) != c},
        "compatible": {c: normalize("NFKD", c) for c in listed if normalize("NFKD", c) != normalize("NFD", c)},
        "composed_of": {c: "".join(chr(int(part, 16)) for part in decomposition(c).split()) for c in composed},
    }


def unicode_17_graphemes() -> tuple[Properties, Properties]:
    import regex

    breaks = ["Control", "Extend", "Prepend", "SpacingMark", "Regional_Indicator", "L", "V", "T", "LV", "LVT"]
    names = [f"GCB={name}" for name in breaks] + ["InCB=Consonant", "InCB=Linker", "InCB=Extend"]
    return {name: ranges(regex.findall(rf"\p{{{name}}}", SCALARS)) for name in [*names, "Extended_Pictographic"]}, {}


def reference() -> tuple[Properties, Properties]:
    from tokenizers import Tokenizer

    def encoder(**parts: Any) -> Callable[[str], list[int]]:
        tokenizer = Tokenizer.from_str(json.dumps({"version": "1.0", "added_tokens": [], **parts})).compile()
        return lambda text: tokenizer.encode(text).ids

    def changes(kind: str, **settings: bool) -> dict[str, str]:
        vocab = {f"<0x{byte:02X}>": byte for byte in range(256)}
        model = {"type": "BPE", "vocab": vocab, "merges": [], "byte_fallback": True}
        encode = encoder(normalizer={"type": kind, **settings}, model=model)
        return {c: result for c in SCALARS if (result := bytes(encode(c)).decode()) != c}

    def removed(kind: str, **settings: bool) -> list[int]:
        return ranges(c for c, result in changes(kind, **settings).items() if not result)

    def between_letters(pieces: int, kind: str, **settings: object) -> list[int]:
        model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
        encode = encoder(pre_tokenizer={"type": kind, **settings}, model=model)
        return ranges(c for c in SCALARS if len(encode(f"a{c}a")) == pieces)

    bert = dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False)
    return {
        "white_space": between_letters(2, "WhitespaceSplit"),
        "word": between_letters(1, "Whitespace"),
        "punctuation": between_letters(3, "Punctuation", behavior="Isolated"),
        "numeric": between_letters(3, "Digits", individual_digits=True),
        "accent": removed("StripAccents"),
        "bert_accent": removed("BertNormalizer", **bert | {"strip_accents": True}),
        "bert_control": removed("BertNormalizer", **bert | {"clean_text": True}),
    }, {"lowercase": changes("Lowercase")}


SOURCES = {
    "unicodedata2==16.0.0": unicode_16,
    "unicodedata2==17.0.1": unicode_17_forms,
    "regex==2025.11.3": unicode_17_graphemes,
    "tokenizers==1.0.1": reference,
}


def ask(requirement: str, question: Callable[[], tuple[Properties, Properties]]) -> tuple[Properties, Properties]:
    """Run `question` in a process of its own, which imports the release that `requirement` names."""
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
        subprocess.run([*pip, requirement], check=True)
        sys.path.insert(0, folder)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            sys.path.remove(folder)
            return pool.apply(question)


def write(name: str, properties: Properties) -> None:
    """One property to a line."""
    entries = {"credit": CREDIT, **properties}.items()
    lines = [f'"{key}":{json.dumps(value, ensure_ascii=False, separators=(",", ":"))}' for key, value in entries]
    (DATA / f"unicode_{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    answers = [ask(requirement, question) for requirement, question in SOURCES.items()]
    write("classes", {key: value for classes, _ in answers for key, value in classes.items()})
    write("mappings", {key: value for _, mappings in answers for key, value in mappings.items()})
