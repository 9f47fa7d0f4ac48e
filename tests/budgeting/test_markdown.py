import pytest

from support import markdown
from support.vocabularies import load
from textembed import Chunker, Corpus
from textembed.budgeting.markdown import Outline


@pytest.mark.parametrize("step", [1, 37, 1 << 20])
@pytest.mark.parametrize("seed", range(12))
def test_the_outline_is_that_of_a_markdown_parser(seed, step):
    text, outline = markdown.document(seed), Outline()
    for start in range(0, len(text), step):
        outline.read(text[start : start + step])
    outline.read("\n")
    expected = markdown.parts(text)
    assert {kind for kind, _, _ in expected} == {"heading", "fence", "row"}
    assert [(span.start, bool(span.level)) for span in outline.spans] == [
        (at, kind == "heading") for kind, at, _ in expected
    ]
    for span, (kind, _, stop) in zip(outline.spans, expected, strict=True):
        # A table's first row keeps the line under it, and a heading the first character after it.
        assert span.stop == stop or (span.stop > stop and kind != "fence")


@pytest.mark.parametrize("size", [60, 150, 400])
@pytest.mark.parametrize("seed", range(12))
def test_what_fits_is_kept_whole(seed, size):
    text, tokenizer = markdown.document(seed), load("gpt2")
    chunks = Chunker(tokenizer, size).split(text)
    assert "".join(chunk.text for chunk in chunks) == text
    assert max(chunk.tokens for chunk in chunks) <= size
    bad = markdown.bad_ends(text, [chunk.end for chunk in chunks])
    assert [
        part for part in bad if part[0] != "heading" and len(tokenizer.encode(text[slice(*part[1:])])) <= size
    ] == []
    assert size < 400 or not bad
    assert list(Chunker(tokenizer, size).split_corpus(Corpus.from_texts([text], block_size=64))) == chunks


def test_a_heading_starts_a_chunk_except_in_code(tmp_path):
    text = "One two three four five.\n\n# Six\n\nSeven.\n\nEight nine ten eleven twelve."
    for name in "a.md", "b.py":
        (tmp_path / name).write_text(text)
    firsts = Chunker(load("characters"), 44).split_corpus(tmp_path, keep="first")
    assert [chunk.text for chunk in firsts] == [text[: text.index("#")], text[: text.index("Eight")]]
