"""What `datasets` writes gives the documents that it reads back."""

import json
import random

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
