"""The calculator preset: 36 tokens for sums in words.

"ThirtySix + seventytwo"  ->  "thirty six  plus  seventy two"  ->  1 24 9 31 28 5 2
"""

from textembed.engine.normalizers.kinds import CharacterRule, Normalizer
from textembed.spec import Pattern, Replace, Spec, WordLevel
from textembed.tokenizer import Tokenizer
from textembed.training.words.levels import AT_SPACES, with_tokens

SPECIAL = ("[PAD]", "[START]", "[END]")
UNITS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
OPERATIONS = ("plus", "minus", "times", "divided", "by")
TOKENS = (*SPECIAL, "zero", *UNITS, *TEENS, *TENS, *OPERATIONS)

# Only tens end in "ty". A hyphen joins them to a whole unit ("thirty-six"); any other subtracts ("ninety-sixty").
COMPOUND = f"ty-?(?=(?:{'|'.join(UNITS)})(?![a-z]))"
SPELLINGS = {"+": "plus", "-": "minus", "*": "times", "/": "divided by", "−": "minus", "×": "times", "÷": "divided by"}
DROPPED = ",.?"


def calculator_vocab() -> Tokenizer:
    """The numbers up to ninety-nine and the four operations, between `[START]` and `[END]`."""
    normalizers: tuple[Normalizer, ...] = (
        CharacterRule("Lowercase"),
        Replace(Pattern(COMPOUND, is_regex=True), "ty "),
        *(Replace(Pattern(sign), f" {words} ") for sign, words in SPELLINGS.items()),
        *(Replace(Pattern(mark), " ") for mark in DROPPED),
    )
    spec = Spec(WordLevel({}), normalizers=normalizers, pre_tokenizers=(AT_SPACES,))
    vocab = {token: id for id, token in enumerate(TOKENS)}
    return Tokenizer._from_spec(with_tokens(spec, vocab, SPECIAL, "start-end", {}), name="calculator")
