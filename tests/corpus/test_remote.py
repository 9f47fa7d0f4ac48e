import gzip
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textembed.corpus import Corpus
from textembed.errors import InputError, UsageError


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(b'{"text": "b"}\n'))
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / ".hidden.txt").write_text("hidden")
    pq.write_table(pa.table({"text": ["c"]}), tmp_path / "c.parquet")
    return tmp_path


def test_a_folder_a_file_and_a_pattern(folder):
    fsspec.filesystem("memory").put(str(folder), "/corpus", recursive=True)
    assert list(Corpus("memory://corpus").documents()) == ["a", "b", "c"]
    assert list(Corpus("memory://corpus/b.jsonl.gz").documents()) == ["b"]
    assert list(Corpus("memory://corpus/*.txt").documents()) == ["a"]
    assert list(Corpus(folder.as_uri()).documents()) == ["a", "b", "c"]
    with pytest.raises(InputError, match="no such file"):
        Corpus("memory://corpus/nothing")


def test_files_inside_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("books/a.jsonl", '{"text": "a"}')
    assert list(Corpus(f"zip://books::{tmp_path / 'a.zip'}").documents()) == ["a"]


def test_an_unknown_scheme():
    with pytest.raises(UsageError, match="nothing"):
        Corpus("nothing://bucket")


def test_http_keeps_the_query_out_of_names(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}"
        try:
            corpus = Corpus([f"{root}/a.txt", f"{root}/b.jsonl.gz?signature=secret"])
            assert list(corpus.documents()) == ["a", "b"]
            assert corpus.names[1] == f"{root}/b.jsonl.gz"
            with pytest.raises(InputError) as caught:
                Corpus(f"{root}/nothing?signature=secret")
            assert "secret" not in str(caught.value)
        finally:
            server.shutdown()


@pytest.mark.parametrize("prefix", ["", "simplecache::"])
def test_patterns_and_caches(tmp_path, prefix):
    for name in "part-1", "part-2", "part-33":
        (tmp_path / f"{name}.jsonl").write_text(f'{{"text": "{name}"}}')
    for pattern in "part-?.jsonl", "part-[12].jsonl":
        assert list(Corpus(f"{prefix}file://{tmp_path}/{pattern}").documents()) == ["part-1", "part-2"]
    assert list(Corpus(f"{prefix}file://{tmp_path}/part-33.jsonl").documents()) == ["part-33"]
