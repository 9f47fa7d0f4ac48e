"""Compile a spec's normalizers into the steps that the kernels run."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple, assert_never

from textembed import spec as specs
from textembed.engine.normalizers import characters as normalizing_unicode
from textembed.engine.normalizers._charsmap import Charsmap
from textembed.engine.normalizers._independence import shared_classes
from textembed.engine.normalizers.loading import make_normalizer
from textembed.engine.pretokenizers.added_tokens import compile_added_tokens
from textembed.engine.tables import Tables
from textembed.errors import VocabularyError

# Independence is worked out for the first two planes, which hold all but the rarest ideographs.
CLASSIFIED = 0x20000
SPACE_MARK = "▁"
# Such as " {2,}" and "\s+".
RUN_PATTERN = re.compile(r"( |\\s)(?:\+|\{([1-9]),\})")
MAP = "character_map.CharacterMap"
FORM = "normal_form.NormalForm"
PRECOMPILED = "precompiled.Precompiled"
SENTENCEPIECE = "sentencepiece.SentencePiece"


class Recipe(NamedTuple):
    """A step's class in `kernels/`, and its arguments: first the arrays, then the settings."""

    kernel: str
    arrays: tuple[bytes, ...] = ()
    settings: tuple[object, ...] = ()


def compile_normalizer(spec: specs.Spec, tables: Tables) -> None:
    steps = []
    # A table that several steps use is stored once.
    names: dict[bytes, str] = {}
    for kernel, arrays, settings in chain.from_iterable(map(_recipes, spec.normalizers)):
        steps.append([kernel, [names.setdefault(array, f"normalizer_{len(names)}") for array in arrays], [*settings]])
    tables.arrays.update({name: array for array, name in names.items()})
    tables.settings["normalizers"] = steps


def stable_classes(tables: Tables, classes: bytes, *, ignore_padding: bool = True) -> bytes:
    """For each code point below CLASSIFIED, the class of its normalized form if it is independent, else 0.

    `classes` has a class for each code point, and all the characters of the form must share theirs; with
    `ignore_padding`, the spaces that BERT puts around an ideograph do not count. An independent character has a form
    that is not empty, and between two of them, x and y, text can be cut: normalize(A x y B) is normalize(A x)
    followed by normalize(y B).
    """
    normalizer = make_normalizer(tables)
    if normalizer is None:
        return classes[:CLASSIFIED]
    joined = False
    for kernel, arrays, _ in tables.settings["normalizers"]:
        if kernel in (FORM, PRECOMPILED, SENTENCEPIECE):
            if joined:
                # y may have become another character with the start of B, and this step might attach that one to x.
                return bytes(CLASSIFIED)
            joined = kernel != FORM or len(arrays) > 1
    only_bert_pads = all(kernel in (MAP, FORM) for kernel, *_ in tables.settings["normalizers"])
    return shared_classes(normalizer, classes, CLASSIFIED, ignore_padding and only_bert_pads)


def _recipes(normalizer: specs.Normalizer) -> Iterator[Recipe]:
    match normalizer:
        case specs.CharacterRule("Lowercase"):
            yield _map(normalizing_unicode.case_table(None, True))
        case specs.CharacterRule("StripAccents"):
            yield _map(normalizing_unicode.case_table("accent", False))
        case specs.CharacterRule("Nmt"):
            yield _map(normalizing_unicode.nmt_table())
        case specs.CharacterRule(form):
            yield _form(form)
        case specs.BertNormalizer():
            yield from _bert(normalizer)
        case specs.Replace(pattern, content):
            yield from _replace(pattern, content)
        case specs.Prepend(text):
            yield Recipe("replacing.Prepend", (), (text,))
        case specs.Strip(left, right):
            yield Recipe("replacing.Strip", (), (left, right))
        case specs.Precompiled(charsmap):
            if charsmap:
                yield Recipe(PRECOMPILED, (_checked(charsmap), normalizing_unicode.grapheme_table()))
        case specs.SentencePieceNormalizer():
            yield from _sentencepiece(normalizer)
        case _:
            assert_never(normalizer)


def _map(table: bytes) -> Recipe:
    return Recipe(MAP, (table,))


def _form(name: str) -> Recipe:
    composed = name.endswith("C")
    table = normalizing_unicode.form_table("K" in name, composed)
    return Recipe(FORM, (table, normalizing_unicode.compositions()) if composed else (table,))


def _bert(bert: specs.BertNormalizer) -> Iterator[Recipe]:
    strip_accents = bert.lowercase if bert.strip_accents is None else bert.strip_accents
    if bert.clean_text or bert.handle_chinese_chars:
        yield _map(normalizing_unicode.bert_cleaning_table(bert.clean_text, bert.handle_chinese_chars))
    if strip_accents:
        yield _form("NFD")
    if strip_accents or bert.lowercase:
        yield _map(normalizing_unicode.case_table("bert_accent" if strip_accents else None, bert.lowercase))


def _replace(pattern: specs.Pattern, content: str) -> Iterator[Recipe]:
    if not pattern.is_regex:
        if pattern.text:
            yield Recipe("replacing.ReplaceText", (), (pattern.text, content))
    elif run := RUN_PATTERN.fullmatch(pattern.text):
        yield Recipe("replacing.ReplaceRuns", (), (run[1] != " ", int(run[2] or 1), content))
    else:
        from textembed.engine.patterns.plans import span_finder

        span_finder(pattern.text)  # A bad pattern is refused now, not at first use.
        yield Recipe("replacing.ReplaceMatches", (), (pattern.text, content))


def _sentencepiece(normalizer: specs.SentencePieceNormalizer) -> Iterator[Recipe]:
    if normalizer.charsmap or normalizer.remove_extra_whitespaces:
        charsmap = normalizer.charsmap and _checked(normalizer.charsmap)
        # Precompiled needs no such check: it looks up a few bytes at a time.
        if Charsmap(charsmap).has_long_key():
            raise VocabularyError("the normalizer's character map is damaged, or has a key over the limit of 256 bytes")
        entangled = bytearray(Charsmap(charsmap).later_characters(CLASSIFIED))
        for code in map(ord, "".join(normalizer.user_defined)):
            if code < CLASSIFIED:
                entangled[code] = True
        arrays = charsmap, bytes(entangled), *_finder_arrays(normalizer.user_defined)
        settings = normalizer.add_dummy_prefix, normalizer.remove_extra_whitespaces
        yield Recipe(SENTENCEPIECE, arrays, settings)
        return
    if normalizer.add_dummy_prefix:
        yield from _recipes(specs.Prepend(SPACE_MARK))
    yield from _replace(specs.Pattern(" "), SPACE_MARK)


def _finder_arrays(pieces: Iterable[str]) -> tuple[bytes, bytes]:
    """What the finder of added tokens needs to find these pieces."""
    tables = Tables()
    tokens = tuple(specs.AddedToken(0, piece) for piece in pieces)
    compile_added_tokens(specs.Spec(specs.WordLevel({}), added_tokens=tokens), tables)
    return tables.arrays["raw_tokens_spellings"], tables.arrays["raw_tokens_entries"]


def _checked(charsmap: bytes) -> bytes:
    if not Charsmap(charsmap).is_sound():
        raise VocabularyError("the normalizer's precompiled character map is damaged; get a fresh copy of the file")
    return charsmap
