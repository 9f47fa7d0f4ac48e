import json
import pickle
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies as st

from support.cli import run
from support.texts import STORY, TRICKY, unicode_texts
from support.vocabularies import FAMILIES, load, options, reference
from textembed import Chunker, Corpus
from textembed.budgeting._ruler import Ruler
from textembed.errors import InputError, UsageError
from textembed.ids._text import escaped

FRAGMENTS = [*STORY.splitlines(keepends=True), *unicode_texts(200, seed=3), *(text[:200] for text in TRICKY), "\n\n"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)


def split(text, size, **keywords):
    """With this vocabulary a token is a character."""
    return [chunk.text for chunk in Chunker(load("characters"), size, **keywords).split(text)]


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=25)
@given(text=TEXTS, size=st.integers(24, 90), overlap=st.just(0) | st.integers(0, 21), template=st.booleans())
def test_chunks_cover_the_text_and_fit(family, text, size, overlap, template):
    tokenizer = load(family)
    chunks = Chunker(tokenizer, size, overlap=overlap, template=template).split(text)
    for chunk in chunks:
        assert chunk.text == text[chunk.start : chunk.end] != ""
        assert chunk.tokens == len(tokenizer.encode(chunk.text, template=template)) <= size
    for before, after in pairwise(chunks):
        assert before.start < after.start <= before.end < after.end
        assert len(tokenizer.encode(text[after.start : before.end], template=False)) <= overlap
    assert (chunks[0].start, chunks[-1].end) == (0, len(text)) if text else not chunks
    if not overlap:
        assert "".join(chunk.text for chunk in chunks) == text


@pytest.mark.parametrize("family", FAMILIES)
def test_a_text_that_just_fits_is_one_chunk(family):
    for text in *STORY.splitlines(), STORY:
        [ids] = reference(family).encode([text])
        assert [chunk.tokens for chunk in Chunker(load(family), len(ids)).split(text)] == [len(ids)]


@pytest.mark.parametrize("family", FAMILIES)
def test_with_only_spaces_to_end_at_a_chunk_is_as_long_as_it_can_be(family):
    words = re.findall(r" [A-Za-z]+", STORY * 2)
    for size in range(16, 48, 3):
        fits = [len(load(family).encode("".join(words[:count]))) <= size for count in range(len(words))]
        assert Chunker(load(family), size).split("".join(words))[0].text == "".join(words[: fits.index(False) - 1])


@pytest.mark.parametrize(
    ("text", "size", "first"),
    [
        ("One. Two two.\n\nAh. Four\nfive six", 26, "One. Two two.\n\n"),
        ("One. Two two.\r\n\r\nAh. Four\nfive six", 28, "One. Two two.\r\n\r\n"),
        ('He said "no more." And\nthen left us', 26, 'He said "no more."'),
        ("He said no more.\nAnd then left", 26, "He said no more.\n"),
        ("pi is about\n3.14 or so I hear", 20, "pi is about\n"),
        ("It fell far. The ring rolled away", 30, "It fell far."),
        ("the ring fell far", 13, "the ring fell"),
        ("the ring fell far", 12, "the ring"),
        ("a unbelievable", 13, "a"),
        ("Hi.\n\nthe ring fell far away", 22, "Hi.\n\nthe ring fell far"),
        ("今天下雨了。「我们不去」吧", 9, "今天下雨了。"),
        ("他说「下雨了。」我们不去吧", 11, "他说「下雨了。」"),
        ("https://host/path/to/file", 20, "https://host/path/"),
        ("The owl flew. We asked Dr. Example about it", 30, "The owl flew."),
        ("The owl flew. We met J. Example there", 30, "The owl flew."),
        ("The owl flew. Take e.g. The Fox for one", 30, "The owl flew."),
        ("The owl flew. Owls, bats etc. all fly", 33, "The owl flew."),
        ("We went to ask Dr. Example", 22, "We went to ask"),
        ("the owl flew. the fox ran off", 22, "the owl flew."),
        ("The owl flew, and so did I. The fox ran", 33, "The owl flew, and so did I."),
        ("cafe\u0301cafe\u0301", 4, "caf"),
        ("ab👩‍👩‍👧cd", 6, "ab"),
    ],
)
def test_the_best_boundary_wins(text, size, first):
    assert split(text, size)[0] == first


