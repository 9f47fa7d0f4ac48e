"""Measured rows, as lines on the terminal and as tables in docs/performance.md."""

import math
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from textembed.support.workers import thread_count

VERDICTS = {True: "met", False: "MISSED", None: ""}


@dataclass(frozen=True)
class Row:
    job: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    # None where there is no target, or no peer to hold it against.
    met: bool | None = None
    others: str = ""
    # The ratio over its target, where it has both. The worst row has the least.
    margin: float = math.inf

    @property
    def cells(self) -> list[str]:
        return [self.job, self.ours, self.peer, self.ratio, self.target, VERDICTS[self.met], self.others]


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds:.0f} s"
    unit, size = next((unit for unit in [("s", 1), ("ms", 1e-3)] if seconds >= 0.9995 * unit[1]), ("µs", 1e-6))
    return f"{seconds / size:.3g} {unit}"


def line(row: Row) -> str:
    widths = [44, 17, 28, 7, 18, 6, 0]
    return "  ".join(cell.ljust(width) for cell, width in zip(row.cells, widths, strict=True)).rstrip()


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = model[1] if model else platform.machine()
    return f"{processor}, {thread_count(None)} cores, {platform.system()}, Python {platform.python_version()}"


def write(page: Path, suite: str, rows: list[Row], *, is_whole: bool) -> None:
    """Bring the page's rows of this suite up to date. It chooses them by name, and has one more for the worst.

    | `suite` | job | ...          | `suite`, worst of 12 (1 missed) | job | ...
    """
    by_name = {_escaped(row.job): row for row in rows}

    def renewed(match: re.Match[str]) -> str:
        label, row = f"`{suite}`", by_name.get(match["job"])
        if match["worst"]:
            row = min(rows, key=lambda row: (row.met is not False, row.margin)) if is_whole else None
            missed = sum(row.met is False for row in rows)
            label += f", worst of {len(rows)}" + f" ({missed} missed)" * bool(missed)
        if row is None:
            return match[0]
        target = row.target + " **missed**" * (row.met is False)
        return "| " + " | ".join([label, *map(_escaped, (row.job, row.ours, row.peer, row.ratio, target))]) + " |"

    pattern = rf"^\| `{suite}`(?P<worst>, worst[^|]*)? \| (?P<job>.*?) \|(?= |$).*$"
    text = re.sub(pattern, renewed, page.read_text(encoding="utf-8"), flags=re.MULTILINE)
    page.write_text(re.sub(r"(?m)^Measured on .*$", f"Measured on {hardware()}.", text), encoding="utf-8")


def _escaped(cell: str) -> str:
    return re.sub(r"[|<](?! )|\|", r"\\\g<0>", " ".join(cell.split()))
