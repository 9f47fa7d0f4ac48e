import json
from functools import partial

import numpy as np
import pytest

from support.cli import run
from support.models import WORDS, normal, word_tokenizer, write_checkpoint, write_safetensors
from textembed import InputEmbedding, Model, Tokenizer, evaluate, neighbors
from textembed.embedding.formats import checkpoint
from textembed.errors import InputError, ModelError

# Eighths are exact in every precision. The table has three spare rows.
TABLE, POSITIONS, TYPES = (np.round(8 * normal(rows, 6, seed=rows)) / 8 for rows in (len(WORDS) + 3, 7, 2))
GAIN, BIAS = np.round(8 * normal(2, 6, seed=1)) / 8
GPT2 = {"transformer.wte.weight": TABLE, "transformer.wpe.weight": POSITIONS}
ROWS = TABLE[[2, 3, 4]]


def x_of(source):
    return InputEmbedding.load(source)("the ring fell")[0]


@pytest.mark.parametrize("dtype", ["F32", "F16", "BF16"])
def test_gpt2_adds_its_positions(tmp_path, dtype):
    write_checkpoint(tmp_path, {"model_type": "gpt2"}, GPT2, dtype)
    for source in tmp_path, tmp_path / "model.safetensors":
        assert np.array_equal(x_of(source), ROWS + POSITIONS[:3])
    model = Model.load(tmp_path)
    assert model.stored.shape == (len(WORDS), 6)
    assert not model.stored.flags.writeable, "it is the file's own memory"


@pytest.mark.parametrize(
    ("kind", "first", "names"), [("bert", 0, ("gamma", "beta")), ("roberta", 2, ("weight", "bias"))]
)
def test_bert_and_roberta_add_a_type_row_and_normalize(tmp_path, kind, first, names):
    tensors = {
        "word_embeddings.weight": TABLE,
        "position_embeddings.weight": POSITIONS,
        "token_type_embeddings.weight": TYPES,
        f"LayerNorm.{names[0]}": GAIN,
        f"LayerNorm.{names[1]}": BIAS,
    }
    config = {"model_type": kind, "layer_norm_eps": 0.25, "pad_token_id": 1}
    write_checkpoint(tmp_path, config, {f"{kind}.embeddings.{name}": values for name, values in tensors.items()})
    x = ROWS + POSITIONS[first : first + 3] + TYPES[0]
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.25) * GAIN + BIAS
    np.testing.assert_allclose(x_of(tmp_path), expected, atol=1e-6)
    assert Model.load(tmp_path).positions.limit == 7 - first


@pytest.mark.parametrize(
    ("config", "tensors"),
    [
        ({"model_type": "t5"}, {"shared.weight": TABLE, "lm_head.weight": -TABLE}),
        ({"model_type": "t5"}, {"decoder.embed_tokens.weight": TABLE}),
        ({"model_type": "llama"}, {"lm_head.weight": -TABLE, "model.embed_tokens.weight": TABLE}),
        ({"model_type": "qwen2", "tie_word_embeddings": True}, {"lm_head.weight": TABLE}),
    ],
)
def test_t5_and_llama_add_nothing(tmp_path, config, tensors):
    assert np.array_equal(x_of(write_checkpoint(tmp_path, config, tensors)), ROWS)


def test_only_the_needed_shard_is_fetched(tmp_path):
    write_checkpoint(tmp_path, {"model_type": "llama"}, {})
    shards = {"model.embed_tokens.weight": "model-1-of-2.safetensors", "lm_head.weight": "model-2-of-2.safetensors"}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    with pytest.raises(ModelError, match="lacks its shard model-1-of-2"):
        Model.load(tmp_path)
    write_safetensors(tmp_path / "model-1-of-2.safetensors", {"model.embed_tokens.weight": TABLE})
    assert np.array_equal(x_of(tmp_path), ROWS)
    asked = []

    def fetch(name):
        asked.append(name)
        return tmp_path / name if (tmp_path / name).exists() else None

    checkpoint.read_input_layer(fetch, {"model_type": "llama"}, "llama")
    assert asked == ["model.safetensors", "model.safetensors.index.json", "model-1-of-2.safetensors"]


