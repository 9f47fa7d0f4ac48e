"""PackedDataset. Each token of these corpora occurs once, so its ID tells where it came from."""

import pickle
import random
import subprocess
import sys
from collections import Counter
from itertools import chain, islice, pairwise

import numpy as np
import pytest
from hypothesis import given, strategies as st

from textembed import Corpus, IdFile, PackedDataset, pack, vocab_from_list, write_ids
from textembed.errors import InputError, UsageError
from textembed.packing._draws import permuted
from textembed.packing._fitting import fit_rows

END = 40_000
NUMBERS = vocab_from_list([*map(str, range(END)), "<|endoftext|>"])


def numbered(first, lengths):
    numbers = iter(range(first, END))
    return [list(islice(numbers, length)) for length in lengths]


def as_corpus(documents):
    return Corpus.from_texts([" ".join(map(str, document)) for document in documents])


def packed(folder, documents, **options):
    pack(NUMBERS, as_corpus(documents), folder, **options)
    return folder


def real(item):
    return item["input_ids"][item["labels"] != -100].tolist()


def segments(item):
    """The item's documents, as its position_ids divide them."""
    ids = real(item)
    starts = np.flatnonzero(item["position_ids"][: len(ids)] == 0).tolist()
    parts = [ids[start:stop] for start, stop in pairwise([*starts, len(ids)])]
    assert item["position_ids"][: len(ids)].tolist() == [place for part in parts for place in range(len(part))]
    return parts


DOCUMENTS = numbered(1, [random.Random(n).choice([0, 1, 7, 12, 20, 31]) for n in range(150)])
MARKED = [[*document, END] for document in DOCUMENTS]


@pytest.mark.parametrize("seq_len", [1, 32, 50, 10_000])
@pytest.mark.parametrize("layout", ["npy", "llmc", "megatron"])
def test_an_epoch_has_each_token_once(tmp_path, layout, seq_len):
    dataset = PackedDataset(packed(tmp_path, DOCUMENTS, layout=layout, shard_tokens=170), seq_len)
    marked = [[END, *document] for document in DOCUMENTS] if layout == "llmc" else MARKED
    stream = [(id, number) for number, document in enumerate(marked) for id in document]
    rows = [stream[start : start + seq_len] for start in range(0, len(stream), seq_len)]
    expected = [[[id for id, own in row if own == number] for number in sorted({n for _, n in row})] for row in rows]
    assert sorted(map(segments, dataset)) == sorted(expected)
    assert {(array.dtype, array.shape) for array in dataset[-1].values()} == {(np.dtype("int64"), (seq_len,))}


def test_the_order_follows_the_seed_and_the_epoch(tmp_path):
    folder = packed(tmp_path, DOCUMENTS)
    first, again, *others = (
        list(map(real, PackedDataset(folder, 32, **options))) for options in ({}, {}, {"seed": 1}, {"epoch": 1})
    )
    assert first == again != sorted(first)
    for other in others:
        assert other != first
        assert sorted(other) == sorted(first)


@pytest.mark.parametrize("pad", [False, True])
def test_an_id_file_is_a_source(tmp_path, pad):
    write_ids(NUMBERS, as_corpus(DOCUMENTS), tmp_path / "ids.npy", pad=pad)
    assert sorted(chain(*map(real, PackedDataset(tmp_path / "ids.npy", 32)))) == list(chain(*DOCUMENTS))
    whole = PackedDataset(IdFile.open(tmp_path / "ids.npy"), 32, whole_documents=True)
    assert sorted(chain(*map(segments, whole))) == sorted(filter(None, DOCUMENTS))


@pytest.mark.parametrize("layout", ["npy", "llmc"])
def test_whole_documents_stay_whole(tmp_path, layout):
    dataset = PackedDataset(packed(tmp_path, DOCUMENTS, layout=layout, shard_tokens=170), 64, whole_documents=True)
    marked = [[END, *document] for document in DOCUMENTS] if layout == "llmc" else MARKED
    assert sorted(chain(*map(segments, dataset))) == sorted(marked)
    assert len(dataset) <= sum(map(len, marked)) // 64 + 2


def test_a_document_that_is_too_long_is_an_error_unless_it_may_be_cut(tmp_path):
    folder = packed(tmp_path, DOCUMENTS)
    with pytest.raises(InputError, match=r"32 tokens.*truncate=True"):
        PackedDataset(folder, 25, whole_documents=True)
    dataset = PackedDataset(folder, 25, whole_documents=True, truncate=True)
    assert sorted(chain(*map(segments, dataset))) == sorted(document[:25] for document in MARKED)
    assert dataset.truncated == sum(len(document) > 25 for document in MARKED)


