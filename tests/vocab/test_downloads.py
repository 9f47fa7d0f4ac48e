"""Hub names and OpenAI's encodings, against a server on loopback."""

import hashlib
import os
import subprocess
import sys

import pytest
from huggingface_hub import constants

from support.hub import loopback_hub
from support.vocabularies import reference, vocabulary_file
from textembed import Tokenizer
from textembed.errors import VocabularyError
from textembed.vocab import hub, publisher
from textembed.vocab.locate import locate


@pytest.fixture
def server(tmp_path, monkeypatch):
    with loopback_hub(tmp_path, monkeypatch) as server:
        yield server


def serve(server, family, repository="org/small", revision="main"):
    server.commit({"tokenizer.json": vocabulary_file(family).read_bytes()}, repository, revision)


def test_after_first_use_a_hub_name_needs_no_network_and_no_huggingface_hub(server):
    serve(server, "bert")
    [expected] = reference("bert").encode(["the ring"])
    assert Tokenizer.load("org/small").encode("the ring") == expected
    server.requests.clear()
    code = "import sys, textembed; print(textembed.Tokenizer.load('org/small').encode('the ring'), "
    code += "'huggingface_hub' in sys.modules)"
    environment = os.environ | {"HF_ENDPOINT": server.address}
    later = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert (later.stdout, server.requests) == (f"{expected} False\n", [])


def test_a_timeout_that_means_none(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    serve(server, "gpt2")
    assert locate("org/small").read() == [vocabulary_file("gpt2").read_bytes()]


def test_revisions_and_short_names(server):
    serve(server, "gpt2", "openai-community/gpt2")
    serve(server, "bert", "openai-community/gpt2", "v2")
    assert locate("gpt2").read() == [vocabulary_file("gpt2").read_bytes()]
    assert locate("gpt2@v2").read() == [vocabulary_file("bert").read_bytes()]


def test_progress_is_reported_and_a_deleted_download_comes_again(server):
    serve(server, "gpt2")
    size, reports = vocabulary_file("gpt2").stat().st_size, []
    hub.Repository("org/small", lambda *report: reports.append(report)).find("tokenizer.json").resolve().unlink()
    assert reports[-1] == (size, size)
    assert hub.Repository("org/small").find("tokenizer.json").stat().st_size == size


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((403, "GatedRepo"), "gated.*hf auth login"),
        ((401, "RepoNotFound"), "check the name"),
        ((404, "RevisionNotFound"), "no revision v9"),
        ((404, "EntryNotFound"), "has none of tokenizer.json"),
        ((404, None), "has none of tokenizer.json"),
        ((400, None), "error 400"),
    ],
)
def test_a_refusal_is_explained_and_not_remembered(answer, message, server):
    server.otherwise = answer
    with pytest.raises(VocabularyError, match=message):
        locate("org/small@v9")
    serve(server, "gpt2", revision="v9")
    server.otherwise = (404, "EntryNotFound")
    assert locate("org/small@v9").read() == [vocabulary_file("gpt2").read_bytes()]


def test_offline(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(VocabularyError, match="HF_HUB_OFFLINE"):
        locate("org/small")
    assert not server.requests


@pytest.mark.parametrize("name", ["vocab.json", "models/small.tiktoken", "./small", "/no/such", "a/b/c", "my model"])
def test_a_mistyped_path_is_not_sent_to_the_hub(name, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(VocabularyError, match="no vocabulary file or folder"):
        locate(name)
    assert not server.requests


@pytest.fixture
def ranks(server, monkeypatch):
    data = server.answers["/cl100k_base"] = vocabulary_file("tiktoken").read_bytes()
    monkeypatch.setitem(publisher.SHA256, "cl100k_base", hashlib.sha256(data).hexdigest())
    return data


def test_an_encoding_is_downloaded_once_and_again_if_its_copy_is_damaged(server, ranks):
    assert locate("cl100k_base").read() == locate("cl100k_base").read() == [ranks]
    assert len(server.requests) == 1
    locate("cl100k_base").paths[0].write_bytes(ranks[:-9])
    assert locate("cl100k_base").read() == [ranks]


def test_a_download_with_the_wrong_hash_is_not_kept(server, ranks, tmp_path):
    server.answers["/cl100k_base"] = ranks[:-1]
    with pytest.raises(VocabularyError, match="hash is wrong"):
        locate("cl100k_base")
    assert not list(tmp_path.rglob("*.tiktoken"))
    with pytest.raises(VocabularyError, match="cannot download o200k_base"):
        locate("o200k_base")


def test_an_unwritable_cache_costs_only_time(server, ranks, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    serve(server, "gpt2")
    assert locate("cl100k_base").read() == [ranks]
    assert locate("org/small").read() == [vocabulary_file("gpt2").read_bytes()]
