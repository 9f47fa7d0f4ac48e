"""The manual's pages that download a model or import torch, with all their examples."""

import pytest

from support import manual

PAGES = [page for page in manual.PAGES if any(example.is_heavy for example in manual.examples(manual.read(page)))]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_do_what_it_shows(page, tmp_path, need):
    if "import torch" in manual.read(page):
        need("torch")
    manual.run_page(page, tmp_path, heavy=True)
