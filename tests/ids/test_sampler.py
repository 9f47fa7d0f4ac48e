import pickle
from itertools import islice

import numpy as np
import pytest

from textembed import BatchSampler, build_vocab, pack
from textembed.errors import InputError, UsageError


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "ids.npy", np.arange(20, dtype=np.uint16))
    return tmp_path / "ids.npy"


def test_y_is_x_one_token_on_and_every_window_is_as_likely(path):
    x, y = next(BatchSampler(path, 6000, 8))
    assert (x.shape, x.dtype, y.dtype) == ((6000, 8), np.int64, np.int64)
    assert (x == x[:, :1] + np.arange(8)).all() and (y == x + 1).all()
    np.testing.assert_allclose(np.bincount(x[:, 0]), [500] * 12, rtol=0.2)


def test_a_batch_depends_only_on_the_seed_and_its_number(path):
    sampler = BatchSampler(path, 8, 3, seed=5)
    batches = list(islice(sampler, 3))
    np.testing.assert_array_equal(next(BatchSampler(path, 8, 3, seed=5, start=2)), batches[2])
    np.testing.assert_array_equal(next(pickle.loads(pickle.dumps(sampler))), sampler[3])
    assert not np.array_equal(batches[0], batches[1])
    assert not np.array_equal(batches[1], next(BatchSampler(path, 8, 3, seed=6)))


def test_the_longest_window_leaves_one_token_for_y(path):
    assert next(BatchSampler(path, 1, 19))[1].tolist() == [list(range(1, 20))]
    with pytest.raises(InputError, match="only 20"):
        BatchSampler(path, 1, 20)


def test_a_packs_splits_are_kept_apart_and_windows_cross_its_shards(tmp_path):
    """One document of 100 distinct characters, so that each ID is its own position."""
    (text := tmp_path / "text.txt").write_text("".join(map(chr, range(0x4E00, 0x4E64))), encoding="utf-8")
    pack(build_vocab(text, level="char"), text, tmp_path / "pack", val=0.2, shard_tokens=30)
    for split, first, last in (None, 0, 79), ("val", 80, 99):
        x, y = next(BatchSampler(tmp_path / "pack", 2000, 5, split=split))
        assert (y == x + 1).all() and set(x[:, 0]) == set(range(first, last - 4))


@pytest.mark.parametrize("settings", [{"batch_size": 0}, {"seq_len": 0}, {"seed": -1}, {"split": "val"}])
def test_impossible_settings_are_refused(path, settings):
    with pytest.raises(UsageError):
        BatchSampler(path, **{"batch_size": 2, "seq_len": 2} | settings)
