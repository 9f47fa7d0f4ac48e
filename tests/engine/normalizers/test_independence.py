import random

import pytest

from support.normalizers import CHAINS, FRAGMENTS, ODD_RULES, awkward_texts, charsmap, compiled, normalizing
from textembed.engine.normalizers import kinds
from textembed.engine.normalizers.compiling import CLASSIFIED, stable_classes

ALL_CHAINS = CHAINS | {
    "sentencepiece": (kinds.SentencePieceNormalizer(charsmap()),),
    "sentencepiece odd": (kinds.SentencePieceNormalizer(charsmap(ODD_RULES)),),
    "sentencepiece pieces": (kinds.SentencePieceNormalizer(charsmap(), user_defined=("ﬁ", "e ", "oＡ")),),
    "sentencepiece plain": (kinds.SentencePieceNormalizer(remove_extra_whitespaces=False),),
}
ONE_CLASS = b"\1" * 0x110000
STARTS, ENDS = 2, 4


@pytest.mark.parametrize("name", sorted(ALL_CHAINS.keys() - {"regex", "composed twice"}))
def test_text_can_be_cut_between_independent_characters(name):
    normalize = normalizing(*ALL_CHAINS[name])
    stable = stable_classes(compiled(*ALL_CHAINS[name]), ONE_CLASS)
    independent = [c for c in "".join(FRAGMENTS) if ord(c) < CLASSIFIED and stable[ord(c)]]
    assert set("aI中") <= set(independent)
    chance = random.Random(0)
    for before, after in zip(awkward_texts(3000, seed=1), awkward_texts(3000, seed=2), strict=True):
        left, right = before + chance.choice(independent), chance.choice(independent) + after
        assert normalize(left, STARTS) + normalize(right, ENDS) == normalize(left + right), ascii((left, right))


@pytest.mark.parametrize("name", ["regex", "composed twice"])
def test_nothing_is_independent_where_that_cannot_be_proved(name):
    assert stable_classes(compiled(*CHAINS[name]), ONE_CLASS) == bytes(CLASSIFIED)


def test_a_character_gets_the_class_that_its_form_has():
    letter, digit, space, other = 1, 2, 3, 4
    classes = bytearray([other]) * 0x110000
    for characters, kind in [("aefi中", letter), ("12", digit), (" ", space)]:
        for character in characters:
            classes[ord(character)] = kind

    def classes_of(name, text):
        stable = stable_classes(compiled(*CHAINS[name]), bytes(classes))
        return [stable[ord(character)] for character in text]

    assert classes_of("NFKC", "ﬁ²½\xa0\u0301!") == [letter, digit, 0, space, 0, other]
    assert classes_of("bert", "É中\t\x01") == [letter, letter, space, 0]
    assert not stable_classes(compiled(*CHAINS["bert"]), bytes(classes), ignore_padding=False)[ord("中")]
    assert stable_classes(compiled(), bytes(classes)) == classes[:CLASSIFIED]
