"""What is left after two runs at once, a killed run, and --force over private files."""

import os
import time

import pytest

import textembed
from support.cli import run, start
from textembed import Corpus, Tokenizer
from textembed.errors import OutputError
from textembed.support.outputs import Outputs

TEXTS = ["the ring fell", "the king"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def write(texts=TEXTS, **options):
    textembed.write_ids(Tokenizer.load("built-in"), Corpus.from_texts(texts), "ids.npy", force=True, **options)


def readable_by_others(folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and path.stat().st_mode & 0o077]


@pytest.mark.parametrize(("pad", "side"), [(False, "ids.offsets.npy"), (True, "ids.mask.npy")])
def test_the_files_are_all_those_of_the_last_run_to_finish(pad, side):
    def texts():
        write(["another run"], pad=not pad)
        yield from TEXTS

    write(texts(), pad=pad)
    assert set(os.listdir()) == {"ids.npy", side, "ids.meta.json"}
    assert len(textembed.IdFile.open("ids.npy")) == 2


@pytest.mark.parametrize("existed", [False, True])
def test_a_folder_that_another_run_has_filled_is_replaced_only_by_force(tmp_path, existed):
    if existed:
        os.mkdir("m")
    with pytest.raises(OutputError, match="force=True"), Outputs() as outputs:
        (outputs.folder("m") / "table").write_text("ours")
        (tmp_path / "m").mkdir(exist_ok=True)
        (tmp_path / "m/table").write_text("theirs")
    assert (tmp_path / "m/table").read_text() == "theirs"


def test_drafts_and_new_side_files_are_as_private_as_the_old_files(tmp_path):
    write()
    assert len(readable_by_others(tmp_path)) == 3
    for path in tmp_path.iterdir():
        path.chmod(0o600)

    def texts():
        assert len(os.listdir()) > 3
        assert readable_by_others(tmp_path) == []
        yield from TEXTS

    write(texts(), pad=True)
    assert readable_by_others(tmp_path) == []


@pytest.mark.parametrize(
    ("command", "first", "second"),
    [
        ("pack - -v built-in --no-eot -o out --shard-tokens", 1000, 16),
        ("embed the --save-model out --positions", "none", "learned"),
    ],
)
def test_a_private_folder_stays_private(tmp_path, command, first, second):
    run(*command.split(), first, stdin="the ring fell " * 20).ok()
    before = readable_by_others(tmp_path)
    for name in before:
        (tmp_path / "out" / name).chmod(0o600)
    run(*command.split(), second, "--force", stdin="the ring fell " * 20).ok()
    assert len(os.listdir("out")) > len(before) > 2
    assert readable_by_others(tmp_path) == []


@pytest.mark.parametrize("command", ["encode -v built-in -o ids.npy", "train-embed - --epochs 1 -o m"])
def test_the_next_run_removes_the_drafts_of_a_killed_one(tmp_path, command):
    (tmp_path / ".ids.npy.20240101.tmp").write_text("mine")
    with start(*command.split()) as process:
        deadline = time.monotonic() + 60
        while len(os.listdir()) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        process.kill()
    assert len(os.listdir()) > 1
    run(*command.split(), stdin="the ring fell " * 20).ok()
    assert [path.name for path in tmp_path.rglob(".*")] == [".ids.npy.20240101.tmp"]
