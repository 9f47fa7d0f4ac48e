import bz2
import gzip
import io
import lzma
import random
import stat
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.cli import run
from textembed import Corpus, Tokenizer, pack
from textembed.corpus import limits
from textembed.corpus.ranges import divide
from textembed.corpus.sources import archives
from textembed.errors import InputError, UsageError

FILES = {"books/a.txt": b"An owl.\n", "books/b.txt": b"A barn.\n"}
COMPRESSORS = [bytes, gzip.compress, bz2.compress, lzma.compress, lambda data: pa.compress(data, "zstd", asbytes=True)]


def tar(files, format=tarfile.PAX_FORMAT):
    """A file whose content is a str is a link to that path."""
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w", format=format) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def zip_(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFLNK if isinstance(content, str) else stat.S_IFREG) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(data, name="archive"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.mark.parametrize("make", [tar, zip_, lambda files: tar(files, tarfile.GNU_FORMAT)])
@pytest.mark.parametrize("compress", COMPRESSORS)
@pytest.mark.parametrize("name", ["books", "books.jsonl"])
def test_an_archive_is_a_folder_under_any_name_and_compression(saved, make, compress, name):
    long, outside = "é" * 600_000, saved(b"private", "outside")
    others = {"./long/" + "x" * 200: long.encode(), "c.gz": gzip.compress(b"c"), "empty": b"", "link": str(outside)}
    left_out = {".git/a": b"a", ".git/b": b"b", "logo.png": b"\x89PNG\0", "inner.tar": tar(FILES)}
    corpus = Corpus(path := saved(compress(make(FILES | left_out | others)), name))
    for _ in range(2):
        assert list(corpus.documents()) == ["An owl.\n", "A barn.\n", long, "c", ""]
    assert corpus.names[0] == f"{path}/books/a.txt"
    assert corpus.left_out == {"hidden": 1, "binary": 1, "archive": 1, "link": 1}
    assert list(Corpus(path, include="*.txt", exclude="a.*").documents()) == ["A barn.\n"]


@pytest.mark.parametrize("make", [tar, zip_])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_dataset_in_an_archive(saved, make, compress):
    pq.write_table(pa.table({"body": ["c"]}), parquet := io.BytesIO())
    files = {"README.md": b"no", "a.jsonl": b'{"body": "a"}', "b.csv": b"body\nb", "c.parquet": parquet.getvalue()}
    assert list(Corpus(saved(compress(make(files))), field="body").documents()) == ["a", "b", "c"]
    files["notes.txt"] = b"notes"
    assert list(Corpus(saved(compress(make(files))), field="body").documents()) == ["no", "a", "b", "c", "notes"]


def test_a_compressed_tar_is_decompressed_once_for_each_pass(saved, monkeypatch):
    opened, open_bytes = [], archives.open_bytes
    monkeypatch.setattr(archives, "open_bytes", lambda source: opened.append(source) or open_bytes(source))
    files = {"packed": gzip.compress(b"abc")} | {str(size): b"a" * size for size in range(0, 10_000, 256)}
    corpus = Corpus(saved(gzip.compress(tar(files))))
    assert [len(text) for text in corpus.documents()] == [3, *range(0, 10_000, 256)]
    assert len(opened) == 2
    assert len(divide(corpus, None, 10_000)) == 1


def test_joined_tars_and_a_file_that_was_added_again(saved):
    corpus = Corpus(saved(tar(FILES) + tar({"books/a.txt": b"new"})))
    assert list(corpus.documents()) == ["A barn.\n", "new"]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_cut_or_damaged_archive_is_an_error(saved, compress):
    whole = tar(FILES, tarfile.USTAR_FORMAT)
    broken = [whole[:end] for end in (512, 515, 1024, 1100, 1536, 2048)]
    for data in (
        *broken,
        whole[:1030] + b"!" + whole[1031:],
        zip_(FILES)[:-30],
        zip_(FILES).replace(b"s\xccS", b"s\xccT"),
    ):
        with pytest.raises(InputError):
            list(Corpus(saved(compress(data))).documents())


