"""Training vocabularies

Whole processes, from a text file to a saved vocabulary. Each BPE has 32,000 tokens and GPT-2's pattern. The
untuned corpora have 20 to 40 MB, so starting Python and saving are a third of our time on most of them.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.encoding import NEAR_LINEAR, UNTUNED, as_named
from benchmarks.harness import Custom, Faster, Job, Process, Row, Settings, corpus, peer, textembed, vocabulary
from benchmarks.harness.report import duration

SIZE = 32_000


def trainers(path: Path) -> dict[str, Process]:
    return {name: peer("train", name, SIZE, path, "vocab.json") for name in ("gigabpe", "gigatoken", "rustbpe")}


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    for name in ("prose", "multi", "code"):
        path = corpus(f"{name}.txt")
        yield Job(
            f"`train-bpe`, {name}",
            ours=textembed("train-bpe", path, "--vocab-size", SIZE),
            peers=trainers(path),
            target=Faster(4),
            no_more_memory=True,
            repeats=2,
        )
    for name in UNTUNED:
        path = corpus(f"{name}.txt")
        yield Job(
            f"`train-bpe`, untuned: {name}",
            ours=textembed("train-bpe", *as_named(path), "--vocab-size", SIZE),
            peers=trainers(path),
            target=Faster(4),
            no_more_memory=True,
            repeats=2,
            # The peers are slow on long pieces. Where all are stopped, the ratio is a lower bound.
            timeout=6,
        )
    yield Job(
        "`train-bpe --from` GPT-2 to 60,000, multi",
        ours=textembed("train-bpe", corpus("multi.txt"), "--from", vocabulary("gpt2.json"), "--vocab-size", 60_000),
    )
    yield Custom("`train-bpe`, one long piece", lambda: one_long_piece(settings))
    for level, path in ("word", corpus("prose.txt")), ("char", corpus("chinese.txt")):
        yield Job(
            f"`build-vocab --level {level}`, {path.stem}",
            ours=textembed("build-vocab", path, "--level", level),
            peers={"tokenizers 0.23": peer("build_vocab", level, path, "vocab.json", interpreter=sys.executable)},
            target=Faster(2),
            repeats=1,
        )


def one_long_piece(settings: Settings) -> Iterator[Row]:
    letters = bytes(byte for byte in corpus("dna.txt").read_bytes() if byte in b"ACGT")
    for name, text in ("one letter", b"a" * 10_000_000), ("DNA", letters[:10_000_000]):
        seconds = []
        for size in (len(text) // 10, len(text)):
            path = settings.scratch / "piece.txt"
            path.write_bytes(text[:size])
            seconds.append(textembed("train-bpe", path, "--vocab-size", SIZE).run(120).seconds)
        yield Row(
            f"`train-bpe`, one piece of {name}: 1 MB, 10 MB",
            ", ".join(map(duration, seconds)),
            target=f"≤ {NEAR_LINEAR}× as long",
            met=seconds[1] <= NEAR_LINEAR * seconds[0],
        )
