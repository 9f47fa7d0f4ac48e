"""Three ways to run the command line: in this process (fast), as a process of its own, and on a terminal."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from unittest import mock

import pytest

from textembed_cli import app

COMMAND = [sys.executable, "-m", "textembed_cli"]


@dataclass
class Result:
    status: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def screen(self):
        """What a terminal shows: the output without its styles."""
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.out).replace("\r\n", "\n")

    def json(self):
        return json.loads(self.ok().data)

    def jsonl(self):
        return [json.loads(line) for line in self.ok().data.splitlines()]

    def ok(self):
        assert self.status == 0, self.err or self.out
        return self

    def fails(self, status, *words):
        """Assert a short error with this exit status and these words in it."""
        assert self.status == status, (self.status, self.err)
        message = self.err[self.err.index("error: ") :]
        assert len(message.splitlines()) <= 3, message
        assert "fault in textembed" not in message, message
        for word in words:
            assert word in message, message
        return self


def _as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def run(*arguments, stdin=b"", env=None, cwd=None):
    """Run in this process, as if piped. `--format table` is 80 columns wide. An unexpected exception is raised."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n") for _ in range(2))
    with (
        tempfile.TemporaryFile() as source,
        mock.patch.dict(os.environ, {"COLUMNS": "80", "TEXTEMBED_TRACEBACK": "1", **(env or {})}),
        contextlib.chdir(cwd or "."),
    ):
        source.write(_as_bytes(stdin))
        source.seek(0)
        with mock.patch.multiple(sys, stdin=io.TextIOWrapper(source, encoding="utf-8"), stdout=out, stderr=err):
            status = app.run([str(argument) for argument in arguments])
    return Result(status, out.detach().getvalue(), err.detach().getvalue().decode())


def start(*arguments, env=None, **keywords):
    """Start a process, with pipes unless told otherwise."""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *map(str, arguments)], env=os.environ | (env or {}), **streams | keywords)


def spawn(*arguments, stdin=b"", **keywords):
    """Run as a process of its own."""
    with start(*arguments, **keywords) as process:
        out, err = process.communicate(_as_bytes(stdin), timeout=120)
    return Result(process.returncode, out or b"", (err or b"").decode())


def on_terminal(*arguments, columns=80, env=None, cwd=None):
    """Run with stdout and stderr on one pseudo-terminal."""
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm-256color", "COLUMNS": str(columns), "NO_COLOR": "", **(env or {})}
    shown = b""
    with start(*arguments, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        # Linux reports the end as an error.
        with contextlib.suppress(OSError):
            while data := os.read(ours, 1 << 16):
                shown += data
    os.close(ours)
    return Result(process.returncode, shown, "")