@pytest.mark.parametrize("ending", ["\n", "\r\n", " \n\n", "\n" * 200])
def test_the_first_and_last_chunks_have_text(ending):
    text = "The owl flew over the old barn." + ending
    for size in range(4, 20):
        chunker = Chunker(load("gpt2"), size)
        [last] = chunker.split_corpus(Corpus.from_texts([text]), keep="last")
        [first] = chunker.split_corpus(Corpus.from_texts([ending + text]), keep="first")
        assert last.text.strip().endswith(".")
        assert first.text.strip().startswith("T")
        assert len(ending) > 3 or all(chunk.text.strip() for chunk in chunker.split(text))


@pytest.mark.parametrize("overlap", [0, 9])
@pytest.mark.parametrize("reading", [{}, {"lines": True}, {"separator": "\n\n"}])
def test_a_chunk_leads_back_to_its_text(tmp_path, reading, overlap):
    (tmp_path / "a.txt").write_bytes((STORY.replace("\n", "\r\n") + "\r\n" + STORY + "\n" + STORY).encode())
    (tmp_path / "b.md").write_text("# Title\n\n" + STORY)
    records = [json.dumps({"text": STORY[n:], "id": n, "meta": {"url": f"u{n}"}}) for n in range(3)]
    (tmp_path / "c.jsonl").write_text("\n".join([records[0], "", "{", *records[1:]]))
    corpus = Corpus(sorted(tmp_path.iterdir()), on_error="skip", block_size=200, **reading)
    chunks = list(Chunker(load("gpt2"), 24, overlap=overlap).split_corpus(corpus, fields=["id", "meta.url"]))
    assert {chunk.source for chunk in chunks} == set(map(str, tmp_path.iterdir()))
    for chunk in chunks:
        lines = Path(chunk.source).read_bytes().decode().split("\n")
        if chunk.source.endswith(".jsonl"):
            record = json.loads(lines[chunk.line - 1])
            assert record["text"][chunk.start : chunk.end] == chunk.text
            assert chunk.fields == {"id": record["id"], "meta.url": record["meta"]["url"]}
        else:
            assert 0 <= "\n".join(lines[chunk.line - 1 :]).find(chunk.text) <= len(lines[chunk.line - 1])
            assert reading or "\n".join(lines)[: chunk.start].count("\n") + 1 == chunk.line
    numbers = sorted({chunk.document for chunk in chunks if chunk.source.endswith(".jsonl")})
    assert [number - numbers[0] for number in numbers] == [0, 2, 3]


def test_overlap_repeats_whole_words():
    assert split("one two three four five six", 14, overlap=6) == [
        "one two three",
        " three four",
        " four five six",
    ]
    assert split("abcdefgh", 4, overlap=2) == ["abcd", "cdef", "efgh"]


@pytest.mark.parametrize("family", ["gpt2", "bert", "t5"])
def test_blocks_do_not_change_the_chunks(family):
    texts = [STORY * 6, "", "a" * 3000 + " " * 3000 + "東" * 500, "the ring"]
    chunker = Chunker(load(family), 40, overlap=7)
    each = [[chunk._replace(document=number) for chunk in chunker.split(text)] for number, text in enumerate(texts)]
    corpus = Corpus.from_texts(texts, block_size=64)
    assert list(chunker.split_corpus(corpus)) == [chunk for chunks in each for chunk in chunks]
    for keep, at in ("first", 0), ("last", -1):
        expected = [[chunk.text for chunk in chunks if chunk.text.strip()][at] if chunks else "" for chunks in each]
        assert [chunk.text for chunk in chunker.split_corpus(corpus, keep=keep)] == expected


