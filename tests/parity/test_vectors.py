"""Checkpoints against transformers, word vectors and scores against gensim, and the torch module."""

import numpy as np
import pytest

from support.cli import run
from support.models import WORDS, normal, word_tokenizer
from textembed import InputEmbedding, Model, Rotary, Sinusoidal, evaluate, export_model, neighbors, rope
from textembed.embedding.formats.checkpoint import ARCHITECTURES

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PUBLISHED = [GPT2, "google-bert/bert-base-uncased", "FacebookAI/roberta-base", "google-t5/t5-small", SMOLLM2]
TEXTS = ["the ring fell", "Hello, world! Don't ring the café's bell at 10:45.", "A king and a queen. " * 70]


class ReachedError(Exception):
    pass


@pytest.fixture(scope="module")
def torch(need):
    return need("torch")


@pytest.fixture(scope="module")
def transformers(need, torch):
    return need("transformers")


@pytest.fixture(scope="module")
def gensim(need):
    need("gensim.test.utils")
    return need("gensim")


def first_block_input(torch, network, ids):
    network = network.encoder if network.config.is_encoder_decoder else network
    text_model = getattr(network, "language_model", getattr(network, "text_model", network))
    blocks = next(module for module in text_model.modules() if isinstance(module, torch.nn.ModuleList))

    def stop(module, arguments, keywords):
        raise ReachedError(arguments[0] if arguments else keywords["hidden_states"])

    hook = blocks[0].register_forward_pre_hook(stop, with_kwargs=True)
    with hook, torch.no_grad(), pytest.raises(ReachedError) as reached:
        network.eval()(input_ids=torch.tensor([ids]))
    return reached.value.args[0][0].numpy()


@pytest.mark.parametrize("name", [*PUBLISHED, "sentence-transformers/all-mpnet-base-v2"])
def test_x_is_what_the_model_feeds_its_first_block(torch, transformers, tmp_path, name):
    run("embed", *TEXTS, "-m", name, "-o", tmp_path / "X.npy", "--save-model", tmp_path / "saved").ok()
    X, mask = np.load(tmp_path / "X.npy"), np.load(tmp_path / "X.mask.npy")
    network = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
    for rows, real, ids in zip(X, mask, transformers.AutoTokenizer.from_pretrained(name)(TEXTS).input_ids, strict=True):
        np.testing.assert_allclose(rows[real], first_block_input(torch, network, ids), rtol=0, atol=1e-5)
    assert np.array_equal(InputEmbedding.load(tmp_path / "saved")(TEXTS), X)
    (tmp_path / "saved/embeddings.npy").unlink()


# Multimodal models, whose text models are among the architectures.
WRAPPERS = ["gemma3", "paligemma", "llava", "mistral3", "idefics3", "qwen2_vl", "qwen2_5_vl"]
VARIANTS = [
    ("opt", {"word_embed_proj_dim": 8}),
    ("bart", {"scale_embedding": True}),
    ("bart", {"tie_word_embeddings": False}),
    ("modernbert", {"norm_bias": True, "norm_eps": 0.1}),
]
SIZES = {
    32: "hidden_size word_embed_proj_dim projection_dim out_hidden_size embed_dim",
    16: "vocab_size head_dim patch_size",
    8: "intermediate_size moe_intermediate_size shared_expert_intermediate_size intermediate_size_mlp ffn_dim "
    "encoder_ffn_dim decoder_ffn_dim n_routed_experts num_experts num_local_experts",
    2: "num_attention_heads num_key_value_heads decoder_attention_heads num_heads",
    1: "num_hidden_layers decoder_layers depth pad_token_id",
}


def shrink(config):
    config.update({key: size for size, keys in SIZES.items() for key in keys.split() if hasattr(config, key)})
    config.update(
        {key: getattr(config, key)[:1] for key in vars(config) if key.endswith("layer_types") and getattr(config, key)}
    )
    if "_vl" in config.model_type and config.model_type.endswith("_text"):
        config.rope_parameters["mrope_section"] = [4, 2, 2]
    for name in config.sub_configs:
        shrink(getattr(config, name))


