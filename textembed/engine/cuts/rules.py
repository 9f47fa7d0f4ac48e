"""Where each family of pre-tokenizers may be cut, so that the pieces of A + B are those of A and then those of B.

A rule looks at two characters on either side of the cut, and holds whatever lies beyond them. The rules need not
find every boundary: the pre-tokenizer still runs on each new stretch. Fewer cuts mean fewer look-ups, but more
distinct stretches. With GPT-2's rules:

    it's  up\\n\\nto 42!    ->    it|'s| | up|\\n|\\n|to| 42|!

Blocks are divided at a single cut, and only after a character that is not whitespace.
"""

from typing import NamedTuple

Classes = frozenset[int]

# Each character is in one class. PUNCTUATION is ASCII, and SYMBOL is all other punctuation and symbols. HAN and KANA
# are the letters in DeepSeek's ranges. UNKNOWN has the unassigned, and all for which a rule might not hold.
CLASS_COUNT = 15
(
    UNKNOWN,
    LETTER,
    HAN,
    KANA,
    MARK,
    DIGIT,
    PUNCTUATION,
    APOSTROPHE,
    SLASH,
    UNDERSCORE,
    SYMBOL,
    CONTROL,
    SPACE,
    BLANK,
    NEWLINE,
) = (frozenset([number]) for number in range(CLASS_COUNT))

ANY = frozenset(range(CLASS_COUNT))
KNOWN = ANY - UNKNOWN
WHITE = SPACE | BLANK | NEWLINE
SOLID = KNOWN - WHITE
LETTERS = LETTER | HAN | KANA
ASCII_SIGNS = PUNCTUATION | APOSTROPHE | SLASH | UNDERSCORE
SIGNS = ASCII_SIGNS | SYMBOL
# What `[^\s\p{L}\p{N}]` matches.
OTHERS = SOLID - LETTERS - DIGIT
# The classes before and after the two ends of a word in prose.
WORD_EDGES = {(*LETTER, *SPACE), (*SPACE, *LETTER)}


class Rule(NamedTuple):
    """The classes in `earlier before | after later`."""

    before: Classes
    after: Classes
    earlier: Classes = ANY
    later: Classes = ANY


def _gpt2(after_spaces: Classes) -> list[Rule]:
    return [
        Rule(SOLID, WHITE),
        # `\s+(?!\S)` leaves the last space of a run for what follows.
        Rule(WHITE, WHITE, later=after_spaces),
        # Only a space joins the word after it. This cut needs the one above beside it.
        Rule(BLANK | NEWLINE, SOLID, earlier=KNOWN),
        Rule(LETTERS, DIGIT | OTHERS),
        Rule(DIGIT, LETTERS | OTHERS),
        Rule(OTHERS, DIGIT),
        # An apostrophe may start a contraction.
        Rule(OTHERS - APOSTROPHE, LETTERS),
    ]


def _tiktoken(letters: Classes, signs: Classes) -> list[Rule]:
    """Here a word takes one sign or blank before it, and signs take the line breaks after them."""
    return [
        Rule(letters | DIGIT, WHITE),
        Rule(SOLID, SPACE | BLANK),
        Rule(WHITE, SPACE | BLANK, later=letters | signs),
        Rule(letters, signs),
        Rule(SOLID - DIGIT, DIGIT),
        Rule(DIGIT, SOLID - DIGIT),
        Rule(NEWLINE, letters | signs | DIGIT),
        # A sign that follows another, or a space, has been taken with it and cannot start a word.
        Rule(signs, letters, earlier=signs | SPACE),
    ]


GPT2 = _gpt2(SOLID)
# With digits split off first, the spaces before one end their piece, and stay together.
DIGITS_THEN_GPT2 = [*_gpt2(SOLID - DIGIT), Rule(WHITE, DIGIT)]
PUNCTUATION_THEN_GPT2 = [Rule(SOLID, WHITE), Rule(LETTERS | DIGIT, ASCII_SIGNS), Rule(ASCII_SIGNS, LETTERS | DIGIT)]
CL100K = _tiktoken(LETTERS, OTHERS)
# Marks count as letters and as signs, a word takes its contraction, and line breaks take slashes after them.
O200K = [*_tiktoken(LETTERS, OTHERS - MARK - APOSTROPHE - SLASH), Rule(LETTERS, SLASH)]
DEEPSEEK = [
    *_tiktoken(LETTER | MARK, SIGNS),
    Rule(KNOWN - HAN - KANA, HAN | KANA),
    Rule(HAN | KANA, KNOWN - HAN - KANA),
    Rule(WHITE, DIGIT),
]
# Marks count as letters, and digits as signs. Only signs keep a run of line breaks whole.
UNIGRAM = [
    Rule(LETTERS | MARK, KNOWN - LETTERS - MARK),
    Rule(SOLID, SPACE | BLANK),
    Rule(WHITE, SPACE | BLANK, later=SOLID),
    Rule(NEWLINE, SOLID, earlier=SOLID),
    Rule(DIGIT, LETTERS | MARK),
    Rule(OTHERS - MARK, LETTERS | MARK, earlier=(OTHERS - MARK) | DIGIT | SPACE),
]

# For pre-tokenizers that drop whitespace. Each stretch starts with some, so no piece starts a stretch.
WHITESPACE_SPLIT = [Rule(SOLID, WHITE), Rule(WHITE, WHITE, later=SOLID)]
WHITESPACE = [*WHITESPACE_SPLIT, Rule(LETTERS, ASCII_SIGNS - UNDERSCORE), Rule(ASCII_SIGNS - UNDERSCORE, LETTERS)]
BERT = [*WHITESPACE_SPLIT, Rule(SOLID - ASCII_SIGNS, ASCII_SIGNS), Rule(ASCII_SIGNS, SOLID - ASCII_SIGNS)]
# BertNormalizer puts spaces round each ideograph.
BERT_WITH_HAN = [*BERT, Rule(SOLID, HAN), Rule(HAN, SOLID)]
METASPACE = [Rule(KNOWN - SPACE, SPACE)]
CHARACTERS = [Rule(KNOWN, KNOWN)]


def masks(rules: list[Rule]) -> list[int]:
    """For each class, the rules that it fails at each position, as engine/cuts/_cutter.py lays them out."""
    failures = [(1 << 64) - 1] * CLASS_COUNT
    for number, rule in enumerate(rules):
        for position, classes in enumerate((rule.earlier, rule.before, rule.after, rule.later)):
            for each in classes:
                failures[each] &= ~(1 << 16 * position + number)
    return failures
