"""The fuzz targets on seeded inputs, and on every input that has ever failed."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fuzz.targets import FINDINGS, TARGETS, seeded_inputs
from textembed.kernels import encoder

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(("name", "count"), TARGETS.items())
def test_seeded_inputs(name, count):
    target = importlib.import_module(f"fuzz.{name}")
    for data in seeded_inputs(target, count):
        target.check(data)


@pytest.mark.parametrize("path", sorted(FINDINGS.glob("*-*")), ids=lambda path: path.name)
def test_earlier_findings(path):
    importlib.import_module(f"fuzz.{path.name.partition('-')[0]}").check(path.read_bytes())


@pytest.mark.skipif("TEXTEMBED_SANITIZED" not in os.environ, reason="only `make asan` has a sanitizer")
def test_the_sanitizer_is_at_work():
    assert b"__asan_report" in Path(encoder.__file__).read_bytes()
    overrun = "from textembed.kernels.character_table import CharacterTable; CharacterTable(bytearray(1))"
    assert (
        "heap-buffer-overflow" in subprocess.run([sys.executable, "-c", overrun], capture_output=True, text=True).stderr
    )
