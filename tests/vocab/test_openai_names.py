"""OpenAI's names of models and encodings, against tiktoken's own tables."""

import hashlib

import pytest
from tiktoken import model

from support.hub import loopback_hub
from support.vocabularies import vocabulary_file
from textembed.errors import VocabularyError
from textembed.vocab import publisher
from textembed.vocab.locate import locate


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Each encoding's file holds just its name."""
    with loopback_hub(tmp_path, monkeypatch) as server:
        for name in publisher.SHA256:
            server.answers[f"/{name}"] = name.encode()
            monkeypatch.setitem(publisher.SHA256, name, hashlib.sha256(name.encode()).hexdigest())
        yield server


def encoding_of(name):
    return locate(name).read()[-1].decode()


def test_every_name_and_prefix_that_tiktoken_knows(server):
    names = [name for name, encoding in model.MODEL_TO_ENCODING.items() if encoding != "gpt2"]
    names += [start + end for start in model.MODEL_PREFIX_TO_ENCODING for end in ("", "2031-02-03", ":owls::7a")]
    assert len(names) > 60
    assert list(map(encoding_of, names)) == list(map(model.encoding_name_for_model, names))


def test_a_fine_tuned_model_has_the_encoding_of_its_base(server):
    assert encoding_of("ft:gpt-4.1-mini-2025-04-14:owls::7a") == model.encoding_name_for_model("gpt-4.1-mini")


def test_a_variant_shares_the_download_of_its_base(server):
    assert locate("o200k_harmony").files == locate("gpt-oss-20b").files == locate("o200k_base").files
    assert locate("p50k_edit").files == locate("p50k_base").files
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("name", "repository", "branch"),
    [
        ("gpt2", "openai-community/gpt2", "main"),
        ("openai/gpt-oss-20b", "openai/gpt-oss-20b", "main"),
        ("o1-owls/small", "o1-owls/small", "main"),
        ("gpt-5-owls@v2", "gpt-5-owls", "v2"),
    ],
)
def test_names_on_the_hub_are_not_shadowed(server, name, repository, branch):
    data = vocabulary_file("gpt2").read_bytes()
    server.commit({"tokenizer.json": data}, repository, branch)
    assert locate(name).read() == [data]


def test_paths_are_not_shadowed(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gpt-4o").write_text("mine")
    assert encoding_of("gpt-4o") == "mine"
    for missing in ("gpt-4o-tokenizer.json", "./gpt-4", "gpt-5/a/b"):
        with pytest.raises(VocabularyError, match="no vocabulary file or folder"):
            locate(missing)
    assert not server.requests
