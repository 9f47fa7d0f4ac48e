"""Vocabularies that we make, on real corpora and in both releases of tokenizers."""

import json
import subprocess
from itertools import islice
from pathlib import Path

import pytest

from support.references import open_reference
from support.saved import SAMPLES, reference_bpe
from support.texts import TRICKY, unicode_texts
from textembed import Corpus, Tokenizer, build_vocab, calculator_vocab, train_bpe, vocab_from_list
from textembed.engine.patterns import published as patterns

TEXTS = [*Corpus(SAMPLES).documents(), *TRICKY, *unicode_texts(2000, extra=["[UNK]", "[CLS]", "<|endoftext|>"])]
ENTRIES = ["[UNK]", "the", "don't", "e-mail", "New York", "C++", "...", "'s", "你好", "好", "##", "\r\n", " x"]
ENCODE = """
import json, sys
from support.references import open_reference
json.dump(open_reference(sys.argv[1]).encode(json.load(sys.stdin), allow_special=True), sys.stdout)
"""


def sample(path, megabytes):
    documents, size = [], 0
    for document in Corpus(path).documents():
        documents.append(document)
        if (size := size + len(document)) > megabytes * 1e6:
            break
    return documents


@pytest.fixture
def same_in_both_releases(tmp_path, peers_python):
    def check(tokenizer, texts):
        path = tmp_path / "vocab.json"
        tokenizer.save(path)
        ours = [tokenizer.encode(text, allow_special=True) for text in texts]
        newest = subprocess.check_output(
            [peers_python, "-c", ENCODE, path], input=json.dumps(texts).encode(), cwd=Path(__file__).parents[1]
        )
        for theirs in open_reference(path).encode(texts, allow_special=True), json.loads(newest):
            assert [text for text, a, b in zip(texts, ours, theirs, strict=True) if a != b] == []

    return check


@pytest.mark.parametrize("pattern", ["gpt2", "cl100k", "o200k"])
@pytest.mark.parametrize("name", ["prose", "multi", "code"])
def test_32000_merges_equal_those_of_tokenizers(corpus, name, pattern):
    documents = sample(corpus(f"{name}.jsonl"), 5)
    model = train_bpe(Corpus.from_texts(documents), vocab_size=32_000, pattern=pattern, special=["<s>"])._spec.model
    assert (model.vocab, model.merges) == reference_bpe(documents, 32_000, patterns.NAMED[pattern], ["<s>"])


def test_tiny_shakespeare_has_65_characters(shakespeare):
    tokenizer = build_vocab(shakespeare, level="char")
    assert tokenizer.size == 65
    assert tokenizer.encode("\n !") == [0, 1, 2]
    assert tokenizer.encode("THECAT") == [32, 20, 17, 15, 13, 32]


@pytest.mark.parametrize("pattern", ["gpt2", "cl100k", "o200k", r"\s*\S+"])
def test_a_trained_bpe_opens_in_tokenizers(same_in_both_releases, pattern):
    tokenizer = train_bpe(SAMPLES, vocab_size=2000, pattern=pattern, special=["<|endoftext|>"], markers="bert")
    same_in_both_releases(tokenizer, TEXTS)


@pytest.mark.parametrize("level", ["word", "char"])
@pytest.mark.parametrize("lowercase", [False, True])
def test_a_built_vocabulary_opens_in_tokenizers(same_in_both_releases, level, lowercase):
    corpus = Corpus.from_texts(TEXTS[::2])
    same_in_both_releases(
        build_vocab(corpus, level=level, lowercase=lowercase, special=["[UNK]"], markers="bert"), TEXTS
    )


@pytest.mark.parametrize(
    "entries", [ENTRIES, {entry: 7 * id + 3 for id, entry in enumerate(ENTRIES)}, ["[UNK]", *"abc"]]
)
def test_a_list_opens_in_tokenizers(same_in_both_releases, entries):
    same_in_both_releases(vocab_from_list(entries), [*entries, " ".join(entries), "".join(entries), *TEXTS])


def test_the_calculator_opens_in_tokenizers(same_in_both_releases):
    same_in_both_releases(calculator_vocab(), (SAMPLES / "calculator.txt").read_text("utf-8").splitlines())


@pytest.mark.parametrize("name", ["gpt2.json", "cl100k_base.tiktoken", "smollm2.json"])
def test_an_extended_vocabulary_keeps_its_ids_and_needs_fewer_tokens(published, corpus, same_in_both_releases, name):
    base = Tokenizer.load(published(name))
    documents = sample(corpus("multi.jsonl"), 4)
    seen, held_out = documents[::2], list(islice(documents, 1, 400, 2))
    grown = train_bpe(Corpus.from_texts(seen), vocab_size=base.size + 8000, base=base)
    old_ids = [id for id in range(base.size) if base.token(id) is not None]
    assert list(map(grown.token, old_ids)) == list(map(base.token, old_ids))
    assert grown.decode_bytes(old_ids) == base.decode_bytes(old_ids)
    assert len(grown.encode_batch(held_out).ids) < 0.85 * len(base.encode_batch(held_out, unknown="skip").ids)
    same_in_both_releases(grown, [*held_out, *TRICKY])
