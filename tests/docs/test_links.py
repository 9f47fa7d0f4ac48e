import re

import pytest

from support import manual


def prose(page):
    return manual.FENCE.sub("", manual.read(page))


def links(page):
    """Each local link, as its file and its anchor."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page)))
    path = manual.CHECKOUT / page
    return [((path.parent / file).resolve() if file else path, anchor) for file, anchor in targets]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", manual.PAGES)
def test_links_lead_somewhere(page):
    broken = [(to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))]
    assert not broken


def test_the_readme_leads_to_every_page():
    linked = {file for file, _ in links("README.md")}
    assert not {page for page in manual.PAGES if (manual.CHECKOUT / page).resolve() not in linked} - {"README.md"}


@pytest.mark.parametrize("page", manual.PAGES)
def test_no_section_is_empty(page):
    assert not re.findall(r"^(#+) (.*)\n+(?=\1 |\Z)", manual.read(page), re.MULTILINE)


def test_the_readme_names_the_make_targets():
    targets = re.search(r"^\.PHONY: (.*)", manual.read("Makefile"), re.MULTILINE)[1].split()
    assert set(re.findall(r"(?:^|`)make (\w+)", manual.read("README.md"), re.MULTILINE)) == set(targets)
