"""Choose a vocabulary's safe cuts: the rules of its pre-tokenizer, less those that another stage could break."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from textembed import patterns
from textembed import spec as specs
from textembed.engine import cut_rules, unicode
from textembed.engine.added_token_tables import by_pass
from textembed.engine.cut_rules import ANY, KNOWN, SOLID, Classes, Rule
from textembed.engine.normalizing_tables import CLASSIFIED, compile_normalizer, stable_classes
from textembed.engine.tables import Tables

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
    ("llama3",): cut_rules.CL100K,
    ("qwen",): cut_rules.CL100K,
    ("o200k",): cut_rules.O200K,
    ("tekken",): cut_rules.O200K,
    ("qwen3.5",): cut_rules.O200K,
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


def compile_cuts(spec: specs.Spec, tables: Tables, seams: Collection[tuple[int, int]] | None = None) -> None:
    """`seams` are the pairs of code points that a BPE with no splitter can join; it may be cut between any others."""
    classes = _classify()
    spaces = {step.replacement for step in spec.pre_tokenizers[:1] if isinstance(step, specs.Metaspace)}
    if seams is None:
        rules = _splitter_rules(spec)
        _paint(classes, map(ord, spaces), cut_rules.SPACE)
    else:
        spaces = spaces or {"▁"}
        _paint(classes, map(ord, spaces), cut_rules.SPACE)
        rules = _seam_rules(spec, classes, seams, spaces) if len(spec.pre_tokenizers) <= 1 else []

    per_character = _per_character(spec.normalizers, spaces)
    raw_rules = _before_normalizing(rules, spec, per_character)
    late = by_pass(spec)[1]
    tables.settings["cuts"] = [None, None]
    for allow_special in (False, True) if rules else ():
        has_late = any(allow_special or not token.special for token in late)
        name = "cut_classes_late" if has_late else "cut_classes"
        if name not in tables.arrays:
            known = _without_late_tokens(classes, late, tables) if has_late else classes
            tables.arrays[name] = _through_normalizers(replace(spec, normalizers=per_character), known)
        # Late tokens leave enough cuts in raw text to divide blocks, but too few for short stretches.
        stretches = "cut_classes_normalized" if has_late else name
        tables.arrays.setdefault(stretches, bytes(classes))
        tables.settings["cuts"][allow_special] = {
            "blocks": [name, cut_rules.masks(_keep_whitespace_whole(raw_rules))],
            "stretches": [stretches, cut_rules.masks(rules if has_late else raw_rules)],
            "normalizes_first": has_late,
        }
    tables.settings["edges"] = {
        "start_matters": bool(spec.normalizers) or any(map(_adds_prefix, spec.pre_tokenizers)),
        # cl100k keeps the whitespace that ends a text in one piece.
        "end_matters": bool(spec.normalizers) or "cl100k" in map(_scanner_name, spec.pre_tokenizers),
    }
    tables.settings["longest_added"] = max((len(token.content.encode()) for token in spec.added_tokens), default=0)


def _before_normalizing(rules: list[Rule], spec: specs.Spec, per_character: tuple[specs.Normalizer, ...]) -> list[Rule]:
    """The rules for raw text, given those for what the pre-tokenizer sees."""
    match spec.normalizers:
        case (specs.BertNormalizer(handle_chinese_chars=True),) if rules is cut_rules.BERT:
            rules = cut_rules.BERT_WITH_HAN
    if per_character != tuple(step for step in spec.normalizers if not isinstance(step, specs.Prepend)):
        # Whitespace may be gone, or be something else, by the time that the pre-tokenizer looks back at it.
        rules = [rule if rule.earlier == ANY else rule._replace(earlier=rule.earlier & SOLID) for rule in rules]
        rules = _keep_whitespace_whole(rules)
    if any(isinstance(step, specs.Precompiled) for step in per_character):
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
    _paint(classes, [code for codes in unicode.ranges("white_space") for code in codes], cut_rules.BLANK)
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


def _splitter_rules(spec: specs.Spec) -> list[Rule]:
    """Later stages only divide the first one's pieces further, so its cuts hold for them."""
    names = tuple(map(_scanner_name, spec.pre_tokenizers))
    rules = _BY_SCANNERS.get(names[:3]) or _BY_SCANNERS.get(names[:2]) or _BY_SCANNERS.get(names[:1], [])
    if any(map(_adds_prefix, spec.pre_tokenizers[1:])):
        # A piece at the very start of a stretch would miss its prefix.
        return cut_rules.WHITESPACE_SPLIT if isinstance(spec.pre_tokenizers[0], specs.WordSplit) else []
    return rules


def _scanner_name(step: specs.PreTokenizer) -> str | None:
    match step:
        case specs.Split(specs.Pattern(regex, True), "Isolated", _):
            return patterns.scanner_for(regex)
        case specs.Split(specs.Pattern(regex, True), "Removed", True):
            # Keeping only the matches is the same, where everything matches.
            return name if (name := patterns.scanner_for(regex)) in patterns.NAMED else None
        case specs.ByteLevel(use_regex=True):
            return "gpt2"
        case specs.WordSplit():
            return step.name
        case specs.Digits() | specs.Punctuation("Isolated" | "Contiguous") | specs.Metaspace(split=True):
            return type(step).__name__
    return None


def _adds_prefix(step: specs.PreTokenizer) -> bool:
    return isinstance(step, specs.Metaspace) or (isinstance(step, specs.ByteLevel) and step.add_prefix_space)


def _seam_rules(
    spec: specs.Spec, classes: bytearray, seams: Collection[tuple[int, int]], spaces: set[str]
) -> list[Rule]:
    """Cut between classes that no merge joins. Characters that are exceptions to that become UNKNOWN."""
    essential = {*range(0x80), *map(ord, spaces)}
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


def _per_character(normalizers: tuple[specs.Normalizer, ...], spaces: set[str]) -> tuple[specs.Normalizer, ...]:
    """The normalizers without what they do at a segment's start, and without their last steps on whitespace.

    Such steps earlier on stay in, since a later one could turn the whitespace into something else.
    """
    steps = [step for step in normalizers if not isinstance(step, specs.Prepend)]
    merges_spaces = [specs.Replace(specs.Pattern(" {2,}", True), content) for content in (" ", *spaces)]
    while steps and (isinstance(steps[-1], specs.Strip) or steps[-1] in merges_spaces):
        steps.pop()
    if steps and isinstance(steps[-1], specs.SentencePieceNormalizer) and "▁" in spaces:
        steps[-1] = replace(steps[-1], remove_extra_whitespaces=False)
    return tuple(steps)


def _keep_whitespace_whole(rules: list[Rule]) -> list[Rule]:
    return [rule._replace(before=rule.before & SOLID) for rule in rules]


def _without_late_tokens(classes: bytearray, late: list[specs.AddedToken], tables: Tables) -> bytearray:
    """No cut may be inside or beside a token that is found only after normalizing."""
    characters = set(map(ord, bytes(tables.arrays["normalized_tokens_spellings"]).decode()))
    if any(token.lstrip or token.rstrip for token in late):
        characters.update(code for codes in unicode.ranges("white_space") for code in codes)
    known = classes.copy()
    _paint(known, characters, cut_rules.UNKNOWN)
    return known


def _through_normalizers(spec: specs.Spec, classes: bytearray) -> bytes:
    tables = Tables()
    compile_normalizer(spec, tables)
    drops_spaces = any(isinstance(step, specs.WordSplit) for step in spec.pre_tokenizers[:1])
    return stable_classes(tables, bytes(classes), ignore_padding=drops_spaces)
