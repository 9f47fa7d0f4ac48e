"""Where the benchmarks' data and the peers' environment are."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("TEXTEMBED_DATA") or CHECKOUT / ".data").absolute()
CORPORA = DATA / "corpora"
VOCABULARIES = DATA / "vocabularies"
CHAT_TEMPLATES = DATA / "chat_templates"
# The input.txt of karpathy/char-rnn's tinyshakespeare. No package holds it, so it is not collected with the rest.
SHAKESPEARE = Path(os.environ.get("TEXTEMBED_SHAKESPEARE") or CORPORA / "tinyshakespeare.txt").absolute()
# tokenizers 1.0 cannot share an environment with the 0.23 that the tests need.
PEERS_PYTHON = Path(os.environ.get("TEXTEMBED_PEERS") or CHECKOUT / ".venv-peers/bin/python").absolute()


def corpus(name: str) -> Path:
    return _existing(CORPORA / name)


def vocabulary(name: str) -> Path:
    return _existing(VOCABULARIES / name)


def _existing(path: Path) -> Path:
    if not path.exists():
        raise SystemExit(f"{path} is missing: run `python -m benchmarks.data`, or set TEXTEMBED_DATA")
    return path