def test_a_shard_must_lie_beside_its_index(tmp_path):
    write_checkpoint(tmp_path, {"model_type": "t5"}, {})
    (tmp_path / "model.safetensors.index.json").write_text('{"weight_map": {"shared.weight": "../other"}}')
    with pytest.raises(ModelError, match="beside it"):
        Model.load(tmp_path)


@pytest.mark.parametrize(
    ("config", "tensors", "words"),
    [
        ({"model_type": "granite"}, GPT2, "architecture 'granite'"),
        ({"model_type": "clip", "text_config": {"model_type": "clip_text_model"}}, GPT2, "'clip' around 'clip_text"),
        ({}, GPT2, "architecture None"),
        ({"model_type": "bert", "position_embedding_type": "relative_key"}, GPT2, "relative_key"),
        ({"model_type": "llama"}, {"lm_head.weight": TABLE}, "no tensor embed_tokens.weight"),
        ({"model_type": "gpt2"}, {}, "pickled"),
        ({"model_type": "gpt2"}, GPT2 | {"transformer.wte.weight": TABLE[:5]}, "5 rows.*9 tokens"),
        ({"model_type": "gpt2"}, GPT2 | {"transformer.wpe.weight": normal(7, 5)}, "5 columns"),
    ],
)
def test_what_is_not_known_is_refused_by_name(tmp_path, config, tensors, words):
    with pytest.raises(ModelError, match=words):
        Model.load(write_checkpoint(tmp_path, config, tensors))


def test_a_checkpoint_with_no_vocabulary_takes_one(tmp_path):
    (write_checkpoint(tmp_path, {"model_type": "gpt2"}, GPT2) / "tokenizer.json").unlink()
    assert np.array_equal(Model.load(tmp_path, tokenizer=word_tokenizer()).rows([2, 3, 4]), ROWS)


def test_a_mutated_file_gives_a_model_or_a_clear_error(tmp_path):
    path = write_checkpoint(tmp_path, {"model_type": "gpt2"}, GPT2) / "model.safetensors"
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(200):
        data = bytearray(whole)
        data[rng.integers(190)] = rng.choice(list(b'019-"[]{},.eI'))
        path.unlink()
        path.write_bytes(data if trial % 4 else whole[: rng.integers(len(whole))])
        try:
            assert x_of(tmp_path).shape == (3, 6)
        except ModelError:
            refused += 1
    assert refused > 150


def layer_norm(x, epsilon, bias=BIAS):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + epsilon) * GAIN + bias


def norm(name):
    return {f"{name}.weight": GAIN, f"{name}.bias": BIAS}


