"""Measured rows, as lines on the terminal and as tables in docs/performance.md."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

from textembed.support.workers import thread_count

METHOD = """\
`make bench` writes the tables on this page. In each job textembed and its peers take turns, and each one's best wall
time counts; the ratio is the fastest peer's time over ours. A time with a peak memory beside it comes from a process of
its own. A peer that is far behind on its first run is not repeated, and one that has run for over twice the fastest
peer's time is stopped. Times drift from run to run: compare them within a row. "Another result" marks a
peer whose output differs from ours. That is expected where a corpus spells a special token, which textembed
[keeps as text](vocabularies.md#where-the-defaults-differ-from-the-references); `make parity` checks our IDs."""
HEADER = ["| Job | textembed | Fastest peer | Ratio | Target | Result | Other peers |", "|---" * 7 + "|"]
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


def write(page: Path, suite: str, description: str, rows: list[Row], *, keep_others: bool) -> None:
    """Replace the suite's section of the page. With `keep_others`, rows that were not measured again stay."""
    text = page.read_text(encoding="utf-8") if page.exists() else "# Performance\n"
    earlier = _section(suite).search(text) if keep_others else None
    lines = [line for line in earlier[0].splitlines() if line.startswith("| ")][1:] if earlier else []
    lines += ["| " + " | ".join(map(_escaped, row.cells)) + " |" for row in rows]
    table = {line.split(" | ")[0]: line for line in lines}
    title, _, introduction = description.strip().partition("\n")
    command = f"`python -m benchmarks {suite}` on {hardware()}:"
    parts = [f"## {title.rstrip('.')}", introduction.strip(), command, "\n".join([*HEADER, *table.values()])]
    text = _with_section(text, "method", METHOD)
    page.write_text(_with_section(text, suite, "\n\n".join(filter(None, parts))), encoding="utf-8")


def _escaped(cell: str) -> str:
    return re.sub(r"[|<](?! )|\|", r"\\\g<0>", " ".join(cell.split()))


def _section(name: str) -> re.Pattern[str]:
    return re.compile(f"<!-- bench:{name} -->.*?<!-- /bench:{name} -->", re.DOTALL)


def _with_section(text: str, name: str, body: str) -> str:
    section = f"<!-- bench:{name} -->\n{body}\n<!-- /bench:{name} -->"
    text, found = _section(name).subn(lambda _: section, text)
    return text if found else f"{text}\n{section}\n"
