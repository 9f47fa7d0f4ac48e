"""A model's settings files. tests/parity/test_model_configs.py compares the same rules with transformers."""

import json
import pickle
import random

import pytest
import tokenizers

from support.cli import run
from support.model_folders import listed, make_folder, settings_of
from support.saved import SAMPLES
from support.texts import TRICKY
from support.vocabularies import load, reference, vocabulary_file
from textembed import Tokenizer, vocab_from_list
from textembed.errors import VocabularyError
from textembed.vocab.locate import SETTINGS_FILES
from textembed.vocab.reading import read_spec

STORIES = SAMPLES / "stories"
GPT2, BERT, PLAIN = (
    {"tokenizer_class": name} for name in ("GPT2Tokenizer", "BertTokenizer", "PreTrainedTokenizerFast")
)
TEMPLATES = {"default": "{{ bos_token }}\n", "tool_use": "{{ tools }} é"}


def configured(family, folder, config=None, **files):
    name = "tokenizer.model" if family.startswith("sentencepiece") else "tokenizer.json"
    return Tokenizer.load(make_folder(folder, vocabulary_file(family), name, config, **files))


def eot_of_pack(vocabulary, folder, *options):
    run("pack", STORIES, "-v", vocabulary, "-o", folder, *options).ok()
    return json.loads((folder / "manifest.json").read_text())["eot_id"]


@pytest.fixture
def chat_model(tmp_path):
    """A folder that says all it can, with an end token that no guess would find."""
    config = GPT2 | {
        "added_tokens_decoder": listed(load("gpt2").size, "<tool>", "<|stop|>", "<|go|>", "<|image|>"),
        "bos_token": "<|go|>",
        "eos_token": "<|stop|>",
        "extra_special_tokens": {"image_token": "<|image|>"},
        "tool_token": "<tool>",
        "padding_side": "left",
        "truncation_side": "left",
        "chat_template": [{"name": name, "template": text} for name, text in TEMPLATES.items()],
    }
    return make_folder(tmp_path / "chat", vocabulary_file("gpt2"), config=config)


def test_a_config_adds_tokens_and_gives_roles_sides_and_templates(chat_model, tmp_path):
    tokenizer, size = Tokenizer.load(chat_model), load("gpt2").size
    assert tokenizer.encode("a<tool>b") == [*load("gpt2").encode("a"), size, *load("gpt2").encode("b")]
    assert settings_of(tokenizer) == (size + 2, size + 1, None, "left", "left", TEMPLATES)
    assert (tokenizer.roles["unk_token"], tokenizer.roles["image_token"]) == ("<|endoftext|>", "<|image|>")
    assert tokenizer.roles["tool_token"] == "<tool>"
    assert eot_of_pack(chat_model, tmp_path / "pack") == size + 1


def test_they_come_from_the_cache_without_parsing_the_vocabulary(chat_model):
    expected = settings_of(Tokenizer.load(chat_model))
    again = Tokenizer.load(chat_model)
    assert settings_of(again) == expected
    assert "_spec" not in vars(again)


@pytest.mark.parametrize(
    "commands",
    [
        ["convert chat --to tokenizer-json -o out"],
        ["convert chat --to transformers -o out"],
        ["train-bpe STORIES --from chat --vocab-size 800 --special <|im_end|> -o out"],
        ["train-bpe STORIES --from chat --vocab-size 800 -o out/"],
        ["embed ring -v chat --dim 4 --save-model out"],
        ["embed ring -v chat --dim 4 --save-model m", "train-bpe STORIES -m m --vocab-size 800 -o out"],
        [
            "embed ring -v chat --dim 4 --save-model m",
            "convert m --to safetensors -o m.safetensors",
            "embed ring -m m.safetensors --save-model out",
        ],
    ],
)
def test_they_survive(commands, chat_model, tmp_path):
    for command in commands:
        run(*(STORIES if word == "STORIES" else word for word in command.split()), cwd=tmp_path).ok()
    before, after = Tokenizer.load(chat_model), Tokenizer.load(tmp_path / "out")
    assert (settings_of(after), after.roles) == (settings_of(before), before.roles)


def test_they_survive_pickling_and_saving_in_a_file_that_tokenizers_opens(chat_model, tmp_path):
    tokenizer = Tokenizer.load(chat_model)
    tokenizer.save(tmp_path / "saved.json")
    for copy in pickle.loads(pickle.dumps(tokenizer)), Tokenizer.load(tmp_path / "saved.json"):
        assert copy._spec == tokenizer._spec
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "saved.json"))
    texts = [*TRICKY, "a<tool><|stop|>"]
    assert [theirs.encode(text).ids for text in texts] == [tokenizer.encode(text, allow_special=True) for text in texts]


