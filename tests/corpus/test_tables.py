import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st

from support.cli import run
from support.corpora import read_in_blocks
from textembed.corpus import Corpus, limits
from textembed.errors import InputError

TEXTS = ["the ring fell", "", 'a, "b"\r\nc\td;', "指輪 🍵 " * 30]


@given(
    texts=st.lists(st.text('ab ,;"\t\r\n指', max_size=30), max_size=5),
    dialect=st.sampled_from([("csv", ","), ("csv", ";"), ("tsv", "\t")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    block_size=st.integers(1, 50),
)
def test_what_csv_writes_is_read_back(tmp_path_factory, texts, dialect, encoding, block_size):
    table = io.StringIO()
    csv.writer(table, delimiter=dialect[1]).writerows([("id", "text"), *enumerate(texts)])
    path = tmp_path_factory.mktemp("csv") / f"a.{dialect[0]}"
    path.write_bytes(table.getvalue().encode(encoding))
    assert read_in_blocks(Corpus(path, block_size=block_size, quoting="standard")) == texts
    try:
        assert read_in_blocks(Corpus(path, block_size=block_size)) == texts
    except InputError as error:
        assert "could each be a row" in str(error)


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"sep=;\r\r id ; text ;\r1;a;\r;;\r\r2;b;\r")
    assert list(Corpus(tmp_path).documents()) == ["a", "b"]
    (tmp_path / "a.csv").write_bytes(b'ID, Text\n1, "a, b"\n  \n2, c\n')
    assert list(Corpus(tmp_path).documents()) == ["a, b", "c"]


@pytest.mark.parametrize(
    ("row", "message"),
    [(b"2,b,c", "header has 2 cells and this row 3"), (b"2", "this row 1"), (b"2,\xe9", "UTF-8 at byte 18")],
)
def test_a_bad_row_is_located_or_skipped(tmp_path, row, message):
    (tmp_path / "a.csv").write_bytes(b'id,text\n1,"a\nb"\n' + row + b"\n3,c\n")
    with pytest.raises(InputError, match=rf"a\.csv:4: .*{message}"):
        list(Corpus(tmp_path).documents())
    corpus = Corpus(tmp_path, on_error="skip")
    assert list(corpus.documents()) == ["a\nb", "c"]
    assert corpus.skipped == 1


def test_a_header_and_a_row_have_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_ROW", 100)
    (tmp_path / "a.csv").write_text("text\n" + "a" * 99 + "\n" + "a" * 101 + "\n")
    documents = Corpus(tmp_path, block_size=16).documents()
    with pytest.raises(InputError, match="a row is over"):
        list(documents)
    (tmp_path / "a.csv").write_text("a," * limits.LONGEST_HEADER)
    monkeypatch.undo()
    with pytest.raises(InputError, match="too long for a row of column names"):
        list(Corpus(tmp_path).documents())


def test_an_unclosed_quote_never_swallows_rows(tmp_path):
    (tmp_path / "a.csv").write_text('text\n"a\nb\n')
    with pytest.raises(InputError, match=r"a\.csv:2: not valid CSV"):
        list(Corpus(tmp_path, on_error="skip").documents())


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.binary(), pa.dictionary(pa.int32(), pa.string())])
@pytest.mark.parametrize("block_size", [16, 1 << 16])
def test_parquet(tmp_path, kind, block_size):
    pq.write_table(pa.table({"id": range(12), "body": pa.array(TEXTS * 3, kind)}), tmp_path / "a.parquet", 5)
    assert read_in_blocks(Corpus(tmp_path, field="body", block_size=block_size)) == TEXTS * 3


def test_the_command_line_reads_parquet_that_needs_converting(tmp_path):
    texts = pa.array(["the ring", None, "the ring"]).dictionary_encode()
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet")
    printed = run("encode", "-i", tmp_path / "a.parquet", "--on-error", "skip").ok().out
    assert printed == run("encode", "the ring", "the ring").ok().out


def test_repeated_texts_are_not_expanded_all_at_once(tmp_path):
    pq.write_table(pa.table({"a": [{"text": "the ring fell " * 500}] * 5000}), tmp_path / "a.parquet")
    before = pa.total_allocated_bytes()
    assert max(pa.total_allocated_bytes() - before for _ in Corpus(tmp_path, field="a.text").parts(None)) < 10e6


