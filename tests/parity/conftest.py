"""Tests against outside data and heavy references. `make parity` sets those up; `make test` leaves this folder out.

    published("gpt2.json"), corpus("prose.txt"), shakespeare, peers_python   paths, as fixtures
    need("transformers")                                                     a module

What is missing fails the test when CI is set, and skips it otherwise.
"""

import importlib
import os
from pathlib import Path

import pytest

from benchmarks.harness import places


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing; `make parity` sets it up")
    pytest.skip(f"{what} is missing; `make parity` sets it up")


def existing(path):
    if not path.exists():
        missing(path)
    return path


@pytest.fixture(scope="session")
def published():
    return lambda name: existing(places.VOCABULARIES / name)


@pytest.fixture(scope="session")
def corpus():
    return lambda name: existing(places.CORPORA / name)


@pytest.fixture(scope="session")
def shakespeare():
    path = Path(os.environ.get("TEXTEMBED_SHAKESPEARE") or places.CORPORA / "tinyshakespeare.txt")
    if not path.exists():
        # No package holds this text, so `make parity` cannot fetch it.
        pytest.skip("set TEXTEMBED_SHAKESPEARE to the input.txt of karpathy/char-rnn's tinyshakespeare")
    return path


@pytest.fixture(scope="session")
def peers_python():
    """The Python that has tokenizers 1.0."""
    return existing(places.PEERS_PYTHON)


@pytest.fixture(scope="session")
def need():
    def module(name):
        try:
            return importlib.import_module(name)
        except ImportError:
            return missing(name)

    return module
