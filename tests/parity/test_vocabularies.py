"""Published vocabularies give the IDs and the decoded text of tokenizers 1.0, tiktoken and sentencepiece."""

import base64
import hashlib
import json
import unicodedata
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.data.vocabularies import NAMES
from benchmarks.harness.places import DATA
from support import recordings
from support.cli import spawn
from support.references import Tokenizers
from support.texts import TRICKY, unicode_texts
from support.vocabularies import JSON_FAMILIES, vocabulary_file
from textembed import Corpus, Tokenizer, convert_vocabulary
from textembed.spec import Unigram

CORPORA = ["prose", "multi", "code"]
SAMPLE_BYTES = 10_000_000
JSON_NAMES = [name for name in NAMES if name.endswith(".json")]
DEFAULTS = {"allow_special": False, "template": True}
OPPOSITES = {"allow_special": True, "template": False}

load = lru_cache(maxsize=2)(Tokenizer.load)


@pytest.fixture(scope="module")
def record(peers_python):
    return lambda *arguments, **options: recordings.record(peers_python, DATA / "recordings", *arguments, **options)


@pytest.fixture(scope="module")
def expect(record, tmp_path_factory):
    """What the reference gives for a vocabulary's file and a list of texts."""
    folder = tmp_path_factory.mktemp("texts")

    def expected(path, texts, **options):
        data = json.dumps(texts).encode()
        listed = folder / hashlib.sha256(data).hexdigest()
        listed.write_bytes(data)
        return record(recordings.encodings, path, listed, **options)

    return expected


