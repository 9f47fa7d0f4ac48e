import errno
import gzip
import os
import shutil
from itertools import count

import pytest

from support.corpora import files_in, write_jsonl
from support.texts import STORY
from support.vocabularies import load
from textembed import Corpus, IdFile, pack, verify_pack
from textembed.errors import InputError, OutputError, UsageError
from textembed.ids.stream import BlockEncoder
from textembed.packing import packer, runs

OPTIONS = {"val": 0.2, "shard_tokens": 150, "task_size": 1000, "threads": 1}


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "RUN_SIZE", 200)
    monkeypatch.setattr(packer, "ROOMY", 0)
    monkeypatch.setattr(os, "fsync", id)
    (tmp_path / "in").mkdir()
    path = write_jsonl(tmp_path / "in/a.jsonl", STORY.splitlines() * 2)
    (tmp_path / "in/b.jsonl.gz").write_bytes(gzip.compress(path.read_bytes()))
    return Corpus(tmp_path / "in", block_size=200)


@pytest.fixture
def run(corpus, tmp_path):
    return lambda name="out", **options: pack(load("gpt2"), corpus, tmp_path / name, **OPTIONS | options)


def interrupt_after(calls):
    counter = count()

    def progress(*_):
        if next(counter) == calls:
            raise KeyboardInterrupt

    return progress


def test_a_crash_at_any_rename_can_be_resumed(run, tmp_path, monkeypatch):
    """The folder is copied as each rename finds it, which is what `kill -9` would leave."""
    run(shard_tokens=400)
    replace, states = os.replace, []

    def watched(old, new):
        states.append(f"state{len(states)}")
        shutil.copytree(tmp_path / "out", tmp_path / states[-1])
        replace(old, new)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", watched)
        run(force=True)
    assert len(states) > 40
    # Before the first rename the new run has left no trace.
    for state in states[1::2]:
        run(state, resume=True)
        assert files_in(tmp_path / state) == files_in(tmp_path / "out"), state


def test_a_full_disk_loses_nothing_that_was_finished(run, tmp_path, monkeypatch):
    encoded, encode = [], BlockEncoder.encode
    monkeypatch.setattr(BlockEncoder, "encode", lambda self, block: encoded.append(1) or encode(self, block))
    run("whole")
    total, write = len(encoded), runs.CheckedWriter.write

    def filling(writer, chunk):
        if len(encoded) > 1.8 * total:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(writer, chunk)

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="No space"):
        patch.setattr(runs.CheckedWriter, "write", filling)
        run()
    with pytest.raises(InputError, match="unfinished"):
        IdFile.open(tmp_path / "out")
    with pytest.raises(OutputError, match="resume=True"):
        run()
    encoded.clear()
    run(resume=True)
    assert 0 < len(encoded) < total / 2
    assert files_in(tmp_path / "out") == files_in(tmp_path / "whole")


def test_damaged_work_is_done_again(run, tmp_path):
    run("whole")
    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt_after(9))
    [ids] = (tmp_path / "out").rglob("0-0.ids")
    ids.write_bytes(bytes(ids.stat().st_size))
    run(resume=True)
    assert files_in(tmp_path / "out") == files_in(tmp_path / "whole")


@pytest.mark.parametrize("finished", [False, True])
def test_resume_refuses_any_change(run, corpus, tmp_path, finished):
    if finished:
        assert run() == run(resume=True)
    else:
        with pytest.raises(KeyboardInterrupt):
            run(progress=interrupt_after(9))
    before = files_in(tmp_path / "out")
    with pytest.raises(UsageError, match="seed was 0, and is now 1"):
        run(resume=True, seed=1)
    with pytest.raises(UsageError, match="vocabulary has changed"):
        pack(load("roberta"), corpus, tmp_path / "out", resume=True, **OPTIONS)
    path = tmp_path / "in/a.jsonl"
    path.write_text(path.read_text().replace("ring", "king"))
    os.utime(path, (1, 1))
    with pytest.raises(UsageError, match=r"a\.jsonl has changed"):
        pack(load("gpt2"), Corpus(tmp_path / "in", block_size=200), tmp_path / "out", resume=True, **OPTIONS)
    assert files_in(tmp_path / "out") == before


def test_two_runs_cannot_write_one_folder(run):
    refusals = []

    def intrude(*_):
        with pytest.raises(OutputError, match="another run") as caught:
            run(force=True)
        refusals.append(caught)

    run(progress=intrude)
    assert refusals


def test_force_keeps_the_old_pack_until_the_new_one_is_whole(run, tmp_path):
    first = run(layout="datatrove")
    (tmp_path / "out/notes.txt").write_text("mine")
    with pytest.raises(OutputError, match="force=True"):
        run()
    with pytest.raises(KeyboardInterrupt):
        run(force=True, writing=interrupt_after(1))
    assert verify_pack(tmp_path / "out") == first
    run(force=True)
    run("fresh")
    assert files_in(tmp_path / "out") == files_in(tmp_path / "fresh") | {"notes.txt": b"mine"}


@pytest.mark.parametrize("layout", ["npy", "megatron", "datatrove"])
def test_verify_finds_a_flipped_bit_a_missing_file_and_a_stray_one(run, tmp_path, layout):
    shard = tmp_path / "out" / run(layout=layout).shards[0].files[0].name
    for name, data in files_in(tmp_path / "out").items():
        path, middle = tmp_path / "out" / name, len(data) // 2
        path.write_bytes(data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :])
        with pytest.raises(InputError, match=name):
            verify_pack(tmp_path / "out")
        path.unlink()
        with pytest.raises(InputError, match=name):
            verify_pack(tmp_path / "out")
        path.write_bytes(data)
    shutil.copy(shard, shard.with_stem("train_999999"))
    with pytest.raises(InputError, match=r"train_999999.* is not in the manifest"):
        verify_pack(tmp_path / "out")
