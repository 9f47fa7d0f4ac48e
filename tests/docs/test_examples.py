"""The manual's examples, except those that need a download or torch: tests/parity/test_docs.py runs those."""

import re
import shutil

import pytest

from support import manual

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="the examples are for a POSIX shell")


@pytest.mark.parametrize("page", [page for page in manual.PAGES if manual.examples(manual.read(page))])
def test_a_pages_examples_do_what_it_shows(page, tmp_path):
    manual.run_page(page, tmp_path, heavy=False)


def test_the_commands_to_try_on_the_sample_corpora(tmp_path):
    commands = re.findall(r"`(textembed [^`]*)`", manual.read("sample_corpora/README.md"))
    assert commands
    (tmp_path / "page.md").write_text("\n".join(["```sh", *commands, "```"]), encoding="utf-8")
    manual.run_page(tmp_path / "page.md", tmp_path, heavy=False)


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("sh\ntextembed encode --colour | cat\ntrue", "No such option"),
        ("console\n$ textembed count a -v built-in --format plain\n2", "is not what the page shows"),
        ("python\nlen('é')  # 2", "is 1, and the page shows 2"),
    ],
)
def test_a_wrong_example_fails(block, complaint, tmp_path):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n", encoding="utf-8")
    with pytest.raises(AssertionError, match=complaint):
        manual.run_page(tmp_path / "page.md", tmp_path, heavy=False)
