"""Choose a vocabulary's safe cuts: the rules of its pre-tokenizer, less those that another stage could break.

A rule is proven for one splitter, on the text that it sees. Each other stage must leave that proof whole, or else it
takes the rule away, or makes UNKNOWN the characters that break it:

    later pre-tokenizers    must not care whether a piece starts or ends at a cut
    normalizers             must make of each character that a rule reads what its class promises
    added tokens            must not span a block's end, or strip what a rule read there
    the model               sees whole pieces; with no splitter, its merges make the rules
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache

from textembed import spec as specs
from textembed.engine.cuts import rules as cut_rules
from textembed.engine.cuts.rules import ANY, KNOWN, SOLID, WORD_EDGES, Classes, Rule
from textembed.engine.normalizers import kinds
from textembed.engine.normalizers.compiling import CLASSIFIED, compile_normalizers, rewrites_sequences, stable_classes
from textembed.engine.normalizers.loading import make_normalizer
from textembed.engine.patterns import published as patterns
from textembed.engine.patterns.families import family_of
from textembed.engine.pretokenizers.compiling import by_pass
from textembed.engine.pretokenizers.loading import PretokenizerTables
from textembed.engine.tables import CutRules, Cuts
from textembed.engine.unicode import properties as unicode

_CATEGORIES = {
    "L": cut_rules.LETTER,
    "M": cut_rules.MARK,
    "N": cut_rules.DIGIT,
    "P": cut_rules.SYMBOL,
    "S": cut_rules.SYMBOL,
    "Cc": cut_rules.CONTROL,
    "Cf": cut_rules.CONTROL,
    "Co": cut_rules.CONTROL,
}
_BY_SCANNERS: dict[tuple[str | None, ...], list[Rule]] = {
    ("three_digits", "cjk", "deepseek"): cut_rules.DEEPSEEK,
    ("Digits", "gpt2"): cut_rules.DIGITS_THEN_GPT2,
    ("Punctuation", "gpt2"): cut_rules.PUNCTUATION_THEN_GPT2,
    ("gpt2",): cut_rules.GPT2,
    ("cl100k",): cut_rules.CL100K,
    ("o200k",): cut_rules.O200K,
    ("unigram",): cut_rules.UNIGRAM,
    ("character",): cut_rules.CHARACTERS,
    ("WhitespaceSplit",): cut_rules.WHITESPACE_SPLIT,
    ("Whitespace",): cut_rules.WHITESPACE,
    ("BertPreTokenizer",): cut_rules.BERT,
    ("Metaspace",): cut_rules.METASPACE,
}
# Where no more merges than this join two classes, their characters are set aside and the cut is kept.
FEW_SEAMS = 64


def has_no_splitter(spec: specs.Spec) -> bool:
    """Whether the model gets each segment whole, as SentencePiece's do."""
    match spec.normalizers[-1:], spec.pre_tokenizers:
        case (specs.Replace(specs.Pattern(" ", _), "▁"),), (specs.Split(specs.Pattern(" ", _), _, False),):
            # Gemma splits at spaces when none is left.
            return True
    return all(isinstance(step, specs.Metaspace) and not step.split for step in spec.pre_tokenizers)