@lru_cache
def sample(path):
    """10 MB of documents, taken evenly from the whole corpus."""
    step = max(path.stat().st_size // (SAMPLE_BYTES * 11 // 10), 1)
    with path.open("rb") as file:
        return [json.loads(line)["text"] for number, line in enumerate(file) if number % step == 0]


def short_texts(tokenizer, count=20_000):
    """The tricky texts, and generated ones that also hold the vocabulary's own special tokens."""
    special = [tokenizer.token(id) for id in sorted(tokenizer.special_ids)]
    others = [token.content for token in tokenizer._spec.added_tokens if not token.special]
    return TRICKY + unicode_texts(count, extra=special[:8] + special[-4:] + others[:4] + ["＜/ｓ＞"])


def rows(ids, offsets):
    return [ids[start:end] for start, end in pairwise(offsets)]


def differs_on_purpose(tokenizer, text, ours, theirs, options):
    """The two cases that docs/vocabularies.md lists, both for text that spells a special token."""
    spellings = unicodedata.normalize("NFKD", text)
    spelled = {id for id in tokenizer.special_ids if tokenizer.token(id) in spellings}
    if tokenizer.name.endswith(".model"):
        # sentencepiece has no way to allow them.
        return options["allow_special"] and any(id in ours for id in spelled)
    # tokenizers finds them inside a Unigram model even when it is told not to.
    if options["allow_special"] or not isinstance(tokenizer._spec.model, Unigram):
        return False
    before, after = map(len, tokenizer.markers) if options["template"] else (0, 0)
    ours, theirs = ({*ids[before : len(ids) - after].tolist()} for ids in (ours, theirs))
    return bool(spelled & theirs) and ours & tokenizer.special_ids <= {tokenizer.unknown_id}


def assert_same_ids(tokenizer, texts, expected, options):
    batch = tokenizer.encode_batch(texts, unknown="skip", **options)
    if np.array_equal(batch.ids, expected["ids"]) and np.array_equal(batch.offsets, expected["offsets"]):
        return
    compared = zip(texts, rows(batch.ids, batch.offsets), rows(expected["ids"], expected["offsets"]), strict=True)
    wrong = [
        (text, ours.tolist(), theirs.tolist())
        for text, ours, theirs in compared
        if not np.array_equal(ours, theirs) and not differs_on_purpose(tokenizer, text, ours, theirs, options)
    ]
    if wrong:
        text, ours, theirs = min(wrong, key=lambda case: len(case[0]))
        pytest.fail(f"{len(wrong)} texts differ. The shortest: {text!a:.400}\nours   {ours[:60]}\ntheirs {theirs[:60]}")


def assert_same_text(tokenizer, expected):
    modes = {"skipped": True} if tokenizer.name.endswith(".model") else {"skipped": True, "kept": False}
    for mode, skip_special in modes.items():
        for ids, checksum in zip(rows(expected["ids"], expected["offsets"]), expected[mode], strict=True):
            text = tokenizer.decode(ids, skip_special=skip_special)
            assert recordings.checksum(text) == checksum, f"{ids[:60].tolist()}, special tokens {mode}: {text!a:.400}"


@pytest.mark.parametrize("template", [True, False])
@pytest.mark.parametrize("allow_special", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_tricky_and_generated_texts(name, allow_special, template, published, expect):
    tokenizer = load(published(name))
    texts, options = short_texts(tokenizer), {"allow_special": allow_special, "template": template}
    expected = expect(published(name), texts, **options)
    assert_same_ids(tokenizer, texts, expected, options)
    assert_same_text(tokenizer, expected)
    one_by_one = [tokenizer.encode(text, unknown="skip", **options) for text in texts]
    assert one_by_one == [list(ids) for ids in tokenizer.encode_batch(texts, unknown="skip", **options)]


@pytest.mark.parametrize("options", [DEFAULTS, OPPOSITES], ids=["defaults", "opposites"])
@pytest.mark.parametrize("kind", CORPORA)
@pytest.mark.parametrize("name", NAMES)
def test_corpora(name, kind, options, published, corpus, expect):
    tokenizer, texts = load(published(name)), sample(corpus(f"{kind}.jsonl"))
    assert sum(len(text.encode()) for text in texts) >= SAMPLE_BYTES
    expected = expect(published(name), texts, **options)
    assert_same_ids(tokenizer, texts, expected, options)
    assert_same_text(tokenizer, expected)


@pytest.mark.parametrize("name", NAMES)
def test_long_documents_at_any_thread_count_and_block_size(name, published, corpus, expect):
    tokenizer = load(published(name))
    options = {"allow_special": not name.endswith(".model"), "template": True}
    texts = ["".join(sample(corpus(f"{kind}.jsonl"))[::25]) for kind in CORPORA]
    texts += ["", "".join(short_texts(tokenizer, 3000))]
    expected = expect(published(name), texts, **options)
    for threads, block_size in [(1, 1 << 20), (2, 1 << 16), (3, 4099), (7, 257)]:
        source = Corpus.from_texts(texts, block_size=block_size)
        blocks = tokenizer.encode_corpus(source, threads=threads, unknown="skip", **options)
        ids = np.concatenate([np.array(block.ids) for block in blocks])
        assert np.array_equal(ids, expected["ids"]), f"{threads} threads, blocks of {block_size}"


@pytest.mark.parametrize("name", JSON_NAMES)
def test_pairs_equal_those_of_tokenizers_0_23(name, published):
    pair = Tokenizers(published(name)).library.encode("the ring", "it fell")
    assert load(published(name)).encode_pair("the ring", "it fell") == (pair.ids, pair.type_ids)


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_vocabulary_gives_the_same_ids_in_both_releases_of_tokenizers(name, published, expect, tmp_path):
    tokenizer, saved = load(published(name)), tmp_path / "saved.json"
    tokenizer.save(saved)
    texts, options = short_texts(tokenizer), {"allow_special": True, "template": True}
    expected = expect(saved, texts, **options)
    assert_same_ids(Tokenizer.load(saved), texts, expected, options)
    assert np.array_equal(tokenizer.encode_batch(texts, unknown="skip", **options).ids, expected["ids"])
    # Release 0.23 has older Unicode tables, so where it can read the original, that is what it must agree with.
    ours = [tokenizer.encode(text, unknown="skip", **options) for text in TRICKY]
    original = Tokenizers(published(name)).encode(TRICKY, **options) if name in JSON_NAMES else ours
    assert Tokenizers(saved).encode(TRICKY, **options) == original


@pytest.mark.parametrize("name", JSON_NAMES + JSON_FAMILIES)
def test_schema_2(name, published, record, expect, tmp_path):
    original, saved = published(name) if name in NAMES else vocabulary_file(name), tmp_path / "saved.json"
    saved.write_bytes(record(recordings.saved_again, original)["saved"].tobytes())
    assert json.loads(saved.read_bytes())["version"] == "2.0"
    tokenizer = Tokenizer.load(saved)
    texts, options = short_texts(tokenizer, 3000), {"allow_special": True, "template": True}
    expected = expect(saved, texts, **options)
    assert_same_ids(tokenizer, texts, expected, options)
    assert_same_text(tokenizer, expected)


@pytest.mark.parametrize("kind", [f"{name}.{suffix}" for name in CORPORA for suffix in ("txt", "jsonl")])
def test_gpt2_on_whole_corpora(kind, published, corpus, record, tmp_path):
    expected = record(recordings.whole_corpus, published("gpt2.json"), corpus(kind))
    for threads in (1, 3):
        out = tmp_path / "ids.npy"
        spawn("encode", "-v", published("gpt2.json"), "-i", corpus(kind), "-o", out, "--threads", threads).ok()
        ids = np.load(out, mmap_mode="r")
        assert (len(ids), hashlib.sha256(ids).hexdigest()) == (expected["count"], expected["sha256"])
        for made in tmp_path.iterdir():
            made.unlink()


@pytest.mark.parametrize("name", ["gpt2.json", "deepseek.json", "cl100k_base.tiktoken", "llama3.tiktoken"])
def test_byte_level_vocabularies_give_back_the_text(name, published, corpus):
    tokenizer = load(published(name))
    texts = short_texts(tokenizer) + sample(corpus("multi.jsonl"))
    assert [tokenizer.decode(ids) for ids in tokenizer.encode_batch(texts)] == texts
    text = "".join(texts[:2000]).encode()
    ids = spawn("encode", "-v", published(name), stdin=text).ok().data
    assert spawn("decode", "-v", published(name), stdin=ids).ok().data == text


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        ("gpt2.json", "Hello, world!", [15496, 11, 995, 0]),
        ("gpt2.json", "the ring fell", [1169, 5858, 3214]),
        ("gpt2.json", "a\r\nb", [64, 201, 198, 65]),
        ("gpt2.json", "a\n\nb", [64, 198, 198, 65]),
        ("gpt2.json", "🍵", [8582, 235, 113]),
        ("gpt2.json", "<|endoftext|>", [27, 91, 437, 1659, 5239, 91, 29]),
        ("cl100k_base.tiktoken", "Hello, world!", [9906, 11, 1917, 0]),
        ("cl100k_base.tiktoken", "1234567", [4513, 10961, 22]),
    ],
)
def test_known_ids(name, text, ids, published):
    assert load(published(name)).encode(text) == ids


