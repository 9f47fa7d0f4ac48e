"""What a trainer reports after each step, and the loss curve that is kept of it."""

import math
from dataclasses import dataclass
from statistics import fmean

from textembed.errors import ModelError, option

# Where the corpus allows: with fewer, the learning rate would fall in jumps.
FEWEST_STEPS = 500
CURVE_POINTS = 50
# A sound run ends below the loss that it began with. These allow for the noise of single steps.
WORSE_FACTOR, WORSE_MARGIN = 1.25, 0.5
# A sound table's values stay within a few tens, and one that has blown up reaches millions.
LARGEST_VALUE = 1000


def diverged() -> ModelError:
    return ModelError(f"training diverged; use a lower {option('learning_rate')}")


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
        self._first = 0.0

    def add(self, step: Step) -> None:
        if not math.isfinite(step.loss):
            raise diverged()
        if not self.steps:
            self._first = step.loss
        self.steps = step.number
        self._recent.append(step.loss)
        if ends_part(step.number, step.total, CURVE_POINTS):
            self.points["training"].append((step.number, round(fmean(self._recent), 4)))
            self._recent.clear()
        if step.validation_loss is not None:
            self.points.setdefault("validation", []).append((step.number, round(step.validation_loss, 4)))

    def has_risen(self, guessing: float) -> bool:
        """Whether the last tenth of the run is clearly worse than its first step, and than the loss of `guessing`."""
        last = [loss for _, loss in self.points["training"][-CURVE_POINTS // 10 :]]
        return bool(last) and fmean(last) > max(WORSE_FACTOR * self._first, guessing) + WORSE_MARGIN
