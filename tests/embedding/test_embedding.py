import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from support.models import WORDS, normal, word_tokenizer
from textembed import (
    Corpus,
    IdFile,
    InputEmbedding,
    Model,
    Rotary,
    Sinusoidal,
    print_embedding,
    rope,
    sinusoidal,
    write_embedding,
    write_ids,
)
from textembed.embedding import embedded, pooling
from textembed.embedding.formats.arrays import BFLOAT16
from textembed.embedding.formats.stored_model import Norm
from textembed.embedding.positions import Learned
from textembed.errors import InputError, ModelError, UsageError

TOKENIZER = word_tokenizer()
DOCUMENTS = st.lists(st.lists(st.integers(0, len(WORDS) - 1), max_size=70), min_size=1, max_size=9)


def test_shapes_and_rows():
    result = InputEmbedding(TOKENIZER, dim=64).embed(["the ring the ring", "cat sat", "sat cat"])
    E, P, X = result.E, result.P, result.X
    assert E.shape == P.shape == X.shape == (3, 4, 64)
    assert X.dtype == np.float32
    assert np.array_equal(X, E + P)
    assert np.array_equal(E[0, 1], E[0, 3])
    assert np.array_equal(E[1, :2], E[2, 1::-1])
    assert not np.allclose(X[1, :2], X[2, 1::-1])
    assert result.mask.tolist() == [[True] * 4, [True, True, False, False], [True, True, False, False]]
    assert not X[~result.mask].any()


def test_a_seeded_table_is_standard_normal_with_a_zero_pad_row():
    model = InputEmbedding(word_tokenizer(["[PAD]", "the", "quick", "brown", "fox"]), dim=5000).model
    assert not model.table[0].any()
    assert abs(model.table[1:].mean()) < 0.03
    assert abs(model.table[1:].std() - 1) < 0.03
    assert not model.trained


def test_the_seed_decides_the_tables():
    first, again, other = (InputEmbedding(TOKENIZER, positions="learned", seed=seed).model for seed in (1, 1, 2))
    assert np.array_equal(first.table, again.table)
    assert not np.allclose(first.table, other.table)
    assert not np.allclose(first.table[1:], first.positions.table[1 : len(WORDS)])


def reference(model, ids):
    """X of one document, in float64."""
    x = model.table[ids].astype(float)
    if isinstance(model.positions, Learned):
        places, padding = range(len(ids)), model.positions.padding_id
        if padding is not None:
            places = [padding + (ids[t] != padding) * sum(i != padding for i in ids[: t + 1]) for t in places]
        x += model.positions.table[list(places)]
    elif isinstance(model.positions, Sinusoidal):
        x += sinusoidal(len(ids), model.dim)
    elif isinstance(model.positions, Rotary):
        x = rope(x, layout=model.positions.layout)
    if model.norm:
        shift, gain, bias = model.norm.rows
        x += shift
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + model.norm.epsilon) * gain + bias
    return x


@pytest.mark.parametrize(
    ("positions", "norm"),
    [
        (None, None),
        (Sinusoidal(), None),
        (Rotary("interleaved"), None),
        (normal(70, 38, seed=1), None),
        (Learned(normal(72, 38, seed=1), padding_id=1), Norm(normal(3, 38, seed=2), 1e-5)),
    ],
    ids=["none", "sinusoidal", "rope", "learned", "roberta"],
)
@settings(max_examples=25)
@given(documents=DOCUMENTS, tile=st.sampled_from([1, 500, 6000]), threads=st.sampled_from([1, 3]))
def test_x_is_right_for_any_tiles_and_threads(tmp_path_factory, positions, norm, documents, tile, threads):
    model = Model(TOKENIZER, normal(len(WORDS), 38), positions, norm=norm)
    path = tmp_path_factory.getbasetemp() / "X.npy"
    with pytest.MonkeyPatch.context() as patch:
        for name in "TILE_NUMBERS", "_NUMBERS_PER_THREAD", "_KEPT_NUMBERS":
            patch.setattr(embedded, name, tile)
        result = InputEmbedding(model).embed(documents, threads=threads)
        X = result.X
        write_embedding(result, path, parts=["E", "P"], force=True)
    for rows, ids in zip(X, documents, strict=True):
        np.testing.assert_allclose(rows[: len(ids)], reference(model, ids), atol=1e-5)
        assert not rows[len(ids) :].any()
    for name, expected in {"npy": X, "mask.npy": result.mask, "E.npy": result.E, "P.npy": result.P}.items():
        np.testing.assert_allclose(np.load(path.with_name(f"X.{name}")), expected, atol=1e-6, strict=True)