@pytest.mark.parametrize("config", [None, GPT2 | {"eos_token": "<|endoftext|>"}])
def test_the_files_of_older_releases(config, tmp_path):
    size = load("gpt2").size
    files = {"added_tokens": {"<tool>": size}, "special_tokens_map": {"eos_token": {"content": "<|stop|>"}}}
    tokenizer = configured("gpt2", tmp_path, config, **files)
    assert tokenizer.encode("<tool><|stop|>", allow_special=True) == [size, size + 1]
    assert (tokenizer.end_id, size in tokenizer.special_ids) == (size + 1, False)


def test_added_tokens_take_the_next_ids_whatever_the_config_says(tmp_path):
    tokenizer = configured("gpt2", tmp_path, PLAIN | {"added_tokens_decoder": listed(9000, "<a>", "<b>")})
    assert tokenizer.encode("<b><a>") == [load("gpt2").size + 1, load("gpt2").size]


def test_bert_takes_its_case_from_the_config(tmp_path):
    cased = configured("bert", tmp_path / "cased", BERT | {"do_lower_case": False})
    assert cased.encode("Ring", template=False) == [cased.unknown_id]
    cased.save(tmp_path / "cased.json")
    uncased = Tokenizer.load(make_folder(tmp_path / "uncased", tmp_path / "cased.json", model={"model_type": "bert"}))
    assert uncased.encode("Ring") == reference("bert").encode(["ring"])[0]


def test_a_byte_level_class_takes_its_prefix_space_from_the_config(tmp_path):
    tokenizer = configured("gpt2", tmp_path / "own", GPT2 | {"add_prefix_space": True})
    assert tokenizer.encode("ring fell") == reference("gpt2").encode([" ring fell"])[0]
    # Releases 4 and 5 differ for the plain class, so the file stands.
    tokenizer = configured("gpt2", tmp_path / "plain", PLAIN | {"add_prefix_space": True})
    assert tokenizer.encode("ring fell") == reference("gpt2").encode(["ring fell"])[0]


@pytest.mark.parametrize(("name", "order"), [("NllbTokenizer", 1), ("MBartTokenizer", -1)])
def test_a_translation_model_marks_the_source_language(name, order, tmp_path):
    config = {"tokenizer_class": name, "src_lang": "de", "additional_special_tokens": ["en", "de"]}
    tokenizer = configured("roberta", tmp_path, config)
    assert list(map(tokenizer.token, tokenizer.encode(""))) == ["de", "</s>"][::order]


def test_ids_that_were_saved_before_a_config_added_tokens_still_open(chat_model, tmp_path):
    run("encode", "the ring", "-v", vocabulary_file("gpt2"), "-o", tmp_path / "ids.npy").ok()
    assert run("decode", "-i", tmp_path / "ids.npy", "-v", chat_model).ok().out.strip() == "the ring"
    run("encode", "the ring", "-v", chat_model, "-o", tmp_path / "more.npy").ok()
    run("decode", "-i", tmp_path / "more.npy", "-v", vocabulary_file("gpt2")).fails(1, "was encoded with")


def test_llamas_prefix(tmp_path):
    llama, [ids] = {"tokenizer_class": "LlamaTokenizer"}, reference("sentencepiece-bpe").encode(["the ring"])
    modern = configured("sentencepiece-bpe", tmp_path / "modern", llama | {"legacy": False})
    assert modern.encode(" the ring") == modern.encode("the ring") == [1, *ids]
    bare = configured("sentencepiece-bpe", tmp_path / "bare", llama | {"add_prefix_space": False})
    assert bare.encode(" the ring") == [1, *ids] != bare.encode("the ring")
    assert bare.decode(ids) == " the ring"


@pytest.mark.parametrize(("model", "side"), [(None, "left"), ("llama", "left"), ("mistral", "right")])
def test_a_class_pads_on_its_own_side_unless_the_releases_differ(model, side, tmp_path):
    files = {"model": model and {"model_type": model}}
    assert configured("sentencepiece-bpe", tmp_path, {"tokenizer_class": "LlamaTokenizer"}, **files).pad_side == side


@pytest.mark.parametrize("model", [{"model_type": "t5"}, {"model_type": "pegasus"}, {"tokenizer_class": "T5Tokenizer"}])
def test_a_file_without_the_rules_that_config_json_asks_for_is_refused(model, tmp_path):
    with pytest.raises(VocabularyError, match="whose rules it does not hold"):
        configured("sentencepiece-unigram", tmp_path, model=model)


def test_template_files_overrule_the_config_and_leave_with_it(chat_model):
    make_folder(chat_model, None, chat_template="first")
    make_folder(chat_model / "additional_chat_templates", None, rag="second")
    assert Tokenizer.load(chat_model).chat_templates == {"default": "first", "rag": "second"}
    load("bert").save_pretrained(chat_model, force=True)
    assert Tokenizer.load(chat_model).chat_templates == {}


def test_the_files_of_other_programs_and_models_play_no_part(tmp_path):
    (make_folder(tmp_path / "app", vocabulary_file("bert")) / "config.json").write_text("// port\n[8080]")
    make_folder(tmp_path / "ours", vocabulary_file("bert"), "vocab.json", model={"model_type": "gpt2"})
    for name in "app", "ours":
        assert Tokenizer.load(tmp_path / name)._spec == load("bert")._spec


