import random

import pytest

from support.normalizers import CHAINS, ODD_RULES, awkward_texts, charsmap, compiled, literal, normalizing, regex
from textembed.engine.normalizers import kinds
from textembed.engine.normalizers.compiling import stable_classes
from textembed.engine.normalizers.loading import make_normalizer
from textembed.errors import InputError, VocabularyError

STARTS, ENDS = 2, 4


def test_a_million_marks_are_sorted_and_composed():
    text = "a" + "\u0301\u0316" * 500_000
    assert normalizing(*CHAINS["NFD"])(text) == "a" + "\u0316" * 500_000 + "\u0301" * 500_000
    assert normalizing(*CHAINS["NFC"])(text) == "á" + "\u0316" * 500_000 + "\u0301" * 499_999
    assert normalizing(*CHAINS["bert"])(text) == "a"
    assert normalizing(*CHAINS["precompiled"])(text) == text


def test_a_long_removed_start_is_tracked():
    kernel = make_normalizer(compiled(*CHAINS["precompiled"]), track=True)
    assert kernel.normalize(b"\1" * 500_000 + b"a" * 500_000) == b"a" * 500_000
    assert kernel.last_origins()[0] == (500_000, 500_001)


def test_a_key_that_is_too_long_to_match_is_refused():
    def with_key(size):
        return normalizing(kinds.SentencePieceNormalizer(charsmap((("a" * size, "b"), ("ca", "d")))))

    assert with_key(256)("a" * 257) == "▁ba"
    with pytest.raises(VocabularyError, match="256 bytes"):
        with_key(257)


@pytest.mark.parametrize(
    ("normalizer", "results"),
    [
        (kinds.Prepend("_"), [" a ", "_ a ", " a ", "_ a "]),
        (kinds.Strip(), [" a ", "a ", " a", "a"]),
        (kinds.SentencePieceNormalizer(), ["▁a▁", "▁a▁", "▁a", "▁a"]),
        (kinds.SentencePieceNormalizer(remove_extra_whitespaces=False), ["▁a▁", "▁▁a▁", "▁a▁", "▁▁a▁"]),
    ],
)
def test_a_slice_is_not_treated_as_a_whole_segment(normalizer, results):
    assert [normalizing(normalizer)(" a ", place) for place in (0, STARTS, ENDS, STARTS | ENDS)] == results


def test_all_of_a_sentencepiece_key_is_the_origin_of_its_content():
    kernel = make_normalizer(compiled(kinds.SentencePieceNormalizer(charsmap())), track=True)
    assert kernel.normalize("  e\u0301x".encode()).decode() == "▁éx"
    assert kernel.last_origins() == [(2, 3)] * 3 + [(2, 5)] * 2 + [(5, 6)]


def test_rules_that_double_the_text_again_and_again_are_stopped():
    with pytest.raises(InputError, match="256 times as long"):
        normalizing(*[literal("a", "aa")] * 60)("a")


def test_a_bad_pattern_is_refused_when_it_is_compiled():
    with pytest.raises(VocabularyError):
        compiled(regex("(", ""))


def test_rules_that_do_nothing_need_no_kernel():
    assert make_normalizer(compiled(literal("", "x"), kinds.Precompiled(b""))) is None


@pytest.mark.parametrize("kind", [kinds.Precompiled, kinds.SentencePieceNormalizer])
def test_a_damaged_charsmap_is_refused_or_gives_valid_text(kind):
    chance, sound = random.Random(0), charsmap(ODD_RULES)
    refused = 0
    for attempt in range(300):
        damaged = bytearray(sound[: chance.randrange(1, len(sound))] if attempt % 5 == 0 else sound)
        for _ in range(chance.randint(1, 30)):
            damaged[chance.randrange(len(damaged))] ^= 1 << chance.randrange(8)
        try:
            tables = compiled(kind(bytes(damaged)))
        except VocabularyError as error:
            assert "character map is damaged" in str(error)
            refused += 1
            continue
        kernel = make_normalizer(tables, track=attempt % 2)
        for text in awkward_texts(50):
            kernel.normalize(text.encode()).decode()
        if attempt % 50 == 1:
            stable_classes(tables, b"\1" * 0x110000)
    assert 0 < refused < 300
