"""Cutting text into stretches and blocks must never change its pieces."""

import random
from collections import Counter

import pytest

from support.normalizers import ODD_RULES, charsmap
from support.pieces import random_texts
from textembed import Corpus, spec as specs
from textembed.engine.normalizers import kinds
from textembed.engine.normalizers.kinds import CharacterRule
from textembed.engine.patterns import published as patterns
from textembed.spec import ByteLevel, Metaspace, Pattern, Replace, Spec, Split, WordLevel, WordSplit
from textembed.training.counting.pieces import PieceCounter

WHOLE_DOCUMENT = 7
# A few characters of every class, and those that patterns and normalizers single out.
ALPHABET = [
    *" " * 6,
    *"\n\n\r\t\xa0\u3000aasSAlLtdſé中丁かー・\u0301\u0338\u093f'''/_.=<。€▁1२½\0\u200d\ufffd\u0378𠀀🍵´ﬁİᄀ가",
    *("\u1161", "\u0600", "'ll", "'re", "123", "\r\n", " 'LL"),
]
RAW = ByteLevel(use_regex=False)


def split(*regexes):
    return tuple(Split(Pattern(regex, is_regex=True)) for regex in regexes)


PIPELINES = {
    "gpt2": ((), (ByteLevel(),)),
    "prefix space": ((), (ByteLevel(add_prefix_space=True),)),
    **{name: ((), (*split(regex), RAW)) for name, regex in patterns.NAMED.items()},
    "inverted": ((), (Split(Pattern(patterns.CL100K, True), "Removed", invert=True), RAW)),
    "deepseek": ((), (*split(*patterns.DEEPSEEK), RAW)),
    "each digit": ((), (specs.Digits(True), ByteLevel())),
    "digit runs": ((), (specs.Digits(False), ByteLevel())),
    "falcon": ((), (specs.Punctuation("Contiguous"), ByteLevel(), specs.Digits(False), *split("[0-9][0-9][0-9]"))),
    "composed qwen": ((CharacterRule("NFC"),), (*split(patterns.QWEN), RAW)),
    "compatible gpt2": ((CharacterRule("NFKC"), CharacterRule("Lowercase")), (ByteLevel(),)),
    "stripped gpt2": ((kinds.Strip(),), (ByteLevel(),)),
    "stripped qwen": ((kinds.Strip(),), split(patterns.QWEN)),
    "odd map": ((kinds.Precompiled(charsmap(ODD_RULES)),), split(patterns.O200K)),
    "bert": ((kinds.BertNormalizer(),), (WordSplit("BertPreTokenizer"),)),
    "cased bert": ((kinds.BertNormalizer(lowercase=False),), (WordSplit("BertPreTokenizer"),)),
    "composed bert": ((CharacterRule("NFC"),), (WordSplit("BertPreTokenizer"),)),
    "words": ((CharacterRule("NFD"),), (WordSplit("Whitespace"),)),
    "t5": ((CharacterRule("NFKC"),), (WordSplit("WhitespaceSplit"), Metaspace())),
    "bert then metaspace": ((), (WordSplit("BertPreTokenizer"), Metaspace(prepend_scheme="first"))),
    "metaspace": ((), (Metaspace(prepend_scheme="first"),)),
    "merged spaces": ((kinds.Strip(False, True), Replace(Pattern(" {2,}", True), "▁")), (Metaspace(),)),
    "padded gpt2": ((kinds.BertNormalizer(),), (ByteLevel(),)),
    "renamed runs": ((Replace(Pattern(" {2,}", True), " "), Replace(Pattern(" "), "▁")), split(patterns.QWEN35)),
    "derived": ((), (*split(r" ?[^\s.]+"), RAW)),
    "derived after spaces": ((CharacterRule("NFKC"), kinds.Strip()), split(r"\S+\s*")),
    "derived from two": ((CharacterRule("NFC"),), (specs.Digits(True), *split(patterns.CL100K))),
    "unigram": ((), split(patterns.UNIGRAM)),
    "compatible unigram": ((CharacterRule("NFKC"), CharacterRule("Lowercase")), split(patterns.UNIGRAM)),
    "characters": ((CharacterRule("Lowercase"),), split(patterns.CHARACTER)),
}


