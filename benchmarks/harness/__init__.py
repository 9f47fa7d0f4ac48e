"""What a suite is written with. A suite is a module of `benchmarks` that defines `jobs`:

'''Counting tokens

This is printed above the suite's rows.
'''

def jobs(settings: Settings) -> Iterator[Job]:
    gpt2, prose = vocabulary("gpt2.json"), corpus("prose.txt")
    yield Job(
        "GPT-2, prose",
        ours=textembed("encode", "-v", gpt2, "-i", prose, "-o", "ids.npy"),
        peers={name: peer("encode", name, gpt2, prose, "ids.npy") for name in ("gigatoken", "tokie")},
        target=Faster(2),
        megabytes=256,
    )
"""

from benchmarks.harness.contenders import Call, Measurement, Process, RunError, peer, python, textembed
from benchmarks.harness.jobs import Custom, Faster, Job, Settings, Within
from benchmarks.harness.places import PEERS_PYTHON, corpus, vocabulary
from benchmarks.harness.report import Row

# Every library that encodes a byte-level BPE, the likeliest winner first.
ENCODERS = ("gigatoken", "fastokens", "tokenizers", "snaptokens", "tokie")

__all__ = [
    "ENCODERS",
    "PEERS_PYTHON",
    "Call",
    "Custom",
    "Faster",
    "Job",
    "Measurement",
    "Process",
    "Row",
    "RunError",
    "Settings",
    "Within",
    "corpus",
    "peer",
    "python",
    "textembed",
    "vocabulary",
]