def test_bad_parquet(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"id": range(4), "text": [b"a", b"b", None, b"\xff"]}), path, 2)
    with pytest.raises(InputError, match="row 3: the field 'text' does not hold a string"):
        list(Corpus(path).documents())
    corpus = Corpus(path, on_error="skip")
    assert (list(corpus.documents()), corpus.skipped) == (["a", "b"], 2)
    with pytest.raises(InputError, match="no field 'body' among 'id', 'text'"):
        list(Corpus(path, field="body").documents())
    with pytest.raises(InputError, match="holds int64, not text"):
        list(Corpus(path, field="id").documents())
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"cannot read .*a\.parquet"):
        list(Corpus(path).documents())


def test_a_skipped_row_does_not_interrupt_the_long_cell_after_it(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1\n2," + "word " * 20 + "\n")
    corpus = Corpus(tmp_path, on_error="skip", block_size=16)
    blocks = [part.block() for part in corpus.parts(len)]
    assert [block.continued for block in blocks] == [False, *(block.unfinished for block in blocks[:-1])]
    assert corpus.skipped == 1


@pytest.mark.parametrize("on_error", ["stop", "skip"])
@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.tsv", "id\ttext", "7\t{}"),
        ("a.tsv", "text\tid", "{}\t7"),
        ("a.tsv", "text", "{}"),
        ("a.csv", "a,text,b", "x,{},y"),
    ],
)
@pytest.mark.parametrize(
    "texts",
    [['"Wait', "the ring", 'it fell"', "an owl"], ["an owl", '"Stop" she said.'], ['"Wait', "the ring"], ['"a', 'b"']],
)
def test_stray_quotes_never_join_rows(tmp_path, texts, name, header, row, on_error):
    (tmp_path / name).write_text("\n".join([header, *map(row.format, texts)]))
    with pytest.raises(InputError, match=r'sv:[23]: .*`quoting="none"`'):
        list(Corpus(tmp_path / name, on_error=on_error).documents())
    assert list(Corpus(tmp_path / name, quoting="none").documents()) == texts


def test_a_cell_of_several_lines_needs_no_option_where_the_file_shows_its_quoting(tmp_path):
    (tmp_path / "a.csv").write_text('id,text\n1,"It cost\n5,000 crowns"\n')
    with pytest.raises(InputError, match='`quoting="standard"`'):
        list(Corpus(tmp_path / "a.csv").documents())
    assert (
        run("decode", stdin=run("encode", "-i", tmp_path / "a.csv", "--quoting", "standard").ok().out)
        .ok()
        .out.startswith("It cost\n5,000")
    )
    (tmp_path / "a.csv").write_text('id,text\n1,"It cost\n5,000 crowns"\n2,"the\nring"\n')
    assert list(Corpus(tmp_path / "a.csv").documents()) == ["It cost\n5,000 crowns", "the\nring"]


@given(body=st.text('ab,"\r\n', max_size=24), block_size=st.integers(1, 30))
def test_any_table_is_judged_as_the_csv_module_judges_it(tmp_path_factory, body, block_size):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(f"id,text\n1,a\n{body}".encode())
    corpus = Corpus(path, quoting="standard", on_error="skip", block_size=block_size)
    try:
        rows = [row for row in csv.reader(io.StringIO(body, newline=""), strict=True) if any(row)]
    except csv.Error:
        with pytest.raises(InputError, match="not valid CSV"):
            read_in_blocks(corpus)
    else:
        good = [row[1] for row in rows if len(row) > 1 and not any(row[2:])]
        assert (read_in_blocks(corpus), corpus.skipped) == (["a", *good], len(rows) - len(good))


def test_a_damaged_arrow_file_is_an_error(tmp_path):
    table = pa.table({"text": TEXTS})
    with pa.ipc.new_stream(path := tmp_path / "a.arrow", table.schema) as stream:
        stream.write_table(table)
    assert list(Corpus(path).documents()) == TEXTS
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"cannot read .*a\.arrow"):
        list(Corpus(path).documents())


def test_arrow_streams_that_were_joined(tmp_path):
    def stream(**columns):
        with pa.ipc.new_stream(sink := io.BytesIO(), pa.table(columns).schema) as writer:
            writer.write_table(pa.table(columns))
        return sink.getvalue()

    (path := tmp_path / "a.arrow").write_bytes(stream(text=["a"]) + stream(text=["b", "c"]))
    assert list(Corpus(path).documents()) == ["a", "b", "c"]
    for rest in stream(body=["b"]), b"the ring fell":
        path.write_bytes(stream(text=["a"]) + rest)
        with pytest.raises(InputError, match="cannot read"):
            list(Corpus(path).documents())


