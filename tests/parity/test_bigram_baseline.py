"""The loss that next-token training has to beat, counted from our character IDs of Tiny Shakespeare."""

import numpy as np

from textembed import build_vocab


def test_a_counted_bigram_model_has_a_validation_loss_of_2_48(shakespeare):
    tokenizer = build_vocab(shakespeare, level="char")
    ids = np.array(tokenizer.encode(shakespeare.read_text(encoding="utf-8")))
    training, validation = np.split(ids, [len(ids) * 9 // 10])
    # Each count starts at one, so that no pair is impossible.
    counts = np.ones((tokenizer.size, tokenizer.size))
    np.add.at(counts, (training[:-1], training[1:]), 1)
    chances = counts / counts.sum(axis=1, keepdims=True)
    assert round(-np.log(chances[validation[:-1], validation[1:]]).mean(), 2) == 2.48
