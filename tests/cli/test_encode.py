import gzip
import json

import numpy as np
import pytest

from support.cli import run, spawn
from support.texts import STORY
from support.vocabularies import FAMILIES, options, reference, vocabulary_file

GPT2, BERT = options("gpt2"), options("bert")


def lines(result):
    return [list(map(int, line.split())) for line in result.ok().out.splitlines()]


@pytest.fixture
def no_unknown(tmp_path):
    (tmp_path / "map.json").write_text('{"the": 101, "ring": 205, "fell": 310}')
    run("build-vocab", "--from-list", tmp_path / "map.json", "-o", tmp_path / "small.json").ok()
    return ["-v", tmp_path / "small.json"]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_argument_gives_a_line_of_the_references_ids(family):
    texts = ["the ring fell", "", "Hello, world!"]
    assert lines(run("encode", *texts, *options(family))) == reference(family).encode(texts)


def test_every_way_in_and_every_format_agree(tmp_path):
    texts = STORY.splitlines()
    expected = reference("gpt2").encode(texts)
    (tmp_path / "a.txt").write_bytes(STORY.replace("\n", "\r\n").encode("utf-16"))
    (tmp_path / "b.txt").write_text("\n\n".join(texts), encoding="utf-8")
    records = "".join(json.dumps({"body": text}) + "\n" for text in texts)
    (tmp_path / "c.jsonl.gz").write_bytes(gzip.compress(records.encode()))
    assert lines(run("encode", "-i", tmp_path / "a.txt", "--lines", *GPT2)) == expected
    assert lines(run("encode", "-i", tmp_path / "b.txt", "--separator", r"\n\n", *GPT2)) == expected
    assert lines(run("encode", "-i", tmp_path / "c.jsonl.gz", "--field", "body", *GPT2)) == expected
    assert lines(run("encode", "--field", "body", "--format", "ids", *GPT2, stdin=records)) == expected
    assert run("encode", *texts, *GPT2, "--format", "json").json() == expected
    assert run("encode", *texts, *GPT2, "--format", "jsonl").jsonl() == expected
    assert lines(run("encode", *GPT2, stdin=STORY)) == reference("gpt2").encode([STORY])


def test_an_argument_that_names_a_file_is_refused(tmp_path):
    (tmp_path / "notes").write_text("something else")
    run("encode", "notes", cwd=tmp_path).fails(2, "-i notes", "--text")
    run("encode", "-").fails(2, "-i -", "--text")
    assert lines(run("encode", "--text", "notes", *GPT2, cwd=tmp_path)) == reference("gpt2").encode(["notes"])


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["--text", "b"], "one way"),
        (["--lines"], "--lines"),
        (["--truncate"], "--max-len"),
        (["--offsets", "--truncate"], "--max-len"),
        (["--pad-id", "0"], "--pad"),
        (["--offsets", "--pad"], "--pad"),
        (["--pair", "b", "--pair", "c"], "one --pair for each"),
        (["-o", "ids.txt"], ".npy"),
    ],
)
def test_options_that_do_not_fit_together(arguments, word, tmp_path):
    run("encode", "a", *arguments, cwd=tmp_path).fails(2, word)


def test_the_default_vocabulary(tmp_path):
    built_in = run("encode", "the ring", cwd=tmp_path).ok()
    assert built_in.err == ""
    (tmp_path / "vocab.json").write_bytes(vocabulary_file("bert").read_bytes())
    here = run("encode", "the ring", cwd=tmp_path)
    assert (lines(here), here.err) == (reference("bert").encode(["the ring"]), "Using ./vocab.json\n")
    chosen = run("encode", "the ring", cwd=tmp_path, env={"TEXTEMBED_VOCAB": str(vocabulary_file("t5"))})
    assert (lines(chosen), chosen.err) == (reference("t5").encode(["the ring"]), "")


def test_special_text_and_the_template():
    text = ["a [SEP] b"]
    assert lines(run("encode", *text, *BERT)) == reference("bert").encode(text)
    assert lines(run("encode", *text, *BERT, "--allow-special")) == reference("bert").encode(text, allow_special=True)
    assert lines(run("encode", *text, *BERT, "--no-template")) == reference("bert").encode(text, template=False)


def test_unknown_text_is_counted_refused_or_skipped(no_unknown):
    assert "2 unknown tokens" in run("encode", "the zebra yawned", *options("words")).ok().err
    run("encode", "the zebra fell", *no_unknown).fails(1, "'zebra'", "--unknown skip")
    skipped = run("encode", "the zebra fell", *no_unknown, "--unknown", "skip")
    assert lines(skipped) == [[101, 310]]
    assert "cannot represent" in skipped.err


def test_length_limit_and_padding():
    long, short = reference("bert").encode([STORY, "the"])
    run("encode", STORY, *BERT, "--max-len", 6).fails(1, "--truncate")
    result = run("encode", STORY, "the", *BERT, "--max-len", 6, "--truncate", "--pad")
    assert lines(result) == [long[:5] + long[-1:], short + [0] * (6 - len(short))]
    assert "truncated 1 document" in result.err


