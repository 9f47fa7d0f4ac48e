"""Closed and non-blocking pipes, early signals, and a system that starts no threads."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from support.cli import run, spawn, start
from support.vocabularies import options
from textembed.support.workers import ordered_map

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")
LINES = "the ring fell\n" * 50_000


@pytest.fixture
def closed():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize("format", ["plain", "json", "table"])
def test_a_closed_pipe_keeps_the_exit_status(closed, format):
    spawn("count", *options("gpt2"), *["a"] * 20_000, "--max", 5, "--format", format, stdout=closed).fails(1, "--max")


@pytest.mark.parametrize("format", ["plain", "table"])
def test_a_closed_pipe_skips_no_file(closed, tmp_path, format):
    spawn("embed", "a " * 999, "--save-model", tmp_path / "m", "--format", format, stdout=closed, stderr=closed).ok()
    assert (tmp_path / "m/model.json").exists()


@pytest.mark.parametrize("command", ["encode --lines", "encode --lines --offsets", "decode", "chunk --lines --size 9"])
def test_a_closed_pipe_ends_an_endless_stream(closed, command):
    with subprocess.Popen(["yes", "1 2 3"], stdout=subprocess.PIPE) as endless:
        process = start(*command.split(), *options("gpt2"), stdin=endless.stdout, stdout=closed)
        try:
            assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 0)
        finally:
            process.kill()


@pytest.mark.parametrize("command", ["encode --lines", "pack - -o out --val 0.5"])
def test_non_blocking_pipes_lose_nothing(tmp_path, command):
    arguments = *command.split(), *options("gpt2")
    (source, feed), (drain, sink) = os.pipe(), os.pipe()
    os.set_blocking(source, False)
    os.set_blocking(sink, False)
    with start(*arguments, stdin=source, stdout=sink, cwd=tmp_path) as process:
        os.close(source)
        os.close(sink)

        def trickle():
            with open(feed, "wb") as pipe:
                for line in LINES[:140_000], LINES[140_000:]:
                    pipe.write(line.encode())
                    time.sleep(0.2)

        threading.Thread(target=trickle, daemon=True).start()
        with open(drain, "rb") as pipe:
            first = pipe.read(1)
            time.sleep(0.2)
            assert first + pipe.read() == run(*arguments, "--force", stdin=LINES, cwd=tmp_path).ok().data
        assert process.wait() == 0


# Sends Ctrl-C when a module is first imported: plainly, from a finalizer, or under an error that hides it.
INTERRUPTED_IMPORT = """
import signal, sys, time, weakref
signal.signal(signal.SIGINT, signal.default_int_handler)
module, way = sys.argv[1:]
sys.argv[1:] = ["encode", "a"]
class Finder:
    def find_spec(self, name, *_):
        if name == module and way == "finalizer":
            reference = weakref.ref(Finder(), lambda _: signal.raise_signal(signal.SIGINT))
            time.sleep(5)
        elif name == module:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                if way == "plain":
                    raise
            raise ImportError("the library did not load")
sys.meta_path.insert(0, Finder())
from textembed_cli.app import main
main()
"""


@pytest.mark.parametrize(
    ("module", "way"),
    [("textembed.errors", "plain"), ("textembed_cli.parsing", "hidden"), ("textembed_cli.parsing", "finalizer")],
)
def test_ctrl_c_during_start_up(module, way):
    process = subprocess.run([sys.executable, "-c", INTERRUPTED_IMPORT, module, way], capture_output=True)
    assert (process.returncode, process.stderr) == (128 + signal.SIGINT, b"error: interrupted\n")


@pytest.mark.parametrize("allowed", [0, 1])
def test_work_goes_on_with_the_threads_that_start(monkeypatch, allowed):
    starts = iter([threading.Thread.start] * allowed)

    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("textembed.support.workers._idle", [])
    monkeypatch.setattr(threading.Thread, "start", lambda thread: next(starts, refuse)(thread))
    assert list(ordered_map(abs, range(0, -99, -1), 4)) == list(range(99))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")
@pytest.mark.skipif("TEXTEMBED_SANITIZED" in os.environ, reason="the sanitizer reserves terabytes of addresses")
@pytest.mark.parametrize("command", ["count", "embed --lines --dim 8 -o x.npy"])
def test_a_system_that_starts_no_thread(tmp_path, command):
    import resource

    def limit():
        """Each thread's stack would be larger than all the memory allowed."""
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 37, resource.RLIM_INFINITY))
        resource.setrlimit(resource.RLIMIT_AS, (1 << 36, 1 << 36))

    arguments = *command.split(), *options("gpt2"), "--threads", 4
    limited = spawn(*arguments, stdin=LINES * 2, preexec_fn=limit, cwd=tmp_path).ok()
    (tmp_path / "free").mkdir()
    assert limited.data == run(*arguments, stdin=LINES * 2, cwd=tmp_path / "free").ok().data
    for path in (tmp_path / "free").iterdir():
        assert path.read_bytes() == (tmp_path / path.name).read_bytes()
