import json
import random
import runpy
from collections import Counter
from pathlib import Path

import pytest
import regex
import tokenizers

from fuzz.superwords import PATTERNS
from textembed import Corpus, Tokenizer, train_bpe
from textembed.engine.patterns.published import O200K
from textembed.engine.unicode import standins
from textembed.errors import InputError, UsageError
from textembed.training.superwords import trainer
from textembed.training.superwords.sample import PASSAGE_SIZE, Sample

ROOT = Path(__file__).parents[2]
STORIES = ROOT / "sample_corpora" / "stories"
plain = runpy.run_path(str(ROOT / "docs" / "plain_bpe.py"))
WORDS = [" of", " the", " a", " ring", " aa", "a", "é", " 中文", ",", ".\n", "  ", " 12", "3456", "\u00a0"]


def random_texts(seed, count=12):
    chance = random.Random(seed)
    texts = ["".join(chance.choices(WORDS, k=chance.randrange(60))) for _ in range(count)]
    # A count of 255 or more is kept apart from the text.
    return texts + [texts[0][:12]] * chance.choice([0, 300])


def merges_of(tokenizer):
    return [tuple(map(standins.to_bytes, pair)) for pair in tokenizer._spec.model.merges]


def plain_superwords(texts, word_merges, all_merges, max_words):
    merges = []
    for pattern, most in (O200K, word_merges), (r"\p{N}{1,3}|\P{N}+", all_merges):
        found = (piece.encode() for text in texts for piece in regex.findall(pattern, text))
        pieces = Counter(tuple(bytes([byte]) for byte in piece) for piece in found)
        for done in range(most):
            if done == len(merges):
                ids, pairs = plain["vocabulary"](merges), plain["count"](pieces)
                allowed = [pair for pair in pairs if len(b"".join(pair).decode(errors="replace").split()) <= max_words]
                if not allowed:
                    break
                merges.append(min(allowed, key=lambda pair: (-pairs[pair], ids[pair[0]], ids[pair[1]])))
            pieces = Counter({plain["merge"](tokens, merges[done]): count for tokens, count in pieces.items()})
    return merges


@pytest.mark.filterwarnings("ignore:the corpus is too small")
@pytest.mark.parametrize("seed", range(12))
def test_merges_are_those_of_plain_python(seed):
    texts, first, max_words = random_texts(seed), [0, 8, 20, 60][seed % 4], [4, 2, 3][seed % 3]
    trained = train_bpe(
        Corpus.from_texts(texts), vocab_size=356, superword=True, superwords_from=256 + first, max_words=max_words
    )
    assert merges_of(trained) == plain_superwords(texts, first, 100, max_words)


@pytest.fixture(scope="module")
def superwords():
    return train_bpe(STORIES, vocab_size=1500, superword=True, special=["<|end|>"])


def test_tokens_span_up_to_four_words_and_shorten_text(superwords):
    words = Counter(len(superwords.decode([id]).split()) for id in range(superwords.size))
    assert (superwords.size, max(words)) == (1500, 4)
    assert len(superwords.encode(" of the")) == 1
    text = (STORIES / "two_thrones.txt").read_text(encoding="utf-8")
    assert len(superwords.encode(text)) < 0.9 * len(train_bpe(STORIES, vocab_size=1500).encode(text))


def test_tokenizers_gives_the_same_ids(superwords, tmp_path):
    superwords.save(tmp_path / "super.json")
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "super.json"))
    for path in (ROOT / "sample_corpora").rglob("*.txt"):
        text = path.read_text(encoding="utf-8")
        assert superwords.encode(text) == theirs.encode(text).ids
        assert superwords.decode(superwords.encode(text)) == text


@pytest.mark.parametrize("normalize", [None, "nfkc"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_text_without_numbers_is_divided_between_blocks(tmp_path, pattern, normalize):
    train_bpe(STORIES, vocab_size=1500, superword=True, normalize=normalize).save(path := tmp_path / "super.json")
    file = json.loads(path.read_bytes())
    file["pre_tokenizer"]["pretokenizers"][0]["pattern"] = {"Regex": pattern}
    path.write_text(json.dumps(file))
    ours = Tokenizer.load(path)
    words = regex.findall(r" \p{L}+", (STORIES / "two_thrones.txt").read_text(encoding="utf-8"))
    text = "".join(words).replace(" k", " \ufb01e\u0301k")
    blocks = list(ours.encode_corpus(Corpus.from_texts([text], block_size=200)))
    assert len(blocks) > len(text) / 400
    assert [id for block in blocks for id in block.ids] == tokenizers.Tokenizer.from_file(str(path)).encode(text).ids
    assert len(ours._tables.model.bridges)


def test_a_vocabulary_gains_superwords_and_keeps_its_ids():
    base = train_bpe(STORIES, vocab_size=1000)
    grown = train_bpe(STORIES, vocab_size=1100, superword=True, base=base)
    assert merges_of(grown)[: len(merges_of(base))] == merges_of(base)
    assert base.size <= grown.encode(" of the")[0] < grown.size


def test_the_sample_follows_the_seed_but_not_threads_or_blocks(monkeypatch):
    monkeypatch.setattr(trainer, "SAMPLE_SIZE", 2 * PASSAGE_SIZE)

    def merges(block_size, **options):
        return merges_of(train_bpe(Corpus(STORIES, block_size=block_size), vocab_size=900, superword=True, **options))

    first, other = merges(1 << 19, threads=1), merges(1 << 19, seed=1)
    assert first == merges(1024, threads=3) != other
    # Words are counted in the whole corpus.
    assert first[:500] == other[:500] == merges_of(train_bpe(STORIES, vocab_size=756, pattern="o200k"))


@pytest.mark.parametrize("separator", ["", " "])
def test_words_that_would_not_fit_are_counted_in_the_sample(monkeypatch, separator):
    monkeypatch.setattr(trainer, "SAMPLE_SIZE", PASSAGE_SIZE)
    monkeypatch.setattr(trainer, "LONGEST_UNCUT", 2048)
    chance = random.Random(0)
    text = separator.join("".join(chance.choices("acgté", k=12)) for _ in range(5000))
    sample = Sample(PASSAGE_SIZE, 0)
    sample.add(text.encode() + b"\xff")
    sample.finish()
    whole = train_bpe(Corpus.from_texts([text], block_size=1024), vocab_size=300, superword=True)
    assert merges_of(whole) == merges_of(train_bpe(Corpus.from_texts(list(sample)), vocab_size=300, superword=True))


def test_each_passage_is_as_likely():
    text = "".join(letter * PASSAGE_SIZE for letter in "abcdefgh").encode()
    drawn = Counter()
    for seed in range(400):
        sample = Sample(2 * PASSAGE_SIZE, seed)
        sample.add(text)
        sample.finish()
        drawn.update({*"".join(sample)})
    # 100 each are expected, with a standard deviation of 9.
    assert len(drawn) == 8
    assert all(65 < count < 135 for count in drawn.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_words": 3}, "superword=True"),
        ({"superword": True, "max_words": 0}, "at least 1"),
        ({"superword": True, "superwords_from": 401}, "from 256 to 400"),
        ({"superword": True, "scheduler": "unused"}, "one machine"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        train_bpe(STORIES, vocab_size=400, **options)


def test_an_empty_corpus_is_refused():
    with pytest.raises(InputError, match="no text"):
        train_bpe(Corpus.from_texts([""]), vocab_size=400, superword=True)
