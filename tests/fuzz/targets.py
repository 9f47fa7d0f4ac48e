"""Each target is a module with `check(data)`, which fails on a finding. One that reads a format also has `seeds()`."""

import random
from pathlib import Path

from fuzz.choices import Choices

FINDINGS = Path(__file__).parent / "findings"
# With how many inputs `make test` tries on each.
TARGETS = {
    "vocabulary_fields": 300,
    "vocabulary_bytes": 200,
    "pipelines": 1000,
    "patterns": 200,
    "splits": 150,
    "superwords": 40,
    "texts": 300,
    "records": 300,
    "json_files": 300,
    "tables": 300,
    "columns": 300,
    "corpora": 300,
    "folders": 200,
    "id_lists": 1000,
    "id_files": 100,
    "vector_files": 300,
    "static_folders": 100,
    "table_cache": 20,
    "command_lines": 1000,
    "chat_templates": 300,
}
# For targets that ask the referee, `check` returns how many texts it compared. Those inputs must give this many.
LEAST_COMPARED = {"vocabulary_fields": 150, "pipelines": 180_000, "patterns": 2500, "splits": 5000, "superwords": 500}


def seeds_of(target):
    """A target that only draws decisions starts from random bytes."""
    return list(target.seeds()) if hasattr(target, "seeds") else [random.Random(n).randbytes(128) for n in range(20)]


def seeded_inputs(target, count, seed=0):
    """Inputs made with no fuzzer: the seeds, and then damaged ones or further random bytes."""
    chance, seeds = random.Random(seed), seeds_of(target)
    for number in range(count):
        noise = chance.randbytes(128)
        if not hasattr(target, "seeds"):
            yield noise
        else:
            yield seeds[number] if number < len(seeds) else Choices(noise).damage(chance.choice(seeds), 2)
