"""A family is recognised in any spelling, and nothing else is taken for one."""

import random

import pytest
import regex
from tokenizers import Regex, pre_tokenizers

from fuzz.choices import Choices
from fuzz.lookalikes import lookalike, member
from support.pieces import assert_cuts_are_safe, compiled, random_texts, splitter
from textembed.engine.patterns import published as patterns
from textembed.engine.patterns.families import Family, family_of
from textembed.engine.pretokenizers.loading import ScannerTables
from textembed.errors import VocabularyError
from textembed.spec import Pattern, Split

NANOCHAT = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
)
TEXTS = random_texts(150, 12)


def drawn(draw, count):
    return [draw(Choices(random.Random(seed).randbytes(128))) for seed in range(count)]


def assert_matches_as_in_tokenizers(pattern, texts):
    ours = splitter(Split(Pattern(pattern, True), "Removed", invert=True))
    theirs = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    for text in texts:
        assert ours(text) == [piece for piece, _ in theirs.pre_tokenize_str(text)], (pattern, text)
    return ours


def test_nanochats_pattern_is_cl100k_with_two_digits():
    saved = patterns.resolve_pattern(NANOCHAT)
    assert family_of(saved) == Family("cl100k", 2, "any case")
    assert isinstance(compiled(Split(Pattern(saved, True))).stages[0].pattern, ScannerTables)
    assert splitter(Split(Pattern(saved, True)))("It's 12345") == ["It", "'s", " ", "12", "34", "5"]


def test_every_spelling_of_a_family_is_recognised_and_matches_as_in_tokenizers_and_python():
    families = {}
    for pattern in drawn(member, 300):
        assert family_of(pattern), pattern
        families[family_of(pattern)] = pattern
        ours = assert_matches_as_in_tokenizers(pattern, TEXTS)
        python = regex.compile(pattern.replace(r"\z", r"\Z"))
        assert all(ours(text) == [found[0] for found in python.finditer(text)] for text in TEXTS), pattern
    assert len(families) > 60
    for pattern in list(families.values())[::3]:
        assert_cuts_are_safe(Split(Pattern(pattern, True)), texts=random_texts(1000, 12))


def test_a_pattern_that_is_taken_for_a_family_matches_as_in_tokenizers():
    taken = [pattern for pattern in drawn(lookalike, 2500) if family_of(pattern)]
    assert 100 < len(taken) < 1000
    for pattern in taken:
        assert_matches_as_in_tokenizers(pattern, TEXTS)


def test_a_lookalike_matches_as_in_tokenizers_and_is_cut_safely():
    compared = 0
    for pattern in drawn(lookalike, 80):
        try:
            compiled(Split(Pattern(pattern, True)))
        except VocabularyError:
            continue
        assert_matches_as_in_tokenizers(pattern, TEXTS)
        assert_cuts_are_safe(Split(Pattern(pattern, True)), texts=TEXTS)
        compared += not family_of(pattern)
    assert compared > 40


@pytest.mark.parametrize(
    ("name", "old", "new", "text"),
    [
        ("llama3", "{1,3}", "{1,3}?", "123"),
        ("llama3", "{1,3}", "{1,3}+", "1234"),
        ("llama3", "{1,3}", "{2,3}", "1"),
        ("llama3", r"\p{N}{", r"\d{", "²"),
        ("llama3", "|'d", "", "'da"),
        ("llama3", "|'d", "|'d|'n", "'no"),
        ("llama3", "(?i:'s", "(?i:'(?-i:[sS])", "'ſa"),
        ("llama3", r"\s*[", r"\s*+[", "\n\na"),
        ("llama3", r"\s+(?!", r"\s++(?!", "   a"),
        ("llama3", r"\p{L}+", r"\p{L}+?", "ab"),
        ("qwen3.5", "]?[", "]?+[", "\u0301"),
        ("o200k", "]*[", "]*+[", "中A"),
        ("o200k", ")?|", ")??|", "a's"),
        ("gpt2", r" ?\p{N}", r"\p{N}", " 1"),
        ("cl100k", r"\z", "$", "a\n \n b"),
    ],
)
def test_a_change_that_alters_the_pieces_leaves_the_family(name, old, new, text):
    changed = patterns.NAMED[name].replace(old, new)
    assert family_of(changed) is None
    ours = assert_matches_as_in_tokenizers(changed, [text, *TEXTS])
    assert ours(text) != splitter(Split(Pattern(patterns.NAMED[name], True)))(text)
