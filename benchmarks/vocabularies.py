"""Decoding, and the first use of a vocabulary

Decoding is timed inside each process, per call. A first use is a whole `textembed encode` that reads, checks and
compiles the file with an empty cache; its peer starts Python and loads the file.
"""

import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.data.vocabularies import NAMES
from benchmarks.harness import (
    ENCODERS,
    PEERS_PYTHON,
    Faster,
    Job,
    Process,
    Settings,
    corpus,
    peer,
    textembed,
    vocabulary,
)
from textembed import Tokenizer

LOAD = "import sys, tokenizers; tokenizers.Tokenizer.from_file(sys.argv[1]).compile()"
# Vocabulary, corpus, characters, calls, what holds the IDs, and what comes back.
DECODINGS = [
    ("gpt2.json", "prose", 20_000_000, 3, "array", "bytes"),
    ("gpt2.json", "prose", 20_000_000, 3, "list", "bytes"),
    ("gpt2.json", "prose", 20_000_000, 3, "array", "text"),
    ("gpt2.json", "prose", 4000, 10_000, "array", "bytes"),
    ("gpt2.json", "prose", 4000, 10_000, "list", "text"),
    ("gpt2.json", "prose", 40, 200_000, "list", "bytes"),
    ("deepseek.json", "multi", 10_000_000, 3, "array", "bytes"),
    ("deepseek.json", "multi", 10_000_000, 3, "list", "text"),
    ("llama2.json", "code", 5_000_000, 3, "list", "text"),
    ("bert-uncased.json", "prose", 2_000_000, 3, "list", "text"),
]


def jobs(settings: Settings) -> Iterator[Job]:
    for name, kind, characters, calls, container, result in DECODINGS:
        path, ids = vocabulary(name), settings.scratch / f"{name}-{kind}-{characters}.npy"
        if not ids.exists():
            with open(corpus(f"{kind}.txt"), encoding="utf-8") as file:
                np.save(ids, Tokenizer.load(path).encode_batch([file.read(characters)]).ids)
        arguments = (path, ids, container, result, calls)
        peers = ("nanotoken", "tokie", "tokenizers") if name.startswith("bert") else ENCODERS
        yield Job(
            f"decode {path.stem}, {kind}: {container} of {len(np.load(ids, mmap_mode='r')):,} IDs to {result}",
            ours=peer("decode", "textembed", *arguments, interpreter=sys.executable, self_timed=True),
            peers={each: peer("decode", each, *arguments, self_timed=True) for each in peers},
            target=Faster(2),
        )
    for path in map(vocabulary, NAMES):
        if path.suffix == ".json":
            yield Job(
                f"first use of {path.stem}",
                ours=textembed("encode", "-v", path, "the ring fell", env={"TEXTEMBED_CACHE": "cache"}),
                peers={"tokenizers": Process([PEERS_PYTHON, "-c", LOAD, path])},
                target=Faster(0.5),
            )