def compile_cuts(
    spec: specs.Spec,
    pretokenizer: PretokenizerTables,
    seams: Collection[tuple[int, int]] | None,
    *,
    quiet: bool = False,
) -> list[Cuts | None]:
    """`seams` are the pairs of code points that a BPE with no splitter can join; it may be cut between any others.

    `quiet` asks instead for the places that a PhraseCutter chooses among.
    """
    classes = _classify()
    spaces = {step.replacement for step in spec.pre_tokenizers[:1] if isinstance(step, specs.Metaspace)}
    is_derived = seams is None and not _proven_rules(spec)
    if quiet:
        from textembed.engine.cuts.deriving import quiet_rules

        rules = quiet_rules(spec.pre_tokenizers, classes)
    elif seams is None:
        rules = _splitter_rules(spec, classes)
        _paint(classes, map(ord, spaces), cut_rules.SPACE)
    else:
        spaces = spaces or {"▁"}
        _paint(classes, map(ord, spaces), cut_rules.SPACE)
        rules = _seam_rules(spec, classes, seams, spaces) if len(spec.pre_tokenizers) <= 1 else []
    if not rules:
        return [None, None]

    raw_rules = _before_normalizing(rules, spec, spaces)
    early, late = by_pass(spec)
    strips = any(token.lstrip or token.rstrip for token in early)
    # A token strips whitespace from any distance, so no block's end may rest on any.
    block_rules = _never_looking_back_at_whitespace(raw_rules) if strips else _keep_whitespace_whole(raw_rules)
    if is_derived and not strips:
        # Each of these holds alone, and some patterns have no cuts but after whitespace.
        block_rules = raw_rules
    start_matters = bool(spec.normalizers) or any(map(_adds_prefix, spec.pre_tokenizers))
    end_matters = bool(spec.normalizers) or any(map(_joins_last_whitespace, spec.pre_tokenizers))

    @cache
    def cuts(has_late: bool) -> Cuts:
        spellings = bytes(pretokenizer.normalized_tokens.spellings)
        known = _without_late_tokens(classes, late, spellings) if has_late else classes
        raw = _through_normalizers(spec, known, rules, spaces)
        for_blocks = bytes(_without(raw, _whitespace())) if strips and _disguises_whitespace(raw) else raw
        blocks = CutRules(for_blocks, cut_rules.masks(block_rules))
        if is_derived and not _divides_words(rules):
            return Cuts(blocks, None, False, start_matters, end_matters)
        # Late tokens leave enough cuts in raw text to divide blocks, but too few for short stretches.
        stretches = CutRules(bytes(classes) if has_late else raw, cut_rules.masks(rules if has_late else raw_rules))
        return Cuts(blocks, stretches, has_late, start_matters, end_matters)

    return [cuts(any(allow_special or not token.special for token in late)) for allow_special in (False, True)]


def _before_normalizing(rules: list[Rule], spec: specs.Spec, spaces: set[str]) -> list[Rule]:
    """The rules for raw text, given those for what the pre-tokenizer sees."""
    per_character, on_whitespace = _divide_normalizers(spec.normalizers, spaces)
    match spec.normalizers:
        case (kinds.BertNormalizer(handle_chinese_chars=True),) if rules is cut_rules.BERT:
            rules = cut_rules.BERT_WITH_HAN
    if on_whitespace:
        # Whitespace may be gone, or be something else, by the time that the pre-tokenizer looks back at it.
        rules = _never_looking_back_at_whitespace(rules)
    if rewrites_sequences(per_character) and not _drops_whitespace(spec):
        # With what follows it, the last character that a rule reads could become anything. The rules that look
        # ahead are those that cut after whitespace, and some that do not look ahead need their cuts.
        rules = _keep_whitespace_whole(rules) if any(rule.later != ANY for rule in rules) else rules
    if any(isinstance(step, kinds.Precompiled) for step in per_character):
        # A character can vanish into the one before it, as LF does into CR, so only that one vouches for it.
        rules = [rule._replace(earlier=KNOWN) for rule in rules if rule.earlier == ANY]
    # What follows a character could still combine with it.
    return [rule._replace(later=rule.later & KNOWN) for rule in rules] if per_character else rules


def _classify() -> bytearray:
    numbers = [min(_CATEGORIES.get(name) or _CATEGORIES.get(name[0], cut_rules.UNKNOWN)) for name in unicode.CATEGORIES]
    classes = bytearray(unicode.categories()[:CLASSIFIED].translate(bytes(numbers).ljust(256)))
    for codes, kind in (slice(0x3040, 0x3100), cut_rules.KANA), (slice(0x4E00, 0x9FA6), cut_rules.HAN):
        classes[codes] = classes[codes].translate(bytes(min(kind) * (each in cut_rules.LETTER) for each in range(256)))
    _paint(classes, [code for code in range(0x80) if classes[code] in cut_rules.SYMBOL], cut_rules.PUNCTUATION)
    _paint(classes, _whitespace(), cut_rules.BLANK)
    _paint(classes, b"\r\n", cut_rules.NEWLINE)
    _paint(classes, b" ", cut_rules.SPACE)
    _paint(classes, b"'", cut_rules.APOSTROPHE)
    _paint(classes, b"/", cut_rules.SLASH)
    _paint(classes, b"_", cut_rules.UNDERSCORE)
    return classes


