"""Endless, seeded text of the kinds that defeat a cache of words: few spaces, or few repeats."""

import base64
import json
import random
import re
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import accumulate

from benchmarks.data.debian import package_files, package_texts

NOUNS = ["account", "basket", "cache", "device", "event", "invoice", "order", "queue", "region", "session", "ticket"]
STATES = ["accepted", "closed", "expired", "pending", "refused", "retried", "shipped"]
THAI_RUN = re.compile("[\u0e01-\u0e4e]{2,}")


def minified_json() -> Iterator[str]:
    """One line, with no space in it."""
    rng = random.Random(0)

    def record() -> dict[str, object]:
        return {
            "id": str(uuid.UUID(int=rng.getrandbits(128))),
            f"{rng.choice(NOUNS)}Count": rng.randrange(10 ** rng.randint(1, 6)),
            "state": rng.choice(STATES),
            "position": {"lat": round(rng.uniform(-90, 90), 5), "lon": round(rng.uniform(-180, 180), 5)},
            "tags": rng.sample(NOUNS, rng.randint(0, 4)),
            "url": f"https://example.com/{rng.choice(NOUNS)}/{rng.getrandbits(32):x}?page={rng.randint(1, 99)}",
            "active": rng.choice([True, False, None]),
        }

    while True:
        yield json.dumps([record() for _ in range(200)], separators=(",", ":"))


def logs() -> Iterator[str]:
    rng = random.Random(0)
    now = datetime(2024, 1, 1)

    def entry() -> str:
        nonlocal now
        now += timedelta(milliseconds=rng.randrange(400))
        level = rng.choices(["INFO", "DEBUG", "WARN", "ERROR"], [70, 20, 8, 2])[0]
        return (
            f"{now.isoformat(timespec='milliseconds')}Z {level:5} [{rng.choice(NOUNS)}-{rng.randrange(16)}] "
            f'10.{".".join(map(str, rng.randbytes(3)))} "GET /v2/{rng.choice(NOUNS)}s/{rng.randrange(10**6)}" '
            f"{rng.choice(STATES)} in {rng.expovariate(0.02):.1f}ms trace={rng.getrandbits(64):016x}\n"
        )

    while True:
        yield "".join(entry() for _ in range(500))


def base64_text() -> Iterator[str]:
    """Attachments wrapped at 76 columns, and unwrapped ones, in turn."""
    rng = random.Random(0)
    while True:
        yield base64.encodebytes(rng.randbytes(60_000)).decode()
        yield base64.b64encode(rng.randbytes(60_000)).decode() + "\n"


def dna() -> Iterator[str]:
    """FASTA records, each sequence on one line."""
    rng = random.Random(0)
    while True:
        bases = "".join(rng.choices("ACGT", [3, 2, 2, 3], k=rng.randint(200, 20_000)))
        yield f">read_{rng.getrandbits(32)} length={len(bases)}\n{bases}\n"


def chinese() -> Iterator[str]:
    """Words drawn by the frequencies of the Rime input method's word list."""
    counts: dict[str, int] = {}
    for text in package_texts("rime-essay", "**/essay.txt"):
        counts.update((word, int(count) + 1) for word, count in re.findall(r"^(\S+)\t(\d+)$", text, re.MULTILINE))
    return _unspaced(counts, "，，，。、")


def thai() -> Iterator[str]:
    """Phrases drawn from LibreOffice's Thai messages."""
    counts: Counter[str] = Counter()
    for path in package_files("libreoffice-l10n-th", "**/*.mo"):
        counts.update(THAI_RUN.findall(path.read_bytes().decode(errors="ignore")))
    return _unspaced(counts, " ")


def _unspaced(counts: Mapping[str, int], breaks: str) -> Iterator[str]:
    rng = random.Random(0)
    words, weights = list(counts), list(accumulate(counts.values()))
    while True:
        clauses = ("".join(rng.choices(words, cum_weights=weights, k=rng.randint(2, 10))) for _ in range(40))
        yield "".join(clause + rng.choice(breaks) for clause in clauses) + "\n"