@pytest.mark.parametrize(
    "config",
    [
        {"padding_side": "top"},
        {"eos_token": 2},
        {"eos_token": "\ud800"},
        {"chat_template": ["text"]},
        {"added_tokens_decoder": {"one": {"content": "a"}}},
        {"additional_special_tokens": [["a"]]},
        [],
    ],
)
def test_a_bad_config_is_named(config, tmp_path):
    with pytest.raises(VocabularyError, match=r"tokenizer_config\.json|surrogate"):
        configured("gpt2", tmp_path, config)


def test_any_value_in_any_setting_gives_a_tokenizer_or_a_clear_error():
    chance, refused = random.Random(0), 0
    keys = "tokenizer_class model_type eos_token cls_token image_token extra_special_tokens additional_special_tokens"
    keys += " added_tokens_decoder chat_template padding_side add_prefix_space add_bos_token do_lower_case src_lang"
    values = [None, True, -1, 7, 2**40, "", "left", "<new>", "\ud800", "bert", "LlamaTokenizer", "NllbTokenizer"]
    values += [
        [],
        ["<a>", None],
        [{}],
        {},
        {"content": "<b>"},
        {"5": {"content": "c"}},
        {"9": {"content": 1}},
        {"a": []},
    ]
    for _ in range(300):
        names = chance.sample(SETTINGS_FILES, 2)
        settings = {name: {key: chance.choice(values) for key in chance.sample(keys.split(), 2)} for name in names}
        data = vocabulary_file(chance.choice(["gpt2", "bert", "sentencepiece-bpe"])).read_bytes()
        try:
            spec = read_spec([data], "x", settings={name: json.dumps(each).encode() for name, each in settings.items()})
            assert Tokenizer._from_spec(spec).encode("the ring")
        except VocabularyError:
            refused += 1
    assert 30 < refused < 290


def test_an_end_token_is_guessed_only_if_it_has_no_rival(tmp_path):
    assert vocab_from_list(["[UNK]", "<|endoftext|>"]).end_id == 1
    assert vocab_from_list(["<|endoftext|>", "[START]", "[END]"], markers="start-end").end_id == 2
    vocab_from_list(["[UNK]", "<|endoftext|>", "<|im_end|>", "ring"]).save(tmp_path / "two.json")
    assert Tokenizer.load(tmp_path / "two.json").end_id is None
    run("pack", STORIES, "-v", tmp_path / "two.json", "-o", tmp_path / "pack").fails(2, "--eot", "<|im_end|>")
    assert eot_of_pack(tmp_path / "two.json", tmp_path / "pack", "--eot", "<|im_end|>") == 2


def test_bert_has_no_end_token_and_is_packed_with_its_marker(tmp_path):
    tokenizer = configured("bert", tmp_path / "bert", BERT)
    assert (tokenizer.start_id, tokenizer.end_id) == (None, None)
    assert eot_of_pack(tmp_path / "bert", tmp_path / "pack", "--no-template") == tokenizer.token_id("[SEP]")


@pytest.mark.parametrize(
    ("command", "ids"), [(("train-bpe", "--vocab-size", 300), (0, 1, 2)), (("build-vocab",), (2, 3, 0))]
)
@pytest.mark.parametrize("out", ["new.json", "new/"])
def test_a_new_vocabulary_takes_roles(command, ids, out, tmp_path):
    options = "--bos", "<go>", "--eos", "<stop>", "--pad", "<fill>", "--markers", "start-end"
    run(*command, STORIES, *options, "-o", out, cwd=tmp_path).ok()
    tokenizer = Tokenizer.load(tmp_path / out)
    assert (tokenizer.start_id, tokenizer.end_id, tokenizer.pad_id) == ids
    assert tokenizer.decode(tokenizer.encode("")).split() in (["<go>", "<stop>"], ["<go><stop>"])
    assert (tmp_path / out / "tokenizer_config.json").exists() == out.endswith("/")
    run(*command, STORIES, "-o", out, cwd=tmp_path).fails(1, "--force")


def test_a_normalized_token_beside_a_sentencepiece_model_is_found_as_in_its_converted_form(tmp_path):
    added = {"<tool>": load("sentencepiece-bpe").size}
    tokenizer = configured("sentencepiece-bpe", tmp_path, {"tokenizer_class": "LlamaTokenizer"}, added_tokens=added)
    tokenizer.save_pretrained(tmp_path / "out")
    converted = tokenizers.Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    for text in "a <tool> b", "<tool>", "a<tool>b":
        assert tokenizer.encode(text) == converted.encode(text).ids
    assert added["<tool>"] in tokenizer.encode("a <tool> b")


@pytest.mark.parametrize("command", [("encode", "-v"), ("embed", "-m")])
def test_a_url_given_for_a_model_keeps_its_secrets(command):
    assert "hush" not in run(*command, "http://hush@127.0.0.1/v.json?key=hush", "a").fails(1, "127.0.0.1/v.json").err
