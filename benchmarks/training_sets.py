"""Training sets

`pack --shuffle` beside `pack`, whole process, with GPT-2's vocabulary. Whole documents are packed into rows beside
TRL's `pack_dataset`, from IDs that each side has stored, and ours includes reading every row.
"""

import time
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from benchmarks.harness import Call, Custom, Faster, Job, Row, Settings, corpus, textembed, vocabulary
from benchmarks.harness.report import duration
from textembed import Corpus, IdFile, PackedDataset, Tokenizer, pack

SEQ_LEN = 2048


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    gpt2, scratch = vocabulary("gpt2.json"), settings.scratch
    command = partial(textembed, "pack", "-v", gpt2, "-o", "shards")
    inputs = {
        "prose.jsonl": [corpus("prose.jsonl")],
        "prose, a document to a line": [corpus("prose.txt"), "--lines"],
        "5 GB of code": [corpus("code.jsonl")] * 10,
    }
    for name, paths in inputs.items():
        peers = {"without --shuffle": command(*paths)}
        yield Job(f"--shuffle, {name}", command(*paths, "--shuffle"), peers, Faster(1 / 1.5), 400, timeout=600)

    @cache
    def paragraphs() -> IdFile:
        """Paragraphs of 500 bytes or more average about a tenth of a row."""
        texts = [text for text in Corpus(corpus("prose.txt"), separator="\n\n").documents() if 500 <= len(text) < 4000]
        pack(Tokenizer.load(gpt2), Corpus.from_texts(texts), scratch / "paragraphs")
        return IdFile.open(scratch / "paragraphs", split="train")

    def beside_trl() -> Iterator[Row]:
        import datasets
        from trl.data_utils import pack_dataset

        datasets.disable_progress_bars()
        file = paragraphs()
        table = datasets.Dataset.from_dict(
            {"input_ids": np.split(file.ids, np.cumsum([len(d) + 1 for d in file])[:-1])}
        )
        rows = partial(PackedDataset, file, SEQ_LEN, whole_documents=True, truncate=True)

        def read_all() -> None:
            for _ in rows():
                pass

        peers = {"TRL": Call(lambda: pack_dataset(table, SEQ_LEN, map_kwargs={"batch_size": len(table)}))}
        yield from Job(f"{len(file):,} whole documents into rows", Call(read_all), peers, Faster(2)).measure(settings)
        padding = 1 - np.mean([(item["labels"] != -100).mean() for item in rows()])
        yield Row("Their padding", f"{padding:.3%}", target="< 1%", met=bool(padding < 0.01))

    def opening() -> Iterator[Row]:
        manifest = pack(Tokenizer.load(gpt2), [corpus("code.jsonl")] * 5, scratch / "billion")
        for whole in False, True:
            started = time.perf_counter()
            PackedDataset(scratch / "billion", 8192, whole_documents=whole, truncate=True)[0]
            seconds = time.perf_counter() - started
            name = f"Opening {manifest.tokens / 1e9:.1f} billion tokens" + ", as whole documents" * whole
            yield Row(name, duration(seconds), target="< 1 s", met=seconds < 1)

    yield Custom("whole documents", beside_trl)
    yield Custom("opening a billion tokens", opening)
