import subprocess
import sys
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st

from support.cli import run
from support.corpora import read_in_blocks
from textembed.corpus import Corpus
from textembed.corpus.formats.parquet_pages import plain_chunks
from textembed.errors import InputError

RUNS = st.lists(st.tuples(st.none() | st.text("ab 指\0", max_size=12), st.sampled_from([1, 1, 2, 9, 70])), max_size=20)
WRITER_OPTIONS = st.fixed_dictionaries(
    {
        "compression": st.sampled_from(["none", "snappy", "gzip", "zstd"]),
        "data_page_version": st.sampled_from(["1.0", "2.0"]),
        "version": st.sampled_from(["1.0", "2.6"]),
        "use_dictionary": st.booleans(),
        "dictionary_pagesize_limit": st.sampled_from([20, 1 << 20]),
        "data_page_size": st.sampled_from([10, 1 << 20]),
        "write_batch_size": st.sampled_from([3, 1024]),
        "row_group_size": st.sampled_from([50, 10_000]),
        "write_page_checksum": st.booleans(),
        "write_page_index": st.booleans(),
    }
)


def is_read_by_pages(path):
    with path.open("rb") as file:
        return bool(plain_chunks(file, path.stat().st_size, "text"))


@given(runs=RUNS, options=WRITER_OPTIONS, is_nullable=st.booleans(), block_size=st.sampled_from([5, 1 << 16]))
def test_what_pyarrow_writes_is_read_back(tmp_path_factory, runs, options, is_nullable, block_size):
    cells = ["a", *(text for text, count in runs for _ in range(count) if is_nullable or text is not None)]
    schema = pa.schema([("tags", pa.list_(pa.float32())), pa.field("text", pa.string(), is_nullable), ("id", "int8")])
    path = tmp_path_factory.getbasetemp() / "pages.parquet"
    pq.write_table(pa.table([[[0.5]] * len(cells), cells, [1] * len(cells)], schema=schema), path, **options)
    corpus = Corpus(path, on_error="skip", block_size=block_size)
    assert is_read_by_pages(path)
    assert read_in_blocks(corpus) == [cell for cell in cells if cell is not None]
    assert corpus.skipped == cells.count(None)


@pytest.mark.parametrize("texts", [list(map(str, range(70_000))) * 2, ["a" * 4000, "z" * 4000]], ids=["many", "long"])
def test_wide_indices_and_long_headers(tmp_path, texts):
    pq.write_table(pa.table({"text": texts}), path := tmp_path / "a.parquet")
    assert is_read_by_pages(path)
    assert list(Corpus(path).documents()) == texts


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "brotli"},
        {"compression": "lz4"},
        {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
        {"use_dictionary": False, "column_encoding": "DELTA_LENGTH_BYTE_ARRAY"},
    ],
)
def test_rare_ways_of_storing(tmp_path, options):
    pq.write_table(pa.table({"text": ["the ring", "the owl"]}), tmp_path / "a.parquet", **options)
    assert list(Corpus(tmp_path).documents()) == ["the ring", "the owl"]


def test_a_nested_namesake_is_not_the_field(tmp_path):
    pq.write_table(pa.table({"meta": [{"text": "a"}], "text": ["b"]}), path := tmp_path / "a.parquet")
    assert list(Corpus(path).documents()) == ["b"]
    pq.write_table(pa.table({"meta": [{"text": "a"}]}), path)
    with pytest.raises(InputError, match=r"no field 'text' among 'meta\.text'"):
        list(Corpus(path).documents())


def test_a_checksum_is_verified(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"text": ["the ring"]}), path, compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"ring", b"king"))
    with pytest.raises(InputError, match="checksum"):
        list(Corpus(path, on_error="skip").documents())


def test_a_plain_column_is_read_without_heavy_imports(tmp_path):
    pq.write_table(pa.table({"text": ["the ring"]}), path := tmp_path / "a.parquet")
    code = "import sys, textembed; print(*textembed.Corpus(sys.argv[1]).documents(), 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "the ring False\n"


def test_a_lost_page_is_not_made_up_for_by_the_next_column(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"text": ["a"], "other": ["b"]}), path, use_dictionary=False, data_page_version="1.0")
    # The first page's type, from data to index.
    path.write_bytes(path.read_bytes().replace(b"PAR1\x15\x00", b"PAR1\x15\x02"))
    with pytest.raises(InputError, match="outside its column"):
        list(Corpus(path).documents())


def test_a_footer_at_odds_with_itself_does_not_abort_the_process(tmp_path):
    pq.write_table(pa.table({"id": ["a"], "text": ["b"]}), path := tmp_path / "a.parquet", store_schema=False)
    # The schema now calls `id` required, and its statistics still count nulls.
    path.write_bytes(path.read_bytes().replace(b"\x25\x02\x18\x02id", b"\x25\x00\x18\x02id"))
    result = run("chunk", "-v", "built-in", "--size", "9", "--keep", "id", "-i", path)
    assert result.err.startswith("error: cannot read")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_damaged_page_header_gives_an_error_or_what_pyarrow_reads(tmp_path, version):
    path, texts = tmp_path / "a.parquet", ["a", None, "bb", "ccc"]
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(pa.table({"text": texts}), path, data_page_version=version, **options)
    sound, refused = path.read_bytes(), 0
    for at, flip in product(range(4, sound.index(b"\1\0\0\0a")), (1, 2)):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ flip]) + sound[at + 1 :])
        try:
            found = list(Corpus(path, on_error="skip").documents())
        except InputError:
            refused += 1
        else:
            assert found == ["a", "bb", "ccc"] or found == pq.read_table(path)["text"].drop_null().to_pylist()
    assert refused > 10
