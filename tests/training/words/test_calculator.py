import pytest

from support.saved import SAMPLES, assert_same_ids_when_saved
from textembed import calculator_vocab
from textembed.errors import InputError

TOKENS = """[PAD] [START] [END] zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
plus minus times divided by""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def calculator():
    return calculator_vocab()


def read(calculator, text):
    return calculator.decode(calculator.encode(text), skip_special=True)


def test_the_36_tokens(calculator):
    assert list(map(calculator.token, range(calculator.size))) == TOKENS
    assert calculator.size == 36


def test_the_worked_examples(calculator):
    assert calculator.encode("two plus three") == [1, 5, 31, 6, 2]
    assert calculator.encode("thirtysix + seventytwo") == [1, 24, 9, 31, 28, 5, 2]
    assert calculator.encode("ThirtySix + seventytwo") == [1, 24, 9, 31, 28, 5, 2]
    assert calculator.decode([1, 5, 31, 6, 2]) == "[START] two plus three [END]"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("thirty-six", "thirty six"),
        ("thirty - six", "thirty minus six"),
        ("thirty -six", "thirty minus six"),
        ("ninety-sixty", "ninety minus sixty"),
        ("ninety-sixteen", "ninety minus sixteen"),
        ("ninety-sixtytwo", "ninety minus sixty two"),
        ("twenty-one-two", "twenty one minus two"),
        ("twenty-zero", "twenty minus zero"),
        ("ten-two", "ten minus two"),
        ("forty-eight/six*two?", "forty eight divided by six times two"),
        ("One,two.\n", "one two"),
        ("six × two ÷ three − one", "six times two divided by three minus one"),
    ],
)
def test_spellings(calculator, text, words):
    assert read(calculator, text) == words
    assert_same_ids_when_saved(calculator, [text])


def test_every_compound_in_every_spelling(calculator):
    for tens in TOKENS[23:31]:
        for unit in TOKENS[4:13]:
            for joint in ("", "-", " "):
                assert read(calculator, tens + joint + unit) == f"{tens} {unit}"


def test_a_word_that_it_lacks_is_named(calculator):
    with pytest.raises(InputError, match="hundred"):
        calculator.encode("one hundred")


def test_the_sample_phrases(calculator):
    assert_same_ids_when_saved(calculator, (SAMPLES / "calculator.txt").read_text("utf-8").splitlines())
