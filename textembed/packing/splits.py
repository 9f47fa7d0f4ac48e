"""Which documents go to training and which to validation, and how each is marked."""

from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from textembed.packing._draws import held_out
from textembed.packing._splits import Selection
from textembed.packing.runs import Run

SPLITS = "train", "val"


class Placed(NamedTuple):
    """A run, and the number in the corpus of its first document."""

    run: Run
    first: int


def place_runs(runs: list[Run]) -> list[Placed]:
    return list(map(Placed, runs, accumulate((run.documents for run in runs), initial=0), strict=False))


class Splitting(NamedTuple):
    work: Path
    documents: int
    # How many are for validation. With no seed, they are the last ones.
    held: int
    seed: int | None
    eot_place: str | None

    def held_flags(self, placed: Placed) -> bytes:
        """A 1 for each validation document that the run has all or part of, and a 0 for each other."""
        count = placed.run.documents + placed.run.unfinished
        if self.seed is None:
            return bytes(min(max(self.documents - self.held - placed.first, 0), count)).ljust(count, b"\1")
        return bytes(held_out(placed.first, count, self.documents, self.held, self.seed % (1 << 64)))

    def select(self, placed: Placed, split: str) -> Selection:
        run, flags = placed.run, self.held_flags(placed)
        ends = (self.work / run.ends.name).read_bytes()
        before, after = self.eot_place == "before", self.eot_place == "after"
        return Selection(ends, run.tokens, flags, SPLITS.index(split), run.continued, before, after)


def share(total: int, fraction: float) -> int:
    """`fraction` of `total`, rounded up as nanoGPT and scikit-learn do, but never all of it."""
    if not fraction:
        return 0
    from fractions import Fraction

    return min(-(-total * Fraction(str(fraction)) // 1), max(total - 1, 0))


def measure(splitting: Splitting, placed: Placed) -> dict[str, tuple[int, int]]:
    """The tokens that a run gives each split, and the documents that it ends there."""
    selections = {split: splitting.select(placed, split) for split in SPLITS[: 1 + bool(splitting.held)]}
    return {split: (selection.tokens, len(selection.ends) // 8) for split, selection in selections.items()}
