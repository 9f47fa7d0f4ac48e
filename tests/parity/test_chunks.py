"""Node.js's manual, cut by us and by semantic-text-splitter. markdown-it-py judges where the chunks end."""

import json
import subprocess

import pytest

from support import markdown
from textembed import Chunker, Tokenizer

SPLIT = """
import json, sys
from semantic_text_splitter import MarkdownSplitter
splitter = MarkdownSplitter.from_tiktoken_model("text-davinci-001", int(sys.argv[1]), trim=False)
print(json.dumps([start + len(text) for start, text in splitter.chunk_indices(sys.stdin.buffer.read().decode())]))
"""


@pytest.mark.parametrize("size", [128, 512])
def test_no_more_chunks_end_badly_than_with_markdown_splitter(corpus, published, peers_python, size):
    text = corpus("markdown.txt").read_text(encoding="utf-8")[:400_000]
    theirs = json.loads(subprocess.check_output([peers_python, "-c", SPLIT, str(size)], input=text.encode()))
    ours = [chunk.end for chunk in Chunker(Tokenizer.load(published("gpt2.json")), size).split(text)]
    bad, their_bad = (len(markdown.bad_ends(text, ends)) for ends in (ours, theirs))
    print(f"{bad} of {len(ours)} chunks, against {their_bad} of {len(theirs)}")
    assert len(ours) > 100
    assert bad <= their_bad
