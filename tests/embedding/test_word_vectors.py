import gzip
import io
import json
import pickle
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, strategies as st

from support.cli import run
from support.models import normal, word_model, word_tokenizer
from textembed import Model, export_model
from textembed.embedding.formats import word_vectors
from textembed.errors import ModelError
from textembed.native._decimals import print_rows, read_rows

WORDS = ["the", "1984", "café", "環"]
TABLE = np.float32([[0.5, -1, 2e-3], [3, 4, 5], [-0.25, 1e5, 0], [1, 1.5, -7]])
GLOVE = "the 0.5 -1 2e-3\n1984 3 4 5\ncafé -.25 1E+5 0\n環 1. +1.5 -7\n"
TEXT = "4 3\n" + GLOVE


def binary(row_end):
    return b"4 3\n" + b"".join(w.encode() + b" " + row.tobytes() + row_end for w, row in zip(WORDS, TABLE, strict=True))


def load(tmp_path, content, **keywords):
    (tmp_path / "vectors").write_bytes(content.encode() if isinstance(content, str) else content)
    return Model.load(tmp_path / "vectors", **keywords)


def words_of(model):
    return [model.tokenizer.token(number) for number in range(model.size)]


FORMS = {
    "text": TEXT,
    "glove": GLOVE,
    "binary": binary(b"\n"),
    "binary with no newlines": binary(b""),
    "binary gzip": gzip.compress(binary(b"\n")),
    "gzip": gzip.compress(GLOVE.encode()),
    "crlf and a bom": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "utf-16": TEXT.encode("utf-16"),
    "trailing spaces": TEXT.replace("\n", " \n"),
    "tabs": TEXT.replace(" ", "\t"),
    "blank lines": "\n" + TEXT.replace("\n", "\n\n"),
    "no last newline": GLOVE.rstrip(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(tmp_path, form):
    model = load(tmp_path, FORMS[form])
    assert words_of(model) == WORDS
    assert np.array_equal(model.table, TABLE)
    assert model.positions is None


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (TEXT.replace("4 3", "5 3"), "holds 4 vectors.*promises 5"),
        (TEXT.replace("4 3", "3 3"), "holds 4 vectors.*promises 3"),
        (TEXT.replace("4 3", "4 2"), "vectors:2: .*2 numbers, found 3"),
        ("2 2\na 1 2 3\nb 4 5 6\n", "most of its rows are not a word and 2 numbers"),
        (GLOVE.replace("3 4 5", "-0.25 3 4 5"), "vectors:2: .*3 numbers, found 4"),
        (GLOVE.replace("3 4 5", "3 4"), "vectors:2: .*3 numbers, found 2"),
        (GLOVE.replace("3 4 5", "3 nan 5"), "vectors:2: .*no finite number"),
        (GLOVE.replace("3 4 5", "3 4 1e99"), "vectors:2: .*no finite number"),
        (GLOVE.replace("3 4 5", "3,0 4 5"), "vectors:2: "),
        ("My vectors\n" + GLOVE, "vectors:1: "),
        (binary(b"\n")[:-5], "cut off"),
        (binary(b"\n").replace(b"4 3", b"4 2"), "damaged"),
        (gzip.compress(TEXT.encode())[:-12], "cut off"),
        ("999999999999 999999999\n", "promises"),
        ("", "0 vectors"),
        (b"\x7fELF\0\0\0\0", "no format"),
    ],
    ids=range(16),
)
def test_a_damaged_file_is_refused(tmp_path, content, words):
    with pytest.raises(ModelError, match=words):
        load(tmp_path, content)


@pytest.mark.parametrize("content", [b"caf\xe9 1 2\n", b"1 2\ncaf\xe9 " + np.float32([1, 2]).tobytes()])
def test_another_encoding_must_be_named(tmp_path, content):
    with pytest.raises(ModelError, match="`encoding`"):
        load(tmp_path, content)
    assert words_of(load(tmp_path, content, encoding="latin-1")) == ["café"]


def test_a_repeated_word_keeps_its_first_row(tmp_path):
    with pytest.warns(UserWarning, match="'a' is one that is repeated"):
        model = load(tmp_path, "a 1 2\nb 3 4\na 5 6\nc 7 8\n")
    assert (words_of(model), model.table.tolist()) == (["a", "b", "c"], [[1, 2], [3, 4], [7, 8]])


