"""Encoding in Python

Timed inside each process, per call, after loading, on corpora that the engine was not tuned to, but for the
multilingual one. Each library returns its own kind of result: a list, an array, or an object that holds the IDs, unless
the row asks for lists. No text is seen twice, but for the one string that is encoded again and again. "Job alone" is
from a JSONL file to IDs, and includes our saving but not the peer's.
"""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import batched, islice
from pathlib import Path

from benchmarks.encoding import head
from benchmarks.families import FAMILIES, as_json
from benchmarks.harness import ENCODERS, Custom, Faster, Job, Row, Settings, corpus, peer, vocabulary
from benchmarks.harness.report import duration
from textembed import Tokenizer

TARGET = Faster(2.5)
LARGE = 30_000_000
# Each is timed on a large batch, on small ones and on a file.
FAMILY_ROWS = [
    ("gpt2.json", "manuals"),
    ("cl100k_base.tiktoken", "go"),
    ("deepseek.json", "multi"),
    ("llama2.json", "manuals"),
    ("bert-uncased.json", "manuals"),
    ("t5.json", "manuals"),
]
SENTENCE = "The quick brown fox jumps over the dog"
SHORT_TEXTS = 200_000
# Offsets may take this many times as long as IDs alone.
MOST_FOR_OFFSETS = 3


def texts(name: str, characters: int, size: int) -> list[str]:
    with corpus(f"{name}.txt").open("rb") as file:
        text = file.read(size).decode(errors="ignore")
    return [text[start : start + characters] for start in range(0, len(text), characters)]


def job(name: str, kind: str, family: str, scratch: Path, *arguments: object, target: Faster = TARGET) -> Job:
    path = vocabulary(family)
    _, peers, scheme = FAMILIES.get(family, ("", ENCODERS, ""))
    files = dict.fromkeys(peers, as_json(path, scratch)) | ({"gigatoken": path} if scheme else {})
    # Just after NumPy is imported, its BLAS threads spin, and would take a core from those who use it.
    options = {"self_timed": True, "env": {"OPENBLAS_NUM_THREADS": "1", "PEER_SCHEME": scheme}}
    ours = ("write_ids",) if kind == "encode" else (kind, "textembed")
    return Job(
        name,
        ours=peer(*ours, path, *arguments, interpreter=sys.executable, **options),
        peers={each: peer(kind, each, file, *arguments, **options) for each, file in files.items()},
        target=target,
    )


def offsets(title: str, family: str, name: str, characters: int) -> Iterator[Row]:
    sample, best = texts(name, characters, 3_000_000), {}
    for method in ("encode", "encode_with_offsets") * 3:
        call = getattr(Tokenizer.load(vocabulary(family)), method)
        call("")
        started = time.perf_counter()
        for text in sample:
            call(text)
        seconds = (time.perf_counter() - started) / len(sample)
        best[method] = min(seconds, best.get(method, seconds))
    ids, both = best.values()
    yield Row(
        title,
        duration(both),
        peer=f"our IDs alone {duration(ids)}",
        ratio=f"{both / ids:.2f}× as long",
        target=f"≤ {MOST_FOR_OFFSETS}× as long",
        met=both <= MOST_FOR_OFFSETS * ids,
    )


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    scratch = settings.scratch

    def saved(data: object) -> Path:
        (path := scratch / "texts.json").write_text(json.dumps(data), encoding="utf-8")
        return path

    def batches(
        family: str, name: str, characters: int, size: int, count: int | None = None, kind: str = "batch"
    ) -> Job:
        sample = texts(name, characters, size)
        data = saved([[SENTENCE] * 2, *batched(sample, count or len(sample), strict=False)])
        call = "`encode_batch`" if kind == "batch" else "as lists"
        title = f"{call}, {Path(family).stem}, {name}: {count or len(sample):,} texts of {characters:,} characters"
        return job(title, kind, family, scratch, data)

    for family, name in FAMILY_ROWS:
        yield batches(family, name, 4000, LARGE)
        yield batches(family, name, 500, LARGE // 4, 32)
        title, file = f"job alone, {Path(family).stem}, {name}: 30 MB", head(corpus(f"{name}.jsonl"), LARGE, scratch)
        yield job(title, "encode", family, scratch, file, "ids.npy")
    yield batches("gpt2.json", "go", 4000, LARGE)
    yield batches("gpt2.json", "manuals", 100, LARGE // 3)
    for family, name in ("gpt2.json", "manuals"), ("deepseek.json", "multi"):
        yield batches(family, name, 4000, LARGE, kind="lists")
    for family, name, characters in (
        ("gpt2.json", "manuals", 2000),
        ("llama2.json", "go", 2000),
        ("bert-uncased.json", "multi", 200),
        ("gpt2.json", "manuals", 1_000_000),
    ):
        title = f"offsets, {Path(family).stem}, {name}: {characters:,} characters"
        yield Custom(title, partial(offsets, title, family, name, characters))
    for family in "gpt2.json", "llama2.json", "bert-uncased.json":
        title = f"`encode`, {Path(family).stem}: the same 38 characters"
        yield job(title, "each", family, scratch, saved([SENTENCE] * SHORT_TEXTS), target=Faster(1))
    for family, name in ("gpt2.json", "manuals"), ("gpt2.json", "multi"), ("bert-uncased.json", "manuals"):
        short = list(islice(texts(name, 40, LARGE), SHORT_TEXTS))
        title = f"`encode`, {Path(family).stem}: 40 new characters of {name}"
        yield job(title, "each", family, scratch, saved(short), target=Faster(1))