@pytest.mark.parametrize("copies", [1, 16], ids=["cached", "streamed"])
def test_every_half_precision_number_is_widened_exactly(copies):
    bits = np.tile(np.arange(1 << 16, dtype=np.uint16).reshape(2, -1), copies)
    tokenizer = word_tokenizer(["a", "b"])
    np.testing.assert_array_equal(Model(tokenizer, bits.view(np.float16)).table, bits.view(np.float16))
    assert np.array_equal(Model(tokenizer, bits.view(BFLOAT16)).table.view(np.uint32), bits.astype(np.uint32) << 16)


def test_texts_and_ids_in_any_form_agree():
    embedding = InputEmbedding(TOKENIZER)
    X = embedding("the ring fell")
    assert X.shape == (1, 3, 64)
    texts = ["the ring fell"]
    for same in texts, iter(texts), Corpus.from_texts(texts), [2, 3, 4], [[2, 3, 4]], np.uint16([[2, 3, 4]]):
        assert np.array_equal(embedding(same), X)
    assert np.array_equal(embedding(TOKENIZER.encode_batch(texts)), X)
    assert embedding([]).shape == (0, 0, 64)
    assert embedding([""]).shape == (1, 0, 64)


def test_a_path_is_a_corpus(tmp_path):
    (path := tmp_path / "a.txt").write_text("the ring fell")
    embedding = InputEmbedding(TOKENIZER)
    assert np.array_equal(embedding(path), embedding([2, 3, 4]))
    assert np.array_equal(embedding([path, tmp_path]), embedding([[2, 3, 4]] * 2))


def test_slips_in_a_call_are_named():
    with pytest.raises(TypeError, match=r"'maxlen'.*max_len"):
        InputEmbedding(TOKENIZER)([2, 3], maxlen=1)
    with pytest.raises(UsageError, match=r"Model.load\('gpt2'\)"):
        InputEmbedding("gpt2")


@pytest.mark.parametrize("ids", [[-1], [311], [102], [101.5], [[[101]]], [2**40 + 101], [2**70]])
def test_ids_outside_the_vocabulary_are_refused(ids):
    with pytest.raises(InputError):
        InputEmbedding(word_tokenizer({"the": 101, "ring": 205, "fell": 310}))(ids)


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"table": normal(8, 4)}, ModelError, "8 rows.*needs 9"),
        ({"table": normal(10, 4)}, ModelError, "10 rows.*needs 9"),
        ({"table": normal(9)}, ModelError, "two dimensions"),
        ({"table": np.full((9, 2), "a")}, ModelError, "real numbers"),
        ({"table": normal(9, 4), "dim": 5}, UsageError, "4 columns"),
        ({"position_table": normal(5, 4)}, ModelError, "4 columns.*64"),
        ({"position_table": normal(5, 64), "positions": "rope"}, UsageError, "learned"),
        ({"dim": 5, "positions": "rope"}, ModelError, "even"),
        ({"dim": 0}, UsageError, "dimension"),
        ({"dim": 10**9}, UsageError, "dimension"),
        ({"positions": "learned", "max_positions": 10**12}, UsageError, "`max_positions`"),
        ({"positions": "alibi"}, UsageError, "alibi"),
        ({"rope_layout": "half"}, UsageError, '`positions="rope"`'),
    ],
)
def test_tables_and_options_that_do_not_fit_are_refused(keywords, error, words):
    with pytest.raises(error, match=words):
        InputEmbedding(TOKENIZER, **keywords)


def test_memory_is_reused_only_when_no_view_of_it_is_left():
    embedding = InputEmbedding(TOKENIZER, dim=1024)
    first = embedding([2] * 100)
    view, expected, address = first[0, 5:].T, first[0, 5:].T.copy(), first.ctypes.data
    del first
    second = embedding([3] * 100)
    assert np.array_equal(view, expected)
    del view
    assert embedding([4] * 100).ctypes.data == address != second.ctypes.data


