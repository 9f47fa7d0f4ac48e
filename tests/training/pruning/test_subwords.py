"""Unigram and WordPiece vocabularies, beside the trainers of sentencepiece and tokenizers."""

import io
import math
import random
import string

import pytest
import sentencepiece
import tokenizers

from support.saved import SAMPLES, assert_same_ids_when_saved
from support.texts import TRICKY, TRICKY_IN_OLD_UNICODE, unicode_texts
from textembed import Corpus, build_vocab
from textembed.errors import InputError, UsageError

STORIES = list(Corpus(SAMPLES / "stories").documents())
AWKWARD = ["", " ", "  lead", "end \n", "▁", "a▁b ▁", "<0x41>", "<0xC3><0xA9>", " <0x0a>", "<unk>", "\0", "##ing"]
each_level = pytest.mark.parametrize("level", ["unigram", "wordpiece"])
pytestmark = pytest.mark.filterwarnings("ignore:WordPiece reads a word of over")


def build(texts, level, max_size, **options):
    return build_vocab(Corpus.from_texts(texts), level=level, max_size=max_size, **options)


def tokens(tokenizer):
    return list(map(tokenizer.token, range(tokenizer.size)))


def random_words(count):
    chance = random.Random(1)
    return " ".join(
        "".join(chance.choices(string.ascii_lowercase + "é中", k=chance.randint(1, 9))) for _ in range(count)
    )


@pytest.mark.parametrize("size", [258, 300, 3000])
@pytest.mark.parametrize("corpus", [STORIES, ["a"], AWKWARD * 50], ids=["stories", "a", "awkward"])
def test_a_unigram_decodes_any_text_exactly(corpus, size):
    tokenizer = build(corpus, "unigram", size)
    texts = [*AWKWARD, *TRICKY, *unicode_texts(300)]
    assert [tokenizer.decode(tokenizer.encode(text)) for text in texts] == texts
    assert_same_ids_when_saved(tokenizer, texts)


def test_a_unigram_has_its_bytes_and_then_log_probabilities_in_order():
    tokenizer = build(STORIES, "unigram", 800)
    assert tokens(tokenizer)[:257] == ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]
    scores = list(tokenizer._spec.model.scores[257:])
    assert scores == sorted(scores, reverse=True)
    assert sum(map(math.exp, scores)) == pytest.approx(1, abs=0.01)
    assert " the" in tokens(tokenizer)[257:260]


@pytest.mark.parametrize("size", [400, 600, 900])
def test_a_unigram_needs_no_more_tokens_than_sentencepiece(size):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter("".join(STORIES[2:]).splitlines()),
        model_writer=model,
        vocab_size=size,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    held_out = "".join(STORIES[:2]).splitlines()
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(held_out)
    ours = build(STORIES[2:], "unigram", size)
    assert ours.size == size
    assert len(ours.encode_batch(held_out).ids) <= sum(map(len, theirs))


@pytest.mark.parametrize(("size", "length"), [(200, None), (600, None), (900, None), (5000, None), (250, 150)])
def test_a_wordpiece_needs_no_more_tokens_or_unknowns_than_tokenizers(size, length):
    seen = [story[:length] for story in STORIES[2:]]
    reference = tokenizers.Tokenizer(tokenizers.models.WordPiece(unk_token="[UNK]"))
    reference.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=False)
    reference.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    trainer = tokenizers.trainers.WordPieceTrainer(vocab_size=size, special_tokens=["[PAD]", "[UNK]"])
    reference.train_from_iterator(seen, trainer)
    held_out = "".join(STORIES[:2])
    ours, theirs = build(seen, "wordpiece", size).encode(held_out), reference.encode(held_out).ids
    assert len(ours) <= len(theirs)
    assert ours.count(1) <= theirs.count(1)