@pytest.mark.parametrize("make", [tar, zip_])
def test_limits(saved, monkeypatch, make):
    path = saved(gzip.compress(make({"a": b"a" * 5_000_000, "b": b"b"})))
    with monkeypatch.context() as patch, pytest.raises(InputError, match="expands"):
        patch.setattr(limits, "ARCHIVE_SIZE", 1000)
        Corpus(path)
    monkeypatch.setattr(limits, "ARCHIVE_FILES", 1)
    with pytest.raises(InputError, match="entries"):
        Corpus(path)


def test_an_empty_archive_is_not_read_as_its_padding(saved):
    for data, name in (tar({}), "a.tar"), (gzip.compress(tar({})), "a.tar.gz"), (zip_({}), "a.zip"):
        with pytest.raises(InputError, match="no files to read"):
            list(Corpus(saved(data, name)).documents())


def test_an_office_document_is_not_read_as_its_markup(saved):
    with pytest.raises(InputError, match="export it as text"):
        Corpus(saved(zip_({"[Content_Types].xml": b"<a/>", "word/document.xml": b"<b/>"}), "a.docx"))


def test_an_archive_on_a_pipe_is_not_read_as_text():
    for data in tar(FILES), gzip.compress(tar(FILES)), zip_(FILES):
        result = run("encode", stdin=data)
        assert (result.status, result.out) == (1, "")
        assert "archive" in result.err


def test_an_archive_that_changes_is_an_error(saved):
    corpus = Corpus(saved(tar(FILES)))
    saved(tar(FILES | {"c": b"c" * 20_000}))
    with pytest.raises(InputError, match="changed"):
        list(corpus.documents())


@pytest.mark.parametrize("make", [tar, zip_, lambda files: gzip.compress(tar(files))])
def test_pack_divides_and_resumes_an_archive(saved, tmp_path, make):
    files = {f"{number:02}.txt": b"An owl flew %d times. " % number * 300 for number in range(12)}
    tokenizer, path = Tokenizer.load(), saved(make(files))
    options = {"val": 0.25, "task_size": 20_000, "threads": 1}

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pack(tokenizer, path, tmp_path / "pack", writing=interrupt, **options)
    resumed = pack(tokenizer, path, tmp_path / "pack", resume=True, **options)
    texts = Corpus.from_texts([content.decode() for content in files.values()])
    assert resumed.shards == pack(tokenizer, texts, tmp_path / "expected", **options).shards
    with pytest.raises(UsageError, match="twice"):
        pack(tokenizer, [path, path], tmp_path / "again", **options)


def test_zstandard_that_opens_with_a_skippable_frame():
    """As pzstd writes it: each frame comes after one that gives its size."""
    frames = [pa.compress(text, "zstd", asbytes=True) for text in (b"An owl ", b"flew.")]
    data = b"".join(b"P*M\x18\4\0\0\0" + len(frame).to_bytes(4, "little") + frame for frame in frames)
    assert run("encode", stdin=data).ok().out == run("encode", "An owl flew.").ok().out


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_usual_and_unusual_headers_give_what_tarfile_reads(saved, format, compress):
    chance, files = random.Random(0), {}
    for number in range(200):
        folder = chance.choice(["", "./", "é/", "long/" * 25, "a" * 60 + "/"])
        name = f"{folder}{number}".ljust(chance.choice([0, 100]), "x")
        files[name] = chance.choice(["link", *(b"a" * size for size in (0, 1, 511, 512, 513, 9000))])
    path = saved(compress(tar(files, format)))
    with tarfile.open(path) as archive:
        entries = [entry for entry in archive if entry.isfile()]
        expected = [(f"{path}/{e.name.removeprefix('./')}", archive.extractfile(e).read().decode()) for e in entries]
    corpus = Corpus(path)
    assert list(zip(corpus.names, corpus.documents(), strict=True)) == expected


@pytest.mark.parametrize("at", [0, 100, 130, 150, 300, 511])
def test_a_later_header_with_a_wrong_sum_is_an_error(saved, at):
    data = bytearray(tar(FILES, tarfile.GNU_FORMAT))
    data[1024 + at] ^= 1
    with pytest.raises(InputError, match="cut off or damaged"):
        Corpus(saved(data))
