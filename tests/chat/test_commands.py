"""--chat on encode, count and pack. The library's `encode_chats`, tested elsewhere, gives the expected values."""

import gzip
import json
import subprocess
import sys
from itertools import chain

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet

import textembed
from support.chat_templates import FULL, SIMPLE, chat_tokenizer, chat_vocabulary, says
from support.cli import on_terminal, run, spawn
from support.conversations import conversation
from textembed.errors import InputError, UsageError

RECORDS = [{key: conversation(seed)[key] for key in ("messages", "tools")} for seed in range(1200)]
RECORDS += [{"prompt": "Tea?", "completion": "Yes", "score": float("nan")}]


@pytest.fixture(scope="module")
def model():
    return "--chat", "-v", chat_vocabulary("gpt2", FULL)


@pytest.fixture(scope="module")
def expected():
    return [
        {"ids": chat.ids, "loss_mask": chat.loss_mask} for chat in chat_tokenizer(template=FULL).encode_chats(RECORDS)
    ]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("records") / "chats.jsonl", RECORDS)


def write(path, records):
    path.write_text("".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in records))
    return path


def flat(rows, key):
    return list(chain.from_iterable(row[key] for row in rows))


@pytest.mark.parametrize("threads", [1, 3])
def test_encode_prints_ids_and_masks(model, path, expected, threads):
    command = "encode", *model, "-i", path, "--threads", threads
    assert run(*command, "--format", "jsonl").jsonl() == run(*command, "--format", "json").json() == expected
    assert run(*command).ok().out.splitlines() == [" ".join(map(str, row["ids"])) for row in expected]


def test_records_come_in_any_format(model, tmp_path):
    records = [{"messages": says("Tea?", "Yes 🍵")}, {"messages": says("More?")}]
    lines = write(tmp_path / "a.jsonl", records).read_bytes()
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(b"\xef\xbb\xbf" + lines.replace(b"\n", b"\r\n\r\n")))
    (tmp_path / "c.json").write_text(json.dumps(records, indent=2))
    parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "d.parquet")
    chats = chat_tokenizer(template=FULL).encode_chats(records)
    rows = [{"ids": chat.ids, "loss_mask": chat.loss_mask} for chat in chats]
    command = "encode", *model, "--format", "jsonl"
    assert run(*command, "-i", tmp_path).jsonl() == rows * 4
    assert run(*command, stdin=lines).jsonl() == run(*command, *map(json.dumps, records)).jsonl() == rows


def test_the_mask_is_saved_beside_the_ids(model, path, expected, tmp_path):
    run("encode", *model, "-i", path, "-o", tmp_path / "ids.npy").ok()
    assert np.load(tmp_path / "ids.npy").tolist() == flat(expected, "ids")
    assert np.load(tmp_path / "ids.loss_mask.npy").tolist() == flat(expected, "loss_mask")
    run("encode", "plain text", "-o", tmp_path / "ids.npy", "--force").ok()
    assert not (tmp_path / "ids.loss_mask.npy").exists()


@pytest.mark.parametrize(("side", "kept"), [("right", slice(90)), ("left", slice(-90, None))])
def test_the_mask_is_cut_with_the_ids(model, path, expected, side, kept):
    options = "--max-len", 90, "--truncate", "--truncate-side", side, "--format", "jsonl"
    cut = [{key: values[kept] for key, values in row.items()} for row in expected]
    assert run("encode", *model, "-i", path, *options).jsonl() == cut


def test_count(model, path, expected):
    total = len(flat(expected, "ids"))
    assert run("count", *model, "-i", path).ok().out == f"{total}\n"
    assert textembed.count_tokens(chat_tokenizer(template=FULL), path, chat=True).total == total


