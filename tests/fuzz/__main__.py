"""`make fuzz`: run each target under atheris, for SECONDS each.

    python -m fuzz SECONDS [TARGET...]

Inputs that reach new code are kept in build/fuzz/corpus, and the next run starts from them. An input that fails is
written to tests/fuzz/findings, where `make test` replays it from then on.
"""

import importlib
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

from fuzz.targets import FINDINGS, TARGETS, seeds_of

CORPUS = Path(__file__).parents[2] / "build" / "fuzz" / "corpus"


def fuzz(name, seconds):
    # Modules that textembed imports on first use are instrumented too.
    with atheris.instrument_imports(include=["textembed", "textembed_cli"], enable_loader_override=False):
        target = importlib.import_module(f"fuzz.{name}")
        corpus = CORPUS / name
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds_of(target)):
            (corpus / f"seed-{number}").write_bytes(seed)
        limits = [f"-max_total_time={seconds}", "-timeout=60", "-rss_limit_mb=4096", "-max_len=8192"]
        output = [
            f"-artifact_prefix={FINDINGS / name}-",
            "-verbosity=0",
            "-print_final_stats=1",
            "-report_slow_units=60",
        ]
        warnings.simplefilter("ignore")
        atheris.Setup([name, str(corpus), *limits, *output], target.check)
        atheris.Fuzz()


def fails(name, seconds):
    """libFuzzer ends its process, so each target gets one, and a temporary folder that outlives it."""
    print(f"== {name}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"TMPDIR": folder, "TEXTEMBED_CACHE": folder, "FUZZ_TARGET": name}
        return subprocess.run([sys.executable, "-m", "fuzz", seconds], env=environment).returncode != 0


if __name__ == "__main__":
    seconds, *names = sys.argv[1:]
    FINDINGS.mkdir(exist_ok=True)
    if "FUZZ_TARGET" in os.environ:
        fuzz(os.environ["FUZZ_TARGET"], seconds)
    failed = [name for name in names or TARGETS if fails(name, seconds)]
    sys.exit(f"Findings in {', '.join(failed)}: see {FINDINGS}" if failed else 0)
