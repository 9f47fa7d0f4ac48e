"""Counting, chunking and the vocabulary views

Whole processes. `count` and `vocab stats` run beside our own `encode -o`. A size in a file's name says how much of the
corpus it has. semchunk counts with the library named after it, and has a process for each core where there are
several documents. The views draw their tables for XLM-R, which has 250,002 tokens, and the tree for o200k_base.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Faster, Job, Settings, Within, corpus, peer, textembed, vocabulary
from textembed import Tokenizer

MB = 1_000_000
SPLITTER = "semantic-text-splitter"


def jobs(settings: Settings) -> Iterator[Job]:
    yield from counting(settings)
    yield from chunking(settings)
    yield from views(settings)


def counting(settings: Settings) -> Iterator[Job]:
    for file, path in (
        ("gpt2.json", _start_of(corpus("prose.txt"), settings.scratch, 1000)),
        ("gpt2.json", corpus("prose.txt")),
        ("gpt2.json", corpus("code.jsonl")),
        ("xlm-roberta.json", corpus("multi.jsonl")),
        ("o200k_base.tiktoken", corpus("logs.txt")),
    ):
        chosen, name = ("-v", _cached(file)), path.name
        saving = {"`encode -o`": textembed("encode", *chosen, "-i", path, "-o", "ids.npy")}
        for command, ours in ("count", ("count", "-i", path)), ("vocab stats", ("vocab", "stats", path)):
            yield Job(f"`{command}`, {file}, {name}", textembed(*ours, *chosen), saving, Faster(1), repeats=7)


def chunking(settings: Settings) -> Iterator[Job]:
    for file, name, length, size, counter in (
        ("gpt2.json", "prose.txt", 1000, 64, "gigatoken"),
        ("gpt2.json", "prose.txt", 10 * MB, 512, "gigatoken"),
        ("gpt2.json", "prose.jsonl", 10 * MB, 512, "gigatoken"),
        ("gpt2.json", "prose.jsonl", 100 * MB, 512, "gigatoken"),
        ("gpt2.json", "prose.txt", 10 * MB, 64, "gigatoken"),
        ("r50k_base.tiktoken", "manuals.jsonl", 10 * MB, 512, "tiktoken"),
        ("gpt2.json", "markdown.txt", 10 * MB, 512, "gigatoken"),
        ("gpt2.json", "markdown.txt", 10 * MB, 128, "gigatoken"),
        ("deepseek.json", "go.jsonl", 10 * MB, 512, "gigatoken"),
        ("llama2.json", "chinese.txt", 10 * MB, 512, "gigatoken"),
        ("bert-uncased.json", "prose.txt", 10 * MB, 256, "tokie"),
    ):
        chosen, path = _cached(file), _start_of(corpus(name), settings.scratch, length)
        if name == "markdown.txt":
            path = path.rename(path.with_suffix(".md"))
        yield Job(
            f"`chunk --size {size}`, {file}, {path.name}",
            ours=textembed("chunk", "-i", path, "-v", chosen, "--size", size),
            peers={each: peer("chunk", each, chosen, path, size) for each in (f"semchunk+{counter}", SPLITTER)},
            target=Faster(2),
            repeats=2,
        )


def views(settings: Settings) -> Iterator[Job]:
    large, largest_bpe = _cached("xlm-roberta.json"), _cached("o200k_base.tiktoken")
    text = _start_of(corpus("multi.txt"), settings.scratch, 100_000)
    for name, arguments in {
        "show": ("show", "-v", large),
        "show --ids all": ("show", "--ids", "all", "-v", large),
        "search": ("search", "ring", "-v", large),
        "search --regex": ("search", "--regex", r"\d{4}$", "-v", large),
        "tree": ("tree", " unbelievable", "-v", largest_bpe),
        "stats, 100 KB": ("stats", text, "-v", large),
        "compare, a text": ("compare", "The ring fell", "-v", large, "-v", largest_bpe),
        "compare, 100 KB": ("compare", "-i", text, "-v", large, "-v", largest_bpe),
    }.items():
        yield Job(f"`vocab {name}`", ours=textembed("vocab", *arguments, "--format", "table"), target=Within(0.5))


def _cached(name: str) -> Path:
    """A vocabulary's file, once its tables are in the cache."""
    Tokenizer.load(vocabulary(name))
    return vocabulary(name)


def _start_of(path: Path, scratch: Path, size: int) -> Path:
    """A copy of about the first `size` bytes, in whole lines."""
    copy = scratch / (f"{size // MB}MB-{path.name}" if size >= MB else f"{size // 1000}kB-{path.name}")
    with path.open("rb") as file:
        copy.write_bytes(file.read(size) + file.readline())
    return copy
