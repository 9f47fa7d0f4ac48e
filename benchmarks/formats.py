"""Input and output formats

`encode` with GPT-2 on the prose corpus, whole process. Only gigatoken reads compressed files and Parquet; the peers get
the rest through Python's own readers.
bz2 and xz are held against their decompressor alone, on 30 MB. Printed IDs are held against our own `.npy`.
"""

import csv
import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import ENCODERS, Custom, Faster, Job, Row, Settings, corpus, peer, python, textembed, vocabulary
from benchmarks.harness.digests import saved_ids
from benchmarks.packing import convert

GIGABYTE = 10**9


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    gpt2, records = vocabulary("gpt2.json"), corpus("prose.jsonl")
    encode = partial(textembed, "encode", "-v", gpt2)

    def beside_encoders(suffix: str) -> list[Row]:
        path = save_as(suffix, records, settings.scratch)
        env = {"PEER_ENCODING": "utf-16"} if "utf16" in suffix else {}
        names = ENCODERS if suffix.endswith((".csv", ".tsv", ".txt")) else ["gigatoken"]
        peers = {name: peer("encode", name, gpt2, path, "ids.npy", env=env) for name in names}
        ours = encode("-i", path, "-o", "ids.npy")
        return Job(f"prose{suffix}", ours, peers, Faster(3), digest=saved_ids).measure(settings)

    def beside_decompressor(suffix: str, module: str, **level: int) -> list[Row]:
        path = settings.scratch / f"prose.jsonl{suffix}"
        with records.open("rb") as file:
            path.write_bytes(__import__(module).compress(b"".join(file.readlines(30_000_000)), **level))
        peers = {module: python("-c", f"import {module}; {module}.open({os.fspath(path)!r}).read()")}
        return Job(path.name, encode("-i", path, "-o", "ids.npy"), peers, Faster(0.8), repeats=2).measure(settings)

    for suffix in ".jsonl.gz", ".jsonl.zst", ".parquet", ".csv", ".tsv", ".utf16.txt":
        yield Custom(f"prose{suffix}", partial(beside_encoders, suffix))
    yield Custom("prose.jsonl.bz2", partial(beside_decompressor, ".bz2", "bz2"))
    yield Custom("prose.jsonl.xz", partial(beside_decompressor, ".xz", "lzma", preset=0))

    def json_array() -> list[Row]:
        body = b",\n".join(records.read_bytes().splitlines())
        with (path := settings.scratch / "array.json").open("wb") as file:
            for copy in range(GIGABYTE // len(body) + 1):
                file.writelines([b",\n" if copy else b"[", body])
            file.write(b"]")
        return Job("a JSON array of 1 GB", encode("-i", path, "-o", "ids.npy"), megabytes=300, repeats=1).measure(
            settings
        )

    yield Custom("a JSON array of 1 GB", json_array)

    whole = {"one document": encode("-i", corpus("prose.txt"), "-o", "ids.npy")}
    yield Job("prose.txt, `--lines`", encode("-i", corpus("prose.txt"), "--lines", "-o", "ids.npy"), whole)
    yield Job("prose.txt, standard input", encode("-o", "ids.npy", stdin=corpus("prose.txt")), whole)
    saved = {"`.npy`": encode("-i", records, "-o", "ids.npy")}
    for style in "ids", "json", "jsonl":
        yield Job(f"IDs printed, `--format {style}`", encode("-i", records, "--format", style), saved, Faster(0.5))


def save_as(suffix: str, records: Path, folder: Path) -> Path:
    path = folder / f"prose{suffix}"
    if suffix == ".utf16.txt":
        path.write_bytes(records.with_suffix(".txt").read_bytes().decode().encode("utf-16"))
    elif suffix in (".csv", ".tsv"):
        with records.open("rb") as lines, path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, "excel" if suffix == ".csv" else "excel-tab")
            writer.writerows([["text"], *([json.loads(line)["text"]] for line in lines)])
    elif suffix == ".jsonl.gz":
        from isal import igzip

        path.write_bytes(igzip.compress(records.read_bytes()))
    else:
        [path] = convert(records, suffix, path, 1)
    return path
