"""Packs against nanoGPT's published counts, the trainers' own readers, and real crashes."""

import json
import random
import time
from itertools import islice

import numpy as np
import pytest
import tokenizers

from support.cli import run, start
from support.corpora import files_in, write_jsonl
from textembed import Corpus, Tokenizer, pack

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def texts(corpus):
    with open(corpus("multi.jsonl"), "rb") as file:
        return [json.loads(line)["text"] for line in islice(file, 300)]


def test_tiny_shakespeare_gives_the_counts_of_nanogpt(shakespeare, published, tmp_path):
    run("build-vocab", shakespeare, "--level", "char", "-o", tmp_path / "characters.json").ok()
    counts = {tmp_path / "characters.json": [1_003_854, 111_540], published("gpt2.json"): [301_966, 36_059]}
    for vocabulary, expected in counts.items():
        out = tmp_path / vocabulary.stem
        run("pack", shakespeare, "-v", vocabulary, "-o", out, "--layout", "nanogpt", "--val", 0.1).ok()
        assert [len(np.fromfile(out / name, np.uint16)) for name in ("train.bin", "val.bin")] == expected
        assert (out / "meta.pkl").exists() == (vocabulary.stem == "characters")


def packed(vocabulary, texts, folder, layout):
    """The documents that the pack should hold, as tokenizers encodes them."""
    tokenizer, library = Tokenizer.load(vocabulary), tokenizers.Tokenizer.from_file(str(vocabulary))
    # DeepSeek's file alone has two tokens that could end a document.
    eot = "<｜end▁of▁sentence｜>" if "deepseek" in vocabulary.name else tokenizer.token(tokenizer.end_id)
    source, end = write_jsonl(folder / "a.jsonl", texts), library.token_to_id(eot)
    pack(tokenizer, source, folder / "out", layout=layout, shard_tokens=50_000, eot=eot)
    encodings = library.encode_batch(texts)
    return [each.ids + [end] * (each.ids[-1:] != [end]) for each in encodings]


@pytest.mark.parametrize("name", ["gpt2.json", "deepseek.json"])
def test_megatron_reads_the_same_documents(need, published, texts, tmp_path, name):
    indexed = need("megatron.core.datasets.indexed_dataset")
    expected, found = packed(published(name), texts, tmp_path, "megatron"), []
    for path in sorted((tmp_path / "out").glob("*.idx")):
        dataset = indexed.IndexedDataset(str(path.with_suffix("")))
        assert dataset.document_indices.tolist() == list(range(len(dataset) + 1))
        found += [dataset[index].tolist() for index in range(len(dataset))]
    assert found == expected


@pytest.mark.parametrize("name", ["gpt2.json", "deepseek.json"])
def test_datatrove_reads_the_same_documents(need, published, texts, tmp_path, name):
    merger, datasets = need("datatrove.pipeline.tokens.merger"), need("datatrove.utils.dataset")
    expected, found = packed(published(name), texts, tmp_path, "datatrove"), []
    for path in sorted((tmp_path / "out").glob("*.ds")):
        width = int(path.with_suffix(".ds.metadata").read_text().splitlines()[0].rpartition("|")[2])
        ends = merger.load_doc_ends(path.with_suffix(".ds.index").open("rb"))
        documents = merger.get_data_reader(path.open("rb"), ends, width)
        found += [np.frombuffer(data, f"<u{width}").tolist() for data in documents]
    assert found == expected
    window = datasets.DatatroveFolderDataset(str(tmp_path / "out"), seq_len=255, token_size=width)[0]
    assert window["input_ids"].tolist() == np.concatenate(expected)[:256].tolist()


@pytest.mark.parametrize(("name", "end"), [("llama2.json", "</s>"), ("roberta.json", "</s>"), ("t5.json", "</s>")])
def test_datatrove_writes_the_same_bytes(need, published, texts, tmp_path, name, end):
    step = need("datatrove.pipeline.tokens.tokenizer").DocumentTokenizer(
        str(tmp_path / "theirs"), tokenizer_name_or_path=str(published(name)), eos_token=end, shuffle_documents=False
    )
    step.run(need("datatrove.data").Document(text, str(number)) for number, text in enumerate(texts))
    pack(Tokenizer.load(published(name)), Corpus.from_texts(texts), tmp_path / "ours", layout="datatrove")
    for pattern in "*.ds", "*.ds.index":
        (ours,), (theirs,) = ((tmp_path / folder).glob(pattern) for folder in ("ours", "theirs"))
        assert ours.read_bytes() == theirs.read_bytes() != b""


def test_llmc_starts_a_document_of_llama_3_with_128000_alone(published, tmp_path):
    texts = Corpus.from_texts(["Hello, world!"] * 2)
    pack(Tokenizer.load(published("llama3.tiktoken")), texts, tmp_path, layout="llmc")
    ids = np.fromfile(tmp_path / "corpus_train_000000.bin", "<u4", offset=1024)
    assert ids.tolist() == [128000, 9906, 11, 1917, 0] * 2


@pytest.mark.parametrize("order", [[], ["--shuffle"]], ids=["in order", "shuffled"])
def test_twenty_kills_at_random_moments_change_nothing(corpus, published, tmp_path, order):
    def command(name):
        inputs = corpus("prose.jsonl"), corpus("multi.txt")
        options = "--val", 0.05, "--shard-tokens", 4_000_000, "--resume", *order
        return start("pack", *inputs, "-v", published("gpt2.json"), "-o", tmp_path / name, *options)

    def finish(process):
        errors = process.communicate()[1]
        assert process.returncode == 0, errors

    finish(command("warm"))
    started = time.monotonic()
    finish(command("whole"))
    seconds, chance, kills, number = time.monotonic() - started, random.Random(0), 0, 0
    expected = files_in(tmp_path / "whole")
    while kills < 20:
        process = command(f"killed{number}")
        time.sleep(seconds * chance.uniform(0.05, 0.9 if order else 0.7))
        process.kill()
        process.communicate()
        if process.returncode < 0:
            kills += 1
        if process.returncode >= 0 or kills == 20:
            finish(command(f"killed{number}"))
            assert files_in(tmp_path / f"killed{number}") == expected
            number += 1
