"""A job: textembed and its peers take turns at the same work, and the best times are held against a target."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.harness.contenders import Call, Digest, Measurement, Process, RunError
from benchmarks.harness.report import Row, duration

FEWEST_REPEATS = 3
MOST_REPEATS = 20
# Short jobs are noisy and cheap, so they are repeated until each contender has had this long.
SECONDS_WORTH_SPENDING = 1.0
# In multiples of the fastest peer's time: a peer beyond the first is not repeated, one beyond the second is stopped.
FAR_BEHIND = 1.4
HOPELESS = 2.0
GRACE_SECONDS = 1.0
# A self-timed process may be slow to load and still the fastest at its job.
SELF_TIMED_GRACE_SECONDS = 5.0


@dataclass(frozen=True)
class Settings:
    # A folder for the suite's own files, deleted afterwards.
    scratch: Path
    repeats: int | None = None
    seeds: int = 1


@dataclass(frozen=True)
class Faster:
    """At least this many times as fast as the fastest peer. 0.5 allows twice its time."""

    ratio: float

    def is_met(self, ours: float, theirs: float) -> bool:
        return theirs >= self.ratio * ours

    def __str__(self) -> str:
        return f"≥ {self.ratio:.3g}×"


@dataclass(frozen=True)
class Within:
    """At most this many seconds behind the fastest peer, or in all where the job has no peers."""

    seconds: float

    def is_met(self, ours: float, theirs: float) -> bool:
        return ours - theirs <= self.seconds

    def __str__(self) -> str:
        return f"within {duration(self.seconds)}"


@dataclass
class _Entrant:
    name: str
    contender: Process | Call
    runs: list[Measurement] = field(default_factory=list)
    failure: str | None = None
    stopped_after: float | None = None

    def take_turn(self, timeout: float, digest: Digest | None) -> None:
        try:
            self.runs.append(self.contender.run(timeout, None if self.runs else digest))
        except TimeoutError:
            self.stopped_after = timeout
        except RunError as error:
            self.failure = str(error)

    @property
    def is_running(self) -> bool:
        return self.failure is None and self.stopped_after is None

    @property
    def is_self_timed(self) -> bool:
        return isinstance(self.contender, Process) and self.contender.self_timed

    @property
    def seconds(self) -> float:
        return min(run.seconds for run in self.runs)

    @property
    def megabytes(self) -> float:
        return max(run.megabytes or 0 for run in self.runs)

    def __str__(self) -> str:
        if self.failure is not None:
            return f"failed ({self.failure[:100]})"
        if self.stopped_after is not None and not self.runs:
            return f"stopped after {duration(self.stopped_after)}"
        return duration(self.seconds) + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


@dataclass(frozen=True)
class Job:
    """List the likeliest winner first among `peers`: its time limits the others'."""

    name: str
    ours: Process | Call
    peers: Mapping[str, Process | Call] = field(default_factory=dict)
    target: Faster | Within | None = None
    # A limit on our peak memory, or no more of it than the fastest peer takes.
    megabytes: float | None = None
    no_more_memory: bool = False
    # With it, a peer whose result differs from ours is marked. Its time still counts.
    digest: Digest | None = None
    repeats: int | None = None
    timeout: float = 120

    def measure(self, settings: Settings) -> list[Row]:
        ours = _Entrant("textembed", self.ours)
        peers = [_Entrant(name, contender) for name, contender in self.peers.items()]
        ours.take_turn(self.timeout, self.digest)
        for peer in peers if ours.is_running else []:
            peer.take_turn(self._patience(peer, _fastest(peers)), self.digest)
        fastest = _fastest(peers)
        close = [peer for peer in peers if fastest and peer.runs and peer.seconds <= FAR_BEHIND * fastest.seconds]
        for _ in range(1, settings.repeats or self.repeats or _repeats_for([ours, *close])):
            for entrant in (ours, *close):
                if entrant.is_running:
                    entrant.take_turn(self.timeout, self.digest)
        if not ours.is_running:
            return [Row(self.name, str(ours), target=self._target_text(), met=False)]
        return [self._row(ours, peers)]

    def _patience(self, peer: _Entrant, fastest: _Entrant | None) -> float:
        if fastest is None:
            return self.timeout
        grace = SELF_TIMED_GRACE_SECONDS if peer.is_self_timed else GRACE_SECONDS
        return min(self.timeout, HOPELESS * fastest.runs[0].wall_seconds + grace)

    def _row(self, ours: _Entrant, peers: list[_Entrant]) -> Row:
        def describe(peer: _Entrant) -> str:
            differs = peer.runs and peer.runs[0].result != ours.runs[0].result
            return f"{peer.name} {peer}" + (" (another result)" if differs else "")

        fastest = _fastest(peers)
        # Where no peer finished, one that was stopped still gives a lower bound.
        bounds = [peer.stopped_after for peer in peers if peer.stopped_after and not peer.is_self_timed]
        theirs = fastest.seconds if fastest else min(bounds, default=0.0)
        checks = []
        if self.target and (theirs or not peers):
            checks.append(self.target.is_met(ours.seconds, theirs))
        if self.megabytes:
            checks.append(ours.megabytes < self.megabytes)
        if self.no_more_memory and fastest:
            checks.append(ours.megabytes <= fastest.megabytes)
        return Row(
            self.name,
            str(ours),
            peer=describe(fastest) if fastest else "none finished" if peers else "",
            ratio=f"{'' if fastest else '> '}{theirs / ours.seconds:.2f}×" if theirs else "",
            target=self._target_text(),
            met=all(checks) if checks else None,
            others="; ".join(describe(peer) for peer in peers if peer is not fastest),
            margin=theirs / ours.seconds / self.target.ratio
            if theirs and isinstance(self.target, Faster)
            else math.inf,
        )

    def _target_text(self) -> str:
        parts = [self.target, self.megabytes and f"< {self.megabytes:g} MB", self.no_more_memory and "no more memory"]
        return ", ".join(str(part) for part in parts if part)


@dataclass(frozen=True)
class Custom:
    """A job that measures for itself, such as a score or a growth rate. `Process.run` and `Call.run` are at hand."""

    name: str
    rows: Callable[[], Iterable[Row]]

    def measure(self, settings: Settings) -> Iterable[Row]:
        try:
            yield from self.rows()
        except (RunError, TimeoutError) as error:
            yield Row(self.name, f"failed ({str(error) or 'timed out'})", met=False)


def _fastest(peers: list[_Entrant]) -> _Entrant | None:
    return min((peer for peer in peers if peer.runs), key=lambda peer: peer.seconds, default=None)


def _repeats_for(entrants: list[_Entrant]) -> int:
    longest = max(
        (entrant.runs[0].wall_seconds for entrant in entrants if entrant.runs), default=SECONDS_WORTH_SPENDING
    )
    return max(FEWEST_REPEATS, min(MOST_REPEATS, int(SECONDS_WORTH_SPENDING / longest)))
