import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st

from support.corpora import at_last_space, join_blocks
from textembed.corpus import Corpus
from textembed.corpus.ranges import divide
from textembed.errors import InputError


def read_tasks(tasks):
    return join_blocks(part.block() for task in tasks for part in task.parts(at_last_space))


@given(
    text=st.text("ab \r\n\n指-\ufeff", min_size=30, max_size=200),
    separator=st.sampled_from([None, "\n", "\n\n", "--"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    size=st.integers(4, 50),
)
def test_ranges_of_text_give_the_same_documents(tmp_path_factory, text, separator, encoding, size):
    path = tmp_path_factory.mktemp("ranges") / "a.txt"
    path.write_bytes(text.encode(encoding))
    corpus = Corpus(path, separator=separator, block_size=16)
    assert read_tasks(divide(corpus, at_last_space, size)) == list(corpus.documents())


def test_large_files_of_each_kind_are_divided(tmp_path):
    texts = [f"document {number} " * 9 for number in range(200)]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    (tmp_path / "a.txt").write_text("".join(texts))
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", 7, compression="none")
    for name, expected in {"a.jsonl": texts, "a.parquet": texts, "a.txt": ["".join(texts)]}.items():
        tasks = divide(Corpus(tmp_path / name), at_last_space, 1000)
        assert len(tasks) > 15
        assert read_tasks(tasks) == expected


def test_an_error_in_a_range_has_its_line_in_the_file(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n' * 500 + "{\n")
    with pytest.raises(InputError, match=r"a\.jsonl:501:"):
        read_tasks(divide(Corpus(tmp_path), None, 1000))
