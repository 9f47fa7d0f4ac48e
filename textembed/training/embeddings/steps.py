"""What a trainer reports after each step, and the loss curve that is kept of it."""

from dataclasses import dataclass
from statistics import fmean

# Where the corpus allows: with fewer, the learning rate would fall in jumps.
FEWEST_STEPS = 500
CURVE_POINTS = 50


@dataclass(frozen=True)
class Step:
    """Step `number` of `total`, counted from 1. Losses are in nats for each prediction."""

    number: int
    total: int
    loss: float
    # Measured a few times in a next-token run, and at its end.
    validation_loss: float | None = None


def ends_part(number: int, total: int, parts: int) -> bool:
    """Whether step `number` is the last of one of `parts` equal parts of the run."""
    return number * parts // total > (number - 1) * parts // total


class Curve:
    """The loss, averaged over each fiftieth of the run."""

    def __init__(self) -> None:
        self.points: dict[str, list[tuple[int, float]]] = {"training": []}
        self.steps = 0
        self._recent: list[float] = []

    def add(self, step: Step) -> None:
        self.steps = step.number
        self._recent.append(step.loss)
        if ends_part(step.number, step.total, CURVE_POINTS):
            self.points["training"].append((step.number, round(fmean(self._recent), 4)))
            self._recent.clear()
        if step.validation_loss is not None:
            self.points.setdefault("validation", []).append((step.number, round(step.validation_loss, 4)))
