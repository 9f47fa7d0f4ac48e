import pytest

from support.cli import run
from support.corpora import files_in, write_jsonl
from support.texts import STORY
from support.vocabularies import reference, vocabulary_file

TEXTS = STORY.splitlines()


@pytest.fixture
def textembed(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", TEXTS)
    return lambda *arguments, **options: run(*arguments, "-v", vocabulary_file("gpt2"), cwd=tmp_path, **options)


def test_pack_verify_and_decode(textembed):
    tokens = sum(len(ids) + 1 for ids in reference("gpt2").encode(TEXTS))
    summary = f"train\t1\t{len(TEXTS)}\t{tokens}\n"
    assert textembed("pack", ".", "-o", "out").ok().out == summary
    assert textembed("pack", ".", "-o", "out", "--force").ok().out == summary, "it read its own output"
    assert textembed("pack", "--verify", "out").ok().out == summary
    assert textembed("decode", "-i", "out").ok().out == "".join(text + "\n" for text in TEXTS)
    assert textembed("decode", "-i", "out", "--doc", 2).ok().out == TEXTS[2]
    textembed("decode", "-i", "out", "--doc", 99).fails(1, "no document 99")


@pytest.mark.parametrize("options", [[], ["--lines"]])
def test_a_pipe_gives_the_same_shards_as_a_file(textembed, tmp_path, options):
    (tmp_path / "a.txt").write_text(STORY)
    textembed("pack", "a.txt", "-o", "file", "--val", 0.2, *options).ok()
    textembed("pack", "-", "-o", "pipe", "--val", 0.2, *options, stdin=STORY).ok()
    assert files_in(tmp_path / "pipe") | {"manifest.json": b""} == files_in(tmp_path / "file") | {"manifest.json": b""}
    textembed("pack", "-", "-o", "pipe", "--val", 0.2, *options, "--resume", stdin=STORY).fails(2, "only once")


def test_a_bad_record_stops_the_run_and_leaves_nothing(textembed, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n{"text": b}\n{"text": "c"}\n')
    textembed("pack", "a.jsonl", "-o", "out").fails(1, "a.jsonl:2")
    assert not (tmp_path / "out").exists()
    assert "skipped 1 bad record" in textembed("pack", "a.jsonl", "-o", "out", "--on-error", "skip").ok().err


def test_input_with_no_documents_leaves_nothing(textembed, tmp_path):
    textembed("pack", write_jsonl(tmp_path / "b.jsonl", []), "-o", "out").fails(1, "no documents")
    assert not (tmp_path / "out").exists()


def test_the_built_in_vocabulary_is_never_assumed(tmp_path):
    run("pack", "-", "-o", "out", cwd=tmp_path).fails(2, "-v")


@pytest.mark.parametrize(
    "options",
    ["--val 10", "--val nan", "--shard-tokens 0", "--layout nanogpt --shard-tokens 9", "--eot nothing", "--name ../a"],
)
def test_options_that_make_no_sense(textembed, options):
    textembed("pack", "a.jsonl", "-o", "out", *options.split()).fails(2, options.split()[-2])
