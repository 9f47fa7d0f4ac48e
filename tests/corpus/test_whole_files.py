"""No file is dropped whole, read twice for a validation split, or missed in a deep folder."""

import json
import os
import subprocess

import pyarrow
import pyarrow.parquet
import pytest

from support.cli import run
from support.corpora import read_in_blocks, write_jsonl
from support.vocabularies import load, options
from textembed import Corpus, pack
from textembed.errors import InputError
from textembed.support.outputs import atomic_write


def write_records(path, texts):
    """A text of None makes a bad record."""
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.table({"text": pyarrow.array(texts, "string")}), path, row_group_size=7)
    elif path.suffix == ".csv":
        path.write_text("id,text\n" + "".join(f"1,{text}\n" if text else "1,too,many\n" for text in texts))
    else:
        path.write_text(
            "".join(json.dumps({"text": text} if text else {"content": "a " * 40}) + "\n" for text in texts)
        )
    return path


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
@pytest.mark.parametrize("block_size", [8, 200, 1 << 19])
def test_skipping_never_drops_a_whole_file(tmp_path, suffix, block_size):
    good = write_jsonl(tmp_path / "good.jsonl", ["a"])
    bad = write_records(tmp_path / f"bad{suffix}", [None] * 50)
    for paths in [good, bad], [bad, good]:
        corpus = Corpus(paths, on_error="skip", block_size=block_size)
        with pytest.raises(InputError, match=f"bad{suffix} has no good record") as raised:
            read_in_blocks(corpus)
        assert "pass `on_error" not in str(raised.value)
        with pytest.raises(InputError, match="no good record"):
            pack(load("gpt2"), corpus, tmp_path / "out", task_size=300)

    write_records(bad, [None] * 50 + ["the last one is good"])
    (tmp_path / "empty.jsonl").touch()
    corpus = Corpus([bad, tmp_path / "empty.jsonl", good], on_error="skip", block_size=block_size)
    assert (read_in_blocks(corpus), corpus.skipped) == (["the last one is good", "a"], 50)
    manifest = pack(load("gpt2"), corpus, tmp_path / "out", task_size=300)
    assert (manifest.documents, manifest.skipped) == (2, 50)


def test_a_pipe_with_no_good_record_is_an_error():
    result = run("count", *options("gpt2"), "--field", "body", "--on-error", "skip", stdin='{"text": "a"}\n' * 3)
    result.fails(1, "<stdin> has no good record", "'body'")


@pytest.mark.parametrize("again", ["in/a.jsonl", "./in/../in/a.jsonl", "in", "soft.jsonl", "hard.jsonl", "file://{}"])
def test_validation_refuses_an_input_that_is_given_twice(tmp_path, again):
    (tmp_path / "in").mkdir()
    path = write_jsonl(tmp_path / "in/a.jsonl", list("abcdef"))
    (tmp_path / "soft.jsonl").symlink_to(path)
    (tmp_path / "hard.jsonl").hardlink_to(path)
    arguments = "in/a.jsonl", again.format(path), *options("gpt2"), "-o", "out"
    run("pack", *arguments, "--val", 0.2, cwd=tmp_path).fails(2, "a.jsonl", "give it once")
    run("train-embed", *arguments, "--objective", "next-token", cwd=tmp_path).fails(2, "give it once")
    assert not (tmp_path / "out").exists()
    assert run("pack", *arguments, "--format", "json", cwd=tmp_path).json()[0]["documents"] == 12


@pytest.mark.skipif(os.name != "posix", reason="needs long paths")
def test_a_folder_may_be_deeper_than_recursion_allows(tmp_path):
    deepest = tmp_path.joinpath(*"d" * 1100, "a.txt")
    try:
        with atomic_write(deepest) as file:
            file.write(b"deep")
        (tmp_path / "z.txt").write_text("last")
        assert list(Corpus(tmp_path).documents()) == ["deep", "last"]
        assert pack(load("gpt2"), deepest, tmp_path.joinpath(*"e" * 1100)).documents == 1
    finally:
        # pytest's own clean-up recurses.
        subprocess.run(["rm", "-rf", tmp_path / "d", tmp_path / "e"], check=True)