def make_spec(name, **more):
    normalizers, pre_tokenizers = PIPELINES[name]
    return Spec(WordLevel({}), normalizers=normalizers, pre_tokenizers=pre_tokenizers, **more)


@pytest.mark.parametrize("name", PIPELINES)
def test_stretches_give_the_pieces_of_the_whole(name):
    counter = PieceCounter(make_spec(name))
    assert counter._cutter
    whole = counter.tables.pretokenizer.make(allow_special=False)
    texts = random_texts(6000, 12, ALPHABET) + random_texts(10, 3000, ALPHABET)
    expected = Counter(piece for text in texts for piece in whole.split_bytes(text.encode(), WHOLE_DOCUMENT))
    assert dict(counter.count(Corpus.from_texts(texts)).items()) == expected


ADDED = {
    "none": (),
    "raw": (specs.AddedToken(0, "a a", special=False), specs.AddedToken(1, "1.a a")),
    "stripping": (specs.AddedToken(0, "<a", special=False, lstrip=True, rstrip=True),),
    "one word": (specs.AddedToken(0, "s.", special=False, single_word=True),),
    "normalized": (specs.AddedToken(0, "a.", special=False, normalized=True, rstrip=True),),
    "indents": (specs.AddedToken(0, "  ", special=False, normalized=True), specs.AddedToken(1, "<a")),
}


@pytest.mark.parametrize("added", ADDED)
@pytest.mark.parametrize(
    "name", ["prefix space", "cl100k", "deepseek", "composed qwen", "bert", "t5", "merged spaces", "unigram"]
)
def test_blocks_give_the_pieces_of_the_whole(name, added):
    spec = make_spec(name, added_tokens=ADDED[added])
    text = "".join(random_texts(1500, 12, [*ALPHABET, "a a", "1.a a", "<a", "s.", "a."]))
    counter = PieceCounter(spec)
    blocks = list(Corpus.from_texts([text], block_size=16).parts(counter.cut))
    # Whitespace is the only place to cut some of these, and a late token may strip any of it.
    assert len(blocks) > 50 or added in ("normalized", "indents")

    counter._cuts = None
    assert not counter._cutter
    in_blocks = PieceCounter(spec).count(Corpus.from_texts([text], block_size=16), threads=2)
    assert dict(in_blocks.items()) == dict(counter.count(Corpus.from_texts([text])).items())


@pytest.mark.parametrize("added", ADDED)
@pytest.mark.parametrize("name", PIPELINES)
def test_stretches_between_added_tokens_give_the_pieces_of_the_whole(name, added):
    spec = make_spec(name, added_tokens=ADDED[added])
    corpus = Corpus.from_texts(random_texts(600, 16, [*ALPHABET, *["a a", "1.a a", "<a", "s.", "a.", "  "] * 3]))
    uncut = PieceCounter(spec)
    uncut._cuts = None
    assert dict(PieceCounter(spec).count(corpus).items()) == dict(uncut.count(corpus).items())


def test_a_cut_stays_within_bytes_that_are_not_utf8():
    cut = PieceCounter(make_spec("gpt2", added_tokens=ADDED["one word"])).cut
    chance = random.Random(0)
    for size in range(400):
        assert 0 <= cut(memoryview(bytes(chance.choices(b"s. a\x80\xc3\xe2\xf0\xff", k=size)))) <= size


@pytest.mark.parametrize("name", PIPELINES)
def test_runs_of_ascii_give_the_pieces_of_the_whole(name):
    """They are cut by the vector kernel, where the processor has one."""
    counter = PieceCounter(make_spec(name))
    counter._cutter.use_vectors()
    whole = counter.tables.pretokenizer.make(allow_special=False)
    alphabet = [*map(chr, range(128)), *filter(str.isascii, ALPHABET * 8), *"é中🍵" * 2]
    texts = random_texts(500, 100, alphabet) + random_texts(10, 3000, alphabet)
    expected = Counter(piece for text in texts for piece in whole.split_bytes(text.encode(), WHOLE_DOCUMENT))
    assert dict(counter.count(Corpus.from_texts(texts)).items()) == expected
