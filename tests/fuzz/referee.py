"""tokenizers 1.0 in a process of its own, since it needs its own Python, and odd files make it panic.

No other release stands in for it: 0.23 differs on some odd pipelines.
"""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

PEERS_PYTHON = os.environ.get("TEXTEMBED_PEERS") or Path(__file__).parents[2] / ".venv-peers/bin/python"


def ask(path, texts):
    """For each text, its IDs and their decoded text; or None where tokenizers fails."""
    referee = _process()
    print(json.dumps([str(path), texts]), file=referee.stdin, flush=True)
    return json.loads(referee.stdout.readline())


@cache
def _process():
    environment = os.environ | {"LD_PRELOAD": "", "PYTHONPATH": str(Path(__file__).parents[1]), "RUST_BACKTRACE": "0"}
    advice = f"{PEERS_PYTHON} must have tokenizers 1.0; `make test` sets it up"
    assert os.path.exists(PEERS_PYTHON), advice
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([PEERS_PYTHON, "-P", __file__], env=environment, text=True, **pipes)
    assert process.stdout.readline().startswith("1."), advice
    return process


def _attempt(function, *arguments):
    try:
        return function(*arguments)
    except BaseException:  # A panic is no Exception.
        return None


def _answer(reference, text):
    [ids] = reference.encode([text], allow_special=True)
    return ids, _attempt(reference.decode, ids)


if __name__ == "__main__":
    import tokenizers

    from support.references import Tokenizers

    print(tokenizers.__version__, flush=True)
    for line in sys.stdin:
        path, texts = json.loads(line)
        reference = _attempt(Tokenizers, Path(path))
        print(json.dumps([reference and _attempt(_answer, reference, text) for text in texts]), flush=True)
