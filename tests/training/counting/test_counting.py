import pickle
import random
from collections import Counter

from support.texts import STORY
from textembed import Corpus
from textembed.spec import Spec, WordLevel, WordSplit
from textembed.training.counting.pieces import PieceCounter

SPEC = Spec(WordLevel({}), pre_tokenizers=(WordSplit("WhitespaceSplit"),))
DOCUMENTS = [f"{STORY} {number} {number % 7}" for number in range(3000)]


def count(documents):
    return PieceCounter(SPEC).count(Corpus.from_texts(documents, block_size=2000), threads=4)


def test_counts_add_up_across_threads_and_pickles():
    counts = count(DOCUMENTS[:1000])
    counts.update(pickle.loads(pickle.dumps(count(DOCUMENTS[1000:]))))
    assert dict(counts.items()) == Counter(" ".join(DOCUMENTS).encode().split())
    assert len(count([""])) == 0


def test_counts_are_exact_with_more_words_than_a_thread_holds_and_of_any_length():
    chance = random.Random(0)
    words = ["".join(chance.choices("ab\0é", k=chance.randint(1, 30))) for _ in range(150_000)]
    text = " ".join(words + chance.choices(words[:1000], k=50_000))
    assert dict(count([text]).items()) == Counter(text.encode().split())
