"""A model on the Hub is its files at one commit, online and offline."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import xxhash
from huggingface_hub import constants, file_download, hf_hub_download

from support.hub import loopback_hub
from support.models import WORDS, normal, word_tokenizer, write_safetensors
from textembed import Model, Tokenizer
from textembed.errors import ModelError, VocabularyError
from textembed.vocab.locate import locate

NAME = "org/small"
SETTINGS = ["tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "config.json"]
TEMPLATES = ["chat_template.jinja", "additional_chat_templates/tool_use.jinja"]
WORDPIECES = {"vocab.txt": b"[PAD]\n[UNK]\n[CLS]\n[SEP]\nthe\nring\n", "config.json": b'{"model_type": "bert"}'}
OLD, NEW = 0, 1


@pytest.fixture
def server(tmp_path, monkeypatch):
    with loopback_hub(tmp_path, monkeypatch) as server:
        yield server


@pytest.fixture
def go_offline(monkeypatch):
    def switch(is_offline=True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", is_offline)
        monkeypatch.setenv("HF_HUB_OFFLINE", str(int(is_offline)))

    return switch


@pytest.fixture
def cut_the_network(monkeypatch):
    """huggingface_hub would spend half a minute on its retries."""

    def no_answer(**_):
        return None, None, None, None, None, ConnectionError()

    return lambda: monkeypatch.setattr(file_download, "_get_metadata_or_catch_error", no_answer)


def table(version):
    return normal(len(WORDS), 4, seed=version)


@pytest.fixture(params=["model.safetensors", "model-1-of-2.safetensors"])
def files(request, tmp_path):
    """A checkpoint's files. Each version has other IDs and other weights."""

    def of(version):
        word_tokenizer(WORDS[:2] + WORDS[2 + version :] + WORDS[2 : 2 + version]).save(tmp_path / "v", force=True)
        write_safetensors(tmp_path / "w", {"model.embed_tokens.weight": table(version)})
        made = {"tokenizer.json": (tmp_path / "v").read_bytes(), request.param: (tmp_path / "w").read_bytes()}
        if "-of-" in request.param:
            index = {"weight_map": {"model.embed_tokens.weight": request.param}}
            made["model.safetensors.index.json"] = json.dumps(index).encode()
        return made | {"config.json": b'{"model_type": "llama"}'}

    return of


def assert_model_is(version, name=NAME):
    model = Model.load(name)
    assert model.tokenizer.encode("ring") == [WORDS.index("ring") - version]
    assert np.array_equal(model.table, table(version))


@pytest.mark.parametrize("cleared", [False, True])
def test_weights_come_from_the_commit_of_the_vocabulary(server, files, cleared, tmp_path):
    server.commit(files(OLD))
    Tokenizer.load(NAME)
    newer = server.commit(files(NEW))
    if cleared:
        shutil.rmtree(tmp_path / "hub")
    assert_model_is(OLD)
    assert_model_is(NEW, f"{NAME}@{newer}")
    shutil.rmtree(tmp_path / "cache" / "hub")
    assert_model_is(NEW)


@pytest.mark.parametrize("is_cache_writable", [True, False])
def test_a_branch_that_moves_during_the_first_use(server, files, is_cache_writable, tmp_path):
    server.commit(files(OLD))
    newer = files(NEW)
    server.on_request = lambda path: path.endswith("/config.json") or server.commit(newer)
    if not is_cache_writable:
        (tmp_path / "cache").write_text("a file where the folder should be")
    assert_model_is(OLD)


def test_a_file_that_was_passed_over_on_an_earlier_commit_is_asked_for_again(server, files):
    server.commit(WORDPIECES)
    newer = WORDPIECES | files(NEW)
    server.on_request = lambda path: path.endswith("/vocab.txt") and server.commit(newer)
    assert locate(NAME).files[0].name == "tokenizer.json"


def test_of_two_first_uses_at_once_the_slower_takes_the_commit_of_the_faster(server, files):
    def overtake(path):
        server.on_request = lambda path: None
        locate(NAME)
        server.commit(files(NEW))

    server.commit(files(OLD))
    server.on_request = overtake
    assert_model_is(OLD)


@pytest.mark.parametrize("answer", [(404, "RevisionNotFound"), (404, None)])
def test_a_commit_that_is_gone_is_an_error_with_a_remedy(server, files, answer, tmp_path):
    older = server.commit(files(OLD))
    locate(NAME)
    server.commit(files(NEW))
    server.remove(older)
    server.otherwise = answer
    shutil.rmtree(tmp_path / "hub")
    with pytest.raises(VocabularyError, match=f"no longer has commit {older[:7]}") as caught:
        locate(NAME)
    os.remove(str(caught.value).rpartition("delete ")[2])
    server.otherwise = (404, "EntryNotFound")
    assert_model_is(NEW)


def test_weights_that_came_with_a_later_commit_are_not_mixed_in(server, files):
    older = server.commit({name: data for name, data in files(OLD).items() if "safetensors" not in name})
    locate(NAME)
    server.commit(files(NEW))
    with pytest.raises(ModelError, match=f"has no model.safetensors.*at commit {older[:7]}.*delete"):
        Model.load(NAME)


def write_old_notes(folder, paths):
    """As release 0.1.0 left them."""
    notes = folder / "cache" / "hub" / xxhash.xxh3_128_hexdigest(f"{NAME}@main".encode())
    notes.mkdir(parents=True, exist_ok=True)
    (notes / "seen").touch()
    for name, path in paths.items():
        (notes / xxhash.xxh3_128_hexdigest(name.encode())).write_text(path)


