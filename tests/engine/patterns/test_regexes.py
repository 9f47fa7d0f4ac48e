import random

import pytest
import regex
from tokenizers import Regex, normalizers

from support.pieces import FRAGMENTS
from textembed.engine.patterns import published as patterns, searching as regexes
from textembed.engine.patterns.plans import span_finder
from textembed.errors import InputError, UsageError, VocabularyError

SAVED = [
    *[patterns.O200K, patterns.WORD],
    r" ?[^(\s|[.,!?…。，、।۔،])]+",
    r"[\p{Han}]+|[\p{Lo}\p{Ll}&&[^\p{Han}]]+",
    *[r"\w+|[^\w\s]+", r"\W", r"[\W\d]+", r"\b", r"\B.", r"\h+", r"\R", r"\N+", r"\p{^L}\P{Number}"],
    *[r"^.", r".$", r"\n^", r"(?<!\n)^", r"\A.|.\z", r"\d{1,2}+", r"\d{2}*", r"a{", r"\s{,2}", r"\S+?\s", r"\S++\s"],
    *[r"a*", r"|a", r"\s*?", r"", r"(?=\d)", r"(.)\1", r"(?<x>\s)\k<x>", r"(?>\s+)\S", r"(?<=a|'s)."],
    *[r"(?i)[k-t]+", r"(?i:é|[^s])'", r"(?i)s(?-i:t)", r"[]a-]+", r"[^]a]", r"\x41|\x{4e2d}|\u00e9", r"[\t-\r\-\]]"],
    "(?x) \\d + # digits\n | [ ]",
]


def marked(pattern, text):
    """The text with "<>" for each match, which shows the empty ones too."""
    data, done, parts = text.encode(), 0, []
    for start, end in span_finder(pattern)(data):
        parts.append(data[done:start].decode())
        done = end
    return "<>".join([*parts, data[done:].decode()])


def texts():
    generator = random.Random(4)
    return ["".join(generator.choices(FRAGMENTS, k=generator.randint(1, 30))) for _ in range(300)]


@pytest.mark.parametrize("pattern", SAVED)
def test_a_saved_pattern_matches_as_in_tokenizers(pattern):
    reference = normalizers.Replace(Regex(pattern), "<>")
    for text in texts():
        assert marked(pattern, text) == reference.normalize_str(text), text


@pytest.mark.parametrize(
    "pattern",
    [
        *[r"^.|.$", r"(?m)^.|.$", r"(?s)\d.", r"\d{1,2}+\d|\s", r"(?:\s|a){1,2}+\s", r"[\s]{1,2}+|.", r"\d{2}?\S"],
        *[r"\w+", r"\W+", r"[^\w\s]+", r"[\w-.]+", r"\b\S", r"\pL+", r"\p{IsHan}|\p{sc=Hiragana}", r"\xe9|\U0001F375"],
        *[r"(?P<word>\d)", r"(?i:'S)|T", "(?x) \\d + # digits\n | \\ "],
    ],
)
def test_a_users_pattern_means_in_tokenizers_what_it_means_in_python(pattern):
    reference = normalizers.Replace(Regex(patterns.resolve_pattern(pattern)), "<>")
    python = regex.compile(pattern if "(?m)" in pattern else pattern.replace("$", r"\Z"))
    for text in texts():
        assert python.sub("<>", text) == reference.normalize_str(text), text


def test_classes_are_those_of_unicode_16():
    garay, sidetic, new_han = "\U00010d50", "\U00010940", "\U000323b0"  # new in 16, 17 and 17
    assert marked(r"\p{L}", garay + sidetic) == marked(r"\w", garay + sidetic) == "<>" + sidetic
    assert marked(r"\p{Han}", "中" + new_han) == "<>" + new_han
    assert marked(r"\p{Ll}", "ʕ") == "<>"  # Lo from 17 on


def test_case_is_folded_simply():
    assert marked("(?i)[a-z]", "Kſİıß") == "<><>İıß"


def test_a_pattern_of_very_many_sets_is_searched_without_classes():
    pattern = "|".join(chr(0x4E00 + 2 * index) for index in range(1000))
    assert marked(pattern, "a一丁丂") == "a<>丁<>"


@pytest.mark.parametrize("name", ["gpt2", "GPT-2", "cl100k_base", "o200k"])
def test_a_name_gives_a_pattern_with_a_scanner(name):
    assert patterns.scanner_for(patterns.resolve_pattern(name)) == name.lower().replace("-", "").removesuffix("_base")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        *[("gpt4", "no pattern is named"), ("", "no pattern is named"), (r"\h", r"\h"), ("a+*", "repeat of a repeat")],
        *[("(a", "never closed"), ("[a", "never closed"), ("a)", "closes nothing"), ("*a", "nothing to repeat")],
        *[("[[:alpha:]]", "[:alpha:]"), (r"a\Z", r"\Z"), (r"\X", r"\X"), ("a(?i)b", "(?i:...)"), ("a\\", "has \\")],
        *[(r"\x{d800}", "not a character"), ("a{3,2}", "{3,2}"), ("(" * 99, "nesting"), ("a|" * 20_000, "20,000")],
    ],
    ids=lambda value: value[:20],
)
def test_a_users_bad_pattern_is_refused_by_its_cause(pattern, cause):
    with pytest.raises(UsageError, match=regex.escape(cause)):
        patterns.resolve_pattern(pattern)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        *[
            ("(?m).", "(?m)"),
            ("a{2}?", "{2}?"),
            ("a??+b", "??"),
            ("a*?+b", "*?"),
            ("a+?+b", "+?"),
            ("[a--b]", "--"),
            ("[z-a]", "not a range"),
            (r"\p{Klingon}", "Klingon"),
        ],
        *[(r"\2", "before the end of its group"), ("(?:(?:a{999}){999}){999}", "multiply"), ("(?(1)a)", "(?(")],
    ],
)
def test_a_saved_bad_pattern_is_refused_by_its_cause(pattern, cause):
    with pytest.raises(VocabularyError, match=regex.escape(cause)):
        span_finder(pattern)


def test_a_search_that_advances_goes_on_where_its_turn_ended(monkeypatch):
    monkeypatch.setattr(regexes, "TURN_SECONDS", 0.01)
    monkeypatch.setattr(regexes, "TURN_SECONDS_PER_CHARACTER", 0)
    monkeypatch.setattr(regexes, "LEAST_CHARACTERS_PER_SECOND", 1)
    assert marked("é*", "aéé," * 100_000).split(",") == ["<>a<>"] * 100_000 + ["<>"]


def test_a_search_that_explodes_is_stopped(monkeypatch):
    monkeypatch.setattr(regexes, "TURN_SECONDS", 0.05)
    with pytest.raises(InputError, match="backtracks too much"):
        span_finder(r"(a|aa)+\1b")(b"a" * 80 + b"!b")


@pytest.mark.parametrize("pattern", [r"(\1*+a)", r"\1(a)", r"(a)(b\2)", r"(?<x>a\k<x>?)", r"(?:a)(?>b)\1"])
def test_a_reference_must_follow_its_group(pattern):
    with pytest.raises(VocabularyError, match="before the end of its group"):
        span_finder(pattern)


@pytest.mark.parametrize("pattern", [r"(?>(?i)a)b", r"(?<=(?i))b", r"((?i)a)b"])
def test_a_flag_that_tokenizers_lets_out_of_its_group_is_refused(pattern):
    with pytest.raises(VocabularyError, match="inside a group"):
        span_finder(pattern)
