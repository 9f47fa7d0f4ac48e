"""Compile a spec's pre-tokenizers to a list of stages, each of which either splits pieces or rewrites them."""

from typing import Any

from textembed.engine.normalizers.compiling import compile_normalizer
from textembed.engine.patterns import published as patterns
from textembed.engine.patterns.character_classes import class_table
from textembed.engine.pretokenizers.added_tokens import MAX_LITERAL_BYTES, by_pass, compile_added_tokens
from textembed.engine.tables import Tables
from textembed.errors import VocabularyError
from textembed.spec import (
    Behavior,
    ByteLevel,
    Digits,
    Metaspace,
    Pattern,
    PreTokenizer,
    Punctuation,
    Spec,
    Split,
    WordSplit,
)

Stage = dict[str, Any]

# Each stage calls the next, so their number bounds the depth of the stack. Published files have at most 7.
MAX_PRE_TOKENIZERS = 64


def _scanner(kernel: str, classes: str, **options: int) -> Stage:
    return {"scanner": kernel, "classes": classes, "options": options}


def _runs(classes: str, most: int = 0) -> Stage:
    return _scanner("RunScanner", classes, most=most)


# By the names that `patterns.scanner_for` gives.
_SCANNERS = {
    "gpt2": _scanner("Gpt2Scanner", "letters"),
    "cl100k": _scanner("Cl100kScanner", "letters", digits=3, whole_tail=True),
    "llama3": _scanner("Cl100kScanner", "letters", digits=3),
    "qwen": _scanner("Cl100kScanner", "letters", digits=1),
    "qwen3.5": _scanner("Cl100kScanner", "letters", digits=1, marks=True),
    "o200k": _scanner("O200kScanner", "letters", digits=3, contractions=True),
    "tekken": _scanner("O200kScanner", "letters", digits=1, contractions=False),
    "deepseek": _scanner("DeepSeekScanner", "letters"),
    "word": _scanner("WordScanner", "word_parts"),
    "cjk": _runs("cjk"),
    "digit": _runs("numbers", most=1),
    "three_digits": _runs("numbers", most=3),
    "digits": _runs("numbers"),
    "falcon_digits": _scanner("RunScanner", "ascii_digits", most=3, least_bytes=3),
    "character": _runs("characters"),
    "whitespace": _runs("whitespace"),
}


def compile_pretokenizer(spec: Spec, tables: Tables) -> None:
    """Write all that `make_pretokenizer` and `make_added_tokens` need, the normalizer's tables included."""
    if len(spec.pre_tokenizers) > MAX_PRE_TOKENIZERS:
        raise VocabularyError(
            f"the vocabulary has {len(spec.pre_tokenizers):,} pre-tokenizers; the limit is {MAX_PRE_TOKENIZERS}"
        )
    compile_normalizer(spec, tables)
    compile_added_tokens(spec, tables)
    stages: list[Stage] = []
    sees_standins = False
    for step in spec.pre_tokenizers:
        if sees_standins and isinstance(step, ByteLevel | Metaspace):
            raise VocabularyError(f"textembed lacks a {type(step).__name__} pre-tokenizer after ByteLevel")
        stages += [stage | {"sees_standins": sees_standins} for stage in _stages(step)]
        sees_standins |= isinstance(step, ByteLevel)
    tables.settings["pre_tokenizers"] = stages
    # Half of a word gives half of its piece, where only spaces divide pieces and no token is looked for in them.
    by_spaces = all(
        step == WordSplit("WhitespaceSplit") or (isinstance(step, Metaspace) and step.replacement == "▁")
        for step in spec.pre_tokenizers
    )
    tables.settings["divides_words"] = by_spaces and bool(tables.settings["normalizers"]) and not by_pass(spec)[1]
    tables.settings["offsets"] = {"trims": spec.template.trim_offsets, "keeps_prefix": spec.template.add_prefix_space}
    for stage in stages:
        if "classes" in stage:
            tables.arrays[f"classes_{stage['classes']}"] = class_table(stage["classes"])


def _stages(step: PreTokenizer) -> list[Stage]:
    match step:
        case WordSplit("WhitespaceSplit"):
            return [_split(_SCANNERS["whitespace"], "Removed")]
        case WordSplit(name):
            return [_split(_runs("words" if name == "Whitespace" else "bert"), "Removed", invert=True)]
        case Punctuation(behavior):
            return [_split(_runs("punctuation"), behavior)]
        case Digits(individual_digits):
            return [_split(_runs("numeric", most=int(individual_digits)))]
        case Split(pattern, behavior, invert):
            return [_split(_find(pattern), behavior, invert)]
        case ByteLevel(add_prefix_space, use_regex):
            prefix = [{"space": " ", "scheme": "always"}] if add_prefix_space else []
            return [*prefix, _split(_SCANNERS["gpt2"])] if use_regex else prefix
        case Metaspace(replacement, scheme, split):
            if len(replacement) != 1:
                raise VocabularyError(f"Metaspace's replacement must be one character, not {replacement!r}")
            rewrite = {"space": replacement, "scheme": scheme}
            return [rewrite, _split({"literal": replacement}, "MergedWithNext")] if split else [rewrite]


def _split(scanner: Stage, behavior: Behavior = "Isolated", invert: bool = False) -> Stage:
    return scanner | {"behavior": behavior, "invert": invert}


def _find(pattern: Pattern) -> Stage:
    if not pattern.is_regex:
        if not 0 < len(pattern.text.encode()) <= MAX_LITERAL_BYTES:
            raise VocabularyError(f"a Split pre-tokenizer's string must have from 1 to {MAX_LITERAL_BYTES:,} bytes")
        return {"literal": pattern.text}
    if name := patterns.scanner_for(pattern.text):
        return _SCANNERS[name]
    from textembed.engine.patterns.plans import plan_for

    return {"regex": plan_for(pattern.text)}
