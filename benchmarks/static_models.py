"""Static models and search

The tables are random, with 256 columns, and the texts are slices of prose that neither side has seen. The rows beside
model2vec are timed in process, after one call on other texts. Search times the whole process, beside our own pooling.
"""

import json
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Faster, Job, Settings, corpus, python, textembed, vocabulary
from textembed import Model, Tokenizer, export_model

DIM = 256
CONTENDER = """
import json, sys, time
library, folder, path, how = sys.argv[1:]
if library == "model2vec":
    from model2vec import StaticModel
    pool = StaticModel.from_pretrained(folder).encode
else:
    from textembed import InputEmbedding
    pool = InputEmbedding.load(folder).pool
texts = json.load(open(path))
pool(texts[:1000])
del texts[:1000]
started = time.perf_counter()
vectors = pool(texts) if how == "batch" else [pool(text) for text in texts]
print(time.perf_counter() - started, file=sys.stderr)
"""
RULES = {"library": "model2vec", "normalize": True, "max_length": 512, "other_steps": ""}


def jobs(settings: Settings) -> Iterator[Job]:
    with corpus("prose.txt").open(encoding="utf-8") as file:
        prose = file.read(13_000_000)
    for family, name in ("WordPiece", "bert-uncased.json"), ("BPE", "llama2.json"):
        tokenizer, folder = Tokenizer.load(vocabulary(name)), settings.scratch / family
        table = np.random.default_rng(0).standard_normal((tokenizer.size, DIM), np.float32)
        export_model(Model(tokenizer, table, settings={"pooling": RULES}), folder, to="model2vec")
        for count, length, how in (120_000, 100, "batch"), (24_000, 500, "batch"), (20_000, 100, "each"):
            path = settings.scratch / f"{count}.json"
            path.write_text(json.dumps([prose[n * length : (n + 1) * length] for n in range(count + 1000)]))
            ours, theirs = (
                python("-c", CONTENDER, library, folder, path, how, self_timed=True)
                for library in ("textembed", "model2vec")
            )
            manner = "in one batch" if how == "batch" else "one at a time"
            title = f"{family}, {count:,} texts of {length} characters, {manner}"
            yield Job(title, ours, {"model2vec": theirs}, Faster(2 if how == "batch" else 1), repeats=3)
    reading = "-i", corpus("prose.jsonl"), "-m", settings.scratch / "WordPiece"
    yield Job(
        "search, prose.jsonl",
        ours=textembed("search", "a storm at sea", *reading),
        peers={"embed --pool mean": textembed("embed", *reading, "--pool", "mean", "-o", "means.npy")},
        target=Faster(1 / 1.5),
        megabytes=300,
    )
    yield Job(
        "search --size 128",
        ours=textembed("search", "a storm at sea", *reading, "--size", 128),
        megabytes=300,
        repeats=1,
    )