@pytest.mark.parametrize("cleared", [False, True])
def test_notes_of_the_first_release_keep_the_commit_of_their_vocabulary(server, files, cleared, tmp_path):
    server.commit(files(OLD))
    write_old_notes(tmp_path, {"tokenizer.json": hf_hub_download(NAME, "tokenizer.json")})
    server.commit(files(NEW))
    write_old_notes(tmp_path, {name: hf_hub_download(NAME, name) for name in files(NEW) if name != "tokenizer.json"})
    if cleared:
        shutil.rmtree(tmp_path / "hub")
    assert_model_is(OLD)


def test_notes_of_the_first_release_still_need_no_network(server, cut_the_network, tmp_path):
    server.commit(WORDPIECES)
    write_old_notes(tmp_path, {"tokenizer.json": "absent", "vocab.txt": hf_hub_download(NAME, "vocab.txt")})
    cut_the_network()
    assert Tokenizer.load(NAME).encode("the ring") == [2, 4, 5, 3]


@pytest.mark.parametrize("vocabulary", ["tokenizer.json", "spiece.model", "vocab.txt", "tekken.json"])
@pytest.mark.parametrize("settings", [SETTINGS + TEMPLATES, *([name] for name in SETTINGS + TEMPLATES)])
def test_every_settings_file_is_found(server, vocabulary, settings, tmp_path):
    expected = {name: name.encode() for name in settings}
    server.commit(expected | {vocabulary: b"tokens"})
    found = locate(NAME)
    assert found.read_settings() == locate(found.files[0].parent).read_settings() == expected
    server.requests.clear()
    assert (locate(NAME).paths, server.requests) == (found.paths, [])


@pytest.mark.parametrize("name", [NAME, "bert-base-uncased"])
def test_offline_a_model_comes_from_the_hubs_cache(server, go_offline, name):
    server.commit(WORDPIECES, name)
    hf_hub_download(name, "vocab.txt")
    server.requests.clear()
    go_offline()
    assert Tokenizer.load(name).encode("the ring") == [2, 4, 5, 3]
    code = f"import sys, textembed; textembed.Tokenizer.load({name!r}); sys.exit('huggingface_hub' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"HF_ENDPOINT": server.address}, check=True)
    assert not server.requests


def test_offline_weights_come_from_the_hubs_cache_or_are_asked_for(server, files, go_offline):
    server.commit(files(OLD))
    for name in ("config.json", "tokenizer.json"):
        hf_hub_download(NAME, name)
    go_offline()
    with pytest.raises(ModelError, match="go online once"):
        Model.load(NAME)
    go_offline(False)
    for name in files(OLD):
        hf_hub_download(NAME, name)
    go_offline()
    assert_model_is(OLD)


def test_a_file_that_was_missed_offline_is_fetched_once_online(server, go_offline):
    server.commit(WORDPIECES)
    hf_hub_download(NAME, "vocab.txt")
    go_offline()
    assert locate(NAME).read_settings() == {}
    server.commit(WORDPIECES | {"config.json": b"{}"})
    go_offline(False)
    assert locate(NAME).read_settings() == {"config.json": WORDPIECES["config.json"]}


def test_offline_a_file_that_the_model_is_known_to_have_is_not_left_out(server, go_offline):
    server.commit(WORDPIECES)
    locate(NAME).settings["config.json"].unlink()
    go_offline()
    with pytest.raises(VocabularyError, match=r"config\.json of org/small has not been downloaded"):
        locate(NAME)


def test_a_failing_network_does_not_pass_for_a_missing_file(server, files, cut_the_network):
    server.commit(files(OLD) | {"tokenizer_config.json": b"{}"})
    hf_hub_download(NAME, "tokenizer.json")
    cut_the_network()
    with pytest.raises(VocabularyError, match=r"tokenizer_config\.json .*cannot be reached.*HF_HUB_OFFLINE=1"):
        locate(NAME)


@pytest.mark.parametrize("note", [b"", b"[]", b'{"snapshot": 1}', b"\xff"])
def test_a_damaged_note_is_written_anew(server, note, tmp_path):
    server.commit(WORDPIECES)
    paths = locate(NAME).paths
    [written] = (tmp_path / "cache" / "hub").glob("*.json")
    written.write_bytes(note)
    assert locate(NAME).paths == paths


@pytest.mark.parametrize(
    "repository",
    [
        "openai-community/roberta-base-openai-detector",
        "openai-community/roberta-large-openai-detector",
        "openai-community/openai-gpt",
        "openai-community/gpt2-xl",
        "FacebookAI/roberta-large-mnli",
        "FacebookAI/xlm-mlm-en-2048",
        "distilbert/distilroberta-base",
        "google-bert/bert-base-german-dbmdz-cased",
        "google-t5/t5-11b",
        "albert/albert-base-v2",
        "xlnet/xlnet-base-cased",
        "almanach/camembert-base",
        "Salesforce/ctrl",
        # No owner is made up for a name that only begins like one of the first models.
        "bert-tiny",
        "gpt2-owls",
    ],
)
def test_a_name_with_no_organisation_goes_to_its_owner(server, repository):
    server.commit(WORDPIECES, repository)
    assert Tokenizer.load(repository.rpartition("/")[2]).encode("the ring") == [2, 4, 5, 3]
