import json
import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

from support.cli import run
from support.hub import loopback_hub
from support.models import WORDS, normal, write_checkpoint
from support.static_models import TABLE, means, steps, write_model2vec, write_sentence_transformer
from textembed import Corpus, InputEmbedding, Model, build_vocab, calculator_vocab, export_model
from textembed.embedding import _means
from textembed.embedding.tables import kernel_rows
from textembed.errors import InputError, ModelError
from textembed.native.builds import fastest_build

TEXTS = ["the ring fell", "", "dragon", "a dragon sat", "cat " * 70 + "bell"]
MAPPING, WEIGHTS = np.array([0, 1, 2, 2, 3, 1, 0, 3, 2]), np.linspace(0.5, 2, len(WORDS))
SMALL = (TABLE * 40).astype(np.int8)


def assert_pools(source, expected, texts=TEXTS, **options):
    """By each of the ways that `pool` has."""
    embedding = InputEmbedding.load(source)
    one_by_one = np.concatenate([embedding.pool(text, **options) for text in texts])
    forms = texts, tuple(texts), iter(texts), Corpus.from_texts(texts, block_size=8)
    for vectors in one_by_one, *(embedding.pool(form, **options) for form in forms):
        assert vectors.dtype == np.float32
        assert_allclose(vectors, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("tensors", "rows"),
    [
        ({"embeddings": TABLE}, TABLE),
        ({"embeddings": TABLE.astype(np.float64)}, TABLE),
        ({"embeddings": TABLE.astype(np.float16)}, TABLE.astype(np.float16)),
        ({"embeddings": SMALL}, SMALL),
        ({"embeddings": TABLE, "weights": WEIGHTS}, TABLE * WEIGHTS[:, None]),
        ({"embeddings": SMALL[:4], "mapping": MAPPING, "weights": WEIGHTS}, SMALL[MAPPING] * WEIGHTS[:, None]),
    ],
)
def test_each_variant_of_a_model2vec_folder(tmp_path, tensors, rows, normalize):
    assert_pools(write_model2vec(tmp_path, tensors, normalize=normalize), means(TEXTS, rows, normalize=normalize))


def test_a_folder_needs_no_list_of_steps(tmp_path):
    (write_model2vec(tmp_path) / "modules.json").unlink()
    assert_pools(tmp_path, means(TEXTS))
    assert_pools(tmp_path / "model.safetensors", means(TEXTS, normalize=True), normalize=True)


@pytest.mark.parametrize("inner", ["", "0_StaticEmbedding"])
def test_sentence_transformers_counts_the_unknown_token_and_cuts_nothing(tmp_path, inner):
    folder = write_sentence_transformer(tmp_path / "model", "Normalize", inner=inner)
    expected = np.array([TABLE[1] + TABLE[5], 600 * TABLE[5] + 600 * TABLE[8]])
    assert_pools(
        folder, expected / np.linalg.norm(expected, axis=1)[:, None], ["dragon cat", "cat " * 600 + "bell " * 600]
    )
    assert run("encode", "the ring", "-m", folder).ok().out == "2 3\n"
    assert run("decode", "2", "3", "-m", folder).ok().out.strip() == "the ring"
    assert run("count", "the ring", "-m", folder).ok().out == "2\n"
    assert len(run("chunk", "the ring fell", "--size", 2, "-m", folder).jsonl()) == 2


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with loopback_hub(tmp_path, monkeypatch) as server:
        yield server


def test_a_static_model_on_the_hub_is_fetched_once(tmp_path, hub):
    folder = write_sentence_transformer(tmp_path / "model", inner="0_StaticEmbedding")
    hub.commit({str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}, "org/static")
    assert_pools("org/static", means(TEXTS[:2]), TEXTS[:2])
    hub.requests.clear()
    Model.load("org/static")
    assert not hub.requests
    assert run("encode", "the ring", "-m", "org/static").ok().out == "2 3\n"


