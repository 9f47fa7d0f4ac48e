"""Encoding in Python

Timed inside each process, per call, after loading. Each library returns its own kind of result: a list, an array, or
an object that holds the IDs. No text is seen twice, but for the one string that is encoded again and again.
"""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.harness import Faster, Job, Settings, corpus, peer, vocabulary

# Vocabulary, corpus, characters in a text, texts in a list, and lists.
BATCHES = [
    ("gpt2", "prose", 4000, 20_000, 1),
    ("gpt2", "multi", 4000, 10_000, 1),
    ("gpt2", "go", 4000, 1000, 8),
    ("gpt2", "manuals", 100, 100_000, 2),
    ("gpt2", "manuals", 500, 32, 1000),
    ("deepseek", "multi", 4000, 1000, 8),
    ("llama2", "manuals", 4000, 1000, 6),
    ("bert-uncased", "manuals", 500, 256, 100),
    ("t5", "manuals", 500, 256, 100),
]
SENTENCE = "The quick brown fox jumps over the dog"
SHORT_TEXTS = 200_000


def texts(name: str, characters: int) -> Iterator[str]:
    with corpus(f"{name}.txt").open(encoding="utf-8") as file:
        yield from iter(lambda: file.read(characters), "")


def job(name: str, kind: str, family: str, data: object, path: Path, ratio: float) -> Job:
    path.write_text(json.dumps(data), encoding="utf-8")
    arguments = vocabulary(f"{family}.json"), path
    peers = ("tokie", "tokenizers") if family in ("bert-uncased", "t5") else ("gigatoken", "tokie", "tokenizers")
    return Job(
        name,
        ours=peer(kind, "textembed", *arguments, interpreter=sys.executable, self_timed=True),
        peers={each: peer(kind, each, *arguments, self_timed=True) for each in peers},
        target=Faster(ratio),
    )


def jobs(settings: Settings) -> Iterator[Job]:
    path = settings.scratch / "texts.json"
    for family, name, characters, size, count in BATCHES:
        source = texts(name, characters)
        batches = [[SENTENCE] * 2, *(list(islice(source, size)) for _ in range(count))]
        title = f"`encode_batch`, {family}, {name}: {size:,} texts of {characters:,} characters"
        yield job(title, "batch", family, batches, path, 2)
    for family in "gpt2", "llama2", "bert-uncased":
        yield job(f"`encode`, {family}: the same 38 characters", "each", family, [SENTENCE] * SHORT_TEXTS, path, 1)
    for family, name in ("gpt2", "manuals"), ("gpt2", "multi"), ("bert-uncased", "manuals"):
        short = list(islice(texts(name, 40), SHORT_TEXTS))
        yield job(f"`encode`, {family}: 40 new characters of {name}", "each", family, short, path, 1)