def test_it_can_be_shared_between_threads_and_pickled():
    embedding = InputEmbedding(TOKENIZER, dim=1024)
    expected = {i: embedding.model.table[i] + sinusoidal(600, 1024) for i in range(2, 8)}
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda i: np.array_equal(embedding([i] * 600)[0], expected[i]), [*expected] * 4))
    assert np.array_equal(pickle.loads(pickle.dumps(embedding))([2] * 600)[0], expected[2])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_works_after_a_fork():
    embedding = InputEmbedding(TOKENIZER, dim=1024)
    expected = embedding([2] * 600, threads=2)
    if not (child := os.fork()):
        os._exit(int(not np.array_equal(embedding([2] * 600, threads=2), expected)))
    assert os.waitpid(child, 0)[1] == 0


def test_windows_are_runs_of_the_input():
    embedding = InputEmbedding(word_tokenizer([f"w{i}" for i in range(20)]))
    result = embedding.windows([range(12), range(12, 20)], 200, 5, seed=3)
    assert result.shape == (200, 5, 64)
    assert {tuple(result.document(b).tolist()) for b in range(200)} == {tuple(range(i, i + 5)) for i in range(16)}


@settings(max_examples=40)
@given(documents=st.lists(st.lists(st.sampled_from(WORDS[2:]), max_size=150), max_size=8), size=st.integers(16, 900))
def test_pooling_is_the_mean_of_e_for_any_blocks(documents, size):
    table = normal(len(WORDS), 7)
    corpus = Corpus.from_texts([" ".join(words) for words in documents], block_size=size)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pooling, "TILE_NUMBERS", 14)
        means = InputEmbedding(TOKENIZER, table=table).pool(corpus, threads=2)
    expected = [table[list(map(WORDS.index, words))].sum(0, float) / max(len(words), 1) for words in documents]
    assert means.dtype == np.float32
    np.testing.assert_allclose(means, np.reshape(expected, (-1, 7)), atol=1e-6)


def test_a_long_document_loses_no_precision_in_its_mean():
    means = InputEmbedding(TOKENIZER, table=np.full((len(WORDS), 3), 0.1)).pool(np.full((1, 3_000_000), 2))
    np.testing.assert_allclose(means, 0.1, rtol=1e-6)


def test_an_id_file_of_another_vocabulary_is_refused(tmp_path):
    write_ids(word_tokenizer(["ring", "the"]), Corpus.from_texts(["the ring"]), tmp_path / "ids.npy")
    embedding, saved = InputEmbedding(TOKENIZER), IdFile.open(tmp_path / "ids.npy")
    for call in embedding, embedding.pool, lambda ids: embedding.windows(ids, 1, 2):
        with pytest.raises(InputError, match="was encoded with the vocabulary"):
            call(saved)


def test_the_keys_of_a_mapping_are_not_taken_for_texts():
    with pytest.raises(UsageError, match="its column"):
        InputEmbedding(TOKENIZER)({"ring": ["the cat sat"]})


@pytest.mark.parametrize("ids", [[-1], [len(WORDS)], [2.7], np.array([2**32 + 2]), "ring"])
def test_rows_takes_only_ids(ids):
    with pytest.raises(InputError, match="whole numbers from 0"):
        InputEmbedding(TOKENIZER).model.rows(ids)


def test_means_that_were_read_are_not_written_as_a_header_alone(tmp_path):
    means = InputEmbedding(TOKENIZER).pool_stream(["the ring"])
    assert len(list(means)) == 1
    with pytest.raises(UsageError, match="only once"):
        write_embedding(means, tmp_path / "means.npy")
    assert not os.listdir(tmp_path)


def test_a_mistaken_choice_is_not_taken_for_the_default(tmp_path):
    result = InputEmbedding(TOKENIZER).embed("the ring")
    with pytest.raises(UsageError, match="no 'e'"):
        write_embedding(result, tmp_path / "X.npy", parts=["e"])
    with pytest.raises(UsageError, match=r"numpy\.save"):
        write_embedding(result.X, tmp_path / "X.npy")
    with pytest.raises(UsageError, match="unknown style 'csv'"):
        print_embedding(result, print, style="csv")
    for positions in False, normal(4, 64):
        with pytest.raises(UsageError, match="sinusoidal, learned, rope or none"):
            InputEmbedding(TOKENIZER, positions=positions)