def test_each_word_encodes_to_itself_and_punctuation_comes_off_the_rest(tmp_path):
    words = ["the", "fell", ".", '"', "u.s.", "don't", "e-mail", "c++", "</s>", "'s", ". . .", "new_york", "3.5"]
    tokenizer = load(tmp_path, "".join(f"{word} 1 2\n" for word in words)).tokenizer
    assert [tokenizer.encode(word) for word in words] == [[number] for number in range(len(words))]
    assert tokenizer.encode('The "U.S. e-mail" fell.') == [0, 3, 4, 6, 3, 1, 2]
    assert load(tmp_path, "Ring 1 2\nring 3 4\n").tokenizer.encode("ring Ring") == [1, 0]


@pytest.mark.parametrize("name", ["out.txt", "out.bin"])
def test_an_export_reads_back_whatever_its_tokens(tmp_path, name):
    words = ["[PAD]", " ", "\n", "a b", "\t\r", "\\", r"\u0020", r"\u005cu0020", "\xa0", "\x85", "7", "🍵"]
    table = normal(len(words), 5)
    export_model(Model(word_tokenizer(words), table), tmp_path / name, to="word2vec")
    model = Model.load(tmp_path / name)
    assert words_of(model) == words
    assert np.array_equal(model.table, table)


@pytest.mark.parametrize("name", ["out.txt", "out.bin"])
def test_a_file_of_many_blocks_reads_back(tmp_path, name):
    model = Model(word_tokenizer([f"w{number}" for number in range(3000)]), normal(3000, 200))
    export_model(model, tmp_path / name, to="word2vec", threads=2)
    assert np.array_equal(Model.load(tmp_path / name, threads=2).table, model.table)


def test_convert_writes_the_published_layouts(tmp_path):
    word_model(dict(zip(WORDS, TABLE, strict=True))).save(tmp_path / "m")
    for name, *more in ["v.txt"], ["v.bin"], ["v.w2v", "--binary"]:
        run("convert", "m", "--to", "word2vec", "-o", name, *more, cwd=tmp_path).ok()
    expected = "4 3\nthe 0.5 -1 0.002\n1984 3 4 5\ncafé -0.25 100000 0\n環 1 1.5 -7\n"
    assert (tmp_path / "v.txt").read_text("utf-8") == expected
    assert (tmp_path / "v.bin").read_bytes() == (tmp_path / "v.w2v").read_bytes() == binary(b"\n")
    run("convert", "m", "--to", "word2vec", "-o", "v.txt", cwd=tmp_path).fails(1, "--force")
    run("convert", "m", "--to", "safetensors", "-o", "v.pt", cwd=tmp_path).fails(2, ".safetensors")


@given(st.lists(st.floats(width=32), min_size=1))
def test_printed_numbers_read_back_exactly(values):
    text = print_rows(np.float32(values), len(values), b",", b"]")
    np.testing.assert_array_equal(np.float32(json.loads(b"[" + text)), np.float32(values))


def test_random_bit_patterns_print_and_parse_exactly():
    values = np.random.default_rng(0).integers(2**32, size=30_000, dtype=np.uint32).view(np.float32)
    values = values[np.isfinite(values)]
    ours = print_rows(values, len(values), b" ", b"")
    assert np.float32([*map(float, ours.split())]).tobytes() == values.tobytes()
    for text in (
        ours,
        *(" ".join(format(value, form) for value in values.tolist()).encode() for form in (".25e", ".60f")),
    ):
        line = b"word " + text
        assert bytes(read_rows(line, np.int64([len(line)]), 0, len(values))[1]) == values.tobytes()


@pytest.mark.parametrize("content", [TEXT, GLOVE, "2 1\na 1\n環 2\n"])
def test_lines_that_end_in_cr_alone_are_named(tmp_path, content):
    with pytest.raises(ModelError, match="end in CR alone; save it with LF"):
        load(tmp_path, content.replace("\n", "\r"))


