import json

import pytest

from support.cli import run
from support.texts import STORY, TRICKY
from support.vocabularies import FAMILIES, LOSSLESS_FAMILIES, options, reference

GPT2 = options("gpt2")
[RING] = reference("gpt2").encode(["the ring fell"])


@pytest.mark.parametrize("spell", [" ".join, ",".join, lambda ids: f"[{', '.join(ids)}]"])
def test_ids_as_people_paste_them(spell):
    pasted = spell(map(str, RING))
    assert run("decode", *pasted.split(), *GPT2).ok().data == b"the ring fell"
    assert run("decode", pasted, *GPT2).ok().data == b"the ring fell"
    assert run("decode", *GPT2, stdin=pasted + "\r\n").ok().data == b"the ring fell"


@pytest.mark.parametrize("family", FAMILIES)
def test_each_document_decodes_as_the_reference_does(family):
    documents = reference(family).encode(STORY.splitlines()[:5])
    expected = [reference(family).decode(ids, skip_special=True) for ids in documents]
    decode = ["decode", *options(family), "--skip-special"]
    assert run(*decode, "--format", "json", stdin=json.dumps(documents)).json() == expected
    assert run(*decode, stdin=json.dumps(documents)).ok().out == "".join(text + "\n" for text in expected)


@pytest.mark.parametrize("family", LOSSLESS_FAMILIES)
def test_encode_then_decode_returns_the_text(family):
    text = "".join(TRICKY).lstrip("\ufeff")
    ids = run("encode", *options(family), "--no-template", stdin=text).ok().data
    assert run("decode", *options(family), stdin=ids).ok().data == text.encode()


@pytest.mark.parametrize("pad", [[], ["--pad"]])
def test_documents_round_trip_through_npy_and_jsonl(tmp_path, pad):
    records = [{"text": text} for text in [*TRICKY, ""]]
    stdin = "".join(json.dumps(record) + "\n" for record in records)
    run("encode", "--field", "text", *GPT2, "-o", "ids.npy", *pad, stdin=stdin, cwd=tmp_path).ok()
    run("decode", "-i", "ids.npy", *GPT2, "-o", "back.jsonl", cwd=tmp_path).ok()
    assert list(map(json.loads, (tmp_path / "back.jsonl").read_bytes().splitlines())) == records
    assert run("decode", "-i", "ids.npy", *GPT2, "--doc", 5, cwd=tmp_path).ok().out == TRICKY[5]
    run("decode", "-i", "ids.npy", *GPT2, "--doc", len(records), cwd=tmp_path).fails(1, "no document")
    run("decode", "-i", "ids.npy", *options("bert"), cwd=tmp_path).fails(1, "small-gpt2.json")
    run("decode", "ids.npy", *GPT2, cwd=tmp_path).fails(2, "-i ids.npy")


def test_a_document_longer_than_a_block_keeps_its_characters():
    text = "🍵東" * 120_000
    ids = run("encode", *GPT2, stdin=text).ok().data
    assert run("decode", *GPT2, "--format", "jsonl", stdin=ids).jsonl() == [{"text": text}]


def test_part_of_a_character_is_exact_in_a_pipe_and_visible_in_a_table():
    id = reference("gpt2").library.token_to_id("ð")
    assert run("decode", id, *GPT2).ok().data == b"\xf0"
    assert r"\xf0" in run("decode", id, *GPT2, "--format", "table").ok().out


def test_special_tokens_stay_unless_skipped():
    [ids] = reference("bert").encode(["the ring"])
    assert run("decode", *ids, *options("bert")).ok().out == "[CLS] the ring [SEP]"
    assert run("decode", *ids, *options("bert"), "--skip-special").ok().out == "the ring"


def test_no_documents_and_empty_ones():
    assert run("decode").ok().out == ""
    assert run("decode", "--format", "json").json() == []
    assert run("decode", stdin="\n\n").ok().out == "\n\n"


@pytest.mark.parametrize("id", ["-5", "-50", "1.5", "-0.5", "1e3", "99999", "ring", str(2**64)])
@pytest.mark.parametrize("format", ["plain", "table"])
def test_what_is_no_id_is_an_error(id, format):
    result = run("decode", 1, id, *GPT2, "--format", format).fails(1, id)
    assert result.out == ""


def test_a_bad_id_leaves_the_earlier_file(tmp_path):
    out = tmp_path / "text.txt"
    out.write_text("earlier")
    run("decode", 1, "-o", out).fails(1, "--force")
    run("decode", *GPT2, "-o", out, "--force", stdin="1 2\n3 99999\n").fails(1, "99999", "document 2")
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(out, "earlier")]
