import pytest
from hypothesis import given, settings, strategies as st

from support.saved import SAMPLES, assert_same_ids_when_saved, reference_bpe
from support.texts import TRICKY
from textembed import Corpus, Tokenizer, build_vocab, train_bpe
from textembed.engine.patterns import published as patterns
from textembed.errors import InputError, UsageError, VocabularyError
from textembed.spec import BPE, AddedToken, ByteLevel, Spec

DOCUMENTS = [*Corpus(SAMPLES).documents(), *TRICKY]
STORIES = SAMPLES / "stories"


def train(texts, **options):
    return train_bpe(Corpus.from_texts(texts), **options)


def learned(tokenizer):
    return tokenizer._spec.model.vocab, list(tokenizer._spec.model.merges)


@pytest.mark.parametrize(
    ("pattern", "regex"),
    [
        (None, None),
        ("cl100k", patterns.CL100K),
        ("o200k", patterns.O200K),
        (r"\s*\S+", r"\s*\S+"),
        ("[a-z]+", "[a-z]+"),
    ],
)
def test_merges_and_ids_equal_those_of_tokenizers(pattern, regex):
    special = ["<|endoftext|>", "[PAD]"]
    tokenizer = train(DOCUMENTS, vocab_size=1500, pattern=pattern, special=special)
    assert learned(tokenizer) == reference_bpe(DOCUMENTS, 1500, regex, special)
    assert_same_ids_when_saved(tokenizer, TRICKY)
    for text in TRICKY:
        assert tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.filterwarnings("ignore:the corpus is too small")
@settings(max_examples=40)
@given(st.lists(st.text("ab é猫\n'1", min_size=1), min_size=1, max_size=20), st.integers(256, 300), st.integers(1, 3))
def test_any_documents_give_the_merges_of_tokenizers(texts, size, min_count):
    tokenizer = train(texts, vocab_size=size, min_count=min_count)
    assert learned(tokenizer) == reference_bpe(texts, size, min_count=min_count)


@pytest.mark.parametrize(("threads", "block_size"), [(1, 64), (2, 300), (5, 4096)])
def test_threads_and_blocks_change_nothing(threads, block_size):
    corpus = Corpus.from_texts(DOCUMENTS, block_size=block_size)
    assert learned(train_bpe(corpus, vocab_size=700, threads=threads)) == reference_bpe(DOCUMENTS, 700)


def test_a_small_corpus_gives_a_smaller_vocabulary_and_says_so():
    with pytest.warns(UserWarning, match="too small for 8,000 tokens, and gives 259"):
        assert train(["ring"], vocab_size=8000).size == 259


def test_special_tokens_come_first_and_markers_surround_a_document():
    tokenizer = train(["the ring"], vocab_size=260, special=["[PAD]"], markers="bert")
    assert [tokenizer.token(id) for id in range(4)] == ["[PAD]", "[CLS]", "[SEP]", "!"]
    assert tokenizer.encode("!") == [1, 3, 2]
    assert tokenizer.encode_pair("!", "!") == ([1, 3, 2, 3, 2], [0, 0, 0, 1, 1])


@pytest.mark.filterwarnings("ignore:the corpus is too small")
@pytest.mark.parametrize("special", ["END", "ĠEND"])
def test_text_never_gives_a_special_token_that_a_merge_spells(special):
    tokenizer = train(["END END ENDS"] * 3, vocab_size=300, special=[special])
    ids = tokenizer.encode("END END ENDS")
    assert 0 not in ids
    assert tokenizer.decode(ids) == "END END ENDS"


def test_progress_follows_both_steps():
    read, made = [], []
    train_bpe(
        STORIES, vocab_size=1100, progress=lambda *at: read.append(at), merge_progress=lambda *at: made.append(at)
    )
    assert read[-1] == (sum(path.stat().st_size for path in STORIES.iterdir()),) * 2
    assert made == [(512, 1100), (768, 1100), (1024, 1100)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"vocab_size": 255}, "at least 256"),
        ({"vocab_size": 257, "markers": "bert"}, "at least 258"),
        ({"vocab_size": 10**9}, "at most"),
        ({"special": ["§"]}, "longer special token"),
        ({"special": [""]}, "some text"),
        ({"markers": "roberta"}, "start-end"),
        ({"pattern": "gpt5"}, "no pattern is named"),
        ({"pattern": "(a"}, "pattern"),
    ],
)
def test_bad_options_are_refused_before_the_corpus_is_read(options, words):
    with pytest.raises(UsageError, match=words):
        train_bpe("no such file", **{"vocab_size": 300} | options)


def test_an_empty_corpus_is_refused():
    with pytest.raises(InputError, match="no text"):
        train(["", ""], vocab_size=300)


def test_going_on_with_the_same_text_equals_training_at_once():
    base = train(DOCUMENTS, vocab_size=500, pattern="cl100k", special=["<s>"])
    assert learned(train(DOCUMENTS, vocab_size=900, base=base)) == reference_bpe(
        DOCUMENTS, 900, patterns.CL100K, ["<s>"]
    )


def test_going_on_keeps_every_old_id_and_shortens_the_new_kind_of_text():
    base = train_bpe(STORIES, vocab_size=600, markers="start-end")
    seen, held_out = (SAMPLES / "scripts" / "cyrillic.txt").read_text("utf-8").split("\n\n")
    grown = train([seen], vocab_size=660, base=base, special=["<new>"])
    assert grown.size == 660
    assert [grown.token(id) for id in range(601)] == [*map(base.token, range(600)), "<new>"]
    assert grown.encode("the ring fell") == base.encode("the ring fell")
    assert len(grown.encode(held_out)) < 0.6 * len(base.encode(held_out))
    assert_same_ids_when_saved(grown, [held_out, "a<new>[END]", *TRICKY])


@pytest.mark.filterwarnings("ignore:the corpus is too small")
def test_going_on_fills_in_missing_bytes_and_steps_over_added_tokens():
    model = BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")])
    base = Tokenizer._from_spec(Spec(model, (AddedToken(3, "<e n d>"),), (), (ByteLevel(),), decoders=(ByteLevel(),)))
    grown = train(["abab"], vocab_size=300, base=base)
    assert grown.encode("abab<e n d>!", allow_special=True) == [4 + 254, 3, 4]
    assert_same_ids_when_saved(grown, ["abab<e n d>!", "猫"])


def test_what_cannot_go_on_is_refused():
    base = train_bpe(STORIES, vocab_size=300)
    with pytest.raises(UsageError, match="has 300 tokens already"):
        train_bpe(STORIES, vocab_size=300, base=base)
    with pytest.raises(UsageError, match="keeps its own pattern"):
        train_bpe(STORIES, vocab_size=400, base=base, pattern="o200k")
    with pytest.raises(VocabularyError, match="byte-level"):
        train_bpe(STORIES, vocab_size=4000, base=build_vocab(STORIES))
