"""The blocks of a large local file are read by the threads that parse them."""

import gzip
import json
import os
import random
from itertools import islice

import pytest

from textembed import Corpus
from textembed.corpus.long_documents import character_start
from textembed.corpus.parts import UnreadPart
from textembed.corpus.sources.extents import Extent
from textembed.errors import InputError


def anywhere(text):
    return character_start(text, max(len(text) - 1, 0))


def records(seed, count=400):
    """Mostly short, with some that no search near a block's end gets past."""
    chance = random.Random(seed)
    return [f"{n} " + "owl é" * chance.choice([0, 1, 3, 5, 9, 9, 9, 300]) for n in range(count)]


def as_jsonl(texts):
    return "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts).encode()


def numbered(blocks):
    """Each document, with its line."""
    found = []
    for block in blocks:
        for index, text in enumerate(block.texts()):
            if block.continued and not index:
                found[-1][1] += text
            else:
                found.append([block.lines[index], text])
    return found


@pytest.mark.parametrize("threads", [1, 8])
@pytest.mark.parametrize("block_size", [7, 200, 3000, 20_000])
@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_documents_keep_their_lines(tmp_path, name, block_size, threads):
    texts = records(block_size)
    content = as_jsonl(texts) if name == "a.jsonl" else "\r\n".join(texts).encode()
    (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + content)
    corpus = Corpus(tmp_path / name, lines=name == "a.txt", block_size=block_size)
    blocks = corpus.map_blocks(lambda block: block, cut=anywhere, threads=threads)
    assert numbered(blocks) == [[line, text] for line, text in enumerate(texts, 1)]


def test_parts_may_be_parsed_in_any_order_or_never(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(as_jsonl(map(str, range(1, 30_000))))
    parts = list(islice(Corpus(path, block_size=100).parts(None), 3000))
    assert all(isinstance(part, UnreadPart) for part in parts)
    for part in parts[::-700]:
        block = part.block()
        assert list(block.texts()) == list(map(str, block.lines))


def test_a_long_document_is_divided_without_being_read(tmp_path):
    (path := tmp_path / "a.txt").write_text(text := " ".join(records(0)), encoding="utf-8")
    *parts, last = Corpus(path, block_size=10_000).parts(anywhere)
    assert len(parts) > 5
    assert all(isinstance(part.text, Extent) for part in parts)
    assert numbered(part.block() for part in (*parts, last)) == [[1, text]]


@pytest.mark.parametrize(("name", "lines"), [("a.jsonl", False), ("a.txt", True), ("a.txt", False)])
def test_a_fault_is_placed_as_in_a_file_that_is_read_in_order(tmp_path, name, lines):
    content = as_jsonl(records(1)).replace(b'"333 ', b'"333 \xff')
    messages = []
    for stored in content, gzip.compress(content):
        (tmp_path / name).write_bytes(stored)
        corpus = Corpus(tmp_path / name, lines=lines, input_format="text" if name == "a.txt" else None, block_size=9000)
        with pytest.raises(InputError, match="not valid UTF-8") as caught:
            list(corpus.map_blocks(id, cut=anywhere, threads=4))
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("size", [0, 40_000, 1_000_000])
def test_a_change_after_the_reader_has_finished_is_an_error(tmp_path, size):
    (path := tmp_path / "a.txt").write_text("an owl " * 9000)
    first, *_ = Corpus(path, block_size=10_000).parts(anywhere)
    os.truncate(path, size)
    with pytest.raises(InputError, match=r"a\.txt changed while"):
        first.block()


def test_a_file_that_is_replaced_is_read_as_it_was_and_then_closed(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(as_jsonl(texts := records(2)))
    descriptors = len(os.listdir("/dev/fd"))
    documents = Corpus(path, block_size=5000).documents()
    first = next(documents)
    (tmp_path / "new").write_text("{}")
    os.replace(tmp_path / "new", path)
    assert [first, *documents] == texts
    assert len(os.listdir("/dev/fd")) <= descriptors
