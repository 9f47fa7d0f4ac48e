import bz2
import gzip
import io
import lzma
import os
import pickle
import re
import sys
from compression import zstd

import pytest
from hypothesis import given, strategies as st

from support.corpora import at_last_space, read_in_blocks
from textembed.corpus import Corpus, as_corpus, limits
from textembed.corpus.sources import compression
from textembed.errors import InputError, UsageError
from textembed.native._utf8 import is_valid

TEXT = "the ring fell\r\nкольцо 指輪 🍵\n"
COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}


def documents(path, data, **options):
    path.write_bytes(data)
    return list(Corpus(path, **options).documents())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_decides_the_encoding(tmp_path, encoding):
    assert documents(tmp_path / "a.txt", ("\ufeff" + TEXT).encode(encoding)) == [TEXT]


def test_other_encodings_must_be_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.txt: not valid UTF-8 at byte 3.*`encoding`"):
        documents(tmp_path / "a.txt", "café noir".encode("cp1252"))
    assert documents(tmp_path / "a.txt", "café".encode("cp1252"), encoding="cp1252") == ["café"]
    with pytest.raises(InputError, match='encoding="utf-16-le"'):
        documents(tmp_path / "a.txt", "the ring fell".encode("utf-16-le"))
    with pytest.raises(InputError, match="UTF-16-LE at byte 6"):
        documents(tmp_path / "a.txt", b"\xff\xfea\0b\0\0\xd8c\0")


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_compressed_files(tmp_path, kind):
    packed = COMPRESSORS[kind](TEXT.encode())
    assert documents(tmp_path / f"a.txt.{kind}", packed + packed) == [TEXT * 2]
    assert documents(tmp_path / "unnamed", packed) == [TEXT]
    for damaged in b"", packed[:5], packed[:-1], packed + packed[:3], packed + b"?" + packed[1:]:
        with pytest.raises(InputError, match=f"a.txt.{kind}"):
            documents(tmp_path / f"a.txt.{kind}", damaged, on_error="skip")


@pytest.mark.parametrize("kind", ["bz2", "xz", "zst"])
def test_compressed_streams_may_end_anywhere_in_a_read(tmp_path, monkeypatch, kind):
    packed = COMPRESSORS[kind](TEXT.encode() * 9)
    for size in range(1, 24):
        monkeypatch.setattr(compression, "_READ_SIZE", size)
        monkeypatch.setattr(compression, "_CHUNK_SIZE", size)
        assert documents(tmp_path / "a.txt", packed * 2 + bytes(32)) == [TEXT * 18]


def test_stdin_with_a_field_is_jsonl(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b'{"body": "a"}\n{"body": "b"}'))))
    corpus = Corpus("-", field="body")
    assert list(corpus.documents()) == ["a", "b"]
    assert corpus.size is None
    assert not corpus.repeatable


def test_folders_are_sorted_and_leave_out_hidden_and_excluded_files(tmp_path):
    for name in (
        "b.txt",
        "a/z.txt",
        "a.txt",
        ".hidden",
        "_SUCCESS",
        "Desktop.ini",
        ".git/config",
        "out/ids",
        "vocab.json",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    os.symlink(tmp_path, tmp_path / "a/loop")
    corpus = Corpus(tmp_path, exclude=[tmp_path / "out", tmp_path / "vocab.json"])
    assert list(corpus.documents()) == ["a/z.txt", "a.txt", "b.txt"]
    assert list(pickle.loads(pickle.dumps(corpus)).documents()) == ["a/z.txt", "a.txt", "b.txt"]


def test_a_file_that_output_is_redirected_to_is_never_read(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    saved = os.dup(1)
    with open(tmp_path / "out.txt", "w") as file:
        try:
            os.dup2(file.fileno(), 1)
            assert list(Corpus(tmp_path).documents()) == ["a"]
            with pytest.raises(UsageError, match="both an input and where the output goes"):
                Corpus(tmp_path / "out.txt")
        finally:
            os.dup2(saved, 1)
            os.close(saved)


def test_lines_that_end_in_cr_alone_are_not_taken_for_one(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"the ring\rfell\r")
    with pytest.raises(InputError, match="CR alone"):
        list(Corpus(tmp_path, lines=True).documents())
    assert list(Corpus(tmp_path, separator="\r").documents()) == ["the ring", "fell"]
    assert list(Corpus(tmp_path, separator="\n").documents()) == ["the ring\rfell\r"]


def test_a_text_given_for_a_path_and_an_array_given_for_text_are_named(tmp_path):
    with pytest.raises(InputError, match=r"Corpus\.from_texts"):
        as_corpus(["the ring fell"])
    (tmp_path / "ids.npy").write_bytes(b"\x93NUMPY")
    with pytest.raises(InputError, match="holds an array"):
        list(Corpus(tmp_path / "ids.npy").documents())


def test_small_files_share_a_block_that_knows_their_places(tmp_path):
    for name, text in {"a.txt": "1\n2\n", "b.txt": "", "c.jsonl": '\n{"text": "3"}'}.items():
        (tmp_path / name).write_text(text)
    [block] = Corpus(tmp_path, lines=True).map_blocks(lambda block: block, cut=None)
    assert list(block.files()) == [(0, range(2)), (1, range(2, 2)), (2, range(2, 3))]
    assert [os.path.basename(block.locate(index)) for index in range(3)] == ["a.txt:1", "a.txt:2", "c.jsonl:2"]


def test_progress_counts_stored_bytes(tmp_path):
    (tmp_path / "a.txt").write_text("a b " * 100)
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"c d " * 100))
    corpus, calls = Corpus(tmp_path, block_size=64), []
    list(corpus.map_blocks(id, cut=at_last_space, progress=lambda *call: calls.append(call)))
    assert calls == sorted(calls)
    assert calls[-1] == (corpus.size, corpus.size) == (400 + (tmp_path / "b.txt.gz").stat().st_size,) * 2


