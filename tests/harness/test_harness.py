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


def test_writing_renews_the_rows_that_the_page_names_and_the_worst(tmp_path):
    page = tmp_path / "performance.md"
    page.write_text("Text\n| `one` | a\\|b | 9 s |\n| `one`, worst | x | 9 s |\n| `two` | c | 9 s |\n")
    rows = [Row("a|b", "1 s", margin=2), Row("c", "2 s", met=False, margin=0.9), Row("d", "3 s", met=False, margin=0.5)]
    report.write(page, "one", rows, is_whole=True)
    report.write(page, "one", [Row("a|b", "4 s")], is_whole=False)
    assert [line.split(" | ")[:3] for line in page.read_text().splitlines()] == [
        ["Text"],
        ["| `one`", "a\\|b", "4 s"],
        ["| `one`, worst of 3 (2 missed)", "d", "3 s"],
        ["| `two`", "c", "9 s |"],
    ]
