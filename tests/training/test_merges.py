"""The merge kernel against tokenizers' trainer, on pieces that the tests count."""

import json
import random
from array import array
from collections import Counter
from itertools import accumulate

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from textembed.kernels.pair_merger import PairMerger
from textembed.training.merges import learn_merges


def learn(counts, vocab_size, special=(), min_count=1, typecode="B"):
    alphabet = sorted(set("".join(counts)))
    vocab = {token: id for id, token in enumerate([*special, *alphabet])}
    symbols = array(typecode, [alphabet.index(letter) for piece in counts for letter in piece])
    ends, weights = array("q", accumulate(map(len, counts))), array("q", counts.values())
    return learn_merges(
        memoryview(symbols), map(vocab.get, alphabet), ends, weights, vocab, vocab_size=vocab_size, min_count=min_count
    )


def reference(counts, vocab_size, special=(), min_count=1):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=vocab_size, special_tokens=list(special), min_frequency=min_count, show_progress=False
    )
    tokenizer.train_from_iterator(Counter(counts).elements(), trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], list(map(tuple, model["merges"]))


def test_the_example_in_the_header():
    assert learn({"low": 5, "lower": 2}, 100)[1] == [("l", "o"), ("lo", "w"), ("e", "r"), ("low", "er")]


def test_overlaps_count_and_join_from_the_left():
    assert learn({"zzzz": 1, "ab": 2}, 4)[1] == [("z", "z")]
    assert learn({"zzz": 1}, 10)[1] == [("z", "z"), ("zz", "z")]


def test_ties_go_to_the_smallest_ids():
    assert learn({"ca": 1, "bd": 1, "bc": 1}, 10)[1] == [("b", "c"), ("b", "d"), ("c", "a")]


@given(
    counts=st.dictionaries(st.text("abc", min_size=1, max_size=14), st.integers(1, 6), min_size=1, max_size=40),
    vocab_size=st.integers(6, 80),
    special=st.lists(st.sampled_from(["ab", "aa", "cab", "[PAD]"]), unique=True, max_size=3),
    min_count=st.integers(0, 4),
    typecode=st.sampled_from("BHI"),
)
def test_merges_equal_the_reference(counts, vocab_size, special, min_count, typecode):
    assert learn(counts, vocab_size, special, min_count, typecode) == reference(counts, vocab_size, special, min_count)


@pytest.mark.parametrize("vocab_size", [30, 300, 3000])
def test_many_pieces_with_large_and_small_counts(vocab_size):
    """Far more pieces than IDs, so rare pairs are dropped; and counts that do not fit in a cell."""
    draw = random.Random(vocab_size)
    counts = {"".join(draw.choices("aaabbcdefgh", k=draw.randint(1, 12))): 1 + 4000 // n for n in range(1, 4000)}
    assert learn(counts, vocab_size) == reference(counts, vocab_size)


def test_a_long_piece_of_two_letters():
    counts = {"".join(random.Random(0).choices("ab", k=20_000)): 1}
    assert learn(counts, 1000) == reference(counts, 1000)


def test_counts_past_32_bits_keep_their_order():
    counts = {"ab": 1 << 40, "cd": (1 << 40) + 1, "ef": 1 << 31, "gh": 5}
    assert learn(counts, 100)[1] == [("c", "d"), ("a", "b"), ("e", "f"), ("g", "h")]


def test_a_piece_of_a_million_bytes_doubles_at_each_merge():
    vocab, merges = learn({"a" * (1 << 20): 1}, 100)
    assert merges == [("a" * (1 << step),) * 2 for step in range(20)]
    assert vocab["a" * (1 << 20)] == 20


@pytest.mark.parametrize(
    ("ids", "ends", "counts"),
    [
        ([0], [2], [1]),
        ([0, 9], [2], [1]),
        ([0, 1], [3], [1]),
        ([0, 1], [2, 1], [1, 1]),
        ([0, 1], [2], [0]),
        ([0, 1], [2], []),
    ],
)
def test_the_kernel_refuses_what_would_take_it_out_of_bounds(ids, ends, counts):
    with pytest.raises(ValueError):
        PairMerger(memoryview(b"\0\1"), array("I", ids), array("q", ends), array("q", counts), id_count=9, min_count=1)


@pytest.mark.parametrize("id", [0, 1, 9])
def test_a_merge_needs_an_unused_id(id):
    merger = PairMerger(
        memoryview(b"\0\1"), array("I", [0, 1]), array("q", [2]), array("q", [1]), id_count=9, min_count=1
    )
    with pytest.raises(ValueError, match="unused"):
        merger.merge(id)
