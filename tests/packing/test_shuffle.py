"""`shuffle`: the same documents, in a uniform order that depends on the seed alone."""

import random
from collections import Counter
from itertools import pairwise, permutations

import pytest

from support.cli import run
from support.corpora import write_jsonl
from support.texts import STORY
from support.vocabularies import load, options, reference
from textembed import Corpus, IdFile, pack, verify_pack, vocab_from_list
from textembed.packing import packer, runs, shuffling

NUMBERS = vocab_from_list(["<|endoftext|>", *map(str, range(2000))])


def documents(folder, split=None):
    return [ids.tolist() for ids in IdFile.open(folder, split=split)]


def chi_square_is_likely(observed, expected, freedom):
    """Within 4.5 standard deviations of the mean, on either side: too even a spread is no random order."""
    statistic = sum((count - expected) ** 2 / expected for count in observed)
    return abs((statistic / freedom) ** (1 / 3) - 1 + 2 / (9 * freedom)) < 4.5 * (2 / (9 * freedom)) ** 0.5


@pytest.fixture
def small_runs(monkeypatch):
    """So that a small corpus takes many runs, several rounds of merging, and several loads for one document."""
    monkeypatch.setattr(runs, "RUN_SIZE", 600)
    monkeypatch.setattr(shuffling, "RUN_SIZE", 600)
    monkeypatch.setattr(shuffling, "MOST_MERGED", 4)


@pytest.fixture(scope="module")
def texts():
    chance, words = random.Random(0), STORY.split()
    return [" ".join(chance.choices(words, k=chance.choice([0, 1, 5, 20, 20, 20, 900]))) for _ in range(80)]


@pytest.mark.parametrize("layout", ["npy", "nanogpt", "llmc", "megatron", "datatrove"])
def test_the_same_documents_go_to_the_same_splits(tmp_path, texts, layout, small_runs):
    corpus = Corpus(write_jsonl(tmp_path / "a.jsonl", texts), block_size=512)
    shards = {"layout": layout, "val": 0.2, "shard_tokens": None if layout == "nanogpt" else 3000}
    pack(load("gpt2"), corpus, tmp_path / "plain", **shards)
    pack(load("gpt2"), corpus, tmp_path / "mixed", shuffle=True, **shards)
    assert verify_pack(tmp_path / "mixed").documents == len(texts)
    assert sorted(documents(tmp_path / "mixed")) == sorted(reference("gpt2").encode(texts))
    for split in "train", "val":
        plain, mixed = documents(tmp_path / "plain", split), documents(tmp_path / "mixed", split)
        assert mixed != plain
        assert sorted(mixed) == sorted(plain)


def test_the_order_depends_on_the_seed_alone(tmp_path, texts, request):
    path = write_jsonl(tmp_path / "a.jsonl", texts)

    def shards(name, block_size=1 << 19, **more):
        corpus = Corpus(path, block_size=block_size)
        return pack(load("gpt2"), corpus, tmp_path / name, shuffle=True, val=0.1, shard_tokens=3000, **more).shards

    expected = shards("one run")
    assert shards("another seed", seed=1) != expected
    request.getfixturevalue("small_runs")
    assert shards("many runs", 512, threads=1) == expected
    assert shards("many tasks", 300, threads=5, task_size=4000) == expected


def test_where_a_document_was_says_nothing_of_its_shard(tmp_path, small_runs):
    """Tenths of the corpus against shards, and the number of places where the order rises."""
    source = tmp_path / "numbers.txt"
    source.write_text("\n".join(map(str, range(2000))))
    cells, rises = Counter(), 0
    for seed in range(4):
        folder = tmp_path / str(seed)
        corpus = Corpus(source, lines=True, block_size=256)
        assert len(pack(NUMBERS, corpus, folder, shuffle=True, seed=seed, shard_tokens=400).shards) == 10
        order = [id - 1 for [id] in documents(folder)]
        cells.update((number // 200, place // 200) for place, number in enumerate(order))
        rises += sum(first < second for first, second in pairwise(order))
    assert len(cells) == 100
    assert chi_square_is_likely(cells.values(), 80, 81)
    assert abs(rises - 4 * 1999 / 2) < 4.5 * (4 * 2001 / 12) ** 0.5


def test_each_order_of_a_few_documents_is_as_likely(tmp_path):
    orders = Counter()
    for seed in range(240):
        pack(NUMBERS, Corpus.from_texts(["0", "1", "2"]), tmp_path, shuffle=True, seed=seed, force=True)
        orders[tuple(id for [id] in documents(tmp_path))] += 1
    assert set(orders) == set(permutations([1, 2, 3]))
    assert chi_square_is_likely(orders.values(), 40, 5)


@pytest.mark.parametrize("roomy", [0, packer.ROOMY], ids=["freeing", "keeping"])
@pytest.mark.parametrize("failing", [3, 30, 70])
def test_an_interrupted_shuffle_resumes(tmp_path, texts, small_runs, monkeypatch, failing, roomy):
    monkeypatch.setattr(packer, "ROOMY", roomy)
    corpus = Corpus(write_jsonl(tmp_path / "a.jsonl", texts), block_size=512)
    expected = pack(load("gpt2"), corpus, tmp_path / "whole", shuffle=True).shards
    write, calls = shuffling._write, iter(range(failing, -1000, -1))

    def interrupted(*arguments):
        if not next(calls):
            raise KeyboardInterrupt
        return write(*arguments)

    monkeypatch.setattr(shuffling, "_write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pack(load("gpt2"), corpus, tmp_path / "out", shuffle=True)
    assert pack(load("gpt2"), corpus, tmp_path / "out", shuffle=True, resume=True).shards == expected


def test_one_document_keeps_its_tail_for_validation(tmp_path):
    (tmp_path / "story.txt").write_text(STORY)
    plain = pack(load("gpt2"), tmp_path / "story.txt", tmp_path / "plain", val=0.2)
    assert pack(load("gpt2"), tmp_path / "story.txt", tmp_path / "mixed", val=0.2, shuffle=True).shards == plain.shards


def test_the_manifest_counts_each_input(tmp_path, texts, small_runs):
    parts = {"a.jsonl": texts[:30], "empty.jsonl": [], "b.jsonl": texts[30:]}
    paths = [write_jsonl(tmp_path / name, part) for name, part in parts.items()]
    corpus = Corpus([*paths, paths[0]], block_size=512)
    manifest = pack(load("gpt2"), corpus, tmp_path / "out", shuffle=True, task_size=5000)
    expected = [(len(part), sum(len(ids) + 1 for ids in reference("gpt2").encode(part))) for part in parts.values()]
    assert [(file["documents"], file["tokens"]) for file in manifest.inputs] == [*expected, expected[0]]


def test_the_command_shuffles(tmp_path, texts):
    path = write_jsonl(tmp_path / "a.jsonl", texts)
    run("pack", path, *options("gpt2"), "--shuffle", "--seed", 3, "-o", tmp_path / "out").ok()
    assert verify_pack(tmp_path / "out").shards == pack(load("gpt2"), path, tmp_path / "b", shuffle=True, seed=3).shards
    run("pack", path, *options("gpt2"), "--seed", 3, "-o", tmp_path / "out", "--resume").fails(2, "shuffle")
