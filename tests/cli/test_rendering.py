import re
import unicodedata

import pytest
from hypothesis import given, strategies as st
from rich.cells import cell_len

from support.cli import on_terminal, run
from support.vocabularies import FAMILIES, options, reference
from textembed.support.visible import visible
from textembed_cli import progress
from textembed_cli.views.pipeline import MEANINGS

AWKWARD = "[red]x[/] :smile: \x1b[2J\x07\r\t東京 👩‍👩‍👧❤️ \u202e\x9b e\u0301\n" + "long" * 40


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (b" caf\xc3", r" caf\xc3"),
        ("a\tb\r\n\x1b[0m\x7f", r"a\tb\r\n\x1b[0m\x7f"),
        ("\x85\xa0\u202e\U000e0041", r"\u0085\u00a0\u202e\U000e0041"),
        ("[red] 東京 🍵", "[red] 東京 🍵"),
    ],
)
def test_visible(text, shown):
    assert visible(text) == shown
    assert visible(text, spaces=True) == shown.replace(" ", "␣")


@given(st.binary() | st.text())
def test_visible_text_is_printable(text):
    assert visible(text).isprintable()


@pytest.mark.parametrize(
    "arguments",
    [
        ["encode", AWKWARD],
        ["encode", AWKWARD, "--offsets"],
        ["encode", AWKWARD, "", AWKWARD, "--pad"],
        ["count", AWKWARD, "a"],
        ["chunk", AWKWARD, "--size", "40"],
        ["vocab", "show"],
        ["vocab", "show", "--ids", "all"],
        ["vocab", "search", AWKWARD],
        ["vocab", "tree", AWKWARD],
        ["vocab", "stats", "-"],
        ["vocab", "compare", AWKWARD, *options("bert")],
        ["vocab", "compare", *options("t5")],
    ],
    ids=lambda arguments: " ".join(argument for argument in arguments if len(argument) < 10),
)
@pytest.mark.parametrize("columns", [40, 80])
def test_every_view_fits_the_screen_and_obeys_no_text(arguments, columns):
    result = run(*arguments, *options("gpt2"), "--format", "table", stdin=AWKWARD, env={"COLUMNS": str(columns)})
    lines = result.ok().out.split("\n")
    assert any(line.startswith("╭") for line in lines)
    assert all(line.isprintable() and cell_len(line) <= columns for line in lines)


def test_borders_line_up_by_a_terminals_own_widths():
    def width(character):
        is_wide = unicodedata.east_asian_width(character) in "WF"
        return 0 if unicodedata.category(character) in ("Mn", "Me") else 1 + is_wide

    texts = ["किताबें", "தமிழ்", "ค่ะ", "東京", "👸🏽", "❤️", "e\u0301", "\u3164", "ring"]
    lines = run("count", *texts, "-v", "built-in", "--format", "table").ok().out.splitlines()[1:]
    assert len({sum(map(width, line)) for line in lines}) == 1


def test_counts_of_many_vocabularies_keep_a_line_for_each_file(tmp_path):
    for name in "the_first_of_two_stories_with_a_name_that_is_every_bit_as_long_as_this.txt", "東京.txt":
        (tmp_path / name).write_text("the ring fell")
    families = ["gpt2", "bert", "sentencepiece-bpe", "sentencepiece-unigram"]
    chosen = [argument for family in families for argument in options(family)]
    shown = run("vocab", "compare", "-i", tmp_path, *chosen, "--format", "table").ok().out
    counts = [len(reference(family).encode(["the ring fell"], template=False)[0]) for family in families]
    for name in r"the_first.*…\w*this\.txt", r"東京\.txt":
        assert re.search(f"│ {name} *│" + "".join(f" +{count} │" for count in counts), shown)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_stage_is_explained(family):
    for step in run("vocab", "show", *options(family), "--format", "json").json()["stages"]:
        assert step["description"].partition("(")[0] in MEANINGS[step["stage"]]


def test_a_terminal_gets_a_table_and_coloured_running_text():
    shown = on_terminal("encode", "the [red]ring", *options("gpt2"), columns=160).ok()
    assert shown.screen.startswith("the [red]ring\n")
    assert "small-gpt2.json" in shown.screen
    first, second, *_ = reference("gpt2").library.encode("the [red]ring").tokens
    assert re.match(rf"\x1b\[[0-9;]*48;5;153m{first}\x1b\[0m\x1b\[[0-9;]*48;5;223m{second}\x1b", shown.out)


def test_without_colour_a_bar_divides_the_tokens():
    shown = on_terminal("encode", "the ring fell", *options("words"), env={"NO_COLOR": "1"}).ok()
    assert shown.screen.startswith("the│ ring│ fell\n")
    assert "8;5;" not in shown.out


def test_plain_rows_escape_tabs_newlines_and_backslashes():
    names = [line.split("\t")[1] for line in run("count", "a\tb\n", r"a\tb", "-v", "built-in").ok().out.splitlines()]
    assert names == [r"a\tb\n", r"a\\tb", "total"]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(capsys, monkeypatch, is_terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    with progress.ProgressBar("[red]Reading") as bar:
        bar(2_000_000, 4_000_000)
    out, err = capsys.readouterr()
    assert out == ""
    assert ("[red]Reading" in err and "2.0/4.0 MB" in err) if is_terminal else err == ""
