"""Split patterns

Whole processes, in which only the pattern differs. The peer is textembed itself with `cl100k`. Training makes 32,000
tokens; encoding is with cl100k_base's ranks, from a file to `.npy`. The last two patterns run as automata.
"""

from collections.abc import Iterator

from benchmarks.harness import Faster, Job, Process, Settings, corpus, textembed, vocabulary
from benchmarks.pretokenizing import OTHER_PATTERN

NANOCHAT = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
)
FOUR_DIGITS = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,4}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
RECOGNISED = {"nanochat's": NANOCHAT, "four digits, no contractions": FOUR_DIGITS}
OTHERS = {"Han apart": r"\p{Han}+|" + NANOCHAT, "BLOOM's": OTHER_PATTERN}


def jobs(settings: Settings) -> Iterator[Job]:
    # A published rank file is known by its contents, and has its own pattern.
    ranks = settings.scratch / "ranks.tiktoken"
    ranks.write_bytes(b"".join(vocabulary("cl100k_base.tiktoken").read_bytes().splitlines(keepends=True)[:100_000]))

    def command(work: str, name: str, pattern: str) -> Process:
        path = corpus(f"{name}.txt")
        if work == "training":
            return textembed("train-bpe", path, "--vocab-size", 32_000, "--pattern", pattern)
        return textembed("encode", "-v", ranks, "--pattern", pattern, "-i", path, "-o", "ids.npy")

    for label, pattern in (RECOGNISED | OTHERS).items():
        for work in "training", "encoding":
            for name in "prose", "multi":
                yield Job(
                    f"{label}, {work}, {name}",
                    ours=command(work, name, pattern),
                    peers={"`cl100k`": command(work, name, "cl100k")},
                    target=Faster(1 / 1.3) if label in RECOGNISED else None,
                    megabytes=256 if work == "encoding" else None,
                    repeats=3,
                )
