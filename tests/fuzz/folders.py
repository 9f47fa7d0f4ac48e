"""A damaged archive gives its documents or a clear error. No ignore file or index of git's stops a folder's listing."""

import gzip
import io
import tarfile
import zipfile
from contextlib import suppress

from fuzz.choices import scratch_file
from textembed import Corpus
from textembed.errors import InputError, UsageError

FILES = {"a.txt": b"An owl.\n", "data/b.jsonl": b'{"text": "A barn."}\n', "c.csv": b"id\n1\n"}
RULES = b"*.log\n!a[0-9[:alpha:]]*\n/out/**/b\\ \n"
INDEX = b"DIRC\0\0\0\2\0\0\0\1" + bytes(60) + b"\0\5a.log" + bytes(5)


def seeds():
    tar, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as first, zipfile.ZipFile(zipped, "w") as second:
        for name, content in FILES.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            first.addfile(entry, io.BytesIO(content))
            second.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    plain = tar.getvalue()[:4096]
    return [plain, gzip.compress(plain, mtime=0), zipped.getvalue(), RULES, INDEX, INDEX.replace(b"\2", b"\4")]


def check(data):
    path = scratch_file("archive", data)
    with suppress(InputError, UsageError):
        list(Corpus(path).documents())
    (git := path.parent / "tree/.git").mkdir(parents=True, exist_ok=True)
    tree = git.parent
    (git / "index").write_bytes(data)
    (tree / ".gitignore").write_bytes(data + b"\n!kept\n")
    for name in "a.log", "kept":
        (tree / name).write_text("text")
    assert f"{tree}/kept" in Corpus(tree).names
