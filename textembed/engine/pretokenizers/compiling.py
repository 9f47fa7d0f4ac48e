"""Compile a spec's added tokens, and its pre-tokenizers to stages that either split pieces or rewrite them."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from textembed import spec as specs
from textembed.engine.normalizers import kinds
from textembed.engine.normalizers.loading import StepTables, make_normalizer
from textembed.engine.patterns import published as patterns
from textembed.engine.patterns._scanners import (  # type: ignore[attr-defined]
    ALONE,
    FLAG_HALF,
    GAP,
    IN_ANY_CASE,
    IN_LOWERCASE,
    JOINER,
    LOWER,
    MARK,
    MODIFIER,
    NEWLINE,
    NO_CONTRACTIONS,
    NOT_WORD,
    NUMBER,
    OTHER,
    PAGE_BITS,
    PAGE_COUNT,
    PICTURE,
    SPACE,
    SPACED,
    SYMBOL,
    UPPER,
    VISIBLE,
    WORD,
)
from textembed.engine.patterns.families import family_of
from textembed.engine.patterns.syntax import shown
from textembed.engine.pretokenizers._added_tokens import LSTRIP, RSTRIP, SINGLE_WORD, SPECIAL  # type: ignore[attr-defined]
from textembed.engine.pretokenizers.loading import (
    AutomatonTables,
    FinderTables,
    PretokenizerTables,
    RewriteStage,
    ScannerTables,
    SplitStage,
)
from textembed.engine.unicode import properties as unicode
from textembed.errors import VocabularyError
from textembed.spec import AddedToken, Spec

if TYPE_CHECKING:
    from textembed.engine.patterns.searching import Plan

# Each stage calls the next, so their number bounds the depth of the stack. Published files have at most 7.
MAX_PRE_TOKENIZERS = 64
# Text that nearly matches is read again from its next byte, so this bounds the work for each byte.
MAX_LITERAL_BYTES = 1024

_LETTERS = {"Lu": UPPER, "Lt": UPPER, "Ll": LOWER, "L": UPPER | LOWER, "M": MARK, "N": NUMBER, "P": SYMBOL, "S": SYMBOL}
_WORD_PARTS = {"L": VISIBLE | SPACED, "N": VISIBLE | SPACED, "M": VISIBLE | SPACED | MODIFIER, "So": VISIBLE | PICTURE}


def _listed(characters: str) -> list[range]:
    """The inside of a pattern's set, such as "a-z_"."""
    return [range(ord(item[0]), ord(item[-1]) + 1) for item in re.findall(r"(?s).-.|.", characters)]


def _by_category(classes: dict[str, int], default: int) -> bytes:
    translation = bytes(classes.get(name, classes.get(name[0], default)) for name in unicode.CATEGORIES)
    return unicode.categories().translate(translation.ljust(256))


def _paint(background: bytes | int, *layers: tuple[str | Iterable[range], int]) -> bytes:
    """Each layer gives a class to the code points of a Unicode property, or to a list of them."""
    classes = bytearray(bytes([background]) * unicode.CODE_POINTS if isinstance(background, int) else background)
    for where, kind in layers:
        for span in unicode.ranges(where) if isinstance(where, str) else where:
            classes[span.start : span.stop] = bytes([kind]) * len(span)
    return bytes(classes)


_CLASSES: dict[str, Callable[[], bytes]] = {
    "letters": lambda: _paint(_by_category(_LETTERS, OTHER), ("white_space", SPACE), (_listed("\r\n"), NEWLINE)),
    "words": lambda: _paint(NOT_WORD, ("word", WORD), ("white_space", GAP)),
    "bert": lambda: _paint(WORD, ("punctuation", ALONE), ("white_space", GAP)),
    "whitespace": lambda: _paint(GAP, ("white_space", NOT_WORD)),
    "punctuation": lambda: _paint(GAP, ("punctuation", ALONE)),
    "numeric": lambda: _paint(GAP, ("numeric", WORD)),
    "numbers": lambda: _by_category({"N": WORD}, GAP),
    "ascii_digits": lambda: _paint(GAP, (_listed("0-9"), WORD)),
    "cjk": lambda: _paint(GAP, (_listed(patterns.DEEPSEEK_CJK), WORD)),
    "characters": lambda: _paint(ALONE),
    "word_parts": lambda: _paint(
        _by_category(_WORD_PARTS, VISIBLE),
        (_listed(patterns.UNSPACED), VISIBLE),
        (_listed(patterns.WORD_JOINERS), VISIBLE | JOINER),
        (_listed(patterns.FLAG_HALVES), VISIBLE | PICTURE | FLAG_HALF),
        (_listed(patterns.SKIN_TONES), VISIBLE | MODIFIER),
        ("white_space", GAP),
    ),
}


