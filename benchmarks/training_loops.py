"""Small training runs, and batches for a training loop

Skip-gram has the settings of the large comparison, and both sides are timed as whole processes; next-token has its
defaults. The sampler's peer is the loop that trainers usually write: a stack of slices of a memory-mapped array.
"""

import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import Call, Custom, Faster, Job, Row, Settings, peer, textembed
from benchmarks.harness.places import CHECKOUT, SHAKESPEARE
from benchmarks.harness.report import duration
from benchmarks.word2vec import OPTIONS

NEXT_TOKEN_SECONDS = 60
NEXT_TOKEN_LOSS = 2.28


def next_token(scratch: Path) -> Iterator[Row]:
    from textembed import build_vocab

    name = "next-token, Tiny Shakespeare's characters"
    if not SHAKESPEARE.exists():
        yield Row(name, "not run: set TEXTEMBED_SHAKESPEARE")
        return
    build_vocab(SHAKESPEARE, level="char").save(scratch / "chars.json")
    options = "-v", scratch / "chars.json", "-o", "model", "--objective", "next-token", "--format", "json"
    run = textembed("train-embed", SHAKESPEARE, *options).run(
        10 * NEXT_TOKEN_SECONDS, lambda folder: json.loads((folder / "stdout").read_bytes())[-1]["validation_loss"]
    )
    yield Row(
        name,
        f"{duration(run.seconds)}, validation loss {run.result:.2f}",
        target=f"within {NEXT_TOKEN_SECONDS} s, under {NEXT_TOKEN_LOSS}",
        met=run.seconds <= NEXT_TOKEN_SECONDS and run.result < NEXT_TOKEN_LOSS,
    )


def stories(scratch: Path) -> Job:
    paths = sorted((CHECKOUT / "sample_corpora" / "stories").iterdir())
    texts = (" ".join(re.findall("[a-z]+", path.read_text(encoding="utf-8").lower())) for path in paths)
    (words := scratch / "stories.txt").write_text("\n".join(texts))
    gensim = peer("word2vec", "skipgram", 1, words, "model.bin", interpreter=sys.executable)
    ours = textembed("train-embed", words, "-o", "model", *OPTIONS.split())
    return Job("skipgram, the sample stories", ours, {"gensim": gensim}, Faster(2))


@cache
def id_file(scratch: Path) -> Path:
    np.save(scratch / "ids.npy", np.random.default_rng(0).integers(50_000, size=50_000_000, dtype=np.uint16))
    return scratch / "ids.npy"


def batches(scratch: Path, batch_size: int, seq_len: int) -> Job:
    from textembed import BatchSampler

    rng = np.random.default_rng(0)

    def by_hand(ids: np.ndarray) -> tuple[np.ndarray, ...]:
        starts = rng.integers(len(ids) - seq_len, size=batch_size)
        return tuple(np.stack([ids[at : at + seq_len] for at in starts + shift]).astype(np.int64) for shift in (0, 1))

    return Job(
        f"a batch of ({batch_size}, {seq_len})",
        Call(next, lambda: BatchSampler(id_file(scratch), batch_size, seq_len), loops=200),
        {"NumPy slices": Call(by_hand, lambda: np.load(id_file(scratch), mmap_mode="r"), loops=200)},
        Faster(2),
    )


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    yield stories(settings.scratch)
    yield Custom("next-token", lambda: next_token(settings.scratch))
    yield batches(settings.scratch, 32, 128)
    yield batches(settings.scratch, 64, 1024)
