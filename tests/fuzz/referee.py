"""tokenizers in a process of its own, since release 1.0 needs its own Python, and odd files make it panic."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

PEERS_PYTHON = os.environ.get("TEXTEMBED_PEERS", "")
# Otherwise 0.23 answers, which differs on some odd pipelines.
IS_CURRENT = os.path.exists(PEERS_PYTHON)


def ask(path, texts):
    """For each text, its IDs and their decoded text; or None where tokenizers fails."""
    referee = _process()
    print(json.dumps([str(path), texts]), file=referee.stdin, flush=True)
    return json.loads(referee.stdout.readline())


@cache
def _process():
    environment = os.environ | {"LD_PRELOAD": "", "PYTHONPATH": str(Path(__file__).parents[1]), "RUST_BACKTRACE": "0"}
    command = [PEERS_PYTHON if IS_CURRENT else sys.executable, "-P", __file__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def _attempt(function, *arguments):
    try:
        return function(*arguments)
    except BaseException:  # A panic is no Exception.
        return None


def _answer(reference, text):
    [ids] = reference.encode([text], allow_special=True)
    return ids, _attempt(reference.decode, ids)


if __name__ == "__main__":
    from support.references import Tokenizers

    for line in sys.stdin:
        path, texts = json.loads(line)
        reference = _attempt(Tokenizers, Path(path))
        print(json.dumps([reference and _attempt(_answer, reference, text) for text in texts]), flush=True)
