"""The fuzz targets on seeded inputs, and on every input that has ever failed."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fuzz import referee
from fuzz.targets import FINDINGS, LEAST_COMPARED, TARGETS, seeded_inputs
from textembed.engine.encoding import _encoder as encoder

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(("name", "count"), TARGETS.items())
def test_seeded_inputs(name, count):
    target = importlib.import_module(f"fuzz.{name}")
    compared = sum(target.check(data) or 0 for data in seeded_inputs(target, count))
    assert compared >= LEAST_COMPARED.get(name, 0), "too little was compared with tokenizers"


@pytest.mark.parametrize("name", LEAST_COMPARED)
def test_a_referee_with_no_answers_is_a_failure(name, monkeypatch):
    monkeypatch.setitem(LEAST_COMPARED, name, 1)
    monkeypatch.setattr(referee, "ask", lambda path, texts: [None] * len(texts))
    with pytest.raises(AssertionError, match=r"too little|answered for no text"):
        test_seeded_inputs(name, 10)


@pytest.mark.parametrize("python", [sys.executable, "/no/such/python"])
def test_only_release_1_is_a_referee(python, monkeypatch):
    monkeypatch.setattr(referee, "PEERS_PYTHON", python)
    with pytest.raises(AssertionError, match=r"must have tokenizers 1\.0"):
        referee._process.__wrapped__()


@pytest.mark.parametrize("path", sorted(FINDINGS.glob("*-*")), ids=lambda path: path.name)
def test_earlier_findings(path):
    """A fuzzer's bytes mean something else once their target draws differently; a case in JSON keeps its meaning."""
    target = importlib.import_module(f"fuzz.{path.name.partition('-')[0]}")
    if path.suffix == ".json":
        case = json.loads(path.read_bytes())
        assert target.check_case(case) == len(case["texts"])
    else:
        target.check(path.read_bytes())


@pytest.mark.skipif("TEXTEMBED_SANITIZED" not in os.environ, reason="only `make asan` has a sanitizer")
def test_the_sanitizer_is_at_work():
    assert b"__asan_report" in Path(encoder.__file__).read_bytes()
    overrun = "from textembed.engine.unicode._character_table import CharacterTable; CharacterTable(bytearray(1))"
    assert (
        "heap-buffer-overflow" in subprocess.run([sys.executable, "-c", overrun], capture_output=True, text=True).stderr
    )