@pytest.mark.parametrize("name", ["000000_0", "a.parquet.gzip", "a.ipc", "a.csv"])
@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_a_binary_table_is_known_under_any_name(tmp_path, write, name):
    write(pa.table({"text": TEXTS}), tmp_path / name)
    assert list(Corpus(tmp_path / name).documents()) == TEXTS
    (tmp_path / name).write_bytes(gzip.compress((tmp_path / name).read_bytes()))
    assert list(Corpus(tmp_path / name).documents()) == TEXTS


@pytest.mark.parametrize("on_error", ["stop", "skip"])
def test_tsv_that_was_written_without_quoting_keeps_its_quotes(tmp_path, on_error):
    (path := tmp_path / "a.tsv").write_text('id\ttext\n1\t"Stop"\n2\tShe said "go" twice\n')
    with pytest.raises(InputError, match=r'tsv:2: .*`quoting="none"`.*`quoting="standard"`'):
        list(Corpus(path, on_error=on_error).documents())
    assert list(Corpus(path, quoting="none").documents()) == ['"Stop"', 'She said "go" twice']
    assert list(Corpus(path, quoting="standard").documents()) == ["Stop", 'She said "go" twice']
    path.write_text('id\ttext\n1\t"a\tb"\n2\t"She said ""go"""\n')
    assert list(Corpus(path).documents()) == ["a\tb", 'She said "go"']


@pytest.mark.parametrize("keep", [[], ["--keep", "id"]])
@pytest.mark.parametrize(("format", "write"), [("parquet", pq.write_table), ("arrow", feather.write_feather)])
def test_a_binary_table_may_be_compressed_or_piped(tmp_path, format, write, keep):
    write(pa.table({"text": ["owl", "barn"], "id": [1, 2]}), plain := tmp_path / "plain")
    (packed := tmp_path / f"a.{format}.gz").write_bytes(gzip.compress(plain.read_bytes()))
    command = "chunk", "-v", "built-in", "--size", "50", "--input-format", format, *keep
    for result in run(*command, "-i", packed), *(run(*command, stdin=each.read_bytes()) for each in (plain, packed)):
        assert [json.loads(line)["text"] for line in result.ok().out.splitlines()] == ["owl", "barn"]


def test_parquet_may_be_named_for_its_own_compression(tmp_path):
    pq.write_table(pa.table({"text": TEXTS}), tmp_path / "a.parquet.gz", compression="gzip")
    assert list(Corpus([tmp_path, tmp_path / "a.parquet.gz"]).documents()) == TEXTS * 2


def test_a_compressed_table_may_not_expand_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_SIZE", 1000)
    (tmp_path / "a.arrow.gz").write_bytes(gzip.compress(bytes(1 << 22)))
    with pytest.raises(InputError, match="expands to over"):
        list(Corpus(tmp_path / "a.arrow.gz").documents())


@pytest.mark.parametrize("block_size", [3, 1 << 16])
@pytest.mark.parametrize("again", ["text,id\n", "\ufefftext,id\r\n", '\ufeff"text","id"\n', "Text, ID\n"])
def test_the_header_of_a_joined_file_is_no_document(tmp_path, again, block_size):
    (path := tmp_path / "a.csv").write_text(f"text,id\na,1\n{again}text,2\ntxet,di\n", "utf-8")
    assert read_in_blocks(Corpus(path, block_size=block_size)) == ["a", "text", "txet"]
    assert len(list(Corpus(path, whole_records=True).documents())) == 3


@pytest.mark.parametrize("on_error", ["stop", "skip"])
def test_a_joined_file_with_its_columns_in_another_order_is_refused(tmp_path, on_error):
    (path := tmp_path / "a.tsv").write_text("id\ttext\n1\ta\ntext\tid\nb\t2\n")
    with pytest.raises(InputError, match=r"tsv:3: the header comes again"):
        list(Corpus(path, on_error=on_error).documents())


def test_a_list_of_words_may_hold_its_own_heading(tmp_path):
    (path := tmp_path / "a.csv").write_text("text\nword\ntext\n")
    assert list(Corpus(path).documents()) == ["word", "text"]
