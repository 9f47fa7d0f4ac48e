"""Offsets, and patterns without a compiled scanner

One call on 1 MB of text, in process. The peer is tokenizers 0.23, the last release that has offsets; those of tokie
count bytes, not characters.
"""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import tokenizers

from benchmarks.harness import Call, Faster, Job, Settings, corpus, vocabulary
from textembed import Tokenizer

SAMPLE_BYTES = 1 << 20
# BLOOM's.
OTHER_PATTERN = r" ?[^(\s|[.,!?…。，、।۔،])]+"


@cache
def sample(name: str) -> str:
    with corpus(f"{name}.txt").open("rb") as file:
        return file.read(SAMPLE_BYTES).decode(errors="ignore")


def reference(path: Path) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.no_truncation()
    return tokenizer


def offsets(family: str, text: str) -> Job:
    def theirs(tokenizer: tokenizers.Tokenizer) -> object:
        encoding = tokenizer.encode(sample(text))
        return encoding.ids, encoding.offsets

    path = vocabulary(f"{family}.json")
    return Job(
        f"offsets, {family}, {text}",
        Call(lambda tokenizer: tokenizer.encode_with_offsets(sample(text)), partial(Tokenizer.load, path)),
        {"tokenizers 0.23": Call(theirs, partial(reference, path))},
        Faster(2),
    )


def with_other_pattern(scratch: Path) -> Path:
    tokenizer = reference(vocabulary("gpt2.json"))
    steps = tokenizers.pre_tokenizers
    tokenizer.pre_tokenizer = steps.Sequence(
        [steps.Split(tokenizers.Regex(OTHER_PATTERN), "isolated"), steps.ByteLevel(False, use_regex=False)]
    )
    tokenizer.save(str(path := scratch / "other-pattern.json"))
    return path


def other_pattern(scratch: Path, text: str) -> Job:
    ours = Call(lambda tokenizer: tokenizer.encode(sample(text)), lambda: Tokenizer.load(with_other_pattern(scratch)))
    theirs = Call(lambda tokenizer: tokenizer.encode(sample(text)).ids, lambda: reference(with_other_pattern(scratch)))
    return Job(f"BLOOM's pattern, {text}", ours, {"tokenizers 0.23": theirs})


def jobs(settings: Settings) -> Iterator[Job]:
    for text in ("prose", "multi"):
        yield from (offsets(family, text) for family in ("gpt2", "llama2", "bert-uncased", "t5"))
        yield other_pattern(settings.scratch, text)
