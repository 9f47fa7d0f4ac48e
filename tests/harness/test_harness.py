"""The harness's verdicts. Contenders report made-up times, so nothing here depends on the clock."""

import pytest

from benchmarks.harness import Call, Faster, Job, Row, Settings, Within, python, report


def taking(seconds, prints="same"):
    return python("-S", "-c", f"import sys; print({prints!r}); print({seconds}, file=sys.stderr)", self_timed=True)


@pytest.fixture
def measure(tmp_path):
    return lambda *arguments, **options: Job("job", *arguments, **options).measure(Settings(tmp_path, repeats=1))[0]


@pytest.mark.parametrize(("target", "met"), [(Faster(3), True), (Faster(3.1), False), (Within(0), True), (None, None)])
def test_the_target_is_held_against_the_fastest_peer(measure, target, met):
    row = measure(taking(1), {"slow": taking(9), "fast": taking(3)}, target)
    assert (row.ratio, row.met) == ("3.00×", met)
    assert row.peer.startswith("fast 3 s") and row.others.startswith("slow 9 s")


def test_peers_that_fail_hang_or_differ_are_shown_so(measure):
    peers = {
        "refuses": python("-c", "raise SystemExit('no WordPiece')"),
        "wrong": taking(2, prints="other"),
        "hangs": python("-c", "import time; time.sleep(60)"),
    }
    row = measure(taking(1), peers, digest=lambda folder: (folder / "stdout").read_text())
    assert row.peer.endswith("(another result)")
    assert "refuses failed (no WordPiece); hangs stopped after" in row.others


def test_our_own_failure_is_a_miss(measure):
    row = measure(Call(lambda: 1 / 0), {"peer": taking(1)})
    assert row.met is False and "ZeroDivisionError" in row.ours


def test_peak_memory_is_the_childs_own():
    ballast = b"x" * 100_000_000
    assert python("-S", "-c", "pass").run(60).megabytes < len(ballast) / 2e6
    assert 60 < python("-S", "-c", "b'x' * 60_000_000").run(60).megabytes < 100


def test_writing_replaces_only_the_suites_rows(tmp_path):
    page = tmp_path / "performance.md"
    report.write(page, "one", "First", [Row("a", "1 s"), Row("b", "2 s")], keep_others=False)
    report.write(page, "two", "Second", [Row("c|d", "3 s")], keep_others=False)
    report.write(page, "one", "First", [Row("a", "4 s")], keep_others=True)
    rows = [line.split(" | ")[:2] for line in page.read_text(encoding="utf-8").splitlines() if " s |" in line]
    assert rows == [["| a", "4 s"], ["| b", "2 s"], ["| c\\|d", "3 s"]]
