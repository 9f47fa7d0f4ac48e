"""The options that all the trainers share."""

import pytest
import tokenizers

from support.saved import SAMPLES, assert_same_ids_when_saved
from support.texts import TRICKY_IN_OLD_UNICODE
from textembed import Corpus, build_vocab, train_bpe
from textembed.errors import UsageError

TEXTS = list(Corpus(SAMPLES).documents())
each_kind = pytest.mark.parametrize("kind", ["bpe", "word", "char", "wordpiece", "unigram"])
pytestmark = pytest.mark.filterwarnings("ignore:the corpus is too small", "ignore:WordPiece reads a word of over")


def train(kind, texts=TEXTS, size=2500, **options):
    if kind == "bpe":
        return train_bpe(Corpus.from_texts(texts), vocab_size=size, **options)
    return build_vocab(Corpus.from_texts(texts), level=kind, max_size=size, **{"special": ["[UNK]"], **options})


@each_kind
@pytest.mark.parametrize("normalize", [None, "nfc", "nfkc"])
def test_normalizing_applies_to_the_corpus_and_to_later_text(kind, normalize):
    tokenizer = train(kind, ["cafe\u0301 ﬁne"], normalize=normalize)
    assert (tokenizer.encode("cafe\u0301") == tokenizer.encode("café")) == (normalize is not None)
    assert (tokenizer.encode("ﬁne") == tokenizer.encode("fine")) == (normalize == "nfkc")
    assert tokenizer.unknown_id not in tokenizer.encode("cafe\u0301 ﬁne")
    assert_same_ids_when_saved(tokenizer, ["cafe\u0301 ﬁne", *TRICKY_IN_OLD_UNICODE])


@each_kind
@pytest.mark.parametrize("limit", [1, 2, 5])
def test_no_learned_token_is_longer_than_the_limit(kind, limit):
    tokenizer = train(kind, max_token_bytes=limit)
    special = {token.content for token in tokenizer._spec.added_tokens}
    learned = [token for token in tokenizer._spec.model.vocab if token not in special and not token.startswith("<0x")]
    if kind == "wordpiece":
        learned = [token.removeprefix("##") for token in learned]
    sizes = [len(token if kind == "bpe" else token.encode()) for token in learned]
    assert max(sizes) == (min(limit, 4) if kind == "char" else limit)
    assert_same_ids_when_saved(tokenizer, TEXTS[:3])


def test_a_limited_bpe_merges_as_tokenizers_does():
    reference = tokenizers.Tokenizer(tokenizers.models.BPE())
    reference.pre_tokenizer = bytewise = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    # Its limit is one more than its longest token.
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=1500, initial_alphabet=bytewise.alphabet(), max_token_length=5)
    reference.train_from_iterator(TEXTS, trainer)
    assert train("bpe", size=1500, max_token_bytes=4)._spec.model.vocab == reference.get_vocab()


@each_kind
def test_reserved_tokens_follow_the_other_special_ones_and_count_in_the_size(kind):
    tokenizer = train(kind, size=400 if kind == "char" else 1000, reserve=3, eos="<end>")
    first = tokenizer.end_id + 1
    assert tokenizer.size == (400 if kind == "char" else 1000)
    assert tokenizer.encode("<|reserved_0|><|reserved_2|>", allow_special=True) == [first, first + 2]
    assert first not in tokenizer.encode("<|reserved_0|>")


def test_a_continued_bpe_gets_new_reserved_tokens_and_keeps_its_normalizer():
    base = train("bpe", size=300, reserve=2, normalize="nfkc")
    grown = train("bpe", size=400, reserve=2, base=base)
    assert [grown.token(300), grown.token(301)] == ["<|reserved_2|>", "<|reserved_3|>"]
    assert grown.encode("ﬁ") == grown.encode("fi")
    with pytest.raises(UsageError, match="keeps its own normaliz"):
        train("bpe", size=400, base=base, normalize="nfc")


@each_kind
@pytest.mark.parametrize(
    "options", [{"normalize": "nfd"}, {"max_token_bytes": 0}, {"reserve": -1}, {"reserve": 3000}, {"reserve": 1 << 40}]
)
def test_a_value_that_cannot_be_is_refused(kind, options):
    with pytest.raises(UsageError):
        train(kind, **options)
