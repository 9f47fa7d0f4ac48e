"""Skip-gram and CBOW

The words of the prose corpus (lowercase letters only, 12.6 million) in documents of 1,000, with 128 dimensions, a
window of 5, 5 negatives, a minimum count of 5, subsampling at 0.001, 5 epochs and 2 threads. Each side keeps its
default learning rate. Our time is the whole command's; gensim's leaves out its imports, reading and saving. Times and
scores are means over `--seeds`. Scores are on the Google analogies, among the 30,000 commonest words, and WordSim-353,
with each side's vectors centred.
"""

import re
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from statistics import fmean

from benchmarks.harness import Custom, Faster, Measurement, Row, Settings, corpus, peer, textembed
from benchmarks.harness.report import duration

TARGETS = {"skipgram": Faster(3), "cbow": Faster(2)}
# Each set's file, and how many of the commonest words it may use.
SETS = {"analogies": ("questions-words.txt", 30_000), "WordSim-353": ("wordsim353.tsv", 300_000)}
ALLOWED_SHORTFALL = 0.01
OPTIONS = "--dim 128 --window 5 --negatives 5 --min-count 5 --subsample 0.001 --epochs 5 --threads 2 --lines"
DOCUMENT_WORDS = 1000
TIMEOUT = 3600


@cache
def words_file(scratch: Path) -> Path:
    words = re.findall("[a-z]+", corpus("prose.txt").read_text(encoding="utf-8").lower())
    with (scratch / "words.txt").open("w") as file:
        for start in range(0, len(words), DOCUMENT_WORDS):
            print(" ".join(words[start : start + DOCUMENT_WORDS]), file=file)
    return Path(file.name)


def scores(folder: Path) -> dict[str, float]:
    from gensim.test.utils import datapath

    from textembed import Model, evaluate

    model = Model.load(next(folder.glob("model*")))
    return {name: evaluate(model, datapath(file), top=top).score for name, (file, top) in SETS.items()}


def compare(objective: str, settings: Settings) -> Iterator[Row]:
    words = words_file(settings.scratch)
    ours: list[Measurement] = []
    theirs: list[Measurement] = []
    for seed in range(1, settings.seeds + 1):
        command = textembed(
            "train-embed", words, "-o", "model", "--objective", objective, "--seed", seed, *OPTIONS.split()
        )
        ours.append(command.run(TIMEOUT, scores))
        gensim = peer("word2vec", objective, seed, words, "model.bin", interpreter=sys.executable, self_timed=True)
        theirs.append(gensim.run(TIMEOUT, scores))

    seconds = [fmean(run.seconds for run in runs) for runs in (ours, theirs)]
    target = TARGETS[objective]
    yield Row(
        f"{objective}, time",
        f"{duration(seconds[0])}, {ours[0].megabytes:,.0f} MB",
        f"gensim {duration(seconds[1])}",
        f"{seconds[1] / seconds[0]:.2f}×",
        str(target),
        target.is_met(*seconds),
    )
    for name in SETS:
        our_score, their_score = (fmean(run.result[name] for run in runs) for runs in (ours, theirs))
        yield Row(
            f"{objective}, {name}",
            f"{our_score:.3f}",
            f"gensim {their_score:.3f}",
            target=f"at most {ALLOWED_SHORTFALL} below",
            met=our_score >= their_score - ALLOWED_SHORTFALL,
        )


def jobs(settings: Settings) -> Iterator[Custom]:
    for objective in TARGETS:
        yield Custom(objective, partial(compare, objective, settings))
