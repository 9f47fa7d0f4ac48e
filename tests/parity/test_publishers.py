"""What publishers add to their rank files: Mistral's tekken.json, OpenAI's variants, and Qwen's NFC."""

import base64
import json
import pickle
from itertools import islice

import pytest
import tiktoken

from support.references import Tiktoken, Tokenizers
from support.texts import TRICKY, unicode_texts
from textembed import Tokenizer, convert_vocabulary
from textembed.errors import VocabularyError
from textembed.vocab import publisher


@pytest.fixture(scope="module")
def texts(corpus):
    found = TRICKY + unicode_texts(5000, extra=["[INST]", "</s>", "<|start|>", "<|return|>", "<|fim_middle|>"])
    for kind in ("prose", "multi", "code"):
        with corpus(f"{kind}.jsonl").open("rb") as file:
            found += [json.loads(line)["text"][:5000] for line in islice(file, 0, 6000, 20)]
    return found


def test_tekken_gives_the_ids_of_tiktoken_as_mistral_sets_it_up(published, texts, tmp_path):
    root = json.loads(published("tekken.json").read_bytes())
    ranks = {base64.b64decode(entry["token_bytes"]): entry["rank"] for entry in root["vocab"][: 131_072 - 1000]}
    library = tiktoken.Encoding("tekken", pat_str=root["config"]["pattern"], mergeable_ranks=ranks, special_tokens={})
    expected = [[1, *(1000 + rank for rank in library.encode(text))] for text in texts]
    (tmp_path / "tekken.json").symlink_to(published("tekken.json"))
    (tmp_path / "config.json").write_text('{"model_type": "mistral"}')
    tokenizer = Tokenizer.load(tmp_path)
    assert tokenizer.encode_batch(texts).tolist() == expected
    assert [tokenizer.decode(ids, skip_special=True) for ids in expected] == texts
    tokenizer.save(tmp_path / "saved.json")
    assert Tokenizers(tmp_path / "saved.json").encode(texts[-900:]) == expected[-900:]


def test_tekken_has_the_special_tokens_of_mistral_common(published):
    tokenizer = Tokenizer.load(published("tekken.json"))
    assert (tokenizer.size, tokenizer.start_id, tokenizer.end_id, tokenizer.pad_id) == (131_072, 1, 2, 11)
    ids = tokenizer.encode("[INST]The Owl[/INST][TOOL_CONTENT]<SPECIAL_999></s>", allow_special=True)
    assert ids == [1, 3, 1784, 45806, 1108, 4, 19, 999, 2]


@pytest.mark.parametrize(
    ("name", "encoding"), [("gpt-oss-20b", "o200k_harmony"), ("code-davinci-edit-001", "p50k_edit")]
)
def test_variants_of_openais_encodings(name, encoding, published, texts, tmp_path, monkeypatch):
    ranks = published("o200k_base.tiktoken").read_bytes()
    if encoding == "p50k_edit":
        # OpenAI made p50k from r50k by adding runs of 2 to 25 spaces.
        runs = (b"%s %d\n" % (base64.b64encode(b" " * length), 50255 + length) for length in range(2, 26))
        ranks = published("r50k_base.tiktoken").read_bytes() + b"".join(runs)
    (path := tmp_path / f"{encoding}.tiktoken").write_bytes(ranks)
    monkeypatch.setattr(publisher, "fetch_ranks", {publisher.VARIANTS[encoding]: path}.get)
    reference = Tiktoken(path)
    # The same file without the variant's name has tables of its own in the cache.
    assert len(Tokenizer.load(path).special_ids) < len(reference.special_ids)
    tokenizer = pickle.loads(pickle.dumps(Tokenizer.load(name)))
    texts = texts + [token for token in reference.special if token != "<|reserved_200018|>"]
    for allow_special in (False, True):
        expected = reference.encode(texts, allow_special=allow_special)
        assert tokenizer.encode_batch(texts, allow_special=allow_special).tolist() == expected
    assert tokenizer.special_ids == reference.special_ids
    assert tokenizer.start_id == {"o200k_harmony": 199_998}.get(encoding)
    assert (tokenizer.size, tokenizer.end_id) == (reference.library.n_vocab, reference.library.eot_token)


def test_qwen_composes_characters_first_also_when_converted(published, tmp_path):
    ranks, saved = published("qwen.tiktoken"), tmp_path / "qwen.json"
    assert Tokenizer.load(ranks).encode("cafe\u0301") == [924, 58858]
    convert_vocabulary(ranks, saved, to="tokenizer-json")
    assert Tokenizers(saved).encode(["cafe\u0301"]) == [[924, 58858]]
    with pytest.raises(VocabularyError, match="no place for its normalizer"):
        convert_vocabulary(ranks, tmp_path / "again.tiktoken", to="tiktoken")


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [("qwen.tiktoken", None, 151_643), ("llama3.tiktoken", 128_000, 128_001), ("cl100k_base.tiktoken", None, 100_257)],
)
def test_roles_of_rank_files(name, start, end, published):
    tokenizer = Tokenizer.load(published(name))
    assert (tokenizer.start_id, tokenizer.end_id) == (start, end)
