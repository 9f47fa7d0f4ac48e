import csv
import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from textembed.corpus import Corpus
from textembed.errors import InputError

TEXTS = ["the ring", "", 'a "b",\nc', "指輪 " * 200, "fell"]
RECORDS = [{"id": f"r{index}", "text": text, "meta": {"n": index, "body": text}} for index, text in enumerate(TEXTS)]
NESTING = ["jsonl", "json", "parquet", "arrow", "feather"]


def save(path, records):
    """Write the records in the format of the path's suffix, and give the line or row of each."""
    rows = list(range(1, len(records) + 1))
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n\n" for record in records))
        return [2 * row - 1 for row in rows]
    if path.suffix == ".json":
        path.write_text(text := json.dumps(records, indent=1))
        return [number for number, line in enumerate(text.split("\n"), 1) if line == " {"]
    if path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [["id", "text"], *([r["id"]] + [r["text"]] * (r["text"] is not None) for r in records)]
            )
        return [number for number, line in enumerate(path.read_bytes().split(b"\n"), 1) if line.startswith(b"r")]
    table = pa.Table.from_pylist(records)
    if path.suffix == ".parquet":
        pq.write_table(table, path, 2)
    elif path.suffix == ".feather":
        feather.write_feather(table, path, chunksize=2)
    else:
        with pa.ipc.new_stream(path, table.schema) as stream:
            stream.write_table(table, 2)
    return rows


def traced(corpus, keep=()):
    found = []
    for (texts, continued), records in corpus.map_records(lambda b: (list(b.texts()), b.continued), cut=len, keep=keep):
        for index, (text, record) in enumerate(zip(texts, records, strict=True)):
            if continued and not index:
                assert record == found[-1][1]
                text = found.pop()[0] + text
            found.append((text, record))
    return found


@pytest.mark.parametrize("block_size", [16, 100, 1 << 16])
@pytest.mark.parametrize("suffix", [*NESTING, "csv"])
def test_each_document_leads_back_to_its_record(tmp_path, suffix, block_size):
    bad = {"id": "r", "text": None, "meta": None}
    records = [bad, *RECORDS[:3], bad, bad, *RECORDS[3:], bad]
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    places = [(str(path), line) for path in paths for line in save(path, records)]
    expected = [
        (record["text"], (*place, number, {"id": record["id"], "meta.n": record["meta"]["n"]}))
        for number, (record, place) in enumerate(zip(records * 2, places, strict=True))
        if record is not bad
    ]
    corpus = Corpus(paths, on_error="skip", block_size=block_size)
    for keep in [], ["id"], ["id", "meta.n"][: 1 + (suffix != "csv")]:
        wanted = [(text, (*rest, {name: fields[name] for name in keep})) for text, (*rest, fields) in expected]
        assert traced(corpus, keep) == wanted
        assert corpus.skipped == 8


def test_text_and_records_share_a_block(tmp_path):
    (tmp_path / "a.txt").write_text("a\nb\n")
    (tmp_path / "b.jsonl").write_text('{"text": "c", "id": [1, NaN]}\n{"text": "d"}')
    found = traced(Corpus([tmp_path / "a.txt", tmp_path / "b.jsonl"], lines=True), ["id"])
    assert [(record.line, record.number, record.fields["id"]) for _, record in found] == [
        (1, 0, None), (2, 1, None), (1, 2, [1, None]), (2, 3, None)
    ]  # fmt: skip


@pytest.mark.parametrize("suffix", [*NESTING, "csv"])
def test_a_kept_field_that_no_record_has_is_an_error(tmp_path, suffix):
    save(path := tmp_path / f"a.{suffix}", RECORDS)
    with pytest.raises(InputError, match="no record has the field 'idd'"):
        traced(Corpus(path), ["idd"])


@pytest.mark.parametrize("block_size", [16, 1 << 16])
@pytest.mark.parametrize("suffix", [*NESTING, "csv"])
def test_whole_records(tmp_path, suffix, block_size):
    records = [{"id": record["id"], "text": record["text"]} for record in RECORDS] if suffix == "csv" else RECORDS
    save(path := tmp_path / f"a.{suffix}", records)
    corpus = Corpus(path, whole_records=True, block_size=block_size)
    assert [json.loads(text) for part in corpus.parts(len) for text in part.block().texts()] == records


@pytest.mark.parametrize("block_size", [16, 1 << 16])
@pytest.mark.parametrize("suffix", NESTING)
def test_a_field_reaches_into_a_record(tmp_path, suffix, block_size):
    save(path := tmp_path / f"a.{suffix}", [*RECORDS, {"id": "r", "text": "x", "meta": None}])
    corpus = Corpus(path, field="meta.body", on_error="skip", block_size=block_size)
    assert (list(corpus.documents()), corpus.skipped) == (TEXTS, 1)
    with pytest.raises(InputError, match=r"no field 'meta\.text' among .*'meta\.body'"):
        list(Corpus(path, field="meta.text").documents())
    save(path, [{"a.b": {"c": "dotted", "a": "no"}, "b": {"c": "no"}, "a": {"bc": "no"}}])
    assert list(Corpus(path, field="a.b.c").documents()) == ["dotted"]


def test_a_table_gives_json_values(tmp_path):
    columns = {
        "day": [datetime.date(2020, 1, 2)],
        "score": [[1.5, float("nan")]],
        "counts": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        "free": pa.array(['{"a": [1]}'], pa.json_()),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    [text] = Corpus(tmp_path / "a.parquet", whole_records=True).documents()
    assert json.loads(text) == {"day": "2020-01-02", "score": [1.5, None], "counts": {"a": 1}, "free": {"a": [1]}}