def _paint(classes: bytearray, codes: Iterable[int], kind: Classes) -> None:
    for code in codes:
        if code < CLASSIFIED:
            (classes[code],) = kind


def _without(classes: bytes | bytearray, codes: Iterable[int]) -> bytearray:
    known = bytearray(classes)
    _paint(known, codes, cut_rules.UNKNOWN)
    return known


def _whitespace() -> list[int]:
    return [code for codes in unicode.ranges("white_space") for code in codes]


def _disguises_whitespace(classes: bytes) -> bool:
    """Whether the normalizers turn some whitespace into something else."""
    return any(classes[code] in SOLID for code in _whitespace())


def _proven_rules(spec: specs.Spec) -> list[Rule]:
    """Those written by hand for the first pre-tokenizers."""
    names = tuple(map(_scanner_name, spec.pre_tokenizers))
    return _BY_SCANNERS.get(names[:3]) or _BY_SCANNERS.get(names[:2]) or _BY_SCANNERS.get(names[:1], [])


def _divides_words(rules: list[Rule]) -> bool:
    """If not, stretches would be too long to come again, and the memo is better used for pieces."""
    return any(before in rule.before and after in rule.after for rule in rules for before, after in WORD_EDGES)


def _splitter_rules(spec: specs.Spec, classes: bytearray) -> list[Rule]:
    """Later stages only divide the first one's pieces, but are not told that one starts or ends at a cut."""
    rules = _proven_rules(spec)
    if not rules:
        from textembed.engine.cuts.deriving import derive_rules

        rules = derive_rules(spec.pre_tokenizers, classes)
    if any(map(_adds_prefix, spec.pre_tokenizers[1:])):
        # A piece at the very start of a stretch would miss its prefix.
        return cut_rules.WHITESPACE_SPLIT if _drops_whitespace(spec) else []
    if any(map(_joins_last_whitespace, spec.pre_tokenizers[1:])):
        return _keep_whitespace_whole(rules)
    return rules


def _scanner_name(step: specs.PreTokenizer) -> str | None:
    match step:
        # Keeping only the matches is the same, where everything matches.
        case specs.Split(specs.Pattern(regex, True), behavior, invert) if family := family_of(regex):
            isolates = behavior == "Isolated" or (behavior == "Removed" and invert)
            return None if not isolates else "o200k" if family.marks else family.kind
        case specs.Split(specs.Pattern(patterns.UNIGRAM, True), "Isolated", _):
            return "unigram"
        case specs.Split(specs.Pattern(regex, True), "Isolated", _):
            return patterns.scanner_for(regex)
        case specs.ByteLevel(use_regex=True):
            return "gpt2"
        case specs.WordSplit():
            return step.name
        case specs.Digits() | specs.Punctuation("Isolated" | "Contiguous") | specs.Metaspace(split=True):
            return type(step).__name__
    return None


def _adds_prefix(step: specs.PreTokenizer) -> bool:
    return isinstance(step, specs.Metaspace) or (isinstance(step, specs.ByteLevel) and step.add_prefix_space)


def _joins_last_whitespace(step: specs.PreTokenizer) -> bool:
    """cl100k keeps the whitespace that ends a text in one piece."""
    family = family_of(step.pattern.text) if isinstance(step, specs.Split) else None
    return bool(family and family.whole_tail)


def _drops_whitespace(spec: specs.Spec) -> bool:
    return any(isinstance(step, specs.WordSplit) for step in spec.pre_tokenizers[:1])


