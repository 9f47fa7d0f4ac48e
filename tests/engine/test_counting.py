import pickle
from collections import Counter

from support.texts import STORY
from textembed import Corpus
from textembed.engine.counting import count_pieces
from textembed.spec import Spec, WordLevel, WordSplit

SPEC = Spec(WordLevel({}), pre_tokenizers=(WordSplit("WhitespaceSplit"),))
DOCUMENTS = [f"{STORY} {number} {number % 7}" for number in range(3000)]


def count(documents):
    return count_pieces(SPEC, Corpus.from_texts(documents, block_size=2000), threads=4)


def test_counts_add_up_across_threads_and_pickles():
    counts = count(DOCUMENTS[:1000])
    counts.update(pickle.loads(pickle.dumps(count(DOCUMENTS[1000:]))))
    assert dict(counts.items()) == Counter(" ".join(DOCUMENTS).encode().split())
    assert len(count([""])) == 0