def test_validation_documents_never_enter(tmp_path):
    folder = packed(tmp_path, DOCUMENTS, val=0.2)
    held = {id for document in IdFile.open(folder, split="val") for id in document.tolist()}
    rest = set(chain(*MARKED)) - held
    assert held
    for source in folder, IdFile.open(folder), {folder: 1}:
        assert set(chain(*map(real, PackedDataset(source, 32)))) == rest
    assert set(chain(*map(real, PackedDataset(folder, 32, split="val")))) == held | {END}


@pytest.mark.parametrize("whole_documents", [False, True])
def test_a_mixture_follows_its_weights_and_uses_a_pack_up_first(tmp_path, whole_documents):
    # Rows of the second are 70% full where documents stay whole.
    sources = {0: numbered(0, [9] * 2000), 1: numbered(20_000, [13] * 150), 2: numbered(30_000, [4] * 900)}
    weights = {
        packed(tmp_path / str(n), documents): weight
        for (n, documents), weight in zip(sources.items(), (2, 5, 3), strict=True)
    }
    seen = {number: Counter() for number in sources}
    for epoch in range(4):
        shares, first = Counter(), {number: [] for number in sources}
        for item in PackedDataset(weights, 20, epoch=epoch, whole_documents=whole_documents):
            ids = real(item)
            number = max(min(ids) // 10_000 - 1, 0)
            shares[number] += len(ids)
            first[number].append(ids[0] if ids[0] != END else ids[1])
            seen[number].update(set(ids) - {END})
        assert [shares[n] / shares.total() for n in sources] == pytest.approx([0.2, 0.5, 0.3], rel=0.01)
        for number, documents in sources.items():
            times = [seen[number][id] for id in chain(*documents)]
            assert max(times) - min(times) <= 1
            distinct = len(set(first[number]))
            assert len(set(first[number][:distinct])) == distinct
    assert len(seen[0]) == 18_000


def test_bad_mixtures_are_refused(tmp_path):
    folder = packed(tmp_path / "a", DOCUMENTS)
    pack(vocab_from_list(["a", "<|endoftext|>"]), Corpus.from_texts(["a a"]), tmp_path / "b")
    with pytest.raises(InputError, match="same one"):
        PackedDataset({folder: 1, tmp_path / "b": 1}, 8)
    for sources in {}, {folder: 0}, {folder: -1}, {folder: float("nan")}, [folder]:
        with pytest.raises(UsageError, match="weight"):
            PackedDataset(sources, 8)


def test_it_pickles_for_workers_and_needs_no_torch(tmp_path):
    dataset = PackedDataset(packed(tmp_path, DOCUMENTS), np.int8(64), whole_documents=True, seed=np.int64(3))
    assert list(map(real, pickle.loads(pickle.dumps(dataset)))) == list(map(real, dataset))
    with pytest.raises(IndexError):
        dataset[len(dataset)]
    code = "import sys, textembed; textembed.PackedDataset(sys.argv[1], 8)[0]; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


@given(st.integers(1, 300), st.integers(0, 2**64 - 1))
def test_an_order_has_each_number_once(size, seed):
    assert sorted(permuted(index, size, seed) for index in range(size)) == list(range(size))


def rows_of(lengths, row_length):
    order, offsets = (np.frombuffer(part, np.int64) for part in fit_rows(np.array(lengths, np.int64), row_length, 0))
    return [order[start:stop].tolist() for start, stop in pairwise(offsets)]


@given(st.lists(st.integers(0, 30), max_size=60), st.integers(30, 70))
def test_each_document_fits_in_one_row(lengths, row_length):
    rows = rows_of(lengths, row_length)
    assert sorted(chain(*rows)) == [number for number, length in enumerate(lengths) if length]
    assert all(0 < sum(lengths[number] for number in row) <= row_length for row in rows)


@pytest.mark.parametrize(
    "draw",
    [
        lambda chance: chance.lognormvariate(5, 0.8),
        lambda chance: chance.expovariate(1 / 205),
        lambda chance: chance.uniform(100, 310),
        lambda chance: chance.gauss(205, 41),
    ],
)
def test_documents_of_a_tenth_of_a_row_leave_under_a_hundredth_empty(draw):
    chance = random.Random(0)
    lengths = [min(max(round(draw(chance)), 1), 2048) for _ in range(20_000)]
    assert sum(lengths) > 0.99 * 2048 * len(rows_of(lengths, 2048))


def test_an_opened_training_split_is_never_given_for_validation(tmp_path):
    folder = packed(tmp_path / "pack", numbered(0, [3] * 10), val=0.2)
    expected = [real(item) for item in PackedDataset(folder, 8, split="val")]
    assert [real(item) for item in PackedDataset(IdFile.open(folder, split="train"), 8, split="val")] == expected