def test_a_wordpiece_has_characters_and_then_longer_tokens():
    tokenizer = build(["Ab ab ab, ab"], "wordpiece", 7, lowercase=True)
    assert tokens(tokenizer) == ["[PAD]", "[UNK]", ",", "a", "b", "##b", "ab"]
    assert tokenizer.encode("ABB b ba") == [6, 5, 4, 1]
    assert tokenizer.decode([6, 5, 2, 4]) == "abb, b"


def test_lowercasing_keeps_accents():
    tokenizer = build(["École"], "wordpiece", 50, lowercase=True)
    assert tokenizer.decode(tokenizer.encode("ÉCOLE")) == "école"


@each_level
@pytest.mark.parametrize("options", [{}, {"lowercase": True, "normalize": "nfkc", "markers": "bert", "reserve": 2}])
def test_the_saved_file_gives_the_same_ids_in_tokenizers(level, options):
    texts = [*Corpus(SAMPLES).documents(), *TRICKY_IN_OLD_UNICODE, *AWKWARD]
    assert_same_ids_when_saved(build(texts[::2], level, 3000, **options), texts)


@each_level
def test_threads_and_the_order_of_documents_change_nothing(level):
    words = random_words(150_000).split()
    texts = [" ".join(words[start : start + 100]) for start in range(0, len(words), 100)]
    one, many = build(texts, level, 2000, threads=1), build(texts[::-1], level, 2000, threads=5)
    assert one.size == 2000
    assert one._spec == many._spec


@each_level
def test_a_special_token_that_is_also_a_word_has_one_id_which_text_does_not_give(level):
    tokenizer = build(["EOS EOS a,EOS §"] * 9, level, 400, special=["EOS", "§"])
    assert tokens(tokenizer).count("EOS") == tokens(tokenizer).count("§") == 1
    assert tokenizer.token_id("EOS") not in tokenizer.encode("EOS")
    assert tokenizer.encode("EOS", allow_special=True) == [tokenizer.token_id("EOS")]


@each_level
def test_min_count_leaves_out_rare_characters_and_tokens(level):
    learned = "".join(token for token in tokens(build(["cat cat cat dog dog"], level, 400, min_count=3))[2:])
    assert "cat" in learned
    assert set("dog").isdisjoint(learned)


def test_common_words_push_rare_characters_out_of_a_small_unigram():
    text = "".join(map(chr, range(0x4E00, 0x5000))) + "。王后" * 500
    tokenizer = build([text], "unigram", 300)
    assert tokenizer.size == 300
    assert len(tokenizer.encode("。王后")) == 1
    assert tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.parametrize("unit", ["a", " ", "中", "🍵", "ACGTTGA"])
def test_a_unigram_learns_from_one_long_piece(unit):
    text = unit * 50_000
    tokenizer = build([text], "unigram", 280)
    ids = tokenizer.encode(text)
    assert len(ids) < len(text) / 20
    assert tokenizer.decode(ids) == text


def test_a_wordpiece_says_what_it_cannot_encode():
    with pytest.warns(UserWarning, match="no room for 2 of the corpus's characters"):
        assert tokens(build(["a a a b b c d"], "wordpiece", 4)) == ["[PAD]", "[UNK]", "a", "b"]
    with pytest.warns(UserWarning, match="over 100 characters as .UNK., and the corpus has 1"):
        build(["a " + "b" * 101], "wordpiece", 50)
    with pytest.raises(InputError, match="each word of the corpus has over 100"):
        build(["b" * 101], "wordpiece", 50)


@each_level
def test_a_size_that_cannot_be_is_refused(level):
    with pytest.raises(UsageError, match="needs a size"):
        build(["a"], level, None)
    with pytest.raises(UsageError, match="no room"):
        build(["a"], level, 257 if level == "unigram" else 2)
    with pytest.raises(UsageError, match="at most"):
        build(["a"], level, 1 << 24)
    with pytest.raises(InputError, match="occurs 9 times"):
        build(["a"], level, 300, min_count=9)