@pytest.mark.parametrize(
    ("kind", "settings"), [(kind, {}) for kind in dict.fromkeys([*ARCHITECTURES, *WRAPPERS])] + VARIANTS, ids=str
)
def test_every_known_architecture_as_transformers_saves_it(torch, transformers, tmp_path, kind, settings):
    from textembed.nn import TorchEmbedding

    shrink(config := transformers.AutoConfig.for_model(kind))
    config.update(settings)
    torch.manual_seed(0)
    is_mllama = kind == "mllama_text_model"
    network = transformers.MllamaTextModel(config) if is_mllama else transformers.AutoModel.from_config(config)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    network.half().save_pretrained(tmp_path, max_shard_size="2KB")
    word_tokenizer().save(tmp_path / "tokenizer.json")
    ids = [2, 5, 1, 7, 1, 1, 8]
    # Gemma's scale is a buffer, which `half` has rounded.
    expected = first_block_input(torch, type(network).from_pretrained(tmp_path, dtype=torch.float32), ids)
    TorchEmbedding.load(tmp_path).save(tmp_path / "from-torch")
    InputEmbedding.load(tmp_path).save(tmp_path / "saved")
    for source in tmp_path, tmp_path / "saved", tmp_path / "from-torch":
        np.testing.assert_allclose(InputEmbedding.load(source)(ids)[0], expected, rtol=0, atol=1e-5)
        with torch.no_grad():
            np.testing.assert_allclose(TorchEmbedding.load(source)(torch.tensor([ids]))[0], expected, rtol=0, atol=1e-5)


def test_in_torch_a_pad_past_the_table_only_pads(torch):
    from textembed.nn import TorchEmbedding

    layer = TorchEmbedding(Model(word_tokenizer(["a", "b", "[PAD]"]), table := normal(2, 4)))
    ids = torch.tensor([[1, 2]])
    assert layer(ids, ids != 2)[0].tolist() == [table[1].tolist(), [0] * 4]
    with pytest.raises(ValueError, match="has no row"):
        layer(ids)


def test_rope_is_llamas(torch, transformers):
    from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding, apply_rotary_pos_emb

    queries = torch.from_numpy(normal(2, 9, 40, 64))
    cos, sin = LlamaRotaryEmbedding(transformers.AutoConfig.from_pretrained(SMOLLM2))(queries, torch.arange(40)[None])
    expected, _ = apply_rotary_pos_emb(queries, queries, cos, sin)
    np.testing.assert_allclose(rope(queries, base=100_000), expected, rtol=0, atol=1e-5)


def test_gpt2_knows_the_queen():
    assert run("neighbors", "king - man + woman", "-m", "gpt2").ok().out.startswith(" queen\t")
    assert Model.load("gpt2").stored.size == 38_597_376


def test_a_word_of_several_tokens_finds_words_and_not_gpt2s_unused_tokens():
    assert all(found.token.strip().isalpha() for found in neighbors(Model.load("gpt2"), "antidisestablishment").found)


@pytest.mark.parametrize("name", PUBLISHED[1:])
def test_every_family_finds_whole_words(name):
    result = neighbors(Model.load(name), "king - man + woman")
    assert b"queen" in [found.token.strip().lower() for found in result.found[:3]]


@pytest.fixture(scope="module")
def keyed(gensim):
    """GPT-2's whole words: real vectors, in mixed case."""
    model = Model.load(GPT2)
    ids = [
        i for i in range(model.size) if (token := model.tokenizer.token_bytes(i))[:1] == b" " and token[1:].isalpha()
    ]
    ids = ids[:12_000]
    vectors = gensim.models.KeyedVectors(96)
    axes = np.linalg.svd(model.rows(ids[::30]), full_matrices=False)[2][:96]
    vectors.add_vectors([model.tokenizer.token_bytes(i)[1:].decode() for i in ids], model.rows(ids) @ axes.T)
    return vectors


@pytest.mark.parametrize(("binary", "header"), [(False, True), (True, True), (False, False)])
def test_files_pass_to_and_from_gensim(gensim, keyed, tmp_path, binary, header):
    keyed.save_word2vec_format(tmp_path / "theirs", binary=binary, write_header=header)
    model = Model.load(tmp_path / "theirs")
    assert np.array_equal(model.table, keyed.vectors)
    export_model(model, tmp_path / "ours", to="word2vec", binary=binary)
    back = gensim.models.KeyedVectors.load_word2vec_format(tmp_path / "ours", binary=binary)
    assert back.index_to_key == keyed.index_to_key
    assert np.array_equal(back.vectors, keyed.vectors)


