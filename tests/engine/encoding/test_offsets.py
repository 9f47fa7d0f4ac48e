import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from unicodedata import normalize

import pytest
import tokenizers
from tokenizers import AddedToken, models, normalizers, pre_tokenizers, processors

from support.pieces import FRAGMENTS, assert_same_offsets, random_texts
from support.texts import STORY, TRICKY, unicode_texts
from support.vocabularies import FAMILIES, JSON_FAMILIES, load, reference, vocabulary_file
from textembed import Tokenizer
from textembed.engine.encoding.encoders import OffsetEncoders
from textembed.errors import InputError
from textembed.spec import BPE, ByteLevel, Spec, Unigram, WordLevel, WordSplit


def copy_of(family):
    return tokenizers.Tokenizer.from_file(str(vocabulary_file(family)))


def ours(theirs, folder):
    theirs.save(str(folder / "tokenizer.json"))
    return Tokenizer.load(folder / "tokenizer.json")


@pytest.mark.parametrize("family", JSON_FAMILIES)
def test_offsets_are_those_of_tokenizers(family):
    texts = [*TRICKY, STORY * 20, *unicode_texts(200, extra=reference(family).special)]
    assert assert_same_offsets(load(family), copy_of(family), texts) < len(texts) / 20
    assert assert_same_offsets(load(family), copy_of(family), [STORY, ""], allow_special=False, template=False) == 0


@pytest.mark.parametrize(("prefix", "keeps_prefix", "lowercase"), list(itertools.product([False, True], repeat=3)))
def test_trimming_and_added_tokens(prefix, keeps_prefix, lowercase, tmp_path):
    theirs = copy_of("gpt2")
    theirs.normalizer = normalizers.Lowercase() if lowercase else None
    theirs.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=prefix)
    theirs.post_processor = processors.ByteLevel(add_prefix_space=keeps_prefix, trim_offsets=True)
    theirs.add_tokens([AddedToken("<L>", lstrip=True), AddedToken("<r>", rstrip=True, normalized=False)])
    texts = unicode_texts(300, extra=[" <L>", "\u3000 <l>", "<r> \n"])
    assert assert_same_offsets(ours(theirs, tmp_path), theirs, ["  a", " a", " ", *texts]) < 15


def test_the_byte_tokens_of_a_unigram_model_each_span_all_the_unknown_text(tmp_path):
    pieces = [("<unk>", 0.0), ("a", -1.0), *((f"<0x{byte:02X}>", -9.0) for byte in range(256))]
    theirs = tokenizers.Tokenizer(models.Unigram(pieces, 0, byte_fallback=True))
    assert assert_same_offsets(ours(theirs, tmp_path), theirs, ["aé中a", "🍵"]) == 0


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - set(JSON_FAMILIES)))
def test_without_a_reference_offsets_are_in_order_and_cover_the_words(family):
    tokenizer = load(family)
    for text in [*TRICKY, *unicode_texts(200)]:
        ids, offsets = tokenizer.encode_with_offsets(text, template=False)
        assert ids == tokenizer.encode(text, template=False)
        assert offsets == sorted(offsets)
        assert all(0 <= start <= end <= len(text) for start, end in offsets)
    text = STORY.splitlines()[0]
    ids, offsets = tokenizer.encode_with_offsets(text, template=False)
    for id, (start, end) in zip(ids, offsets, strict=True):
        assert tokenizer.token_bytes(id).decode().strip() in ("", text[start:end].strip())


def test_a_token_that_has_part_of_a_character_spans_all_of_it():
    ids, offsets = load("gpt2").encode_with_offsets("a\U00013000b")
    assert offsets == [(0, 1), *[(1, 2)] * (len(ids) - 2), (2, 3)]
    assert len(ids) > 3


def test_text_that_cannot_be_encoded_is_an_error_and_leaves_nothing_behind():
    tokenizer = Tokenizer._from_spec(Spec(WordLevel({"ring": 0}), pre_tokenizers=(WordSplit("Whitespace"),)))
    with pytest.raises(InputError, match="'the'"):
        tokenizer.encode_with_offsets("ring the ring")
    with pytest.raises(InputError, match="surrogate"):
        tokenizer.encode_with_offsets("ring \ud800")
    assert tokenizer.encode_with_offsets("thé ring", unknown="skip") == ([0], [(4, 8)])


@pytest.mark.parametrize("family", ["t5", "bert", "sentencepiece-unigram"])
@pytest.mark.parametrize("text", ["\x10\x10the ring fell", "the \x10ring\x7f fell", "</s>\x10the ring", "ﬁ\x10 ring"])
def test_offsets_count_what_a_normalizer_removes(family, text):
    tokenizer = load(family)
    ids, offsets = tokenizer.encode_with_offsets(text, template=False, allow_special=True)
    for id, (start, end) in zip(ids, offsets, strict=True):
        assert normalize("NFKC", tokenizer.token(id)).strip("▁#") in normalize("NFKC", text[start:end])


VOCAB = {"a": 0, "b": 1, "ab": 2, "è": 3}
WITH_GAPS = {
    "bpe": Spec(BPE(VOCAB, [("a", "b")])),
    "unigram": Spec(Unigram(VOCAB, [-1.0] * 4)),
    "bytes": Spec(BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]), pre_tokenizers=(ByteLevel(),)),
    # A piece cannot start with "b", and what follows a dropped start keeps its prefix.
    "prefix": Spec(BPE({"a": 0, "##a": 1, "##b": 2, "##ab": 3}, [("##a", "##b")], continuing_subword_prefix="##")),
}


@pytest.mark.parametrize("name", WITH_GAPS)
def test_offsets_count_the_text_that_is_skipped(name):
    tokenizer, chance = Tokenizer._from_spec(WITH_GAPS[name]), random.Random(0)
    assert tokenizer.encode_with_offsets("éab?a?", unknown="skip")[1] == [(1, 3), (4, 5)]
    for length in [*range(10)] * 30 + [3000]:
        text = "".join(chance.choices("aabbèé?🍵", k=length))
        ids, offsets = tokenizer.encode_with_offsets(text, unknown="skip")
        assert ids == tokenizer.encode(text, unknown="skip")
        assert all(left[1] <= right[0] for left, right in itertools.pairwise(offsets))
        for id, (start, end) in zip(ids, offsets, strict=True):
            token, source = tokenizer.token(id).strip("#"), text[start:end]
            # BPE merges across what it has dropped.
            assert source == token or (len(token) == 2 and source[0] + source[-1] == token), (text, offsets)


@pytest.mark.parametrize("family", FAMILIES)
def test_remembered_stretches_have_the_offsets_of_the_whole(family):
    tokenizer = load(family)
    whole = OffsetEncoders(tokenizer._tables, allow_special=False)
    whole._cuts = None
    alphabet = [*FRAGMENTS, *"     \x10\x7fﬁ´İ…", " ring", "the", "x" * 130]
    for text in [*random_texts(1500, 16, alphabet), *random_texts(5, 3000, alphabet), "a" * 5000 + " b"]:
        assert tokenizer.encode_with_offsets(text, unknown="skip") == whole.encode(text, True, True), ascii(text)


def test_threads_share_a_tokenizer():
    texts = [STORY[start:] * 10 for start in range(40)]
    encode = load("bert").encode_with_offsets
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(encode, texts)) == list(map(encode, texts))
