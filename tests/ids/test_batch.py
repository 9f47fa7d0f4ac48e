"""A batch has the IDs of its texts, however they reach the result."""

import numpy as np
import pytest

from support.texts import STORY
from support.vocabularies import load
from textembed import Batch
from textembed.errors import InputError, UsageError

# Far more IDs than are expected of so many characters, so that the result grows while threads copy into it.
DENSE = [f"{number}🍵\U00013000" * (number % 300) for number in range(2500)]


@pytest.mark.parametrize("threads", [None, 1, 4])
@pytest.mark.parametrize("container", [list, iter])
def test_blocks_are_laid_end_to_end(threads, container):
    tokenizer, texts = load("gpt2"), [*DENSE, "", STORY * 400, ""]
    batch = tokenizer.encode_batch(container(texts), threads=threads)
    assert [ids.tolist() for ids in batch] == batch.tolist() == list(map(tokenizer.encode, texts))


@pytest.mark.parametrize("texts", [[], [""], ("a", ""), ["a"] * 40_000])
def test_the_arrays_of_any_batch_can_be_written(texts):
    batch = load("gpt2").encode_batch(texts)
    assert batch.offsets.tolist() == [0, *np.cumsum([len(text) for text in texts])]
    assert (batch.ids.dtype, batch.offsets.dtype) == (np.uint16, np.int64)
    assert batch.ids.flags.writeable
    assert batch.offsets.flags.writeable


@pytest.mark.parametrize("before", [1, 40_000])
def test_a_bad_text_is_named(before):
    with pytest.raises(UsageError, match=f"document {before + 1} is int"):
        load("gpt2").encode_batch(["a"] * before + [7])
    with pytest.raises(InputError, match=f"document {before + 1}"):
        load("gpt2").encode_batch(["a"] * before + ["\ud800"])


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.int8, np.int64, ">u4"])
def test_lists_have_the_values_of_any_array(dtype):
    limits = np.iinfo(dtype)
    values = [limits.max, 0, limits.min, limits.max, min(limits.max, 1 << 18), 7]
    ids = np.repeat(np.array(values, dtype), 2)[::2]
    assert Batch(ids, np.array([0, 2, 2, 6], np.int32)).tolist() == [values[:2], [], values[2:]]


def test_offsets_outside_the_ids_are_refused():
    with pytest.raises(ValueError, match="offsets"):
        Batch(np.zeros(3, np.uint16), np.array([0, 4])).tolist()
