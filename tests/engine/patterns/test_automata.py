"""Any other pattern runs as an automaton, and is cut where that is proven safe."""

import random

import pytest
from tokenizers import Regex, pre_tokenizers

from fuzz import patterns as fuzzed
from fuzz.choices import Choices
from support.pieces import assert_cuts_are_safe, compiled, random_texts, splitter
from textembed import Corpus
from textembed.engine.patterns import published as patterns
from textembed.engine.patterns.automata import automaton_for
from textembed.engine.pretokenizers.loading import AutomatonTables
from textembed.errors import InputError, VocabularyError
from textembed.spec import ByteLevel, Digits, Pattern, Spec, Split, WordLevel
from textembed.training.counting.pieces import PieceCounter

BLOOM = r" ?[^(\s|[.,!?…。，、।۔،])]+"
CLIP = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
THOUSANDS = r"\d{1,3}(?=(?:\d{3})*\b)"
BY_WORDS = [
    *[
        BLOOM,
        CLIP,
        r"\w+|[^\w\s]+",
        r"\S+\s*",
        r"\b\w+\b",
        r"\p{L}++|\s+\z",
        "[A-Za-z]+",
        r"(?>\p{L}+(?:'\p{L}+)?)|\s+(?!\S)",
    ],
    *[rf"\p{{Han}}+|{patterns.O200K}", f"{THOUSANDS}|{patterns.LLAMA3}", patterns.GPT2.replace(r" ?\p{N}+", r"\d")],
]
OTHERS = [
    *[
        THOUSANDS,
        r"(?=(\d{3})+(?!\d))",
        r"[^\n]*\n",
        r"\d+",
        r"(?<=\d\d|'s)\S",
        r"(?=l(?<=al))l+",
        r"\A.|\d",
        r"\s*?",
        r"a*",
        "",
    ],
    *[r"(?>a|al|all)l", r"(?:\S\s?)++\S", r"(?>(?<=a|ls)l+|\S)s", r"\S+?\s", r"^.|.$", r"\B.", r"\R", r"(?>\d{1,2})\d"],
]
BEHAVIORS = {
    "Isolated": "isolated",
    "Removed": "removed",
    "MergedWithPrevious": "merged_with_previous",
    "MergedWithNext": "merged_with_next",
    "Contiguous": "contiguous",
}


def split(pattern, *settings):
    return Split(Pattern(pattern, True), *settings)


def counter(*steps):
    return PieceCounter(Spec(WordLevel({}), pre_tokenizers=steps))


def assert_splits_as_in_tokenizers(pattern, behavior, invert, texts):
    ours = splitter(split(pattern, behavior, invert))
    theirs = pre_tokenizers.Split(Regex(pattern), BEHAVIORS[behavior], invert)
    for text in texts:
        assert ours(text) == [piece for piece, _ in theirs.pre_tokenize_str(text)], (pattern, behavior, invert, text)


@pytest.mark.parametrize("pattern", BY_WORDS + OTHERS)
def test_an_automaton_splits_as_tokenizers_does(pattern):
    assert isinstance(compiled(split(pattern)).stages[0].pattern, AutomatonTables)
    texts = random_texts(300, 12) + random_texts(3, 2000)
    for behavior in BEHAVIORS:
        assert_splits_as_in_tokenizers(pattern, behavior, False, texts)
    assert_splits_as_in_tokenizers(pattern, "Removed", True, texts)
    assert_cuts_are_safe(split(pattern), texts=texts)


def test_random_patterns_split_as_in_tokenizers_and_are_cut_safely():
    texts = random_texts(150, 10, fuzzed.CHARACTERS)
    compared = cut = 0
    for seed in range(400):
        choices = Choices(random.Random(seed).randbytes(128))
        pattern, behavior = fuzzed.pattern(choices), choices.pick([*BEHAVIORS, *["Isolated"] * 4])
        invert = choices.below(4) == 3
        try:
            if not automaton_for(pattern) or not Regex(pattern):
                continue
        except Exception as error:
            assert isinstance(error, VocabularyError) or "Oniguruma" in str(error)
            continue
        assert_splits_as_in_tokenizers(pattern, behavior, invert, texts)
        later = [split(choices.pick(BY_WORDS[:6]))] * choices.flag()
        cut += assert_cuts_are_safe(split(pattern, behavior, invert), *later, texts=texts)
        compared += 1
    assert compared > 150 and cut > 50


@pytest.mark.parametrize(
    "steps",
    [
        *([split(pattern)] for pattern in BY_WORDS),
        [split(THOUSANDS), split(patterns.O200K)],
        [Digits(True), split(patterns.LLAMA3)],
        [split(r"\d"), ByteLevel()],
        [Split(Pattern(" "), "MergedWithNext")],
    ],
    ids=lambda steps: str(steps)[:60],
)
def test_a_pattern_that_ends_pieces_at_words_is_cut_at_words(steps):
    pieces = counter(*steps)
    assert pieces._cutter
    assert len(list(Corpus.from_texts(["the ring fell " * 500], block_size=64).parts(pieces.cut))) > 50
    assert_cuts_are_safe(*steps, texts=random_texts(1000, 12))


@pytest.mark.parametrize("pattern", [r"[^\n]*\n", r"\d+"])
def test_a_pattern_with_rare_cuts_streams_and_has_its_pieces_looked_up(pattern):
    pieces = counter(split(pattern))
    assert not pieces._cutter
    assert len(list(Corpus.from_texts(["ring 12 fell\n" * 500], block_size=64).parts(pieces.cut))) > 50


@pytest.mark.parametrize("pattern", [r'"[^"]*"|\S+', r"(?<=a b)\S|\s", r"(?s).{1,5}", r"(\S)\1"])
def test_a_pattern_that_can_span_any_place_is_not_cut(pattern):
    assert counter(split(pattern)).cut(memoryview(b"the ring fell " * 50)) == 0


@pytest.mark.parametrize("pattern", [r"(\S)\1", r"(?:a|l*)+s", r"[al]*a[al]{20}"])
def test_a_pattern_with_no_automaton_still_splits_as_in_tokenizers(pattern):
    assert automaton_for(pattern) is None
    assert_splits_as_in_tokenizers(pattern, "Isolated", False, [*random_texts(200, 12), "al" * 30])


def test_overlapping_repeats_take_no_longer_than_others():
    assert splitter(split(r"(?:a|aa)+b|a"))("a" * 2000) == ["a"] * 2000


def test_a_search_that_rereads_a_long_run_without_end_is_stopped():
    with pytest.raises(InputError, match="backtracks too much on the text that begins 'aaa"):
        splitter(split("a(?=a*b)"))("a" * 100_000)


@pytest.mark.parametrize("pattern", [r"\b\w+\b", r"(?<=\S\S)\S"])
def test_an_automaton_stays_within_bytes_that_are_not_utf8(pattern):
    kernel = compiled(split(pattern)).make(allow_special=False)
    chance = random.Random(0)
    for size in range(300):
        data = bytes(chance.choices(b"a \x80\x80\xc3\xe2\xf0\xff", k=size % 12))
        assert b"".join(kernel.split_bytes(data)) == data
