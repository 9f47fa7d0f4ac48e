import json

import pytest

from support.cli import run
from support.texts import STORY, unicode_texts
from support.vocabularies import FAMILIES, load, options, reference
from textembed import Corpus, count_documents, count_tokens

GPT2 = options("gpt2")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("settings", [{}, {"template": False, "allow_special": True}])
def test_each_file_counts_what_encode_gives(tmp_path, family, settings):
    tokenizer = load(family)
    texts = unicode_texts(60, seed=5, extra=reference(family).special)
    files = {"a.jsonl": [*texts, ""], "b.jsonl": [], "c.txt": [STORY * 5], "d.txt": [""], "e.txt": ["the ring"]}
    for name, documents in files.items():
        content = "".join(json.dumps({"text": text}) + "\n" if "jsonl" in name else text for text in documents)
        (tmp_path / name).write_bytes(content.encode())
    expected = [
        (str(tmp_path / name), sum(len(tokenizer.encode(text, **settings)) for text in documents))
        for name, documents in files.items()
    ]
    for block_size in 128, 1 << 20:
        counts = count_tokens(tokenizer, Corpus(tmp_path, block_size=block_size), threads=2, **settings)
        assert counts.files == expected
        assert counts.total == sum(tokens for _, tokens in expected)


def test_one_input_gives_the_number_alone():
    [ids] = reference("bert").encode([STORY])
    assert run("count", *options("bert"), stdin=STORY).ok().out == f"{len(ids)}\n"
    assert run("count", STORY, *options("bert"), "--no-template").ok().out == f"{len(ids) - 2}\n"


def test_several_inputs_give_a_row_each_and_a_total(tmp_path):
    (tmp_path / "a.txt").write_bytes(STORY.encode())
    (tmp_path / "b.txt").write_text("the ring")
    a, b = map(len, reference("gpt2").encode([STORY, "the ring"]))
    count = ["count", "-i", "a.txt", "-i", "b.txt", *GPT2]
    assert run(*count, cwd=tmp_path).ok().out == f"{a}\ta.txt\n{b}\tb.txt\n{a + b}\ttotal\n"
    rows = [{"input": "a.txt", "tokens": a}, {"input": "b.txt", "tokens": b}]
    assert run(*count, "--format", "json", cwd=tmp_path).json() == {"total": a + b, "inputs": rows}
    assert run(*count, "--format", "jsonl", cwd=tmp_path).jsonl() == rows


def test_max_sets_the_exit_status():
    [ids] = reference("gpt2").encode([STORY])
    run("count", STORY, *GPT2, "--max", len(ids)).ok()
    assert run("count", STORY, *GPT2, "--max", len(ids) - 1).fails(1, "1 over").out == f"{len(ids)}\n"


def test_each_document_has_its_count_and_its_place(tmp_path):
    texts = [STORY * 9, "", "the ring"]
    first, *others = (json.dumps({"text": text}) for text in texts)
    (path := tmp_path / "a.jsonl").write_text("\n".join([first, "{", *others]))
    sizes = list(map(len, reference("bert").encode(texts)))
    expected = [(size, str(path), line, line - 1) for size, line in zip(sizes, (1, 3, 4), strict=True)]
    counts = count_documents(load("bert"), Corpus(path, on_error="skip", block_size=100))
    assert list(counts) == expected
    assert counts.total == sum(sizes)
    command = ["count", "-i", path, "--per-document", "--on-error", "skip", *options("bert")]
    assert run(*command).ok().out == "".join("\t".join(map(str, row)) + "\n" for row in expected)
    assert run(*command, "--format", "jsonl").jsonl()[1] == {"tokens": 2, "source": str(path), "line": 3, "document": 2}
    run(*command, "--max", sum(sizes) - 1).fails(1, "1 over")


def test_a_skipped_conversation_keeps_its_number(tmp_path):
    good = json.dumps({"messages": [{"role": "user", "content": "the ring"}]})
    (tmp_path / "a.jsonl").write_text("\n".join([good, "{", '{"messages": 1}', good]))
    (tmp_path / "t.jinja").write_text("{{ messages[0].content }}")
    chat = "--chat", "--chat-template", "t.jinja", "--on-error", "skip", "--format", "jsonl"
    rows = run("count", "-i", "a.jsonl", "--per-document", *chat, *options("gpt2"), cwd=tmp_path).jsonl()
    assert [(row["line"], row["document"]) for row in rows] == [(1, 0), (4, 3)]


@pytest.mark.parametrize("command", [["count"], ["chunk", "--size", 9]])
def test_the_built_in_vocabulary_is_never_assumed(tmp_path, command):
    run(*command, stdin="the ring", cwd=tmp_path).fails(2, "-v gpt2", "-v built-in")
    named = run(*command, "-v", "built-in", stdin="the ring").ok().out
    assert run(*command, stdin="the ring", env={"TEXTEMBED_VOCAB": "built-in"}).ok().out == named


@pytest.mark.parametrize("format", ["plain", "json", "jsonl"])
def test_rows_of_documents_spell_any_name_and_count_skipped_records(tmp_path, format):
    paths = [tmp_path / name for name in ('100% "a".jsonl', "b\tc.jsonl")]
    for path in paths:
        path.write_text('{"text": "a"}\nbad\n\n{"text": "bb"}\n')
    asked = "--per-document", "--on-error", "skip", "--format", format
    printed = run("count", "-i", *paths, *asked, *GPT2).out
    places = [(str(paths[0]), 1, 0), (str(paths[0]), 4, 2), (str(paths[1]), 1, 3), (str(paths[1]), 4, 5)]
    if format == "plain":
        rows = [line.split("\t")[1:] for line in printed.splitlines()]
        assert rows == [[name.replace("\t", "\\t"), str(line), str(number)] for name, line, number in places]
    else:
        records = json.loads(printed) if format == "json" else map(json.loads, printed.splitlines())
        assert [(each["source"], each["line"], each["document"]) for each in records] == places