@pytest.mark.parametrize(
    ("name", "pad", "end"),
    [("gpt2.json", None, 50256), ("roberta.json", 1, 2), ("bert-uncased.json", 0, 102), ("t5.json", 0, 1)],
)
def test_known_pad_and_end_tokens(name, pad, end, published):
    assert (load(published(name)).pad_id, load(published(name)).end_id) == (pad, end)


def test_smollm2_with_tabs_as_spaces(published, tmp_path):
    tabs = {"type": "Replace", "pattern": {"String": "\t"}, "content": "    "}
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(json.loads(published("smollm2.json").read_bytes()) | {"normalizer": tabs}))
    ids = Tokenizer.load(path).encode("if x:\n\treturn 1")
    assert [ids] == Tokenizers(path).encode(["if x:\n\treturn 1"]) and ids[2:5] == [42, 472, 1003]


def test_special_tokens_need_permission(published):
    assert load(published("gpt2.json")).encode("<|endoftext|>", allow_special=True) == [50256]
    t5 = load(published("t5.json"))
    for text in ("a</s>b", "a＜/ｓ＞b"):
        assert 1 not in t5.encode(text, template=False)
        assert 1 in t5.encode(text, template=False, allow_special=True)


def test_gpt2_and_r50k_convert_into_each_other(published, tmp_path):
    convert_vocabulary(published("gpt2.json"), tmp_path / "gpt2.tiktoken", to="tiktoken")
    assert (tmp_path / "gpt2.tiktoken").read_bytes() == published("r50k_base.tiktoken").read_bytes()
    convert_vocabulary(published("r50k_base.tiktoken"), tmp_path / "r50k.json", to="tokenizer-json")
    merges = json.loads((tmp_path / "r50k.json").read_bytes())["model"]["merges"]
    assert list(map(" ".join, merges)) == json.loads(published("gpt2.json").read_bytes())["model"]["merges"]


def test_p50k_is_recognised(published, tmp_path):
    """OpenAI made it from r50k by adding runs of 2 to 25 spaces."""
    runs = b"".join(b"%s %d\n" % (base64.b64encode(b" " * length), 50255 + length) for length in range(2, 26))
    (tmp_path / "p50k").write_bytes(published("r50k_base.tiktoken").read_bytes() + runs)
    assert Tokenizer.load(tmp_path / "p50k").encode("   a<|endoftext|>", allow_special=True) == [50257, 257, 50256]


@pytest.mark.parametrize("name", ["gpt2.json", "roberta.json", "bert-uncased.json", "bert-multilingual.json"])
def test_token_lists_give_the_ids_of_the_full_file(name, published, expect, tmp_path):
    main, *_ = Tokenizers(published(name)).library.model.save(str(tmp_path))
    texts, options = short_texts(load(published(name))), {"allow_special": True, "template": True}
    assert_same_ids(Tokenizer.load(main), texts, expect(published(name), texts, **options), options)