BART = {"shared.weight": TABLE, "encoder.embed_positions.weight": POSITIONS, **norm("encoder.layernorm_embedding")}
OPT = {"decoder.embed_tokens.weight": TABLE, "decoder.embed_positions.weight": POSITIONS}
MPNET = {"embeddings.word_embeddings.weight": TABLE, "embeddings.position_embeddings.weight": POSITIONS}
FAMILIES = {
    "gemma": ({"model_type": "gemma2"}, {"model.embed_tokens.weight": TABLE}, ROWS * 6**0.5),
    "neox": ({"model_type": "gpt_neox"}, {"gpt_neox.embed_in.weight": TABLE, "embed_out.weight": -TABLE}, ROWS),
    "opt": ({"model_type": "opt"}, OPT, ROWS + POSITIONS[2:5]),
    "projected": (
        {"model_type": "opt"},
        OPT | {"decoder.embed_tokens.weight": TABLE[:, :2], "decoder.project_in.weight": TYPES.T},
        ROWS[:, :2] @ TYPES + POSITIONS[2:5],
    ),
    "bart": ({"model_type": "bart"}, BART, layer_norm(ROWS + POSITIONS[2:5], 1e-5)),
    "scaled": ({"model_type": "bart", "scale_embedding": True}, BART, layer_norm(ROWS * 6**0.5 + POSITIONS[2:5], 1e-5)),
    "mpnet": (
        {"model_type": "mpnet", "pad_token_id": 0},
        MPNET | norm("embeddings.LayerNorm"),
        layer_norm(ROWS + POSITIONS[2:5], 1e-12),
    ),
    "modernbert": (
        {"model_type": "modernbert", "norm_eps": 0.5},
        {"model.embeddings.tok_embeddings.weight": TABLE, "model.embeddings.norm.weight": GAIN},
        layer_norm(ROWS, 0.5, 0),
    ),
    "wrapped": (
        {"model_type": "gemma3", "text_config": {"model_type": "gemma3_text"}},
        {"audio.embed_tokens.weight": -TABLE, "language_model.model.embed_tokens.weight": TABLE},
        ROWS * 6**0.5,
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_follows_its_formula_and_survives_saving(tmp_path, family):
    config, tensors, expected = FAMILIES[family]
    embedding = InputEmbedding.load(write_checkpoint(tmp_path, config, tensors))
    embedding.save(tmp_path / "saved")
    np.testing.assert_allclose(x_of(tmp_path), expected, atol=1e-5)
    assert np.array_equal(x_of(tmp_path / "saved"), x_of(tmp_path))


def test_the_scale_is_part_of_x_and_not_of_e(tmp_path):
    model = Model.load(write_checkpoint(tmp_path, *FAMILIES["gemma"][:2]))
    result = InputEmbedding(model).embed("the ring fell")
    assert (result.formula("X"), result.E[0].tolist()) == ("X = 2.449 E", ROWS.tolist())


@pytest.fixture(params=[True, False], ids=["special", "ordinary"])
def short(tmp_path, request):
    """A checkpoint with an added token, `<new>`, one past its table."""
    write_checkpoint(tmp_path, {"model_type": "gpt2"}, GPT2 | {"transformer.wte.weight": TABLE[: len(WORDS)]})
    added = {len(WORDS): {"content": "<new>", "special": request.param}}
    roles = {"pad_token": "<new>"} if request.param else {}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": added, **roles}))
    return tmp_path


def test_only_the_token_past_the_table_is_an_error(short):
    Model.load(short, tokenizer=Tokenizer.load(short)).save(short / "saved")
    for source in short, short / "saved":
        embedding = InputEmbedding.load(source)
        assert embedding.tokenizer.fingerprint == Tokenizer.load(short).fingerprint
        assert np.array_equal(embedding(["the ring fell", "the"])[0], ROWS + POSITIONS[:3])
        for call in embedding, embedding.model.rows, partial(embedding.windows, batch=1, seq_len=2), embedding.pool:
            with pytest.raises(InputError, match=r"'<new>' \(ID 9\) has no row"):
                call([2, 9])


def test_everything_else_works_beside_a_token_past_the_table(short):
    assert len(neighbors(short, "ring", 99).found) == len(WORDS) - 1
    (short / "pairs").write_text("the ring 1\nthe <new> 2\n")
    assert evaluate(short, short / "pairs").used == 1
    listed = run("vocab", "show", "-m", short, "--ids", "8-9", "--format", "json").json()
    assert [token["row"] for token in listed] == [TABLE[8].tolist(), []]
    assert "no row" in run("vocab", "show", "-m", short, "--ids", "all", "--format", "table").ok().out
    run("encode", "the ring", "-v", short, "-o", short / "ids.npy").ok()
    run("embed", "--ids", "-i", short / "ids.npy", "-m", short).ok()
    run("neighbors", "<new>", "-m", short).fails(1, "has no row")
