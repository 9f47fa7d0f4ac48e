"""Time textembed beside its peers, and exit with 1 if a target is missed."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from benchmarks.harness import Row, Settings, report

HERE = Path(__file__).parent


def suite_names() -> list[str]:
    """A suite is a module of this package that defines `jobs`."""
    return [path.stem for path in sorted(HERE.glob("*.py")) if "\ndef jobs(" in path.read_text(encoding="utf-8")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(suite_names())} (default: all)")
    parser.add_argument("-k", dest="text", default="", help="only the jobs whose name contains this text")
    parser.add_argument("--skip", action="append", default=[], metavar="SUITE", help="leave this suite out")
    parser.add_argument("--repeats", type=int, help="run each contender this many times")
    parser.add_argument("--seeds", type=int, default=1, help="seeds to average where a job is random (default: 1)")
    parser.add_argument("--list", action="store_true", help="name the jobs, and run none")
    parser.add_argument("--write", action="store_true", help="renew the rows that stand in docs/performance.md")
    arguments = parser.parse_args()
    if unknown := {*arguments.suites, *arguments.skip} - set(suite_names()):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    return arguments


def run_suite(suite: ModuleType, arguments: argparse.Namespace) -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory(prefix="textembed-bench-") as scratch:
        os.environ["TEXTEMBED_CACHE"] = str(Path(scratch, "cache"))
        settings = Settings(Path(scratch), arguments.repeats, arguments.seeds)
        for job in suite.jobs(settings):
            if arguments.text.lower() not in job.name.lower():
                continue
            if arguments.list:
                print(job.name)
                continue
            for row in job.measure(settings):
                print(report.line(row), flush=True)
                rows.append(row)
    return rows


def main() -> None:
    arguments = parse_arguments()
    missed = 0
    for name in arguments.suites or suite_names():
        if name in arguments.skip:
            continue
        suite = importlib.import_module(f"benchmarks.{name}")
        print(f"\n== {name}: {suite.__doc__}", flush=True)
        rows = run_suite(suite, arguments)
        missed += sum(row.met is False for row in rows)
        if arguments.write and rows:
            page = HERE.parent / "docs" / "performance.md"
            report.write(page, name, rows, is_whole=not arguments.text)
    sys.exit(f"Targets missed: {missed}" if missed else 0)


if __name__ == "__main__":
    main()