def test_a_long_document_is_not_held_whole(tmp_path):
    (tmp_path / "long.txt").write_text("the ring fell. " * 40_000)
    chunks = Chunker(load("gpt2"), 1000).split_corpus(Corpus(tmp_path, block_size=1 << 14))
    next(chunks)
    tracemalloc.start()
    *_, end = (chunk.end for chunk in chunks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert end == 600_000
    assert peak < 200_000


@pytest.mark.parametrize("text", ["a" * 50_000, " " * 50_000 + STORY, ("x" * 150 + " ") * 300], ids=len)
@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_the_work_is_in_proportion_to_the_text(monkeypatch, family, text):
    lengths = []

    def recording_ruler(*arguments):
        ruler = Ruler(*arguments)
        return SimpleNamespace(
            count=lambda text: lengths.append(len(text)) or ruler.count(text), last_ids=ruler.last_ids
        )

    monkeypatch.setattr("textembed.budgeting.chunking.Ruler", recording_ruler)
    assert Chunker(load(family), 64).split(text)[-1].end == len(text)
    assert len(text) <= sum(lengths) < 40 * len(text)


def test_a_huge_size_and_a_subclass_of_str():
    assert [chunk.text for chunk in Chunker(load("gpt2"), 10**30, overlap=10**29).split(STORY)] == [STORY]
    chunker = Chunker(load("gpt2"), 16, overlap=4)
    assert chunker.split(type("Text", (str,), {})(STORY)) == chunker.split(STORY)


def test_sizes_that_cannot_work():
    with pytest.raises(InputError, match=r"'𓀀', at character 4, alone takes 4 tokens"):
        Chunker(load("gpt2"), 3).split("the 𓀀")
    with pytest.raises(UsageError, match="2 markers"):
        Chunker(load("bert"), 2)
    with pytest.raises(UsageError, match="overlap"):
        Chunker(load("bert"), 10, overlap=8)


@given(st.text(st.characters(max_codepoint=0x90) | st.characters(codec="utf-8")))
def test_text_is_escaped_as_the_json_module_does_it(text):
    assert b'"%b"' % escaped(text.encode()) == json.dumps(text, ensure_ascii=False).encode()


def test_text_that_cannot_be_encoded_is_named_with_its_place():
    with pytest.raises(InputError, match=r"surrogate.* 900|900.*surrogate"):
        Chunker(load("gpt2"), 20).split("the ring " * 100 + "\ud800")


def test_a_chunker_can_be_shared_between_threads():
    chunker, texts = Chunker(load("gpt2"), 900, overlap=30), [STORY[start:] * 40 for start in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(chunker.split, texts)) == list(map(chunker.split, texts))


def test_the_command():
    chunk = ["chunk", "--size", 30, *options("bert")]
    records = run(*chunk, stdin=STORY).jsonl()
    assert "".join(record["text"] for record in records) == STORY
    for record in records:
        assert record["text"] == STORY[record["start"] : record["end"]]
        assert record["tokens"] == len(reference("bert").encode([record["text"]])[0]) <= 30
    assert run(*chunk, "--format", "json", stdin=STORY).json() == records
    assert run(*chunk, "--first", stdin=STORY).ok().out == records[0]["text"]
    assert run(*chunk, "--last", stdin=STORY).ok().out == records[-1]["text"]
    assert run(*chunk, "--first", STORY, "", "a").ok().out == records[0]["text"] + "\n\na\n"
    assert run(*chunk, "--format", "json").json() == []
    run(*chunk, "--first", "--last").fails(2, "not both")


def test_misspelt_choices_are_refused():
    with pytest.raises(UsageError, match="'token' or 'skip'"):
        Chunker(load("gpt2"), 9, unknown="drop")
    with pytest.raises(UsageError, match="'first' or 'last'"):
        next(Chunker(load("gpt2"), 9).split_corpus(Corpus.from_texts(["a"]), keep="frist"))


def test_the_command_keeps_fields(tmp_path):
    (tmp_path / "a.csv").write_text('text,source,id\nthe ring,"a ""book""",7\n')
    command = ["chunk", "-i", "a.csv", "--size", 30, *options("gpt2"), "--keep", "id", "--keep"]
    [record] = run(*command, "source", "--first", cwd=tmp_path).jsonl()
    assert record.items() >= {"text": "the ring", "source": "a.csv", "line": 2, "id": "7"}.items()
    assert record["record_source"] == 'a "book"'
    run(*command, "nothing", cwd=tmp_path).fails(1, "'nothing'")


def test_a_chunker_can_go_to_another_process():
    chunker = Chunker(load("bert"), 16, overlap=4, template=False)
    assert pickle.loads(pickle.dumps(chunker)).split(STORY) == chunker.split(STORY)