def test_a_template_its_variables_and_the_prompt_can_be_given(tmp_path):
    (tmp_path / "own.jinja").write_bytes(b"\xef\xbb\xbf{{ [on, mood, add_generation_prompt] }}\r\n")
    command = "encode", "--chat", json.dumps(says("Hi")), "--chat-template", tmp_path / "own.jinja"

    def text(*options):
        return textembed.Tokenizer.load().decode(map(int, run(*command, *options).ok().out.split()))

    assert text("--template-var", "on=false", "--template-var", "mood=glad") == "[False, 'glad', True]"
    assert text("--no-generation-prompt").endswith("False]")
    assert run(*command, "--template-var", "mod=glad").ok().err.count("never reads 'mod'; the variables") == 1
    run(*command, "--template-var", "on=False").fails(2, "not JSON")
    # Only the mask is in doubt.
    run(*command, "--format", "jsonl").fails(1, "cannot tell for certain")
    run("count", *command[1:], "-v", chat_vocabulary("gpt2")).ok()


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ('{"messages": [', "JSON"),
        ({"text": "Hi"}, 'neither "messages"'),
        ({"messages": [{"content": "Hi"}]}, '"role"'),
        ({"messages": says("Hi", "Hello") + says([1])}, "the chat template fails"),
    ],
)
def test_a_bad_record_is_named_or_skipped(bad, reason, tmp_path):
    good = {"messages": says("Hi", "Hello")}
    first, second = write(tmp_path / "a.jsonl", [good, "", bad, good]), write(tmp_path / "b.jsonl", [good])
    model, size = ("--chat", "-v", chat_vocabulary("gpt2")), len(chat_tokenizer().encode_chat(good["messages"]))
    run("encode", *model, "-i", first).fails(1, "a.jsonl:3", reason)
    run("pack", *model, first, "-o", tmp_path / "out").fails(1, "a.jsonl:3", reason)
    result = run("count", *model, "-i", first, "-i", second, "--on-error", "skip", "--format", "json")
    assert [row["tokens"] for row in result.json()["inputs"]] == [2 * size, size]
    assert "a.jsonl:3" in result.err


def test_skipping_does_not_hide_that_no_record_is_a_conversation(model, tmp_path):
    path = write(tmp_path / "a.jsonl", [{"conversations": []}] * 3)
    run("count", *model, "-i", path, "--on-error", "skip").fails(1, "a.jsonl:1", "'conversations'")


@pytest.mark.parametrize("command", ["count -i", "encode -o out.npy -i", "pack -o out", "pack --shuffle -o out"])
def test_skipping_does_not_drop_a_whole_file_among_others(model, tmp_path, command):
    good, bad = {"messages": says("Hi", "Hello")}, {"conversations": []}
    files = [write(tmp_path / name, records) for name, records in [("a.jsonl", [bad, good]), ("b.jsonl", [bad] * 2)]]
    name, *rest = command.split()
    run(name, *model, "--on-error", "skip", *rest, *files, cwd=tmp_path).fails(1, "b.jsonl has no good record")
    assert not [*tmp_path.glob("out*.npy"), *tmp_path.glob("out/*.npy")]
    write(files[1], [bad, good])
    run(name, *model, "--on-error", "skip", *rest, *files, cwd=tmp_path).ok()


@pytest.mark.parametrize(
    "options", [["--offsets"], ["--pair", "x"], ["--pad"], ["--no-template"], ["--lines"], ["--field", "x"]], ids=str
)
def test_options_that_do_not_apply_are_refused(model, path, options):
    run("encode", *model, "-i", path, *options).fails(2, options[0])


def test_the_other_options_need_chat():
    run("encode", "Hi", "--generation-prompt").fails(2, "--chat")
    run("encode", "--chat", json.dumps(says("Hi"))).fails(2, "no chat template", "--chat-template")


def test_a_terminal_marks_what_is_trained_on(model):
    command = "encode", *model, json.dumps(says("Tea?", "Yes", "\x1b[2J"))
    assert "⟦Yes<|close|>⟧" in run(*command, "--format", "table").ok().screen
    shown = on_terminal(*command).ok()
    assert "Yes<|close|>" in shown.screen and "\x1b[2J" not in shown.out
    assert "Tea?" in shown.out and "Yes<|close|>" not in shown.out  # each trained token has a colour of its own


