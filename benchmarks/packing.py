"""Packing

`pack` with GPT-2's vocabulary, whole process. The encoders write the same IDs to one array, with no end-of-text
markers, boundaries or checksums; only gigatoken reads compressed files and Parquet.
datatrove gets the corpus as one file for each core, since it divides work by files.
"""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import ENCODERS, Custom, Faster, Job, Row, Settings, corpus, peer, textembed, vocabulary
from benchmarks.harness.report import duration
from textembed.support.workers import thread_count

MEGABYTES = 400


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    gpt2, scratch = vocabulary("gpt2.json"), settings.scratch
    pack = partial(textembed, "pack", "-v", gpt2, "-o", "shards")

    def beside_encoders(name: str, suffix: str) -> list[Row]:
        [path] = convert(corpus(f"{name}.jsonl"), suffix, scratch / f"{name}{suffix}", 1)
        names = ENCODERS if suffix == ".jsonl" else ["gigatoken"]
        peers = {each: peer("encode", each, gpt2, path, "ids.npy") for each in names}
        return Job(f"{name}{suffix}", pack(path), peers, Faster(2), MEGABYTES).measure(settings)

    def beside_datatrove(suffix: str) -> list[Row]:
        folder = scratch / f"parts{suffix}"
        convert(corpus("prose.jsonl"), suffix, folder, thread_count(None))
        peers = {"datatrove": peer("pack", gpt2, folder, "shards", interpreter=sys.executable)}
        # It is so far behind that it is stopped, and the ratio is a lower bound.
        job = Job(
            f"prose{suffix}, datatrove layout", pack(folder, "--layout", "datatrove"), peers, Faster(5), timeout=10
        )
        return job.measure(settings)

    def on_one_core() -> Iterator[Row]:
        for name in "prose", "multi", "code":
            path = corpus(f"{name}.jsonl")
            seconds = min(pack(path, "--threads", 1).run(120).seconds for _ in range(2))
            yield Row(
                f"{name}.jsonl on one core", f"{duration(seconds)}, {path.stat().st_size / seconds / 1e6:.0f} MB/s"
            )

    def at_scale() -> Iterator[Row]:
        for copies in 1, 10:
            path = corpus("code.jsonl")
            # With --val, a file may not be given twice.
            with TemporaryDirectory(dir=scratch) as folder:
                paths = [path.copy(Path(folder, f"{number}.jsonl")) for number in range(copies)]
                run = pack(*paths, "--val", 0.01).run(600)
            size, shown = copies * path.stat().st_size / 1e9, f"{duration(run.seconds)}, {run.megabytes:.0f} MB"
            yield Row(
                f"{size:.1f} GB of code, with --val", shown, target=f"< {MEGABYTES} MB", met=run.megabytes < MEGABYTES
            )

    def small_files() -> Iterator[Row]:
        text, seconds = corpus("prose.txt").read_text(encoding="utf-8"), []
        for count in 10_000, 100_000:
            for number in range(count):
                folder = scratch / "small" / str(number // 1000)
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"{number}.txt").write_bytes(text[number * 500 : (number + 1) * 500].encode())
            seconds.append(min(pack(scratch / "small").run(120).seconds for _ in range(2)))
        shown = f"{duration(seconds[1])}, {seconds[1] / seconds[0]:.1f}× the time of 10,000"
        yield Row("100,000 small files", shown, target="≤ 12× the time", met=seconds[1] <= 12 * seconds[0])

    for suffix in ".jsonl", ".jsonl.zst", ".parquet":
        for name in "prose", "multi", "code":
            yield Custom(f"{name}{suffix}", partial(beside_encoders, name, suffix))
        yield Custom(f"prose{suffix}, datatrove layout", partial(beside_datatrove, suffix))
    yield Custom("one core", on_one_core)
    yield Custom("5 GB", at_scale)
    yield Custom("100,000 small files", small_files)


def convert(source: Path, suffix: str, folder: Path, count: int) -> list[Path]:
    """The JSONL corpus as `count` files of another kind, each written with its library's defaults."""
    import pyarrow
    from pyarrow import parquet

    if (suffix, count) == (".jsonl", 1):
        return [source]
    folder.mkdir()
    lines = source.read_bytes().splitlines(keepends=True)
    paths = [folder / f"{number}{suffix}" for number in range(count)]
    for number, path in enumerate(paths):
        if suffix == ".parquet":
            texts = [json.loads(line)["text"] for line in lines[number::count]]
            # Row groups as small as those of published datasets, which gigatoken can read in parallel.
            parquet.write_table(pyarrow.table({"text": texts}), path, row_group_size=1000)
        else:
            with pyarrow.output_stream(os.fspath(path), "zstd" if suffix.endswith(".zst") else None) as file:
                file.write(b"".join(lines[number::count]))
    return paths
