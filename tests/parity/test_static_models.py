"""Pooled vectors against model2vec's and sentence-transformers', and what `convert --to model2vec` writes."""

import json
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.cli import spawn
from support.models import normal, word_tokenizer
from support.texts import TRICKY
from textembed import InputEmbedding, Model

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
# Unknown tokens, special tokens' spellings, and texts that are cut by their characters or by their tokens.
ODD = ["", " ", "🫠", "a 🫠 b", "[CLS] a [SEP] [UNK] [PAD] </s> <s> <|endoftext|>", "🫠 a " * 400 + "ring " * 99]
LONG = ["internationalization " * 300 + "ring", "é!" * 400 + " ring", "猫が座った。" * 700, "a " * 511 + "b c"]


@pytest.fixture(scope="module")
def model2vec(need):
    return need("model2vec")


@pytest.fixture(scope="module")
def sentence_transformers(need):
    return need("sentence_transformers")


@pytest.fixture(scope="module")
def texts(corpus):
    found = []
    for name in "prose.jsonl", "multi.jsonl":
        with corpus(name).open() as file:
            found += [json.loads(line)["text"][:5000] for line in islice(file, 0, 1500, 10)]
    # model2vec has the older Unicode tables of tokenizers 0.23, so the text with recent punctuation is left out.
    return [*found, *(text for text in TRICKY if "\u2e4f" not in text), *ODD, *LONG]


@pytest.fixture(scope="module")
def distilled(need):
    """From the first layer alone, which takes a sixth of the time."""
    transformers = need("transformers")
    network = transformers.AutoModel.from_pretrained(MINI_LM, num_hidden_layers=1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINI_LM)
    return need("model2vec.distill").distill_from_model(network, tokenizer, pca_dims=64, quantize_to="float32")


def assert_same(folder, texts, expected, precision=1e-5):
    """In a batch, and one text at a time. Errors are measured against each vector's largest number."""
    embedding, scale = InputEmbedding.load(folder), np.abs(expected).max(axis=1, keepdims=True).astype(float) + 1e-9
    assert np.any(expected, axis=1).sum() > len(texts) / 2
    for ours in embedding.pool(texts), np.concatenate([embedding.pool(text) for text in texts]):
        wrong = np.flatnonzero(~(np.abs(ours - expected) <= precision * scale).all(axis=1))
        assert not [texts[index][:80] for index in wrong]


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int8"])
@pytest.mark.parametrize("variant", ["as distilled", "weights", "mapping"])
def test_a_distilled_model(model2vec, sentence_transformers, distilled, texts, tmp_path, dtype, variant):
    rows, mapping, rng = distilled.embedding, None, np.random.default_rng(0)
    weights = distilled.weights if variant == "as distilled" else rng.uniform(0.1, 2, len(rows))
    if variant == "mapping":
        rows, mapping = rows[:500], rng.integers(0, 500, len(rows))
    settings = {"weights": weights, "token_mapping": mapping, "normalize": variant != "weights"}
    model = model2vec.model.quantize_model(
        model2vec.StaticModel(rows, distilled.tokenizer, **settings), quantize_to=dtype
    )
    model.save_pretrained(tmp_path)
    precision = 2e-3 if dtype == "float16" else 1e-5
    assert_same(tmp_path, texts, model2vec.StaticModel.from_pretrained(tmp_path).encode(texts), precision)
    # On a model2vec folder the two libraries differ where a text is long or has an unknown token.
    plain = ["the ring fell", "Don't ring the café's bell at 10:45."]
    theirs = sentence_transformers.SentenceTransformer(str(tmp_path), device="cpu").encode(plain)
    assert_same(tmp_path, plain, theirs, precision)


@pytest.mark.parametrize("name", ["bert-uncased.json", "gpt2.json", "llama2.json", "t5.json"])
def test_each_family_of_vocabulary(need, model2vec, sentence_transformers, published, texts, tmp_path, name):
    tokenizer = need("tokenizers").Tokenizer.from_file(str(published(name)))
    table = normal(tokenizer.get_vocab_size(), 16)
    for max_length in 512, 7, None:
        model = model2vec.StaticModel(table, tokenizer, max_length=max_length)
        model.save_pretrained(tmp_path / f"model2vec-{max_length}")
        assert_same(tmp_path / f"model2vec-{max_length}", texts, model.encode(texts), 1e-4)
    modules = need("sentence_transformers.sentence_transformer.modules")
    theirs = sentence_transformers.SentenceTransformer(
        modules=[modules.StaticEmbedding(tokenizer, table)], device="cpu"
    )
    theirs.save(str(tmp_path / "theirs"), create_model_card=False)
    assert_same(tmp_path / "theirs", texts, theirs.encode(texts), 1e-4)


@pytest.mark.parametrize("source", ["static", "trained", "checkpoint", "gaps"])
def test_both_libraries_load_what_convert_writes(model2vec, sentence_transformers, distilled, tmp_path, source):
    model = tmp_path / "source"
    if source == "static":
        distilled.save_pretrained(model)
    elif source == "trained":
        (tmp_path / "text.txt").write_text("The ring fell, and the cat sat on a bell.\n" * 50)
        spawn("train-embed", tmp_path / "text.txt", "-o", model, "--epochs", 1).ok()
    elif source == "checkpoint":
        model = "openai-community/gpt2"
    else:
        words = {"[PAD]": 0, "[UNK]": 1, "the": 101, "ring": 205, "fell": 310, "a": 7, "cat": 8}
        Model(word_tokenizer(words), normal(311, 8)).save(model)
    spawn("convert", model, "--to", "model2vec", "-o", out := tmp_path / "out").ok()
    plain, odd = ["the ring fell", "a cat"], ["the zyzzyva 🫠 fell", "the ring fell " * 400 + "a cat " * 400]
    ours = InputEmbedding.load(model).pool(plain + odd)
    assert_allclose(model2vec.StaticModel.from_pretrained(out).encode(plain + odd), ours, atol=1e-4)
    assert_allclose(
        sentence_transformers.SentenceTransformer(str(out), device="cpu").encode(plain), ours[:2], atol=1e-5
    )
    assert_same(out, plain + odd, ours)


def test_a_sentence_transformer_with_layers_is_refused():
    spawn("embed", "the ring fell", "-m", MINI_LM, "--pool", "mean").fails(1, "transformer layers", "static model")
    spawn("embed", "the ring fell", "-m", MINI_LM).ok()
