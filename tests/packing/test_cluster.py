"""A real scheduler and two worker processes, on loopback."""

import json
import subprocess
import sys

import pytest
from distributed import Client, LocalCluster

from support.cli import run
from support.corpora import files_in, write_jsonl
from support.texts import STORY
from support.vocabularies import load
from textembed import Corpus, pack
from textembed.corpus import ranges
from textembed.corpus.cluster import Cluster
from textembed.errors import InputError, UsageError


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    file = folder / "scheduler.json"

    def start(role, *options):
        command = [sys.executable, "-m", "dask", role, "--host", "127.0.0.1", "--scheduler-file", file, *options]
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen([*command, *quiet], cwd=folder, stderr=subprocess.DEVNULL)

    processes = [
        start("scheduler", "--port", "0"),
        *(start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)),
    ]
    try:
        with Client(scheduler_file=str(file), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "in").mkdir()
    write_jsonl(tmp_path / "in/a.jsonl", STORY.splitlines() * 40)
    (tmp_path / "in/b.txt").write_text(STORY * 40)
    return Corpus(tmp_path / "in")


def test_a_shuffle_is_the_same_on_a_cluster(cluster, corpus, tmp_path):
    options = {"shuffle": True, "val": 0.1, "shard_tokens": 3000}
    alone = pack(load("gpt2"), corpus, tmp_path / "alone", **options)
    assert pack(load("gpt2"), corpus, tmp_path / "shared", scheduler=cluster[0], task_size=2000, **options) == alone


def test_an_error_on_a_worker_has_its_place(cluster, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n' * 500 + "{\n")
    with pytest.raises(InputError, match=r"a\.jsonl:501:"):
        pack(load("gpt2"), tmp_path / "a.jsonl", tmp_path / "out", scheduler=cluster[0], task_size=2000)


def test_a_worker_names_options_as_its_client_does(cluster, tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"text": "a"}\n' * 500 + "{\n")
    arguments = "-v", "built-in", "-o", tmp_path / "out", "--scheduler", cluster[0]
    run("pack", path, *arguments).fails(1, "pass --on-error skip")
    with pytest.raises(InputError, match='pass `on_error="skip"`'):
        pack(load("gpt2"), path, tmp_path / "out", scheduler=cluster[0])


def test_vocabularies_are_the_same_on_a_cluster(cluster, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "_SMALLEST_TASK", 8000)
    (tmp_path / "in/c.jsonl").write_text('{\n{"text": "a"}\n')
    for command in ["build-vocab"], ["train-bpe", "--vocab-size", 400]:
        for name, options in {"local": [], "cluster": ["--scheduler", cluster[0]]}.items():
            result = run(*command, "in", "-o", name, "--force", "--on-error", "skip", *options, cwd=tmp_path)
            assert "skipped 1 bad record" in result.ok().err
        assert (tmp_path / "cluster").read_bytes() == (tmp_path / "local").read_bytes()


def test_texts_in_memory_cannot_go_to_a_cluster(tmp_path):
    with pytest.raises(UsageError, match="save the input as files"):
        pack(load("gpt2"), Corpus.from_texts(["a"]), tmp_path, scheduler="tcp://127.0.0.1:1")


def test_shards_are_the_same_on_a_cluster_even_when_a_worker_is_killed(cluster, corpus, tmp_path):
    address, workers = cluster
    options = {"val": 0.1, "shard_tokens": 2000, "layout": "megatron"}
    pack(load("gpt2"), corpus, tmp_path / "local", **options)
    pack(load("gpt2"), corpus, tmp_path / "both", scheduler=address, task_size=9000, **options)
    assert files_in(tmp_path / "both") == files_in(tmp_path / "local")
    pack(
        load("gpt2"),
        corpus,
        tmp_path / "one",
        scheduler=address,
        task_size=3000,
        progress=lambda *_: workers[0].kill(),
        **options,
    )
    assert workers[0].wait(10) < 0
    assert files_in(tmp_path / "one") == files_in(tmp_path / "local")


def test_a_scheduler_with_no_workers_says_what_it_waits_for():
    options = {"n_workers": 0, "processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as empty, pytest.warns(UserWarning, match="waiting for a worker.*dask worker tcp"):
        Cluster(empty.scheduler_address).__enter__().__exit__()