@cache
def _class_table(name: str) -> bytes:
    return _paged(_CLASSES[name]())


def _paged(classes: bytes) -> bytes:
    """Gives a scanner the class of each code point. The layout is drawn in patterns/_scanners.py."""
    page_size = 1 << PAGE_BITS
    pages: dict[bytes, int] = {}
    index = [pages.setdefault(classes[at : at + page_size], len(pages)) for at in range(0, len(classes), page_size)]
    return array("H", index).tobytes().ljust(2 * PAGE_COUNT, b"\0") + b"".join(pages)


_CONTRACTIONS = {"none": NO_CONTRACTIONS, "lowercase": IN_LOWERCASE, "any case": IN_ANY_CASE}
# For the patterns of no family, by the names that `scanner_for` gives. A table of classes is made only when needed.
_SCANNERS: dict[str, Callable[[], ScannerTables]] = {
    "deepseek": lambda: ScannerTables("deepseek", _class_table("letters")),
    "word": lambda: ScannerTables("word", _class_table("word_parts")),
    "cjk": lambda: _runs("cjk"),
    "digit": lambda: _runs("numbers", most=1),
    "three_digits": lambda: _runs("numbers", most=3),
    "digits": lambda: _runs("numbers"),
    "falcon_digits": lambda: ScannerTables("runs", _class_table("ascii_digits"), most=3, least_bytes=3),
    "character": lambda: _runs("characters"),
    "whitespace": lambda: _runs("whitespace"),
}


def compile_pretokenizer(spec: Spec, normalizers: list[StepTables]) -> PretokenizerTables:
    if len(spec.pre_tokenizers) > MAX_PRE_TOKENIZERS:
        raise VocabularyError(
            f"the vocabulary has {len(spec.pre_tokenizers):,} pre-tokenizers; the limit is {MAX_PRE_TOKENIZERS}"
        )
    raw, normalized = by_pass(spec)
    spellings = [token.content.encode() for token in normalized]
    # A normalized token is looked for in its normalized spelling, in which SentencePiece lists its pieces already.
    as_listed = any(isinstance(step, kinds.SentencePieceNormalizer) for step in spec.normalizers)
    if normalized and not as_listed and (normalizer := make_normalizer(normalizers)):
        spellings = [normalizer.normalize(spelling) for spelling in spellings]
    stages: list[SplitStage | RewriteStage] = []
    sees_standins = False
    for step in spec.pre_tokenizers:
        if sees_standins and isinstance(step, specs.ByteLevel | specs.Metaspace):
            raise VocabularyError(f"textembed lacks a {type(step).__name__} pre-tokenizer after ByteLevel")
        for stage in _stages(step):
            if isinstance(stage, SplitStage):
                stage.sees_standins = sees_standins
            stages.append(stage)
        sees_standins |= isinstance(step, specs.ByteLevel)
    # Half of a word gives half of its piece, where only spaces divide pieces and no token is looked for in them.
    by_spaces = all(
        step == specs.WordSplit("WhitespaceSplit") or (isinstance(step, specs.Metaspace) and step.replacement == "▁")
        for step in spec.pre_tokenizers
    )
    return PretokenizerTables(
        compile_finder([token.content.encode() for token in raw], raw),
        normalizers,
        compile_finder(spellings, normalized),
        stages,
        divides_words=by_spaces and bool(normalizers) and not normalized,
        longest_added=max((len(token.content.encode()) for token in spec.added_tokens), default=0),
    )


def _stages(step: specs.PreTokenizer) -> list[SplitStage | RewriteStage]:
    match step:
        case specs.WordSplit("WhitespaceSplit"):
            return [SplitStage(_runs("whitespace"), "Removed")]
        case specs.WordSplit(name):
            return [SplitStage(_runs("words" if name == "Whitespace" else "bert"), "Removed", invert=True)]
        case specs.Punctuation(behavior):
            return [SplitStage(_runs("punctuation"), behavior)]
        case specs.Digits(individual_digits):
            return [SplitStage(_runs("numeric", most=int(individual_digits)))]
        case specs.Split(specs.Pattern(text, is_regex=False), behavior, invert):
            if not 0 < len(text.encode()) <= MAX_LITERAL_BYTES:
                raise VocabularyError(f"a Split pre-tokenizer's string must have from 1 to {MAX_LITERAL_BYTES:,} bytes")
            return [SplitStage(text, behavior, invert)]
        case specs.Split(pattern, behavior, invert):
            return [SplitStage(_scanner(pattern.text), behavior, invert)]
        case specs.ByteLevel(add_prefix_space, use_regex):
            prefix = [RewriteStage(" ", "always")] if add_prefix_space else []
            return [*prefix, SplitStage(_scanner(patterns.GPT2))] if use_regex else [*prefix]
        case specs.Metaspace(replacement, scheme, split):
            if len(replacement) != 1:
                raise VocabularyError(f"Metaspace's replacement must be one character, not {replacement!r}")
            rewrite = RewriteStage(replacement, scheme)
            return [rewrite, SplitStage(replacement, "MergedWithNext")] if split else [rewrite]


