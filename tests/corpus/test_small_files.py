"""A folder's small files are examined and read many at a time, with the same results as one by one."""

import bz2
import codecs
import gzip
import lzma
import os
import random
from compression import zstd

import pytest

from textembed import Corpus
from textembed.corpus.sources import _files
from textembed.errors import InputError
from textembed.native._buffers import Buffer

STARTS = [b"", b"a", b"B", b"(", b"{", b"[", b" \n{", b"\t", b"%PDF-", b"\x93NUMPY", b"PK\3\4", "é語".encode()]
STARTS += [codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b" " + codecs.BOM_UTF8 + b"[", b"\x1e"]
BODIES = [b"", b"owl\r\n", b'"text": "a"}', b"\0", b"\xff", b"\x01", b"\x1b[0m", "\ufffd".encode(), b"a" * 7990]
PACKERS = [bytes] * 12 + [gzip.compress, bz2.compress, lzma.compress, zstd.compress]


def listing(folder, **options):
    corpus = Corpus(folder, **options)
    facts = "name", "size", "stamp", "version", "format", "content", "is_plain", "is_compressed"
    return [[getattr(source, fact) for fact in facts] for source in corpus.sources], corpus.left_out, corpus._inputs


@pytest.mark.parametrize("options", [{}, {"encoding": "utf-16-le"}, {"separator": "\0"}, {"field": "text"}])
def test_files_are_judged_as_they_are_one_by_one(tmp_path, monkeypatch, options):
    chance = random.Random(0)
    for number in range(700):
        content = chance.choice(STARTS) + b"".join(chance.choices(BODIES, k=chance.randrange(4)))
        name = f"{number}{chance.choice(['', '.c', '.txt', '.gz', '.é'])}"
        (tmp_path / name).write_bytes(chance.choice(PACKERS)(content))
    (tmp_path / "records.jsonl").write_text('{"text": "an owl"}\n')
    assert sum(source.starts_as_text for source in Corpus(tmp_path).sources) > 20
    together = listing(tmp_path, **options)
    monkeypatch.setattr(_files, "examine", lambda paths, size: [None] * len(paths))
    assert together == listing(tmp_path, **options)


@pytest.mark.parametrize("modified", [-(10**9), 0, 10**19])
def test_a_file_of_any_date_is_read(tmp_path, modified):
    (tmp_path / "a").write_text("an owl")
    os.utime(tmp_path / "a", ns=(0, modified))
    assert list(Corpus(tmp_path).documents()) == ["an owl"]


@pytest.mark.parametrize("content", ["b", "bb", "bbb", None])
def test_a_file_that_changes_is_named_after_any_earlier_fault(tmp_path, content):
    for first, fault in (b"aa", "b changed while|cannot read .*b: no such file"), (b"a\xff", "a: not valid UTF-8"):
        for name, data in {"a": first, "b": b"bb", "c": b"c\xff"}.items():
            (tmp_path / name).write_bytes(data)
        os.utime(tmp_path / "b", (1, 1))
        corpus = Corpus(tmp_path)
        (tmp_path / "b").write_text(content) if content else (tmp_path / "b").unlink()
        with pytest.raises(InputError, match=fault):
            list(corpus.documents())


@pytest.mark.parametrize(("size", "start"), [(1, 0), (-1, 0), (0, -1)])
def test_nothing_is_read_outside_the_buffer(size, start):
    with pytest.raises(ValueError, match="outside"):
        _files.read_files([(__file__, (size, 0), start)], Buffer())
