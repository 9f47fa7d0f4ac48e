"""Memory on text that is hard to cut

Whole processes, on one document of 20 MB that has few safe cuts or none. A row gives the highest peak among the
texts, and names that text. The last rows are at the limit for text that is held whole.
"""

import base64
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.encoding import as_named
from benchmarks.harness import Custom, Job, Row, Settings, corpus, textembed, vocabulary
from textembed.corpus.limits import LONGEST_STRETCH

SIZE = 20_000_000
MOST_MEGABYTES, MOST_MEGABYTES_AT_LIMIT = 300, 2000
VOCABULARIES = (
    "gpt2.json",
    "o200k_base.tiktoken",
    "qwen.tiktoken",
    "llama2.json",
    "mistral.model",
    "bert-uncased.json",
    "t5.json",
    "xlm-roberta.json",
)
# Each is followed by the text's path.
COMMANDS = {
    "count": ("count", "-i"),
    "encode": ("encode", "-i"),
    "chunk": ("chunk", "--size", 512, "-i"),
    "pack": ("pack", "-o", "pack", "--no-eot"),
}


def repeated(unit: str, size: int) -> bytes:
    return unit.encode() * (size // len(unit.encode()))


def drawn(alphabet: bytes, size: int) -> bytes:
    return random.Random(0).randbytes(size).translate((alphabet * 256)[:256])


TEXTS: dict[str, Callable[[int], bytes]] = {
    "markup": partial(repeated, "<|"),
    "spaces": partial(repeated, " "),
    "NULs": partial(repeated, "\0"),
    "marks": partial(repeated, "\u0301\u0323"),
    "Han": partial(repeated, "漢字"),
    "ligatures": partial(repeated, "\ufdfa"),
    "squared words": partial(repeated, "\u3316"),
    "digits": partial(drawn, b"0123456789"),
    "DNA": partial(drawn, b"ACGT"),
    "base64": lambda size: base64.b64encode(random.Random(0).randbytes(size * 3 // 4)),
    "JSON": lambda size: corpus("minified.txt").read_bytes()[:size],
}


def _written(kind: str, size: int, scratch: Path) -> Path:
    path = scratch / f"{kind}-{size}.txt"
    if not path.exists():
        path.write_bytes(TEXTS[kind](size))
    return path


def _highest_peak(name: str, command: str, file: str, scratch: Path) -> Iterator[Row]:
    # Compiling the vocabulary, at its first use, is not what is measured.
    textembed("count", "-v", vocabulary(file), "owl").run(120)
    runs = {
        kind: textembed(*COMMANDS[command], *as_named(_written(kind, SIZE, scratch)), "-v", vocabulary(file)).run(120)
        for kind in TEXTS
    }
    peak, kind = max((run.megabytes or 0, kind) for kind, run in runs.items())
    yield Row(name, f"{peak:,.0f} MB ({kind})", target=f"< {MOST_MEGABYTES} MB", met=peak < MOST_MEGABYTES)


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    for file in VOCABULARIES:
        for command in COMMANDS:
            name = f"{command}, {Path(file).stem}"
            yield Custom(name, partial(_highest_peak, name, command, file, settings.scratch))
    for kind, file in ("markup", "xlm-roberta.json"), ("DNA", "t5.json"), ("marks", "qwen.tiktoken"):
        text = _written(kind, LONGEST_STRETCH - 16, settings.scratch)
        yield Job(
            f"encode, {Path(file).stem}, {LONGEST_STRETCH >> 20} MiB of {kind}",
            ours=textembed("encode", "-v", vocabulary(file), "-i", text, "-o", "ids.npy"),
            megabytes=MOST_MEGABYTES_AT_LIMIT,
            repeats=1,
        )