@pytest.mark.parametrize("options", [[], ["--shuffle", "--shard-tokens", 50_000]], ids=str)
def test_a_pack_holds_the_ids_and_masks_and_nothing_else(model, path, expected, options, tmp_path):
    run("pack", *model, path, "-o", tmp_path / "out", *options).ok()
    run("pack", "--verify", tmp_path / "out").ok()
    items = textembed.PackedDataset(tmp_path / "out", 4096)
    found = []
    for item in map(items.__getitem__, range(len(items))):
        starts = np.flatnonzero(item["position_ids"] == 0)[1:]
        found += zip(np.split(item["input_ids"], starts), np.split(item["labels"], starts), strict=True)
    trained = sorted(labels[labels >= 0].tolist() for _, labels in found if labels.max() >= 0)
    wanted = (np.array(row["ids"])[row["loss_mask"]].tolist() for row in expected)
    assert trained == sorted(filter(None, wanted))
    assert textembed.verify_pack(tmp_path / "out").tokens == len(flat(expected, "ids"))


def test_what_a_pack_of_conversations_refuses(model, path, tmp_path):
    command = "pack", *model, "-o", tmp_path / "out"
    run(*command, path, "--layout", "megatron").fails(2, "npy")
    run(*command, path, "--eot", "<|stop|>").fails(2, "--eot")
    unanswered = write(
        tmp_path / "a.jsonl", [{"messages": [{"role": "human", "content": "Hi"}, {"role": "gpt", "content": "Hello"}]}]
    )
    run(*command, unanswered).fails(1, "a.jsonl:1", 'rename "gpt"')


def test_nothing_of_this_is_imported_without_chat():
    result = spawn("encode", "Hi", env={"PYTHONPROFILEIMPORTTIME": "1"}).ok()
    assert "textembed.tokenizer" in result.err
    assert "textembed.chat" not in result.err and "jinja2" not in result.err


def test_a_tables_filler_nulls_do_not_become_arguments(tmp_path):
    def calling(**arguments):
        call = {"function": {"name": "brew", "arguments": arguments}}
        return {"messages": [*says("Tea?"), {"role": "assistant", "content": None, "tool_calls": [call]}]}

    records, tokenizer = [calling(leaf="green"), calling(cups=2)], chat_tokenizer(template=FULL)
    parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "calls.parquet")
    textembed.write_ids(tokenizer, tmp_path / "calls.parquet", tmp_path / "ids.npy", chat=True)
    assert [ids.tolist() for ids in textembed.IdFile.open(tmp_path / "ids.npy")] == [
        chat.ids for chat in tokenizer.encode_chats(records)
    ]


def test_saved_ids_keep_their_mask_for_training(tmp_path, path, expected):
    textembed.write_ids(chat_tokenizer(template=FULL), path, tmp_path / "ids.npy", chat=True)
    assert textembed.IdFile.open(tmp_path / "ids.npy").loss_mask.tolist() == flat(expected, "loss_mask")
    rows = textembed.PackedDataset(tmp_path / "ids.npy", 4096)
    assert sum((row["labels"] != -100).sum() for row in rows) == sum(flat(expected, "loss_mask"))
    np.save(tmp_path / "ids.loss_mask.npy", np.ones(3, bool))
    with pytest.raises(InputError, match="encode again"):
        textembed.IdFile.open(tmp_path / "ids.npy")


@pytest.mark.parametrize("wrap", [list, iter])
def test_conversations_in_memory_are_packed(tmp_path, expected, wrap):
    textembed.pack(chat_tokenizer(template=FULL), wrap(RECORDS[:50]), tmp_path / "pack", chat=True)
    assert textembed.IdFile.open(tmp_path / "pack").ids.tolist() == flat(expected[:50], "ids")


def test_messages_may_be_an_array_or_json_text():
    messages, tokenizer = says("Tea?", "Yes"), chat_tokenizer()
    array = np.array(messages, object)
    forms = [array, {"messages": array}, {"messages": json.dumps(messages)}, {"prompt": array[:1], "completion": "Yes"}]
    assert [chat.ids for chat in tokenizer.encode_chats(forms)] == [tokenizer.encode_chat(messages).ids] * 4