@pytest.mark.parametrize("binary", [False, True])
def test_gensim_reads_tokens_with_whitespace(gensim, tmp_path, binary):
    words = [" ", "\n", "a b", "\xa0", "\x85", "\u2028", "環"]
    export_model(Model(word_tokenizer(words), normal(7, 3)), tmp_path / "ours", to="word2vec", binary=binary)
    vectors = gensim.models.KeyedVectors.load_word2vec_format(tmp_path / "ours", binary=binary)
    assert np.array_equal(vectors.vectors, normal(7, 3))


@pytest.mark.parametrize("name", ["word2vec_pre_kv_c", "euclidean_vectors.bin", "lee_fasttext.vec", "test_glove.txt"])
def test_gensims_own_files_load(gensim, name):
    path = gensim.test.utils.datapath(name)
    theirs = gensim.models.KeyedVectors.load_word2vec_format(path, binary=".bin" in name, no_header="glove" in name)
    model = Model.load(path)
    assert np.array_equal(model.table, theirs.vectors)
    assert [model.tokenizer.encode(word) for word in theirs.index_to_key] == [[i] for i in range(len(theirs))]


@pytest.mark.parametrize("case_sensitive", [False, True])
def test_scores_and_neighbors_are_gensims(gensim, keyed, case_sensitive):
    model, path = Model(word_tokenizer(keyed.index_to_key), keyed.vectors), gensim.test.utils.datapath
    ours = {"top": 9000, "case_sensitive": case_sensitive}
    theirs = {"restrict_vocab": 9000, "case_insensitive": not case_sensitive}
    _, sections = keyed.evaluate_word_analogies(path("questions-words.txt"), **theirs)
    score = evaluate(model, path("questions-words.txt"), **ours)
    assert score.score > 0.2
    for part, section in zip([*score.sections, score], sections, strict=True):
        right, wrong = len(section["correct"]), len(section["incorrect"])
        assert (round((part.score or 0) * part.used), part.used) == (right, right + wrong)
    for name in "wordsim353.tsv", "simlex999.txt":
        pearson, spearman, missing = keyed.evaluate_word_pairs(path(name), **theirs)
        score = evaluate(model, path(name), **ours)
        assert (score.pearson, score.score) == pytest.approx((pearson[0], spearman[0]), abs=1e-5)
        assert 100 * (1 - score.used / score.total) == pytest.approx(missing)
    found = neighbors(model, "king - man + woman", 20, keep_variants=True).found
    expected = keyed.most_similar(["king", "woman"], ["man"], topn=20)
    assert [(each.token.decode(), pytest.approx(each.similarity, abs=1e-6)) for each in found] == expected


@pytest.mark.parametrize("positions", [None, Sinusoidal(), Rotary(), Rotary("interleaved"), normal(5, 6)], ids=type)
def test_the_torch_module_trains_and_saves_back(torch, tmp_path, positions):
    from textembed.nn import TorchEmbedding

    table = normal(len(WORDS), 6)
    table[0] = 0
    Model(word_tokenizer(), table, positions).save(tmp_path / "before")
    module = TorchEmbedding.load(tmp_path / "before")
    ids, texts = torch.from_numpy(np.uint16([[2, 3, 4], [5, 0, 0]])), ["the ring fell", "cat"]
    mask = ids.long() > 0
    np.testing.assert_allclose(module(ids, mask).detach(), InputEmbedding.load(tmp_path / "before")(texts), atol=1e-6)
    module(ids).sum().backward()
    torch.optim.SGD(module.parameters(), 0.1).step()
    module.save(tmp_path / "after")
    after = InputEmbedding.load(tmp_path / "after")
    np.testing.assert_allclose(module(ids, mask).detach(), after(texts), atol=1e-6)
    assert np.flatnonzero((after.model.table != table).any(axis=1)).tolist() == [2, 3, 4, 5]
