"""Hub names and OpenAI's encodings, against a server on loopback."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from support.vocabularies import reference, vocabulary_file
from textembed import Tokenizer
from textembed.errors import VocabularyError
from textembed.formats import hub, publisher
from textembed.formats.locate import locate


class Handler(BaseHTTPRequestHandler):
    """Gives `server.answers[path]`: a file's bytes, or a status and the Hub's code for it."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        answer = self.server.answers.get(self.path, self.server.otherwise)
        body = answer if isinstance(answer, bytes) else b""
        self.send_response(200 if body else answer[0])
        if body:
            self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
            self.send_header("X-Repo-Commit", hashlib.sha1(self.path.rpartition("/")[0].encode()).hexdigest())
        elif answer[1]:
            self.send_header("X-Error-Code", answer[1])
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.otherwise, server.requests = {}, (404, "EntryNotFound"), []
        server.address = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("TEXTEMBED_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(publisher, "ADDRESS", server.address + "/{name}")
        template = server.address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def serve(server, family, repository="org/small", revision="main"):
    server.answers[f"/{repository}/resolve/{revision}/tokenizer.json"] = vocabulary_file(family).read_bytes()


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


def test_revisions_and_short_names(server):
    serve(server, "gpt2", "openai-community/gpt2")
    serve(server, "bert", "openai-community/gpt2", "v2")
    assert locate("gpt2").read() == [vocabulary_file("gpt2").read_bytes()]
    assert locate("gpt2@v2").read() == [vocabulary_file("bert").read_bytes()]


def test_progress_is_reported_and_a_deleted_download_comes_again(server):
    serve(server, "gpt2")
    size, reports = vocabulary_file("gpt2").stat().st_size, []
    hub.fetch("org/small", "tokenizer.json", lambda *report: reports.append(report)).resolve().unlink()
    assert reports[-1] == (size, size)
    assert hub.fetch("org/small", "tokenizer.json").stat().st_size == size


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
