"""The published patterns that split text into pieces, spelled in the dialect of `tokenizer.json`."""

from textembed.engine.patterns.families import LOWER, PREFIX, UPPER, branches_of, family_of
from textembed.engine.patterns.syntax import PatternError, to_saved_dialect
from textembed.errors import UsageError

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = rf"{_CONTRACTION}|{PREFIX}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
# Unlike Llama 3, tiktoken keeps the whitespace that ends a text in one piece: "a\n " is "a" and "\n ".
CL100K = LLAMA3.replace(_SPACES, rf"\s+\z|{_SPACES}")
QWEN = LLAMA3.replace("{1,3}", "")
QWEN35 = rf"{_CONTRACTION}|{PREFIX}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}"
O200K = (
    rf"{PREFIX}{UPPER}*{LOWER}+{_CONTRACTION}?|{PREFIX}{UPPER}+{LOWER}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
)
TEKKEN = O200K.replace(f"{_CONTRACTION}?", "").replace("{1,3}", "")
DEEPSEEK_CJK = "\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff"
# Three splits, one after the other.
DEEPSEEK = (
    r"\p{N}{1,3}",
    f"[{DEEPSEEK_CJK}]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}",
)

# What `build-vocab` counts. Hiragana and Chinese characters are written without spaces, so each is a word.
CHARACTER = r"[\s\S]"
UNSPACED = "\u3041-\u3096\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
WORD_JOINERS = "'’_\u00ad\u200c\u200d"
FLAG_HALVES = "\U0001f1e6-\U0001f1ff"
SKIN_TONES = "\U0001f3fb-\U0001f3ff"
_SPACED = rf"[^\s\p{{P}}\p{{S}}\p{{C}}{UNSPACED}]"
# A word, a flag, or any other character with its marks and the emoji that are joined to it.
WORD = f"{_SPACED}+(?:[{WORD_JOINERS}]{_SPACED}+)*|[{FLAG_HALVES}]{{2}}|\\S(?:[\\p{{M}}{SKIN_TONES}]|\u200d\\p{{So}})*"
# For a Unigram: a word with the space or sign before it, a run of signs and digits, or whitespace.
UNIGRAM = r"[^\r\n\p{L}\p{M}\p{N}]?[\p{L}\p{M}]+| ?[^\s\p{L}\p{M}]+[\r\n]*|\s+(?!\S)|\s+"

# The names that `--pattern` takes.
NAMED = {
    "gpt2": GPT2,
    "cl100k": CL100K,
    "o200k": O200K,
    "llama3": LLAMA3,
    "qwen": QWEN,
    "qwen3.5": QWEN35,
    "tekken": TEKKEN,
}

# Those with a hand-written scanner.
_SCANNED = NAMED | {
    "three_digits": DEEPSEEK[0],
    "cjk": DEEPSEEK[1],
    "deepseek": DEEPSEEK[2],
    "digit": r"\p{N}",
    "digits": r"\p{N}+",
    "character": CHARACTER,
    "word": WORD,
    "falcon_digits": "[0-9][0-9][0-9]",
    "whitespace": r"\s+",
}


def scanner_for(regex: str) -> str | None:
    """The name of the published pattern that finds the same matches as `regex`, if one is known to."""
    if regex in _SCANNED.values():
        return next(name for name, pattern in _SCANNED.items() if pattern == regex)
    if family := family_of(regex):
        return next((name for name, pattern in NAMED.items() if family_of(pattern) == family), None)
    return next((name for name, pattern in _SCANNED.items() if branches_of(pattern) == branches_of(regex)), None)


def resolve_pattern(name_or_regex: str) -> str:
    """The pattern to save for a name in NAMED, or for a regular expression as tiktoken and Python spell it."""
    name = name_or_regex.lower().removesuffix("_base").replace("-", "")
    if name in NAMED:
        return NAMED[name]
    # A bare word would split at that word alone; it is a mistyped name.
    if not name or name.replace("_", "").replace(".", "", name[-1].isdigit()).isalnum():
        raise UsageError(f"no pattern is named {name_or_regex!r}; give {', '.join(NAMED)} or a regular expression")
    return translate(name_or_regex)


def translate(regex: str) -> str:
    """A regular expression as tiktoken and Python spell it, in the dialect of `tokenizer.json`."""
    try:
        saved = to_saved_dialect(regex)
    except PatternError as error:
        raise UsageError(f"the pattern has {error}") from None
    return _SCANNED.get(scanner_for(saved) or "", saved)
