import random

import pytest
import regex
from hypothesis import given
from tokenizers import Regex, pre_tokenizers

from support.pieces import FRAGMENTS, awkward_text, compiled, splitter
from textembed.engine.patterns import published as patterns
from textembed.engine.pretokenizers.loading import ScannerTables
from textembed.spec import Pattern, Split

SCANNED = [
    *patterns.NAMED.values(),
    *patterns.DEEPSEEK,
    *[patterns.CHARACTER, patterns.WORD, r"\p{N}", r"\p{N}+", r"\s+", "[0-9][0-9][0-9]"],
]
# As tiktoken and OpenAI's encodings spell them.
R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
OLD_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
)
each_scanner = pytest.mark.parametrize("pattern", SCANNED, ids=patterns.scanner_for)


def matcher(pattern):
    return splitter(Split(Pattern(pattern, is_regex=True), "Removed", invert=True))


@each_scanner
def test_a_scanner_finds_what_tokenizers_finds(pattern):
    assert isinstance(compiled(Split(Pattern(pattern, is_regex=True))).stages[0].pattern, ScannerTables)
    ours, theirs = matcher(pattern), pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    generator = random.Random(1)
    for length in [2, 4, 8, 16] * 1000 + [1000] * 5:
        text = "".join(generator.choices(FRAGMENTS, k=length))
        assert ours(text) == [piece for piece, _ in theirs.pre_tokenize_str(text)]


@pytest.mark.parametrize(("spelling", "name"), [(R50K, "gpt2"), (CL100K, "cl100k"), (OLD_CL100K, "llama3")])
def test_other_spellings_get_the_scanner_that_matches_as_they_do(spelling, name):
    assert patterns.resolve_pattern(spelling) == patterns.NAMED[name]
    ours = matcher(patterns.NAMED[name])

    @given(awkward_text)
    def check(text):
        assert ours(text) == regex.findall(spelling.replace("$", r"\Z"), text)

    check()


def test_deepseek_is_known_with_its_line_breaks_written_out():
    assert patterns.scanner_for(patterns.DEEPSEEK[2].replace(r"\r\n", "\r\n")) == "deepseek"


@pytest.mark.parametrize(
    "lookalike",
    [
        CL100K,  # In a saved file, {1,3}+ repeats and $ ends a line.
        patterns.O200K.replace("]*[", "]*+["),
        patterns.O200K.replace("]?[", "]?+["),
        patterns.GPT2.replace(r"\s+(", r"\s++("),
    ],
)
def test_a_pattern_that_only_looks_familiar_gets_no_scanner(lookalike):
    assert patterns.scanner_for(lookalike) is None


def test_only_cl100k_keeps_the_last_whitespace_whole_and_only_where_the_segment_ends():
    assert matcher(patterns.CL100K)("a\n ") == ["a", "\n "]
    assert matcher(patterns.CL100K)("a\n ", 0) == ["a", "\n", " "]
    assert matcher(patterns.LLAMA3)("a\n ") == ["a", "\n", " "]


def test_letters_are_those_of_unicode_16():
    garay, sidetic = "\U00010d50", "\U00010940"  # new in 16 and in 17
    assert matcher(patterns.GPT2)(f"a{garay}{sidetic}") == [f"a{garay}", sidetic]


@each_scanner
def test_long_runs_finish(pattern):
    """A quadratic scanner would take minutes."""
    split = splitter(Split(Pattern(pattern, is_regex=True), "Contiguous"))
    for unit in [" ", "\n", " \n", "7", "A", "中A", "\u0301", "'", "\0", "a'"]:
        assert "".join(split(unit * 300_000 + "x")) == unit * 300_000 + "x"
