"""What `datasets` writes gives the documents that it reads back."""

import json
import random
import shutil

import pytest

from textembed.corpus import Corpus

WORDS = ["the", "ring", " ", ", ", ",", '"', "\n", "\r\n", "\t", "指輪", "🍵", "\\", "{", "\u2028"]
WRITERS = {
    "a.jsonl": ("json", lambda dataset, path: dataset.to_json(path)),
    "lines.json": ("json", lambda dataset, path: dataset.to_json(path, force_ascii=False)),
    "array.json": ("json", lambda dataset, path: dataset.to_json(path, lines=False, indent=2)),
    "a.parquet": ("parquet", lambda dataset, path: dataset.to_parquet(path)),
    "a.csv": ("csv", lambda dataset, path: dataset.to_csv(path)),
    "a.tsv": ("csv", lambda dataset, path: dataset.to_csv(path, sep="\t")),
}


@pytest.fixture(scope="module")
def datasets(need):
    return need("datasets")


@pytest.fixture(scope="module")
def dataset(datasets):
    draw = random.Random(0)
    texts = ["owl" + "".join(draw.choices(WORDS, k=draw.randrange(40))) for _ in range(500)]
    return datasets.Dataset.from_list(
        [{"id": n, "text": text, "meta": {"title": text[::-1]}} for n, text in enumerate(texts)]
    )


@pytest.mark.parametrize("columns", [["text"], ["id", "text"], ["id", "text", "meta"]])
@pytest.mark.parametrize("name", WRITERS)
def test_exports(tmp_path, datasets, dataset, name, columns):
    loader, write = WRITERS[name]
    write(dataset.select_columns(columns), path := str(tmp_path / name))
    options = {"sep": "\t"} if name == "a.tsv" else {}
    theirs = getattr(datasets.Dataset, f"from_{loader}")(path, cache_dir=str(tmp_path / "cache"), **options)
    assert len(theirs) == len(dataset)
    assert list(Corpus(path).documents()) == list(theirs["text"])
    if "meta" in columns and loader != "csv":
        assert list(Corpus(path, field="meta.title").documents()) == [meta["title"] for meta in theirs["meta"]]
        assert list(map(json.loads, Corpus(path, whole_records=True).documents())) == theirs.to_list()


@pytest.mark.parametrize("archive", [None, "tar", "gztar", "zip"])
def test_a_saved_folder(tmp_path, datasets, dataset, archive):
    splits = datasets.DatasetDict(test=dataset.select(range(100)), train=dataset.select(range(100, 500)))
    splits.save_to_disk(folder := str(tmp_path / "saved"), num_shards={"test": 1, "train": 3})
    saved = datasets.load_from_disk(folder)
    # This leaves a cache file among the shards.
    saved["train"].map(lambda record: {"text": record["text"].upper()})
    (tmp_path / "saved/README.md").write_text("# Owls\n")
    expected = [*saved["test"]["text"], *saved["train"]["text"]]
    if archive:
        assert sorted(Corpus(shutil.make_archive(folder, archive, folder)).documents()) == sorted(expected)
    else:
        assert list(Corpus(folder).documents()) == expected
        assert list(Corpus(f"{folder}/train").documents()) == list(saved["train"]["text"])


@pytest.mark.parametrize("name", ["a.jsonl", "array.json", "a.parquet", "a.csv"])
def test_a_folder_of_shards(tmp_path, datasets, dataset, name):
    (folder := tmp_path / "owls").mkdir()
    (folder / "README.md").write_text("# Owls\n")
    for index in range(3):
        WRITERS[name][1](dataset.shard(3, index), str(folder / f"train-{index}-{name}"))
    theirs = datasets.load_dataset(str(folder), split="train", cache_dir=str(tmp_path / "cache"))
    assert len(theirs) == len(dataset)
    assert list(Corpus(folder).documents()) == list(theirs["text"])


@pytest.mark.parametrize("shards", [1, 12])
def test_save_to_disk(tmp_path, datasets, dataset, shards):
    dataset.shuffle(seed=0).save_to_disk(folder := str(tmp_path / "saved"), num_shards=shards)
    theirs = datasets.load_from_disk(folder)
    # These leave their results in the folder.
    theirs.map(lambda record: {"text": record["text"].upper()}).filter(lambda record: record["id"] % 2)
    assert len(theirs) == len(dataset)
    assert list(Corpus(folder).documents()) == list(theirs["text"])
    assert list(Corpus(folder, field="meta.title").documents()) == [meta["title"] for meta in theirs["meta"]]
    assert list(map(json.loads, Corpus(folder, whole_records=True).documents())) == theirs.to_list()


def test_saved_splits(tmp_path, datasets, dataset):
    dataset.train_test_split(0.2, seed=0).save_to_disk(folder := str(tmp_path / "saved"))
    theirs = datasets.load_from_disk(folder)
    assert list(Corpus(folder).documents()) == [*theirs["test"]["text"], *theirs["train"]["text"]]
    assert list(Corpus(f"{folder}/train").documents()) == list(theirs["train"]["text"])
