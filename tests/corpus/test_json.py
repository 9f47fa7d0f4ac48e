import gzip
import json

import pytest
from hypothesis import given, strategies as st

from support.cli import run
from support.corpora import read_in_blocks
from textembed.corpus import Corpus
from textembed.corpus.formats._json_record import Divider
from textembed.corpus.ranges import divide
from textembed.errors import InputError, UsageError
from textembed.native._buffers import Buffer

STRINGS = st.text('a ,[]{}"\\\n\x1e指', max_size=80)
VALUES = st.recursive(
    st.none() | st.integers() | STRINGS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(STRINGS, inner, max_size=2),
    max_leaves=4,
)
RECORDS = st.lists(st.fixed_dictionaries({"more": VALUES, "text": STRINGS}), max_size=4)
LAYOUTS = {
    "array": '[{"text": "a"}, {"text": "b"}]',
    "indented array": '\r\n[\r\n {\r\n  "text": "a"\r\n },\r\n {\r\n  "text": "b"\r\n }\r\n]\r\n',
    "lines": '{"text": "a"}\n{"text": "b"}',
    "indented objects": '{\n "text": "a"\n}\n{\n "text": "b"\n}\n',
    "objects on one line": '{"text":"a"}{"text":"b"}',
    "a long first record": json.dumps({"html": "é" * 70_000, "text": "a"}) + '\n{"text": "b"}\n',
}


@given(records=RECORDS, indent=st.sampled_from([None, 1]), is_array=st.booleans(), block_size=st.integers(1, 200))
def test_what_json_writes_is_read_back(tmp_path_factory, records, indent, is_array, block_size):
    text = "".join(json.dumps(each, indent=indent, ensure_ascii=False) for each in ([records] if is_array else records))
    (path := tmp_path_factory.getbasetemp() / "written.json").write_bytes(text.encode())
    assert read_in_blocks(Corpus(path, block_size=block_size)) == [record["text"] for record in records]
    assert list(map(json.loads, Corpus(path, whole_records=True, block_size=block_size).documents())) == records


@given(records=RECORDS, size=st.integers(1, 70))
def test_records_are_found_wherever_a_read_ends(records, size):
    data, divider, marked = json.dumps(records).encode(), Divider(), b""
    for start in range(0, len(data), size):
        chunk = Buffer()
        chunk.extend(data[start : start + size])
        marked += bytes(divider.divide(chunk))
    assert [json.loads(record) for record in marked.split(b"\x1e") if record.strip()] == records
    assert not divider.is_inside


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.json.gz"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_content_tells_json_from_jsonl(tmp_path, layout, name):
    data = LAYOUTS[layout].encode("utf-8-sig")
    (path := tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    assert list(Corpus(path).documents()) == ["a", "b"]
    assert [text for task in divide(Corpus(path), len, 16) for text in task.documents()] == ["a", "b"]
    assert list(Corpus(path, input_format="json").documents()) == ["a", "b"]
    with pytest.raises(InputError, match=r"no field 'body' among .*'text'; choose one with `field"):
        list(Corpus(path, field="body").documents())


@pytest.mark.parametrize("block_size", [4, 1 << 16])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"text": "a"}, {"text": "b"}', "ends before its JSON does"),
        ('[{"text": "a"}, {"text": "b', "ends before its JSON does"),
        ('[{"text": "a"},\n{"text": "b"} {"text": "c"}]', "json:2: not valid JSON"),
        ('[{"text": "a"},\n{"text": "b}, {"text": "c}, {"text": "d"}]', "json:2: not valid JSON"),
        ('[{"text": "a"}]\n[{"text": "b"}]', "not valid JSON"),
        ('[{"text": "a"}\x1e{"text": "b"}]', "not valid JSON"),
    ],
)
def test_broken_json_is_never_skipped(tmp_path, text, message, block_size):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=message):
        list(Corpus(tmp_path / "a.json", on_error="skip", block_size=block_size).documents())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_is_never_silently_taken_for_text(tmp_path, layout):
    data = LAYOUTS[layout]
    assert run("encode", stdin=data).ok().out == run("encode", "a", "b").ok().out
    run("encode", "--lines", stdin=data).fails(2, "--input-format json", "--input-format text")
    for name in "records", "a.log", "a.txt":
        (tmp_path / name).write_bytes(data.encode())
        assert list(Corpus(tmp_path / name, input_format="text").documents()) == [data]
    assert list(Corpus([tmp_path / "records", tmp_path / "a.log"]).documents()) == ["a", "b"] * 2
    with pytest.raises(UsageError, match=r'`input_format="jsonl?"` for its records, or `input_format="text"`'):
        list(Corpus(tmp_path / "a.txt").documents())


@pytest.mark.parametrize("text", ["[1] The owl", "{name} flew", "{} and {}", '{"a": 1} is JSON', "[owl](a.md)", "{"])
def test_text_that_only_starts_like_json(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert list(Corpus(tmp_path / "a.txt").documents()) == [text]


def test_chunks_are_piped_on_as_records(tmp_path):
    chunks = run("chunk", "-v", "built-in", "--size", 4, "The owl flew. The ring fell.").ok().out
    texts = [json.loads(line)["text"] for line in chunks.splitlines()]
    run("embed", "owl", "--dim", 4, "--save-model", tmp_path / "model").ok()
    pool = "embed", "-m", tmp_path / "model", "--pool", "mean"
    assert len(texts) > 1
    assert run(*pool, stdin=chunks).ok().out == run(*pool, *texts).ok().out


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    ("table", "remedy"),
    [({"data": [{"text": "a"}]}, "jq '.\"data\"'"), ({"text": {"0": "a", "1": "b"}}, 'orient="records"')],
)
def test_an_object_that_is_a_whole_table(tmp_path, table, remedy, indent):
    (tmp_path / "a.json").write_text(json.dumps(table, indent=indent))
    with pytest.raises(InputError, match=remedy):
        list(Corpus(tmp_path / "a.json").documents())
