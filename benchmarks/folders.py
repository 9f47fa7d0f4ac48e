"""Repositories and archives

`count` with GPT-2, whole process. The repository is Go's source tree, under git; the peers get the text files of
`git ls-files`. The tar holds copies of the code corpus, as files of 8 KB.
"""

import io
import tarfile
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import ENCODERS, Custom, Faster, Job, Row, Settings, corpus, peer, textembed, vocabulary

TAR_SIZE, FILE_SIZE = 10**9, 8000


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    gpt2, repository = vocabulary("gpt2.json"), corpus("repository")
    count = partial(textembed, "count", "-v", gpt2, "-i")
    peers = {name: peer("repository", name, gpt2, repository) for name in ENCODERS}
    yield Job("a repository", count(repository), peers, Faster(5))

    def of_tar(name: str) -> list[Row]:
        path = write_tar(settings.scratch / name)
        return Job(f"1 GB in {name}", count(path), megabytes=300, repeats=1).measure(settings)

    for name in "code.tar", "code.tar.gz":
        yield Custom(f"1 GB in {name}", partial(of_tar, name))


def write_tar(path: Path) -> Path:
    from isal import igzip

    with corpus("code.txt").open(encoding="utf-8") as code:
        texts = [code.read(FILE_SIZE).encode() for _ in range(10_000)]
    with (
        igzip.open(path, "wb", compresslevel=1) if path.suffix == ".gz" else path.open("wb") as file,
        tarfile.open(fileobj=file, mode="w|", format=tarfile.GNU_FORMAT) as archive,
    ):
        for number, text in enumerate(islice(cycle(texts), TAR_SIZE // FILE_SIZE)):
            entry = tarfile.TarInfo(f"code/{number // 1000}/{number}.c")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text))
    return path
