"""Encoding files with GPT-2

Whole processes, from a file to `.npy`, with our table cache warm unless a row says that it is a first use.
A `.txt` is one document; a `.jsonl` has the same text in documents of 4,000
characters. "Job alone" leaves out everyone's imports and loading, and the peer's saving but not ours. The engine was
tuned on prose (95 MB), multilingual text (67 MB) and C code (500 MB); the other corpora have 20 to 40 MB.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ENCODERS, Custom, Faster, Job, Row, Settings, corpus, peer, textembed, vocabulary
from benchmarks.harness.digests import saved_ids
from benchmarks.harness.report import duration

TUNED = ("prose", "multi", "code")
UNTUNED = ("manuals", "go", "minified", "logs", "base64", "dna", "chinese", "thai")
# Ten times the input may take this many times as long.
NEAR_LINEAR = 15


def as_named(path: Path) -> tuple[object, ...]:
    """One corpus is JSON that is to be encoded as text, which has to be asked for."""
    return (path, "--input-format", "text") if path.suffix == ".txt" else (path,)


def whole(name: str, path: Path, cores: int | None = None, **env: str) -> Job:
    gpt2 = vocabulary("gpt2.json")
    return Job(
        name,
        ours=textembed("encode", "-v", gpt2, "-i", *as_named(path), "-o", "ids.npy", cores=cores, env=env),
        peers={each: peer("encode", each, gpt2, path, "ids.npy", cores=cores) for each in ENCODERS},
        target=Faster(3),
        megabytes=256,
        digest=saved_ids,
    )


def alone(path: Path) -> Job:
    arguments = vocabulary("gpt2.json"), path, "ids.npy"
    return Job(
        f"{path.name}, job alone",
        ours=peer("write_ids", *arguments, interpreter=sys.executable, self_timed=True),
        peers={each: peer("encode", each, *arguments, self_timed=True) for each in ENCODERS},
        target=Faster(2.5),
    )


def head(path: Path, size: int, scratch: Path) -> Path:
    with path.open("rb") as file:
        (start := scratch / f"{size}-{path.name}").write_bytes(b"".join(file.readlines(size)))
    return start


def repeats(character: str, scratch: Path) -> Iterator[Row]:
    seconds = []
    for count in 1_000_000, 10_000_000:
        (path := scratch / "repeats.txt").write_text(character * count, encoding="utf-8")
        job = peer("write_ids", vocabulary("gpt2.json"), path, "ids.npy", interpreter=sys.executable, self_timed=True)
        seconds.append(min(job.run(120).seconds for _ in range(3)))
    yield Row(
        f"{character!r} a million times, and ten million; job alone",
        ", ".join(map(duration, seconds)),
        target=f"≤ {NEAR_LINEAR}× as long",
        met=seconds[1] <= NEAR_LINEAR * seconds[0],
    )


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    tuned = [corpus(f"{name}.{kind}") for name in TUNED for kind in ("txt", "jsonl")]
    untuned = [corpus(f"{name}.txt") for name in UNTUNED]
    yield from (whole(path.name, path) for path in tuned + untuned)
    # A relative folder lies in each run's own, so it is empty.
    yield whole("prose.txt, first use", corpus("prose.txt"), TEXTEMBED_CACHE="cache")
    yield from (whole(f"{name}.txt, one core", corpus(f"{name}.txt"), cores=1) for name in TUNED)
    for label, size in ("10 KB", 10_000), ("5 MB", 5_000_000):
        small = head(corpus("manuals.jsonl"), size, settings.scratch)
        yield whole(f"manuals.jsonl, first {label}", small)
    yield from map(alone, tuned + untuned)
    for character in "a", " ", "中":
        yield Custom(f"repeats of {character!r}", lambda character=character: repeats(character, settings.scratch))