@pytest.mark.parametrize("bad", [[{"id": 1}, '{"a'], ['{"a', {"id": 1}]])
def test_the_first_bad_record_is_the_one_reported(tmp_path, bad):
    path = write(tmp_path / "chats.jsonl", [{"messages": says("Hi")}, *bad, *bad])
    with pytest.raises(InputError, match=r"chats\.jsonl:2: "):
        textembed.count_tokens(chat_tokenizer(), path, chat=True)
    corpus = textembed.Corpus(path, whole_records=True, on_error="skip")
    textembed.count_tokens(chat_tokenizer(), corpus, chat=True)
    assert corpus.skipped == 4
    assert "chats.jsonl:2: " in corpus.first_skipped


@pytest.mark.parametrize(("content", "kind"), [(None, "null"), (4, "a number"), ([{"text": "a"}], "a list of parts")])
def test_content_that_is_not_text_is_named_as_the_cause(content, kind):
    with pytest.raises(InputError, match=f'"content" of message 2 is {kind}'):
        chat_tokenizer().encode_chat(says("Hi", content))


@pytest.mark.parametrize(
    ("writes", "content"),
    [
        ("(m.content if m.content is string else '')", 4),
        ("(m.content if m.content is string else '')", [{"type": "text", "text": "Four"}]),
        ("m.content | trim", [{"type": "text", "text": "Four"}]),
        ("m.content | trim", [{"type": "text", "text": "Four\nin all"}]),
    ],
)
def test_content_that_the_template_loses_is_not_trained_on(writes, content):
    chat = chat_tokenizer().encode_chat(
        says("2 + 2, or 4?", content), chat_template=SIMPLE.replace("m.content", writes)
    )
    with pytest.raises(InputError, match="only as text, and message 2 has"):
        _ = chat.loss_mask


@pytest.mark.parametrize("keyword", ["max_len", "max_length", "continue_final_message"])
def test_an_option_is_not_mistaken_for_a_variable(keyword):
    with pytest.raises(UsageError, match=keyword):
        chat_tokenizer().encode_chat(says("Hi"), **{keyword: 1})


def test_one_conversation_cannot_give_a_validation_split(tmp_path):
    with pytest.raises(InputError, match="would hold nothing"):
        textembed.pack(chat_tokenizer(), [says("Hi", "Yes")], tmp_path / "pack", chat=True, val=0.1)


def test_a_long_conversation_does_not_let_a_template_hoard_memory(tmp_path):
    hoard = "{% set n = namespace(x=[]) %}{% for m in messages %}"
    hoard += "{% set n.x = namespace(a=n.x, b='😀' * 10 ** 6) %}{% endfor %}"
    (tmp_path / "hoard.jinja").write_text(hoard)
    path = write(tmp_path / "chats.jsonl", [{"messages": says(*["Hi " * 100] * 2000)}])
    arguments = "--chat", "-v", chat_vocabulary("gpt2"), "--chat-template", tmp_path / "hoard.jinja", "-i", path
    # Where fresh memory comes slowly, the limit on time would be met first.
    patient = "from textembed.chat import _runtime as r; r.SECONDS = 300; from textembed_cli.app import main; main()"
    result = subprocess.run([sys.executable, "-c", patient, "count", *arguments], capture_output=True, text=True)
    assert "limit of 1,000 MB" in result.stderr


@pytest.mark.parametrize(
    ("texts", "length", "cause"), [(["Hi"], 64, "no replies"), (["Hi", "Yes"], 4, "after cutting")]
)
def test_conversations_with_nothing_to_train_on_are_refused(tmp_path, texts, length, cause):
    textembed.pack(chat_tokenizer(), [says(*texts)] * 3, tmp_path / "pack", chat=True)
    with pytest.raises(InputError, match=cause):
        textembed.PackedDataset(tmp_path / "pack", length, truncate=True)