@given(
    st.lists(
        st.lists(st.sampled_from([*WORDS[2:], "é", "🍵🍵", "  "]), max_size=60).map(" ".join), min_size=1, max_size=6
    ),
    st.integers(1, 9),
    st.integers(4, 300),
)
def test_model2vec_cuts_by_characters_and_then_by_tokens(tmp_path_factory, texts, max_length, block_size):
    embedding = InputEmbedding.load(write_model2vec(tmp_path_factory.mktemp("model"), max_length=max_length))
    # The median token has 4 characters.
    kept = [text[: 4 * max_length].split()[:max_length] for text in texts]
    stream = embedding.pool_stream(Corpus.from_texts(texts, block_size=block_size))
    for vectors in embedding.pool(texts), np.concatenate(list(stream)):
        assert_allclose(vectors, means(map(" ".join, kept)), atol=1e-5)
    cut = [len(text) > 4 * max_length or len(text.split()) > max_length for text in texts]
    assert stream.counts.truncated == sum(cut)


@pytest.mark.parametrize("max_length", [None, 40])
def test_a_list_of_many_blocks_with_a_long_text_among_them(tmp_path, max_length):
    texts = [*TEXTS * 2000, "a " * 300_000 + "bell " * 100_000, *TEXTS * 2000]
    embedding = InputEmbedding.load(write_model2vec(tmp_path, max_length=max_length))
    expected = means([" ".join(text.split()[:max_length]) for text in texts])
    assert_allclose(embedding.pool(texts), expected, atol=1e-5)


def test_short_texts_with_wide_ids_or_half_a_character():
    embedding = InputEmbedding(build_vocab(Corpus.from_texts(f"w{n}" for n in range(70_000)), level="word"), 4)
    wide = [1 << 16, 69_999]
    text = " ".join(map(embedding.tokenizer.token, wide))
    with pytest.raises(InputError, match="lone surrogate"):
        embedding.pool([text, "\ud800"])
    assert_allclose(embedding.pool(text), [embedding.model.table[wide].mean(axis=0)], atol=1e-6)


def test_a_cut_is_reported_and_max_len_replaces_the_models_limit(tmp_path):
    command = "embed", "a cat sat", "-m", write_model2vec(tmp_path, max_length=2), "--pool", "mean", "--format", "json"
    cut, whole = run(*command), run(*command, "--max-len", 100)
    assert "truncated 1 document" in cut.err
    assert_allclose(cut.json(), means(["a cat"]), atol=1e-6)
    assert not whole.err
    assert_allclose(whole.json(), means(["a cat sat"]), atol=1e-6)


def test_markers_are_left_out_of_texts_and_of_given_ids():
    embedding = InputEmbedding(calculator_vocab(), 4)
    expected = [embedding.model.table[[5, 31, 6]].mean(axis=0), np.zeros(4)]
    for documents in ["two plus three", ""], iter(["two plus three", ""]), [[1, 5, 31, 6, 2], [1, 2]]:
        assert_allclose(embedding.pool(documents), expected, atol=1e-6)
    assert_allclose(
        pickle.loads(pickle.dumps(embedding._pooler)).pool_few(["two plus three", ""], False), expected, atol=1e-6
    )


def test_a_model_with_transformer_layers_is_refused_wherever_it_would_be_pooled(tmp_path):
    folder = write_checkpoint(tmp_path / "model", {"model_type": "llama"}, {"embed_tokens.weight": TABLE})
    assert_pools(folder, means(TEXTS))
    (folder / "modules.json").write_text(json.dumps(steps("Transformer", "Pooling", folder="")))
    run("embed", "a cat", "-m", folder, "--save-model", tmp_path / "saved").ok()
    for model in folder, folder / "model.safetensors", tmp_path / "saved":
        for command in "embed a --pool mean", "similarity a cat", "search a":
            run(*command.split(), "-m", model, stdin="cat").fails(1, "transformer layers", "static model")
        run("convert", model, "--to", "model2vec", "-o", tmp_path / "out").fails(1, "transformer layers")