def test_saved_ids(tmp_path):
    texts = ["the ring fell", "a"]
    first, second = reference("gpt2").encode(texts)
    assert run("encode", *texts, *GPT2, "-o", "ids.npy", cwd=tmp_path).ok().out == ""
    assert np.load(tmp_path / "ids.npy").tolist() == first + second
    assert np.load(tmp_path / "ids.offsets.npy").tolist() == [0, len(first), len(first + second)]
    run("encode", *texts, *GPT2, "-o", "ids.npy", cwd=tmp_path).fails(1, "--force")
    summary = run("encode", *texts, *GPT2, "-o", "ids.npy", "--pad", "--force", "--format", "json", cwd=tmp_path).json()
    assert summary["shape"] == [2, len(first)] == list(np.load(tmp_path / "ids.npy").shape)
    assert np.load(tmp_path / "ids.mask.npy").sum(axis=1).tolist() == [len(first), len(second)]


def test_a_folder_does_not_bring_in_the_commands_own_output(tmp_path):
    (tmp_path / "a.txt").write_text("the ring fell")
    for _ in range(2):
        summary = run("encode", "-i", tmp_path, "-o", tmp_path / "ids.npy", "--force", "--format", "json").json()
        assert summary["documents"] == 1


def test_offsets():
    text = "The naïve 東京 ring"
    expected = reference("bert").library.encode(text)
    [record] = run("encode", text, *BERT, "--offsets", "--format", "json").json()
    assert record == {"ids": expected.ids, "offsets": [list(span) for span in expected.offsets]}
    rows = [[0, id, *span] for id, span in zip(expected.ids, expected.offsets, strict=True)]
    assert lines(run("encode", text, *BERT, "--offsets")) == rows
    assert lines(run("encode", text, *BERT, "--offsets", "--max-len", 3, "--truncate")) == rows[:2] + rows[-1:]


def test_pairs():
    expected = reference("bert").library.encode("who fell", "the ring")
    pair = ["encode", "who fell", "--pair", "the ring", *BERT]
    assert run(*pair, "--format", "jsonl").jsonl() == [{"ids": expected.ids, "type_ids": expected.type_ids}]
    assert lines(run(*pair)) == [expected.ids]
    run(*pair, "--max-len", 4).fails(1, "--max-len 4")


GOOD = b'{"text": "the ring fell"}\n'
BAD_FILES = {
    "latin.txt": (b"caf\xe9 au lait", "latin.txt", "byte 3", "--encoding"),
    "cut.txt.gz": (gzip.compress(STORY.encode())[:-20], "cut.txt.gz", "cut off"),
    "malformed.jsonl": (GOOD + b'{"text": "a\n' + GOOD, "malformed.jsonl:2"),
    "missing.jsonl": (GOOD + b'{"body": "a"}\n', "missing.jsonl:2", "text"),
    "surrogate.jsonl": (GOOD + b'{"text": "\\ud83c"}\n', "surrogate.jsonl:2", "surrogate"),
}


@pytest.fixture
def earlier(tmp_path):
    """An earlier run's output, which must be all that its folder holds afterwards."""
    path = tmp_path / "out" / "ids.npy"
    run("encode", "earlier", "-o", path).ok()
    before = {each: each.read_bytes() for each in path.parent.iterdir()}
    yield ["-o", path, "--force"]
    assert {each: each.read_bytes() for each in path.parent.iterdir()} == before


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_a_clear_error_and_damages_nothing(tmp_path, earlier, name):
    content, *words = BAD_FILES[name]
    (tmp_path / name).write_bytes(content)
    run("encode", "-i", name, *earlier, cwd=tmp_path).fails(1, *words)


def test_a_bad_argument_or_vocabulary_is_a_clear_error_and_damages_nothing(tmp_path, earlier):
    run("encode", "caf\udce9", *earlier).fails(1, r"caf\xe9", "UTF-8")
    (tmp_path / "cut.json").write_bytes(vocabulary_file("gpt2").read_bytes()[:-300])
    run("encode", "a", "-v", tmp_path / "cut.json", *earlier).fails(1, "cut.json")


def test_a_full_disk_is_a_clear_error_and_damages_nothing(earlier):
    resource = pytest.importorskip("resource")
    cap = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))}
    spawn("encode", *earlier, stdin=STORY * 500, **cap).fails(1, "ids.npy", "free some space")


def test_skipped_records_are_reported(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(BAD_FILES["malformed.jsonl"][0])
    result = run("encode", "-i", "a.jsonl", "--on-error", "skip", cwd=tmp_path)
    assert len(lines(result)) == 2
    assert "skipped 1 bad record" in result.err
    assert "a.jsonl:2" in result.err


def test_a_table_of_the_wrong_shape_is_a_clear_error_and_damages_nothing(tmp_path, earlier):
    np.save(tmp_path / "W.npy", np.zeros((3, 4), np.float32))
    run("embed", "a", *GPT2, "--table", tmp_path / "W.npy", *earlier).fails(1, "3 rows")


def test_a_pair_that_is_too_long_names_a_remedy_that_works():
    pair = ["encode", "a a", "--pair", "b", "--max-len", 5, *BERT]
    run(*pair).fails(1, "pair 1", "--truncate")
    assert lines(run(*pair, "--truncate")) == [reference("bert").library.encode("a", "b").ids]


@pytest.mark.parametrize("details", [["--offsets"], ["--pair", "ab"]])
def test_dropped_text_is_reported_with_details_too(tmp_path, details):
    run("build-vocab", "-", "--level", "char", stdin="ab", cwd=tmp_path).ok()
    assert "2 unknown tokens" in run("encode", "axby", "--unknown", "skip", *details, cwd=tmp_path).ok().err