def _scanner(regex: str) -> "ScannerTables | AutomatonTables | Plan":
    """The fastest of the three ways to find a pattern's matches that can run it."""
    if family := family_of(regex):
        return ScannerTables(
            family.kind,
            _class_table("letters"),
            most=family.digits,
            marks=family.marks,
            whole_tail=family.whole_tail,
            contractions=_CONTRACTIONS[family.contractions],
        )
    if name := patterns.scanner_for(regex):
        return _SCANNERS[name]()
    from textembed.engine.patterns.automata import automaton_for

    if automaton := automaton_for(regex):
        width = automaton.alphabet.size + 1
        return AutomatonTables(_paged(automaton.classes()), automaton.table(), width, shown(regex))
    from textembed.engine.patterns.plans import plan_for

    return plan_for(regex)


def _runs(classes: str, most: int = 0) -> ScannerTables:
    return ScannerTables("runs", _class_table(classes), most)


def by_pass(spec: Spec) -> tuple[list[AddedToken], list[AddedToken]]:
    """The tokens to find in raw text, and those to find in normalized text.

    With no normalizer, the first pass takes them all, unless that could change what is found.
    """
    tokens = [token for token in spec.added_tokens if token.content]
    for token in tokens:
        if len(token.content.encode()) > MAX_LITERAL_BYTES:
            raise VocabularyError(f"added token {token.id} is longer than the limit of {MAX_LITERAL_BYTES:,} bytes")
    raw = [token for token in tokens if not token.normalized]
    normalized = [token for token in tokens if token.normalized]
    if spec.normalizers or (raw and normalized and _interfere(raw, normalized)):
        return raw, normalized
    return tokens, []


def _interfere(raw: Sequence[AddedToken], normalized: Sequence[AddedToken]) -> bool:
    if any(token.single_word for token in normalized):
        return True
    tokens = [*raw, *normalized]
    strips = any(token.lstrip or token.rstrip for token in tokens)
    if strips and any(token.content != token.content.strip() for token in tokens):
        return True
    # A raw token that begins first wins in one pass as in two, unless it is passed over.
    may_be_passed_over = [token for token in raw if token.special or token.single_word]
    return _can_begin_inside(raw, normalized) or _can_begin_inside(normalized, may_be_passed_over)


def _can_begin_inside(inner: Sequence[AddedToken], outer: Sequence[AddedToken]) -> bool:
    spellings = {token.content for token in inner}
    ordered = sorted(spellings)
    lengths = {len(spelling) for spelling in spellings}
    initials = {spelling[0] for spelling in spellings}
    tails = (token.content[at:] for token in outer for at, first in enumerate(token.content) if first in initials)
    for tail in tails:
        following = bisect_left(ordered, tail)
        if following < len(ordered) and ordered[following].startswith(tail):
            return True
        if any(tail[:length] in spellings for length in lengths):
            return True
    return False


def compile_finder(spellings: list[bytes], listed: list[AddedToken]) -> FinderTables:
    # Of tokens that are spelled alike, that with the lowest ID is found.
    tokens = dict(sorted(zip(spellings, listed, strict=True), key=lambda pair: -pair[1].id))
    spellings = sorted(filter(None, tokens))
    entries = array("I")
    start = 0
    for spelling in spellings:
        token = tokens[spelling]
        flags = SPECIAL * token.special | LSTRIP * token.lstrip | RSTRIP * token.rstrip
        entries.extend((start, len(spelling), token.id, flags | SINGLE_WORD * token.single_word))
        start += len(spelling)
    with_flags = entries.tobytes()
    entries[3::4] = array("I", [0]) * len(spellings)
    specials = {tokens[spelling].special for spelling in spellings}
    words = _class_table("words") if any(token.single_word for token in tokens.values()) else None
    return FinderTables(b"".join(spellings), with_flags, entries.tobytes(), True in specials, False in specials, words)