def test_steps_that_are_not_carried_out_are_refused(tmp_path):
    dense = write_sentence_transformer(tmp_path / "dense", "Dense")
    prompted = write_sentence_transformer(tmp_path / "prompted", prompts={"q": "query: "}, default_prompt_name="q")
    for folder, cause in (dense, "a Dense step"), (prompted, "a default prompt"):
        with pytest.raises(ModelError, match=cause):
            InputEmbedding.load(folder).pool("a")


@pytest.mark.parametrize(
    ("tensors", "config", "words"),
    [
        ({"embeddings": TABLE[:5]}, {}, "not made for each other"),
        ({"embeddings": normal(20, 6)}, {}, "not made for each other"),
        ({"embeddings": TABLE[:3], "mapping": MAPPING}, {}, "mapping"),
        ({"embeddings": TABLE, "mapping": -MAPPING}, {}, "mapping"),
        ({"embeddings": TABLE, "weights": WEIGHTS[:3]}, {}, "weights"),
        ({"embeddings.data": TABLE}, {}, "no dense static model"),
        (None, {"max_length": "long"}, "max_length"),
        (None, {"normalize": "no"}, "normalize"),
    ],
)
def test_a_damaged_model_is_a_clear_error(tmp_path, tensors, config, words):
    run("similarity", "a", "cat", "-m", write_model2vec(tmp_path, tensors, **config)).fails(1, words)


def test_a_model_keeps_its_rules_when_it_is_saved_or_converted(tmp_path):
    model = Model.load(write_model2vec(tmp_path / "source", normalize=True, max_length=2))
    model.save(tmp_path / "folder")
    export_model(model, tmp_path / "one.safetensors", to="safetensors")
    command = "convert", tmp_path / "folder", "--to", "model2vec", "-o", tmp_path / "again"
    run(*command).ok()
    run(*command).fails(1, "--force")
    for name in "folder", "one.safetensors", "again":
        assert_pools(tmp_path / name, means(["a cat"], normalize=True), ["a cat sat"])


def test_kept_fields_come_with_their_vectors(tmp_path):
    records = [{"id": n, "vector": "ü", "text": text} for n, text in enumerate(TEXTS * 3000)]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    model = write_model2vec(tmp_path / "model")
    command = "embed", "-i", tmp_path / "in.jsonl", "-m", model, "--pool", "mean", "--normalize", "--keep", "id"
    printed = run(*command, "--keep", "vector", "--format", "jsonl").jsonl()
    assert [(each["id"], each["record_vector"]) for each in printed] == [(n, "ü") for n in range(len(records))]
    assert_allclose([each["vector"] for each in printed], means(TEXTS * 3000, normalize=True), atol=1e-6)
    assert run(*command, "--format", "json").json() == run(*command).jsonl()
    run(*command, "-o", tmp_path / "out.npy").fails(2, "--keep")
    run(*command, "--keep", "idd").fails(1, "'idd'")
    run("embed", "a", "-m", model, "--normalize").fails(2, "--pool mean")
    stream = InputEmbedding.load(model).pool_stream(tmp_path / "in.jsonl", keep=["id"])
    fields, vectors = zip(*stream.records(), strict=True)
    assert fields == tuple({"id": n} for n in range(len(records)))
    assert_allclose(vectors, means(TEXTS * 3000), atol=1e-5)


@pytest.mark.parametrize("kernel", [_means, fastest_build(_means.__name__)], ids=["portable", "fastest"])
@pytest.mark.parametrize("dim", [1, 7, 64, 100, 256])
def test_both_builds_of_the_kernel(kernel, dim):
    table, bounds = normal(50, dim), np.cumsum([0, 0, 1, 3, 4, 9, 64, 65, 300])
    ids = np.random.default_rng(0).integers(0, 50, bounds[-1], np.uint32)
    out, weights = np.empty((8, dim), np.float32), np.empty(8)
    kernel.Means(kernel_rows(table), -1, False).fill(ids.copy(), bounds, out, weights)
    assert_allclose(
        out * weights[:, None], [table[part].sum(0, float) for part in np.split(ids, bounds[1:-1])], atol=1e-4
    )
