"""A model's folder gives the IDs, roles, sides and templates of `AutoTokenizer`, and so does one that we write.

Releases 4.57 and 5 of transformers agree on every case here, so either may be installed.
"""

import json

import pytest

from support.cli import run
from support.model_folders import listed, make_folder, settings_of
from support.references import Tokenizers
from support.saved import SAMPLES
from textembed import Tokenizer
from textembed.errors import VocabularyError

TEXTS = [
    *("", "The Owl", "owl flew", " the", "  two  spaces\nand a line", "Café 猫头鹰 NAÏVE", "a<tool>b", "a <tool> b"),
    *("x<|end|>y <|pad|>", "[E1] Barnowl barnowl[E2]", "one</s>two<s>three", "<extra_id_0> [MASK] <|endoftext|>"),
]
HUB = [
    *("openai-community/gpt2", "google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"),
    *("FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "google-t5/t5-small"),
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
GPT2, BERT, PLAIN = (
    {"tokenizer_class": name} for name in ("GPT2Tokenizer", "BertTokenizer", "PreTrainedTokenizerFast")
)
LLAMA = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}
TEMPLATES = [{"name": "default", "template": "{{ bos_token }}"}, {"name": "tool_use", "template": "{{ tools }}"}]
OLDER = {
    "added_tokens": {"<tool>": 50257, "<|end|>": 50258},
    "special_tokens_map": {"eos_token": "<|end|>", "pad_token": {"content": "<|pad|>", "lstrip": True}},
}
CASES = {
    "added tokens": (
        "gpt2.json",
        GPT2 | {"added_tokens_decoder": listed(50257, "<tool>", "<|end|>"), "eos_token": "<|end|>"},
    ),
    "a gap in their IDs": ("gpt2.json", PLAIN | {"added_tokens_decoder": listed(50300, "<tool>", "<|end|>")}),
    "their flags": (
        "gpt2.json",
        GPT2 | {"added_tokens_decoder": listed(50256, "<|endoftext|>", "<tool>", lstrip=True)},
    ),
    "tokens that are only named": (
        "gpt2.json",
        GPT2 | {"pad_token": "<|pad|>", "eos_token": "<|end|>", "additional_special_tokens": ["[E2]", "[E1]"]},
    ),
    "older files": ("gpt2.json", GPT2 | {"eos_token": "<|endoftext|>"}, OLDER),
    "older files alone": ("gpt2.json", None, OLDER | {"model": {"model_type": "gpt2"}}),
    "older files are passed over": (
        "gpt2.json",
        GPT2 | {"added_tokens_decoder": listed(50256, "<|endoftext|>")},
        OLDER,
    ),
    "older files and token lists": ("gpt2.json as lists", None, OLDER | {"model": {"model_type": "gpt2"}}),
    "older files and vocab.txt": (
        "bert-uncased.json as lists",
        None,
        {
            "added_tokens": {"barnowl": 30522},
            "special_tokens_map": {"eos_token": "[E2]"},
            "model": {"model_type": "bert"},
        },
    ),
    "no roles": ("roberta.json", PLAIN),
    "a role taken away": ("gpt2.json", GPT2 | {"bos_token": None}),
    "lowercase": ("bert-multilingual.json", BERT | {"do_lower_case": True}),
    "lowercase by default": ("bert-multilingual.json", None, {"model": {"model_type": "bert"}}),
    "lowercase by default in vocab.txt": ("bert-multilingual.json as lists", BERT),
    "no lowercase": ("bert-uncased.json", BERT | {"do_lower_case": False}),
    "accents and ideographs": ("bert-uncased.json", BERT | {"strip_accents": False, "tokenize_chinese_chars": False}),
    "lowercase is BERT's alone": ("bert-multilingual.json", PLAIN | {"do_lower_case": True}),
    "a prefix space": ("roberta.json", {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": True}),
    "a prefix space by type": ("gpt2.json", {"add_prefix_space": True}, {"model": {"model_type": "gpt_neo"}}),
    "sides": ("gpt2.json", GPT2 | {"padding_side": "left", "truncation_side": "left"}),
    "stored sides": ("gpt2.json padded", PLAIN),
    "stored sides overruled": ("gpt2.json padded", PLAIN | {"padding_side": "right"}),
    "templates": ("gpt2.json", GPT2 | {"chat_template": TEMPLATES}),
    "a template's file": ("gpt2.json", GPT2 | {"chat_template": TEMPLATES}, {"chat_template": "{{ eos_token }}\n"}),
    "not legacy": ("mistral.model", LLAMA | {"legacy": False}),
    "no prefix": ("mistral.model", LLAMA | {"add_prefix_space": False}),
    "no prefix, legacy": ("mistral.model", LLAMA | {"add_prefix_space": False, "legacy": True}),
    "an end marker": ("mistral.model", LLAMA | {"legacy": False, "add_eos_token": True, "pad_token": "<|pad|>"}),
}


@pytest.fixture
def auto(need):
    return need("transformers").AutoTokenizer.from_pretrained


def folder_for(case, published, folder):
    source, config, *files = CASES[case]
    name, _, form = source.partition(" ")
    main = "tokenizer.model" if name.endswith(".model") else "tokenizer.json"
    make_folder(folder, None if form else published(name), main, config, **(files[0] if files else {}))
    if form == "as lists":
        Tokenizers(published(name)).library.model.save(str(folder))
    elif form == "padded":
        library = Tokenizers(published(name)).library
        library.enable_padding(direction="left", pad_id=50256, pad_token="<|endoftext|>")
        library.enable_truncation(1000, direction="left")
        library.save(str(folder / main))
    return folder


def assert_alike(ours, theirs, texts=TEXTS):
    assert [ours.encode(text, allow_special=True) for text in texts] == theirs(texts)["input_ids"]
    templates = theirs.chat_template or {}
    assert settings_of(ours) == (
        *(theirs.bos_token_id, theirs.eos_token_id, theirs.pad_token_id, theirs.padding_side, theirs.truncation_side),
        {"default": templates} if isinstance(templates, str) else templates,
    )


@pytest.mark.parametrize("case", CASES)
def test_a_config(case, published, auto, tmp_path):
    folder = folder_for(case, published, tmp_path)
    # From a .model file, release 5 merges runs of spaces otherwise than release 4 and sentencepiece do.
    texts = [text for text in TEXTS if "  " not in text] if (folder / "tokenizer.model").exists() else TEXTS
    assert_alike(Tokenizer.load(folder), auto(folder), texts)


@pytest.mark.parametrize("name", HUB)
def test_a_model_on_the_hub_and_the_folder_that_we_write_for_it(name, auto, tmp_path):
    ours, theirs = Tokenizer.load(name), auto(name)
    assert_alike(ours, theirs)
    assert ours.roles == {role: token for role, token in theirs.special_tokens_map.items() if isinstance(token, str)}
    run("convert", name, "--to", "transformers", "-o", tmp_path / "ours").ok()
    written = auto(tmp_path / "ours")
    assert_alike(ours, written)
    assert written("The Owl", "flew").keys() == theirs("The Owl", "flew").keys()
    # And back, from what transformers saves.
    written.save_pretrained(tmp_path / "theirs")
    assert_alike(Tokenizer.load(tmp_path / "theirs"), written)


@pytest.mark.parametrize("case", ["older files", "a prefix space", "sides", "templates", "an end marker"])
def test_a_folder_that_we_write(case, published, auto, tmp_path):
    ours = Tokenizer.load(folder_for(case, published, tmp_path / "source"))
    ours.save_pretrained(tmp_path / "ours")
    assert_alike(ours, auto(tmp_path / "ours"))


@pytest.mark.parametrize("command", [("train-bpe", "--vocab-size", 400), ("build-vocab",)])
def test_what_we_train(command, auto, tmp_path):
    roles = "--bos", "<s>", "--eos", "<|end|>", "--pad", "<|pad|>"
    run(*command, SAMPLES / "stories", *roles, "-o", f"{tmp_path}/new/").ok()
    theirs = auto(tmp_path / "new")
    assert (theirs.bos_token, theirs.eos_token, theirs.pad_token) == roles[1::2]
    assert_alike(Tokenizer.load(tmp_path / "new"), theirs)


def test_the_ids_that_both_releases_give(published, need, tmp_path):
    def encode(case, text):
        return Tokenizer.load(folder_for(case, published, tmp_path / case)).encode(text)

    assert encode("added tokens", "a<tool>b") == [64, 50257, 65]
    assert encode("a prefix space", "owl flew") == [0, 37323, 8294, 2]
    assert encode("not legacy", " the") == [1, 272]
    cased = need("huggingface_hub").hf_hub_download("google-bert/bert-base-cased", "tokenizer.json")
    folder = make_folder(tmp_path / "cased", cased, config=BERT | {"do_lower_case": True})
    assert Tokenizer.load(folder).encode("The Owl") == [101, 1103, 19976, 102]


def test_t5s_own_file_is_refused_for_lack_of_its_rules(need, tmp_path):
    pieces = need("huggingface_hub").hf_hub_download("google-t5/t5-small", "spiece.model")
    with pytest.raises(VocabularyError, match="meant for 't5'"):
        Tokenizer.load(make_folder(tmp_path, pieces, "spiece.model", model={"model_type": "t5"}))


def test_smollm2_keeps_its_end_token(published, tmp_path):
    name, stories = HUB[-1], SAMPLES / "stories"
    run("convert", name, "--to", "tokenizer-json", "-o", tmp_path / "converted").ok()
    run("train-bpe", stories, "--from", name, "--vocab-size", 49200, "-o", tmp_path / "continued").ok()
    for made in "converted", "continued":
        run("pack", stories, "-v", tmp_path / made, "-o", tmp_path / f"{made}-pack").ok()
        assert json.loads((tmp_path / f"{made}-pack/manifest.json").read_text())["eot_id"] == 2
    assert "--eot" in run("pack", stories, "-v", published("smollm2.json"), "-o", tmp_path / "bare").err
