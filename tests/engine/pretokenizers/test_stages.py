import random

import pytest
from tokenizers import Regex, pre_tokenizers as reference

from support.pieces import FRAGMENTS, compiled, splitter
from textembed.engine.unicode import standins
from textembed.errors import VocabularyError
from textembed.spec import ByteLevel, Digits, Metaspace, Pattern, Punctuation, Split, WordSplit

BEHAVIORS = {
    "Removed": "removed",
    "Isolated": "isolated",
    "MergedWithPrevious": "merged_with_previous",
    "MergedWithNext": "merged_with_next",
    "Contiguous": "contiguous",
}
PATTERNS = [
    *[Pattern(" "), Pattern("''"), Pattern("中")],
    *[Pattern(regex, is_regex=True) for regex in (r"\p{N}{1,3}", r"\s", r"[a-z]*", r"(?=\p{Lu})")],
]
STEPS = [
    *[WordSplit(name) for name in ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")],
    *[Digits(True), Digits(False)],
    *[Punctuation(behavior) for behavior in BEHAVIORS],
    *[Metaspace(space, scheme, split) for space in "▁_" for scheme in ("always", "first", "never") for split in (0, 1)],
    *[Split(pattern, behavior, invert) for pattern in PATTERNS for behavior in BEHAVIORS for invert in (False, True)],
]
BYTE_LEVELS = [ByteLevel(prefix, use_regex) for prefix in (False, True) for use_regex in (False, True)]


def to_reference(step):
    match step:
        case WordSplit(name):
            return getattr(reference, name)()
        case Digits(individual):
            return reference.Digits(individual)
        case Punctuation(behavior):
            return reference.Punctuation(BEHAVIORS[behavior])
        case Metaspace(space, scheme, split):
            return reference.Metaspace(space, scheme, bool(split))
        case ByteLevel(prefix, use_regex):
            return reference.ByteLevel(add_prefix_space=prefix, use_regex=use_regex)
        case Split(Pattern(text, is_regex), behavior, invert):
            return reference.Split(Regex(text) if is_regex else text, BEHAVIORS[behavior], invert)


def assert_same_pieces(steps, generator):
    ours, theirs = splitter(*steps), reference.Sequence([to_reference(step) for step in steps])
    for length in [0, 1, 2, 400, *[4, 12] * 20]:
        text = "".join(generator.choices(FRAGMENTS, k=length))
        pieces = [piece for piece, _ in theirs.pre_tokenize_str(text)]
        if isinstance(steps[-1], ByteLevel):
            pieces = [standins.to_bytes(piece).decode() for piece in pieces]
        assert ours(text) == pieces, (steps, text)


def test_each_pre_tokenizer_gives_the_pieces_of_tokenizers():
    generator = random.Random(2)
    for step in STEPS + BYTE_LEVELS:
        assert_same_pieces([step], generator)


def test_sequences_give_the_pieces_of_tokenizers():
    generator = random.Random(3)
    for _ in range(200):
        first = generator.choice(STEPS)
        # Past the first step, tokenizers 0.23 takes for "first" all that came from the first character.
        others = [step for step in STEPS if not isinstance(step, Metaspace) or step.prepend_scheme != "first"]
        steps = [first, *generator.sample(others, 2), *generator.sample(BYTE_LEVELS, generator.randrange(2))]
        assert_same_pieces(steps, generator)


def test_splitters_after_byte_level_see_stand_in_characters():
    generator = random.Random(4)
    splitters = [step for step in STEPS if not isinstance(step, Metaspace)]
    for step in splitters:
        steps = [generator.choice(BYTE_LEVELS), step, generator.choice(splitters)]
        ours = compiled(*steps).make(allow_special=False)
        theirs = reference.Sequence([to_reference(step) for step in steps])
        for length in [1, 400, *[12] * 10]:
            text = "".join(generator.choices(FRAGMENTS, k=length))
            pieces = [standins.from_bytes(piece) for piece in ours.split_bytes(text.encode())]
            assert pieces == [piece for piece, _ in theirs.pre_tokenize_str(text)], (steps, text)


def test_without_pre_tokenizers_the_text_is_one_piece():
    assert splitter()("the ring\n") == ["the ring\n"]
    assert splitter()("") == []


def test_a_slice_of_a_segment_gets_no_prefix_at_its_start():
    assert splitter(ByteLevel(add_prefix_space=True))(", fell", 0) == [",", " fell"]
    t5 = splitter(WordSplit("WhitespaceSplit"), Metaspace())
    assert t5(", fell", 0) == [",", "▁fell"]
    assert t5(" ring", 0) == ["▁ring"]


def test_first_means_the_first_piece_of_a_document():
    split = splitter(WordSplit("WhitespaceSplit"), Metaspace(prepend_scheme="first"))
    assert split("the ring") == ["▁the", "ring"]
    assert split(" the ring") == ["the", "ring"]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([ByteLevel(), Metaspace()], "after ByteLevel"),
        ([Metaspace("")], "one character"),
        ([Split(Pattern(""))], "from 1 to"),
        ([Split(Pattern("a" * 1025))], "1,024 bytes"),
        ([Digits()] * 100_000, "the limit is 64"),
    ],
)
def test_what_cannot_be_run_is_refused(steps, cause):
    with pytest.raises(VocabularyError, match=cause):
        compiled(*steps)
