"""Unicode never changes the normal forms of a character that it has assigned, so Python's older data must agree."""

import unicodedata

import pytest

from support.normalizers import CHAINS, normalizing
from textembed.engine.unicode import properties as unicode

ASSIGNED = [c for c in map(chr, range(0x32000)) if unicodedata.category(c) not in ("Cn", "Cs")]


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normal_forms_agree_with_python(form):
    normalize = normalizing(*CHAINS[form])
    for text in "".join(ASSIGNED), unicodedata.normalize("NFKD", "\u0323".join(ASSIGNED)), "\u0301".join(ASSIGNED):
        assert normalize(text).split(" ") == unicodedata.normalize(form, text).split(" ")


def test_lowercase_agrees_with_python_on_single_characters():
    assert normalizing(*CHAINS["Lowercase"])("".join(ASSIGNED)) == "".join(map(str.lower, ASSIGNED))


def test_categories_are_those_of_unicode_16():
    names = [unicode.CATEGORIES[number] for number in unicode.categories()]
    assert len(names) == 0x110000
    # The figure that the standard gives for its own repertoire.
    assert sum(name not in ("Cn", "Cs", "Co", "Cc") for name in names) == 154_998
    assert [names[ord(c)] for c in "aA1 \U0001fae9\U0001faea"] == ["Ll", "Lu", "Nd", "Zs", "So", "Cn"]


def test_the_kernels_and_the_data_agree_on_white_space():
    strip = normalizing(*CHAINS["strip"])
    listed = [chr(code) for codes in unicode.ranges("white_space") for code in codes]
    assert listed == [c for c in ASSIGNED if c.isspace() and c not in "\x1c\x1d\x1e\x1f"]
    assert listed == [c for c in ASSIGNED if not strip(c)]
