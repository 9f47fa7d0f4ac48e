"""One line of text

Whole processes with a cached vocabulary and their output piped, so this is all start-up. Bare Python only prints
the text. Where tiktoken has a vocabulary as a rank file, it gets that.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ENCODERS, Faster, Job, Process, Settings, Within, peer, python, textembed, vocabulary
from textembed import Tokenizer

TEXT = "the ring fell"
JSON_FILES = "bert-uncased bert-multilingual roberta smollm2 llama2 deepseek t5 xlm-roberta"
RANK_FILES = "r50k_base cl100k_base o200k_base llama3 qwen"
REPEATS = 10


def jobs(settings: Settings) -> Iterator[Job]:
    empty = {"bare Python": python("-c", f"print({TEXT!r})")}
    gpt2 = vocabulary("gpt2.json")
    Tokenizer.load(gpt2)
    for command, argument in ("encode", TEXT), ("decode", "1169 5858 3214"), ("count", TEXT):
        ours = textembed(command, "-v", gpt2, argument)
        yield Job(f"`{command}`, gpt2.json", ours, empty, Within(0.04), repeats=2 * REPEATS)
    tiktoken = _peers(vocabulary("r50k_base.tiktoken"), "tiktoken")
    yield Job("`encode`, gpt2.json, beside tiktoken", _encode(gpt2), tiktoken, Faster(2), repeats=REPEATS)
    peers = _peers(gpt2, *ENCODERS)
    yield Job("`encode`, gpt2.json, beside the peers", _encode(gpt2), peers, Faster(1), repeats=REPEATS)

    others = {
        **{f"{name}.json": "tokenizers" for name in JSON_FILES.split()},
        **{f"{name}.tiktoken": "tiktoken" for name in RANK_FILES.split()},
        "mistral.model": "sentencepiece",
    }
    for name, library in others.items():
        path = vocabulary(name)
        Tokenizer.load(path)
        yield Job(f"`encode`, {name}", _encode(path), empty, Within(0.05), repeats=REPEATS)
        yield Job(f"`encode`, {name}, beside its library", _encode(path), _peers(path, library), Faster(1), repeats=4)


def _encode(path: Path) -> Process:
    return textembed("encode", "-v", path, TEXT)


def _peers(path: Path, *names: str) -> dict[str, Process]:
    return {name: peer("line", name, path, TEXT) for name in names}
