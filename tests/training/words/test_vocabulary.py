import re
from collections import Counter

import pytest
from hypothesis import given, settings, strategies as st

from support.saved import SAMPLES, assert_same_ids_when_saved
from support.texts import TRICKY
from textembed import Corpus, build_vocab
from textembed.errors import InputError, UsageError


def build(*texts, **options):
    return build_vocab(Corpus.from_texts(texts), **options)


def tokens(tokenizer):
    return list(map(tokenizer.token, range(tokenizer.size)))


def test_words_follow_pad_and_unk_by_count_and_then_by_text():
    tokenizer = build("the cat, the dog")
    assert tokens(tokenizer) == ["[PAD]", "[UNK]", "the", ",", "cat", "dog"]
    assert tokenizer.encode("the fox, the dog") == [2, 1, 3, 2, 5]
    assert tokenizer.decode([2, 1, 3, 0]) == "the [UNK] , [PAD]"
    assert (tokenizer.pad_id, tokenizer.unknown_id) == (0, 1)


@settings(max_examples=50)
@given(st.lists(st.text("abé, \n"), max_size=9), st.integers(1, 3), st.integers(3, 12))
def test_the_order_and_the_limits_on_any_text(texts, min_count, max_size):
    texts = [*texts, "a a a"]
    counts = Counter(word for text in texts for word in re.findall(r"\w+|,", text))
    expected = sorted((word for word in counts if counts[word] >= min_count), key=lambda word: (-counts[word], word))
    assert tokens(build(*texts, min_count=min_count, max_size=max_size)) == ["[PAD]", "[UNK]", *expected][:max_size]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('"Don\'t," the king’s man said...', '" Don\'t , " the king’s man said . . .'),
        ("'tis the dogs' e-mail", "' tis the dogs ' e - mail"),
        ("snake_case _so_ 3.5", "snake_case _ so _ 3 . 5"),
        ("cafe\u0301, खड़ी थी। دقّت", "cafe\u0301 , खड़ी थी । دقّت"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("王后笑了。キツネが", "王 后 笑 了 。 キツネ が"),
        ("ok👨‍👩‍👧🤴🏽❤️🇩🇪🇫🇷", "ok 👨‍👩‍👧 🤴🏽 ❤️ 🇩🇪 🇫🇷"),
        ("a\u00a0b\r\nc\u3000d", "a b c d"),
    ],
)
def test_real_text_splits_into_words(text, words):
    tokenizer = build(text)
    assert tokenizer.decode(tokenizer.encode(text)) == words
    assert_same_ids_when_saved(tokenizer, [text])


def test_lowercasing_is_part_of_the_vocabulary():
    tokenizer = build("The THE Ring", lowercase=True)
    assert tokens(tokenizer)[2:] == ["the", "ring"]
    assert tokenizer.encode("RING[PAD]", allow_special=True) == [3, 0]


def test_characters_go_by_code_point_and_round_trip():
    tokenizer = build("THE CAT!\n🍵é", level="char")
    assert tokens(tokenizer) == list("\n !ACEHTé🍵")
    assert tokenizer.decode(tokenizer.encode("A  HAT\n🍵")) == "A  HAT\n🍵"
    with pytest.raises(InputError, match="z"):
        tokenizer.encode("z")


def test_a_size_keeps_the_commonest_characters():
    tokenizer = build("zzzaay", level="char", max_size=3, special=["[UNK]"])
    assert tokens(tokenizer) == ["[UNK]", "a", "z"]
    assert tokenizer.encode("zy") == [2, 0]
    with pytest.warns(UserWarning, match="lacks 1 of the corpus's characters"):
        build("zzzaay", level="char", min_count=2)


def test_special_tokens_keep_their_order_and_are_listed_once():
    tokenizer = build("a", special=["[CLS]", "[SEP]", "[MASK]", "[PAD]"], markers="bert")
    assert tokens(tokenizer) == ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a"]
    assert tokenizer.encode("a") == [2, 5, 3]
    assert tokenizer.encode_pair("a", "a") == ([2, 5, 3, 5, 3], [0, 0, 0, 1, 1])
    assert build("a", markers="start-end").encode("a") == [2, 4, 3]


def test_a_word_that_is_also_a_special_token_has_one_id_which_text_does_not_give():
    tokenizer = build("EOS a EOS", special=["EOS"])
    assert tokens(tokenizer) == ["[PAD]", "[UNK]", "EOS", "a"]
    assert tokenizer.encode("EOS") == [1]
    assert tokenizer.encode("EOS", allow_special=True) == [2]


@pytest.mark.parametrize("level", ["word", "char"])
@pytest.mark.parametrize("lowercase", [False, True])
def test_the_saved_file_gives_the_same_ids_in_tokenizers(level, lowercase):
    texts = [*Corpus(SAMPLES).documents(), *TRICKY]
    tokenizer = build(*texts[::2], level=level, lowercase=lowercase, special=["[UNK]"], markers="start-end")
    assert_same_ids_when_saved(tokenizer, texts)


def test_what_leaves_no_tokens_is_refused():
    with pytest.raises(InputError, match="no text"):
        build(" \n")
    with pytest.raises(InputError, match="no word occurs 2 times"):
        build("a b", min_count=2)
    with pytest.raises(UsageError, match="no room"):
        build("a b", max_size=2)
    with pytest.raises(UsageError, match="word, char, wordpiece or unigram"):
        build("a b", level="byte")
