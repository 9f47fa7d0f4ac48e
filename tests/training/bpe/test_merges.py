"""The merge kernel against tokenizers' trainer, on pieces that the tests count."""

import json
import random
from array import array
from collections import Counter
from itertools import accumulate

import pytest
import tokenizers
from hypothesis import given, strategies as st

from textembed.engine.unicode import standins
from textembed.spec import BPE
from textembed.training.bpe._counted_pieces import CountedPieces
from textembed.training.bpe._pair_merger import PairMerger
from textembed.training.bpe.merges import learn_merges

PIECES = st.dictionaries(st.text("abc", min_size=1, max_size=14), st.integers(1, 6), min_size=1, max_size=40)


def counted(counts):
    return CountedPieces(
        "".join(counts).encode(), array("q", accumulate(map(len, counts))), array("q", counts.values())
    )


def learn(counts, extra, special=(), min_count=1):
    """The tokens and merges, when there is room for `extra` tokens beside the bytes."""
    vocab = {token: id for id, token in enumerate([*special, *sorted(standins.ALPHABET)])}
    model = learn_merges(counted(counts), BPE(vocab, []), vocab_size=256 + extra, min_count=min_count)
    return model.vocab, model.merges


def reference(counts, extra, special=(), min_count=1):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=256 + extra,
        initial_alphabet=list(standins.ALPHABET),
        special_tokens=list(special),
        min_frequency=min_count,
        show_progress=False,
    )
    tokenizer.train_from_iterator(Counter(counts).elements(), trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], list(map(tuple, model["merges"]))


def test_the_example_in_the_header():
    assert learn({"low": 5, "lower": 2}, 100)[1] == [("l", "o"), ("lo", "w"), ("e", "r"), ("low", "er")]


def test_overlaps_count_and_join_from_the_left():
    assert learn({"zzzz": 1, "ab": 2}, 1)[1] == [("z", "z")]
    assert learn({"zzz": 1}, 10)[1] == [("z", "z"), ("zz", "z")]


def test_ties_go_to_the_smallest_ids():
    assert learn({"ca": 1, "bd": 1, "bc": 1}, 10)[1] == [("b", "c"), ("b", "d"), ("c", "a")]


@given(
    counts=PIECES,
    extra=st.integers(3, 80),
    special=st.lists(st.sampled_from(["ab", "aa", "cab", "[PAD]"]), unique=True, max_size=3),
    min_count=st.integers(0, 4),
)
def test_merges_equal_the_reference(counts, extra, special, min_count):
    assert learn(counts, extra, special, min_count) == reference(counts, extra, special, min_count)


@pytest.mark.parametrize("extra", [30, 300, 3000])
def test_many_pieces_with_large_and_small_counts(extra):
    """Far more pieces than IDs, so rare pairs are dropped; and counts that do not fit in a cell."""
    draw = random.Random(extra)
    counts = {"".join(draw.choices("aaabbcdefgh", k=draw.randint(1, 12))): 1 + 4000 // n for n in range(1, 4000)}
    assert learn(counts, extra) == reference(counts, extra)


def test_a_long_piece_of_two_letters():
    counts = {"".join(random.Random(0).choices("ab", k=20_000)): 1}
    assert learn(counts, 1000) == reference(counts, 1000)


@pytest.mark.parametrize("extra", [4, 40])
def test_a_likely_floor_changes_nothing_whether_it_holds_or_not(extra):
    """The long piece suggests a floor of 2, but only the first merges reach it."""
    counts = {"ab" * 32_768: 1, "cdefg": 1}
    assert learn(counts, extra) == reference(counts, extra)


def test_counts_past_32_bits_keep_their_order():
    counts = {"ab": 1 << 40, "cd": (1 << 40) + 1, "ef": 1 << 31, "gh": 5}
    assert learn(counts, 100)[1] == [("c", "d"), ("a", "b"), ("e", "f"), ("g", "h")]


def test_a_piece_of_a_million_bytes_doubles_at_each_merge():
    vocab, merges = learn({"a" * (1 << 20): 1}, 100)
    assert merges == [("a" * (1 << step),) * 2 for step in range(20)]
    assert vocab["a" * (1 << 20)] == 275


@given(counts=PIECES, first=st.integers(0, 30))
def test_stopping_and_going_on_equals_one_run(counts, first):
    model = learn_merges(counted(counts), BPE(*learn(counts, first)), vocab_size=256 + 60)
    assert (model.vocab, model.merges) == reference(counts, 60)


def test_old_merges_apply_first_however_rare_their_pairs():
    model = learn_merges(counted({"abc": 1, "bc": 9}), BPE(*learn({"ab": 1}, 1)), vocab_size=300)
    assert model.merges == [("a", "b"), ("b", "c"), ("ab", "c")]


def test_an_old_merge_that_precedes_its_part_is_not_listed_twice():
    vocab, merges = learn({"abc": 1}, 2)
    model = learn_merges(counted({"abc": 1}), BPE(vocab, merges[::-1]), vocab_size=300)
    assert (model.vocab, model.merges) == (vocab, merges[::-1])


@pytest.mark.parametrize(("ends", "counts"), [([3], [1]), ([2, 1], [1, 1]), ([0, 2], [1, 1]), ([2], [0]), ([2], [])])
def test_pieces_that_would_lead_out_of_bounds_are_refused(ends, counts):
    with pytest.raises(ValueError, match="piece"):
        CountedPieces(b"ab", array("q", ends), array("q", counts))


@pytest.mark.parametrize("byte_ids", [[0] * 256, list(range(255)), list(range(-1, 255)), list(range(45, 301))])
def test_bytes_need_ids_of_their_own(byte_ids):
    with pytest.raises(ValueError, match="each byte"):
        PairMerger(counted({"ab": 1}), byte_ids, id_count=300, floor=1)


@pytest.mark.parametrize("id", [0, 300])
def test_a_merge_needs_an_unused_id(id):
    merger = PairMerger(counted({"ab": 1}), list(range(256)), id_count=300, floor=1)
    with pytest.raises(ValueError, match="unused"):
        merger.merge(ord("a"), ord("b"), id)