@given(
    files=st.lists(st.text("ab \r\né指🍵-", max_size=60), min_size=1, max_size=3),
    separator=st.sampled_from([None, "\n", "\n\n", "--", "\n-\n", "é"]),
    block_size=st.integers(1, 40),
    on_error=st.sampled_from(["stop", "skip"]),
)
def test_documents_do_not_depend_on_the_block_size(tmp_path_factory, files, separator, block_size, on_error):
    folder, expected = tmp_path_factory.mktemp("files"), []
    for index, text in enumerate(files):
        (folder / f"{index}.txt").write_bytes(text.encode())
        pieces = re.split(separator.replace("\n", "\r?\n"), text) if separator else [text, ""]
        expected += pieces if pieces[-1] else pieces[:-1]
    corpus = Corpus(folder, separator=separator, block_size=block_size, on_error=on_error)
    assert read_in_blocks(corpus) == list(corpus.documents()) == expected


@pytest.mark.parametrize("block_size", [8, 1000])
def test_a_line_with_invalid_bytes_is_located_or_skipped_whole(tmp_path, block_size):
    path = tmp_path / "a.txt"
    path.write_bytes(b"a long first line\nb c d e f g h i \xff j\nlast")
    with pytest.raises(InputError, match=r"a\.txt:2: not valid UTF-8 at byte 34"):
        read_in_blocks(Corpus(path, lines=True, block_size=block_size))
    corpus = Corpus(path, lines=True, block_size=block_size, on_error="skip")
    assert read_in_blocks(corpus) == ["a long first line", "last"]
    assert corpus.skipped == 1
    assert "a.txt:2" in corpus.first_skipped


def test_text_with_no_cut_is_refused_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_STRETCH", 100)
    (tmp_path / "a.txt").write_text("a" * 90 + " " + "b" * 90)
    assert len(read_in_blocks(Corpus(tmp_path, block_size=8))[0]) == 181
    (tmp_path / "a.txt").write_text("a" * 200)
    with pytest.raises(InputError, match="held at once"):
        read_in_blocks(Corpus(tmp_path, block_size=8))


@given(
    before=st.integers(0, 600),
    data=st.lists(
        st.sampled_from(b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf4\xf5"), max_size=4
    ),
    filler=st.sampled_from("aя指🍵"),
    after=st.sampled_from([0, 1, 300]),
)
def test_utf8_check_agrees_with_python(before, data, filler, after):
    text = (filler * before).encode() + bytes(data) + b"a" * after
    assert is_valid(text) == (text.decode(errors="ignore").encode() == text)


def test_utf8_check_knows_every_pair_of_first_bytes():
    for first in range(0x80, 0x100):
        for second in range(0x100):
            for tail in b"", b"\x80", b"\x80\x80":
                text = bytes([first, second]) + tail
                assert is_valid(text) == (text.decode(errors="ignore").encode() == text)


@given(texts=st.lists(st.text(max_size=70) | st.text("ab é", max_size=70)), block_size=st.integers(1, 100))
def test_texts_in_memory(texts, block_size):
    sizes = [sys.getsizeof(text) for text in texts]
    assert read_in_blocks(Corpus.from_texts(texts, block_size=block_size)) == texts
    assert [sys.getsizeof(text) for text in texts] == sizes, "a UTF-8 copy was left on a string"


@pytest.mark.parametrize("block_size", [2, 1000])
def test_bad_texts_in_memory(block_size):
    with pytest.raises(InputError, match=r"document 2 has a lone surrogate, U\+D83C, at character 9"):
        read_in_blocks(Corpus.from_texts(["a", "the ring \ud83c"], block_size=block_size))
    with pytest.raises(UsageError, match="document 2 is bytes"):
        read_in_blocks(Corpus.from_texts(["a", b"b"], block_size=block_size))


@pytest.mark.parametrize(
    "options",
    [
        {"lines": True, "separator": "-"},
        {"separator": ""},
        {"encoding": "hex"},
        {"on_error": "ignore"},
        {"input_format": "xml"},
        {"field": "body"},
    ],
)
def test_options_that_make_no_sense(tmp_path, options):
    with pytest.raises(UsageError):
        documents(tmp_path / "a.txt", b"", **options)


def test_missing_input_fails_before_any_work(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.txt: no such file"):
        Corpus(tmp_path / "nothing.txt")
    with pytest.raises(InputError, match="holds no files"):
        Corpus(tmp_path)
