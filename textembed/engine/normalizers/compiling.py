"""Compile a spec's normalizers into the steps that the kernels run."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from textembed import spec as specs
from textembed.engine.normalizers import characters, kinds, loading
from textembed.engine.normalizers._charsmap import Charsmap
from textembed.engine.normalizers._normalizer import shared_classes
from textembed.engine.normalizers.loading import StepTables, make_normalizer
from textembed.engine.pretokenizers.compiling import compile_finder
from textembed.errors import VocabularyError

# Independence is worked out for the first two planes, which hold all but the rarest ideographs.
CLASSIFIED = 0x20000
SPACE_MARK = "▁"
# Such as " {2,}" and "\s+".
RUN_PATTERN = re.compile(r"( |\\s)(?:\+|\{([1-9]),\})")


def compile_normalizers(normalizers: Iterable[kinds.Normalizer]) -> list[StepTables]:
    return [step for normalizer in normalizers for step in _steps(normalizer)]


def stable_classes(steps: Sequence[StepTables], classes: bytes, *, ignore_padding: bool = True) -> bytes:
    """For each code point below CLASSIFIED, the class of its normalized form if it is independent, else 0.

    `classes` has a class for each code point, and all the characters of the form must share theirs; with
    `ignore_padding`, the spaces that BERT puts around an ideograph do not count. An independent character has a form
    that is not empty, and between two of them, x and y, text can be cut: normalize(A x y B) is normalize(A x)
    followed by normalize(y B).
    """
    normalizer = make_normalizer(steps)
    if normalizer is None:
        return classes[:CLASSIFIED]
    joined = False
    for step in steps:
        if isinstance(step, loading.FormStep | loading.PrecompiledStep | loading.SentencePieceStep):
            if joined:
                # y may have become another character with the start of B, and this step might attach that one to x.
                return bytes(CLASSIFIED)
            joined = not isinstance(step, loading.FormStep) or bool(step.compositions)
    only_bert_pads = all(isinstance(step, loading.MapStep | loading.FormStep) for step in steps)
    return shared_classes(normalizer, classes, CLASSIFIED, ignore_padding and only_bert_pads)


def rewrites_sequences(normalizers: tuple[kinds.Normalizer, ...]) -> bool:
    """Whether a character and a mark after it can become text of another class. Composing alone keeps the class."""
    composed = False
    for step in normalizers:
        match step:
            case kinds.CharacterRule("NFC" | "NFKC"):
                composed = True
            case specs.Replace() if composed:
                return True
            case kinds.Precompiled() | kinds.SentencePieceNormalizer():
                return True
    return False


def _steps(normalizer: kinds.Normalizer) -> Iterator[StepTables]:
    match normalizer:
        case kinds.CharacterRule("Lowercase"):
            yield loading.MapStep(characters.case_table(None, True))
        case kinds.CharacterRule("StripAccents"):
            yield loading.MapStep(characters.case_table("accent", False))
        case kinds.CharacterRule("Nmt"):
            yield loading.MapStep(characters.nmt_table())
        case kinds.CharacterRule(form):
            yield _form(form)
        case kinds.BertNormalizer():
            yield from _bert(normalizer)
        case specs.Replace(pattern, content):
            yield from _replace(pattern, content)
        case kinds.Prepend(text):
            yield loading.PrependStep(text)
        case kinds.Strip(left, right):
            yield loading.StripStep(left, right)
        case kinds.Precompiled(charsmap):
            if charsmap:
                yield loading.PrecompiledStep(_checked(charsmap), characters.grapheme_table())
        case kinds.SentencePieceNormalizer():
            yield from _sentencepiece(normalizer)
        case _:
            assert_never(normalizer)


def _form(name: str) -> StepTables:
    composed = name.endswith("C")
    table = characters.form_table("K" in name, composed)
    return loading.FormStep(table, characters.compositions() if composed else b"")


def _bert(bert: kinds.BertNormalizer) -> Iterator[StepTables]:
    strip_accents = bert.lowercase if bert.strip_accents is None else bert.strip_accents
    if bert.clean_text or bert.handle_chinese_chars:
        yield loading.MapStep(characters.bert_cleaning_table(bert.clean_text, bert.handle_chinese_chars))
    if strip_accents:
        yield _form("NFD")
    if strip_accents or bert.lowercase:
        yield loading.MapStep(characters.case_table("bert_accent" if strip_accents else None, bert.lowercase))


def _replace(pattern: specs.Pattern, content: str) -> Iterator[StepTables]:
    if not pattern.is_regex:
        if pattern.text:
            yield loading.ReplaceStep(pattern.text, False, content)
    elif run := RUN_PATTERN.fullmatch(pattern.text):
        yield loading.RunsStep(run[1] != " ", int(run[2] or 1), content)
    else:
        from textembed.engine.patterns.plans import span_finder

        span_finder(pattern.text)  # A bad pattern is refused now, not at first use.
        yield loading.ReplaceStep(pattern.text, True, content)


def _sentencepiece(normalizer: kinds.SentencePieceNormalizer) -> Iterator[StepTables]:
    if normalizer.charsmap or normalizer.remove_extra_whitespaces:
        charsmap = normalizer.charsmap and _checked(normalizer.charsmap)
        # Precompiled needs no such check: it looks up a few bytes at a time.
        if Charsmap(charsmap).has_long_key():
            raise VocabularyError("the normalizer's character map is damaged, or has a key over the limit of 256 bytes")
        entangled = bytearray(Charsmap(charsmap).later_characters(CLASSIFIED))
        for code in map(ord, "".join(normalizer.user_defined)):
            if code < CLASSIFIED:
                entangled[code] = True
        pieces = normalizer.user_defined
        finder = compile_finder([piece.encode() for piece in pieces], [specs.AddedToken(0, piece) for piece in pieces])
        settings = normalizer.add_dummy_prefix, normalizer.remove_extra_whitespaces
        yield loading.SentencePieceStep(charsmap, bytes(entangled), finder.spellings, finder.entries, *settings)
        return
    if normalizer.add_dummy_prefix:
        yield from _steps(kinds.Prepend(SPACE_MARK))
    yield from _replace(specs.Pattern(" "), SPACE_MARK)


def _checked(charsmap: bytes) -> bytes:
    if not Charsmap(charsmap).is_sound():
        raise VocabularyError("the normalizer's precompiled character map is damaged; get a fresh copy of the file")
    return charsmap