def archive(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as file:
        file.writestr(name, GLOVE)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(TABLE), "a pickle.*save_word2vec_format"),
        (archive("pytorch_model/data.pkl"), "a pickle.*safetensors"),
        (archive("glove.txt"), "unzip it"),
        (struct.pack("<3i", 793712314, 12, 300), r"fastText model; name the \.vec"),
    ],
    ids=["gensim", "torch", "zip", "fastText"],
)
def test_the_files_of_other_tools_are_named(tmp_path, content, message):
    with pytest.raises(ModelError, match=message):
        load(tmp_path, content)


def with_word(form, word, at, width=3):
    """A file of the usual words with one more among them, and all their rows."""
    words, table = [word.encode() for word in WORDS], normal(5, width, seed=at)
    words.insert(at, word)
    if "binary" in form:
        rows = [row.tobytes() + b"\n" * (form == "binary") for row in table]
    else:
        rows = print_rows(table, width, b" ", b"\n").splitlines(keepends=True)
    header = b"5 %d\n" % width * (form != "glove")
    return header + b"".join(word + b" " + row for word, row in zip(words, rows, strict=True)), table


@pytest.mark.parametrize("form", ["text", "glove", "binary", "binary with no newlines"])
@pytest.mark.parametrize(("at", "width"), [(0, 3), (2, 50), (4, 8)])
@pytest.mark.parametrize(
    ("spelled", "word", "counted"),
    [
        (b"caf\xc3", "caf\ufffd", "1 with a broken character"),
        ("指輪".encode()[:-1], "指\ufffd", "1 with a broken character"),
        (b"", None, "1 with no word"),
        (b" ", None, "1 with no word"),
        (b"room 12", "room 12", "1 with a space"),
        (b"room 101 b", "room 101 b", "1 with a space"),
        (b"room 101", "room 101", "1 with a space"),
    ],
)
def test_an_odd_word_is_counted_and_costs_no_other(tmp_path, form, at, width, spelled, word, counted):
    content, table = with_word(form, spelled, at, width)
    with pytest.warns(UserWarning, match=f"has odd rows: {counted}[^;]*$"):
        model = load(tmp_path, content)
    assert words_of(model) == [*WORDS[:at], *[word] * bool(word), *WORDS[at:]]
    assert np.array_equal(model.table, table if word else np.delete(table, at, 0))


def test_odd_rows_are_counted_on_stderr(tmp_path):
    (tmp_path / "v.txt").write_text(GLOVE + "room 12 1 2 3\n 1 2 3\n", "utf-8")
    result = run("encode", "the room 12", "-m", tmp_path / "v.txt").ok()
    assert result.out.split() == ["0", "4"]
    assert "1 with no word, left out; 1 with a space in the word" in result.err


@pytest.mark.parametrize("form", ["text", "binary"])
def test_odd_words_and_bad_lines_anywhere_in_a_large_file(tmp_path, monkeypatch, form):
    monkeypatch.setattr(word_vectors, "_CHUNK", 300)
    words, table = [f"w {n}" if n % 7 == 3 else f"w{n}" for n in range(2000)], normal(2000, 40)
    content = word_vectors.format_rows(words, table, binary=form == "binary").replace(rb"\u0020", b" ")
    with pytest.warns(UserWarning, match="286 with a space"):
        model = load(tmp_path, b"2000 40\n" + content, threads=2)
    assert words_of(model) == words
    assert np.array_equal(model.table, table)
    with pytest.raises(ModelError, match="vectors:2002: " if form == "text" else "cut off"):
        load(tmp_path, b"2001 40\n" + content + b"last 1 2\n")


@pytest.mark.parametrize("encoding", ["cp1252", "cp1251", "gbk", "shift_jis"])
def test_another_encoding_is_not_taken_for_cut_words(tmp_path, encoding):
    words = {"cp1252": ["Fuß", "café", "été"], "cp1251": ["кольцо", "я"]}.get(encoding, ["指輪", "王", "女王"])
    content = "".join(f"{word} 1 2\n" for word in words).encode(encoding)
    with pytest.raises(ModelError, match="is not valid UTF-8"):
        load(tmp_path, content)
    assert words_of(load(tmp_path, content, encoding=encoding)) == words
