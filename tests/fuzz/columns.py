"""A Parquet or Arrow file gives a clear error, or documents: those that pyarrow finds, if it too reads the file."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

from fuzz.choices import Choices, scratch_file
from support.corpora import read_in_blocks
from textembed import Corpus
from textembed.errors import InputError

TABLE = pa.table({"text": ["the ring", None, "東京 🍵", *["fell"] * 9, ""]})


def seeds():
    for codec in "none", "snappy", "gzip", "zstd":
        for version, has_dictionary in ("1.0", True), ("1.0", False), ("2.0", True), ("2.0", False):
            options = {"data_page_version": version, "use_dictionary": has_dictionary, "store_schema": False}
            pq.write_table(TABLE, sink := io.BytesIO(), compression=codec, **options)
            yield b"\0\7" + sink.getvalue()
    with pa.ipc.new_stream(sink := io.BytesIO(), TABLE.schema) as writer:
        writer.write_table(TABLE)
    yield b"\1\7" + sink.getvalue()


def check(data):
    choices = Choices(data)
    format, block_size = choices.pick(["parquet", "arrow"]), 1 + choices.below(64)
    path = scratch_file(f"a.{format}", choices.rest())
    try:
        documents = read_in_blocks(Corpus(path, input_format=format, on_error="skip", block_size=block_size))
    except InputError:
        return
    try:
        table = pq.ParquetFile(path).read() if format == "parquet" else pa.ipc.open_stream(choices.rest()).read_all()
        table.validate(full=True)
        cells = table["text"].cast("string").drop_null().to_pylist()
    except pa.ArrowException, OSError, ValueError, KeyError:
        return
    # pyarrow stops at the first of several streams, and at a column's end if its row group claims more.
    assert documents[: len(cells)] == cells
