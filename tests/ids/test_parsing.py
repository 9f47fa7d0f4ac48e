import gzip
import json

import pytest
from hypothesis import given, strategies as st

from textembed.errors import InputError
from textembed.ids import reading
from textembed.ids.block import whole_documents
from textembed.ids.reading import parse_ids, read_ids


def lists(blocks):
    return [ids.tolist() for ids in whole_documents(blocks)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 2", [[1, 2]]),
        ("1,2,", [[1, 2]]),
        (" [1, 2]\n\n", [[1, 2]]),
        ("(0,\u00a04294967295)", [[0, 2**32 - 1]]),
        ("1\t2\r\n\r\n3\r\n", [[1, 2], [], [3]]),
        ("1\r2 3\r", [[1], [2, 3]]),
        ("[ 1  2\n  3]", [[1, 2, 3]]),
        ("[[1, 2],\n [], [3]]", [[1, 2], [], [3]]),
        ("[1]\n2 3\n[]", [[1], [2, 3], []]),
        ("tensor([[1, 2],\n        [3, 4]], device='cuda:0')", [[1, 2], [3, 4]]),
        ("array([1, 2], dtype=uint16)\n", [[1, 2]]),
        ("", []),
    ],
)
def test_ids_as_people_paste_them(text, expected):
    assert lists(parse_ids(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 -5", "'-5' is not an ID"),
        ("1\n2.5", r":2: '2\.5' is not an ID"),
        ("1e3", "'1e3' is not an ID"),
        ("[1, ..., 9]", r"'\.\.\.' is not an ID"),
        ("ring", "'ring' is not an ID"),
        ("50,024", "thousands separators"),
        ("4294967296", "too large"),
        ("9" * 100, "too large"),
        ("[1, 2", "no closing bracket"),
        ("1, 2]", "unexpected ']'"),
        ("[1, [2]]", r"unexpected '\['"),
        ("[[1], 2]", "beside a list"),
        ("1\x002", "not an ID"),
    ],
)
def test_what_is_not_an_id_is_named(text, message):
    with pytest.raises(InputError, match=message):
        lists(parse_ids(text))


@given(documents=st.lists(st.lists(st.integers(0, 2**32 - 1), max_size=20), min_size=1), size=st.integers(41, 70))
def test_windows_may_end_anywhere(documents, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "BLOCK_SIZE", size)
        assert lists(parse_ids("".join(" ".join(map(str, ids)) + "\n" for ids in documents))) == documents
        assert lists(parse_ids(json.dumps(documents, indent=1))) == documents


def test_a_text_file_may_be_compressed_and_in_utf16(tmp_path):
    path = tmp_path / "ids.txt.gz"
    path.write_bytes(gzip.compress("1 2\r\n3\r\n".encode("utf-16")))
    assert lists(read_ids(path)) == [[1, 2], [3]]
    assert lists(read_ids(path, document=1)) == [[3]]
    with pytest.raises(InputError, match="no document 2: it holds 2"):
        lists(read_ids(path, document=2))
