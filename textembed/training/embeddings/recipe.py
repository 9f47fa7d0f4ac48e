"""The settings of a training run: what the user may ask for, and the defaults that follow the corpus's size."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from textembed.embedding.tables import MAX_DIM
from textembed.errors import UsageError, option

Objective = Literal["skipgram", "cbow", "next-token"]

RATES = {"skipgram": 0.03, "cbow": 0.05, "next-token": 0.01}
WORD2VEC_ONLY = ("window", "negatives", "subsample")
NEXT_TOKEN_ONLY = ("batch_size", "seq_len")
# The least and the most of each setting.
RANGES: dict[str, tuple[float, float]] = {
    "dim": (1, MAX_DIM),
    "epochs": (0.001, 100_000),
    "learning_rate": (1e-9, 1.0),
    "min_count": (1, 2**62),
    "seed": (0, 2**64 - 1),
    "window": (1, 1000),
    "negatives": (1, 1000),
    "subsample": (0.0, 1.0),
    "batch_size": (1, 4096),
    "seq_len": (1, 4096),
}
# In tokens. A smaller corpus cannot fill as many dimensions.
LARGE_CORPUS = 1_000_000
# The tokens to see in all, the fewest passes, and the most that a small corpus bears without overfitting.
EPOCHS = {"skipgram": (15_000_000, 5, 16), "cbow": (30_000_000, 5, 50), "next-token": (1_000_000, 1, 20)}
# Subsampling spares tokens that occur less often than this: a small corpus has no examples to waste.
SPARED_COUNT = 300
BATCH_SIZE = 16
SEQ_LEN = 64
# A tiny corpus gets smaller batches, rather than only a handful of steps.
WANTED_STEPS = 100
# The scores of attention, (B, heads, T, T), are the largest array of a step.
MAX_ATTENTION = 1 << 26


@dataclass(frozen=True)
class Recipe:
    """None stands for a default, until `completed` fills it in."""

    objective: Objective
    seed: int
    dim: Any = None
    epochs: Any = None
    learning_rate: Any = None
    min_count: Any = None
    window: Any = None
    negatives: Any = None
    subsample: Any = None
    batch_size: Any = None
    seq_len: Any = None

    def __post_init__(self) -> None:
        if self.objective not in RATES:
            raise UsageError(f"the objective is skipgram, cbow or next-token, not {self.objective!r}")
        for name, value in self.given().items():
            if name in (NEXT_TOKEN_ONLY if self.is_word2vec else WORD2VEC_ONLY):
                raise UsageError(f"{option(name)} has no meaning for {self.objective}; leave it out")
            if name in RANGES:
                _check(name, value, *RANGES[name])
        if (self.batch_size or BATCH_SIZE) * (self.seq_len or SEQ_LEN) ** 2 > MAX_ATTENTION:
            raise UsageError(
                f"{option('batch_size')} times the square of {option('seq_len')} must be at most {MAX_ATTENTION:,}; "
                "lower one"
            )

    @property
    def is_word2vec(self) -> bool:
        return self.objective != "next-token"

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def completed(self, tokens: int) -> Recipe:
        """With the defaults for a corpus of this many tokens."""
        wanted, fewest, most = EPOCHS[self.objective]
        defaults: dict[str, Any] = {
            "dim": 128 if self.is_word2vec and tokens >= LARGE_CORPUS else 64,
            "epochs": min(max(round(wanted / tokens), fewest), most),
            "learning_rate": RATES[self.objective],
            "min_count": 1,
        }
        if self.is_word2vec:
            subsample = round(min(max(SPARED_COUNT / tokens, 0.001), 1), 4)
            defaults |= {"window": 5, "negatives": 5, "subsample": subsample}
        else:
            seq_len = min(SEQ_LEN, tokens - 1)
            windows = defaults["epochs"] * tokens // seq_len
            defaults |= {"batch_size": min(max(windows // WANTED_STEPS, 1), BATCH_SIZE), "seq_len": seq_len}
        return replace(self, **(defaults | self.given()))


def _check(name: str, value: object, least: float, most: float) -> None:
    is_whole = isinstance(least, int)
    if not isinstance(value, int if is_whole else int | float) or not least <= value <= most:
        kind = "a whole number" if is_whole else "a number"
        raise UsageError(f"{option(name)} must be {kind} from {least:,} to {most:,}, not {value!r}")