def _seam_rules(
    spec: specs.Spec, classes: bytearray, seams: Collection[tuple[int, int]], spaces: set[str]
) -> list[Rule]:
    """Cut between classes that no merge joins. Characters that are exceptions to that become UNKNOWN."""
    essential = {*range(0x80), *map(ord, spaces)}
    if max(essential) >= CLASSIFIED:
        return []
    pairs = {seam: (classes[seam[0]], classes[seam[1]]) for seam in seams if max(seam) < CLASSIFIED}
    joined = {pair for pair, count in Counter(pairs.values()).items() if count > FEW_SEAMS}
    joined |= {pair for seam, pair in pairs.items() if essential.issuperset(seam)}
    exceptions = [max(set(seam) - essential) for seam, pair in pairs.items() if pair not in joined and all(pair)]
    _paint(classes, exceptions, cut_rules.UNKNOWN)
    vocab = spec.model.vocab.keys() - {token.content for token in spec.added_tokens if token.special}
    if not getattr(spec.model, "byte_fallback", False) or any(f"<0x{byte:02X}>" not in vocab for byte in range(256)):
        # Neighbours with no token are fused, or dropped so that others meet.
        spelled = {ord(token) for token in vocab if len(token) == 1}
        if any(isinstance(step, specs.Metaspace) for step in spec.pre_tokenizers):
            spelled = spelled | {ord(" ")} if spaces <= vocab else spelled - {ord(" ")}
        classes[:] = bytes(kind * (code in spelled) for code, kind in enumerate(classes))
    return [
        Rule(frozenset([before]), frozenset(after for after in KNOWN if (before, after) not in joined))
        for before in KNOWN
    ]


def _divide_normalizers(
    normalizers: tuple[kinds.Normalizer, ...], spaces: set[str]
) -> tuple[tuple[kinds.Normalizer, ...], list[kinds.Normalizer]]:
    """The steps that decide a character's class, and the last steps, which only strip or merge whitespace.

    Such steps earlier on are among the first, since a later one could turn the whitespace into something else.
    Prepend is in neither list: it only acts at a segment's start.
    """
    steps = [step for step in normalizers if not isinstance(step, kinds.Prepend)]
    merges_spaces = [specs.Replace(specs.Pattern(" {2,}", True), content) for content in (" ", *spaces)]
    on_whitespace: list[kinds.Normalizer] = []
    while steps and (isinstance(steps[-1], kinds.Strip) or steps[-1] in merges_spaces):
        on_whitespace.append(steps.pop())
    match steps[-1:]:
        case [kinds.SentencePieceNormalizer(remove_extra_whitespaces=True) as last] if "▁" in spaces:
            on_whitespace.append(last)
            steps[-1] = replace(last, remove_extra_whitespaces=False)
    return tuple(steps), on_whitespace


def _keep_whitespace_whole(rules: list[Rule]) -> list[Rule]:
    return [rule._replace(before=rule.before & SOLID) for rule in rules]


def _never_looking_back_at_whitespace(rules: list[Rule]) -> list[Rule]:
    rules = [rule if rule.earlier in (ANY, KNOWN) else rule._replace(earlier=rule.earlier & SOLID) for rule in rules]
    return _keep_whitespace_whole(rules)


def _without_late_tokens(classes: bytearray, late: list[specs.AddedToken], spellings: bytes) -> bytearray:
    """No cut may be inside or beside a token that is found only after normalizing."""
    characters = [*map(ord, spellings.decode())]
    return _without(classes, characters + _whitespace() * any(token.lstrip or token.rstrip for token in late))


def _through_normalizers(spec: specs.Spec, classes: bytearray, rules: list[Rule], spaces: set[str]) -> bytes:
    """For each character of raw text, the class of what the normalizers make of it."""
    per_character, on_whitespace = _divide_normalizers(spec.normalizers, spaces)
    merged = [ord(step.content) for step in on_whitespace if isinstance(step, specs.Replace)]
    if any(code >= CLASSIFIED or classes[code] != classes[ord(" ")] for code in merged):
        classes = _without(classes, b" ")
    steps = compile_normalizers(per_character)
    ignores_spaces = _drops_whitespace(spec) and classes[ord(" ")] in cut_rules.SPACE
    stable = stable_classes(steps, bytes(classes), ignore_padding=ignores_spaces)
    normalizer = make_normalizer(steps)
    if normalizer is None:
        return stable
    # A tab that becomes four spaces is not one space to a rule that counts them.
    counted = [found.start() for kind in _counted(rules) for found in re.finditer(re.escape(bytes([kind])), stable)]
    several = [code for code in counted if len(normalizer.normalize(chr(code).encode(), 0).decode()) > 1]
    return bytes(_without(stable, several))


def _counted(rules: list[Rule]) -> set[int]:
    """The classes for which some rule holds beside one character, but not beside two."""
    return {kind for rule in rules for kind in (rule.before - rule.earlier) | (rule.after - rule.later)}
