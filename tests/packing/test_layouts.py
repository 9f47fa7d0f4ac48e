import json
import pickle
import struct

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from support.corpora import files_in, write_jsonl
from support.texts import STORY
from support.vocabularies import load, reference
from textembed import Corpus, IdFile, pack, verify_pack
from textembed.errors import UsageError
from textembed.ids import id_file
from textembed.packing import runs
from textembed.spec import AddedToken, Pattern, Spec, Split, WordLevel, WordSplit
from textembed.tokenizer import Tokenizer

TEXTS = [*STORY.splitlines(), "", "the end"]
LAYOUTS = ["npy", "nanogpt", "llmc", "megatron", "datatrove"]


def packed(folder, texts=TEXTS, tokenizer=None, **options):
    pack(tokenizer or load("gpt2"), Corpus.from_texts(texts), folder, **options)
    return files_in(folder)


def marked(before=False):
    eot = [load("gpt2").token_id("<|endoftext|>")]
    return [eot + ids if before else ids + eot for ids in reference("gpt2").encode(TEXTS)]


def flat(rows, dtype="<u2"):
    return np.concatenate(rows).astype(dtype).tobytes()


def words(size):
    """Only "a", the highest ID, and an end token."""
    model = WordLevel({"</s>": 0, "a": size - 1}, None)
    return Tokenizer._from_spec(Spec(model, (AddedToken(0, "</s>"),), pre_tokenizers=(WordSplit("Whitespace"),)))


def documents(path, **options):
    return [ids.tolist() for ids in IdFile.open(path, **options).documents()]


def test_npy(tmp_path):
    packed(tmp_path)
    assert np.load(tmp_path / "train_000000.npy").tobytes() == flat(marked())
    assert np.load(tmp_path / "train_000000.offsets.npy").tolist() == np.cumsum([0, *map(len, marked())]).tolist()


def test_nanogpt_marks_each_of_several_documents_but_not_a_single_one(tmp_path):
    files = packed(tmp_path / "several", layout="nanogpt", val=0)
    assert files["train.bin"] == flat(marked())
    assert "meta.pkl" not in files
    assert packed(tmp_path / "one", TEXTS[:1], layout="nanogpt", val=0)["train.bin"] == flat([marked()[0][:-1]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_nanogpt_splits_one_text_by_its_characters(tmp_path, encoding):
    text = "指輪 é\n" * 7 + "abc"
    stoi = {character: id for id, character in enumerate(sorted(set(text)))}
    characters = Tokenizer._from_spec(Spec(WordLevel(stoi, None), pre_tokenizers=(Split(Pattern(r"[\s\S]", True)),)))
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    pack(characters, tmp_path / "a.txt", tmp_path / "out", layout="nanogpt", val=0.1)
    files, ids, head = files_in(tmp_path / "out"), [stoi[character] for character in text], int(len(text) * 0.9)
    assert (files["train.bin"], files["val.bin"]) == (flat([ids[:head]]), flat([ids[head:]]))
    assert pickle.loads(files["meta.pkl"]) == {"vocab_size": len(stoi), "stoi": stoi, "itos": dict(enumerate(stoi))}
    with pytest.raises(UsageError, match='`eot="TOKEN"`, or pass `eot=False`'):
        packed(tmp_path / "two", ["a", "b"], characters)
    assert not (tmp_path / "two").exists()
    assert packed(tmp_path / "two", ["a", "b"], characters, layout="nanogpt", val=0, eot="\n")["train.bin"] == flat(
        [[2, 0, 3, 0]]
    )


def test_nanogpt_needs_a_validation_split(tmp_path):
    with pytest.raises(UsageError, match=r"val\.bin: pass `val`"):
        packed(tmp_path / "out", layout="nanogpt")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("size", [50_305, 65_536])
def test_nanogpt_is_told_of_a_vocabulary_larger_than_its_own_table(tmp_path, size):
    model = WordLevel({"</s>": 0, "ring": size - 1}, None)
    tokenizer = Tokenizer._from_spec(Spec(model, (AddedToken(0, "</s>"),), pre_tokenizers=(WordSplit("Whitespace"),)))
    meta = pickle.loads(packed(tmp_path, ["ring"] * 4, tokenizer, layout="nanogpt", val=0.5)["meta.pkl"])
    assert (meta["vocab_size"], meta["itos"][size - 1], meta["stoi"]["ring"]) == (size, "ring", size - 1)


@pytest.mark.parametrize(
    ("family", "layout", "before", "after"),
    [
        ("llama2", "llmc", ["<s>"], []),
        ("roberta", "llmc", ["<s>"], []),
        ("t5", "llmc", ["</s>"], []),
        ("llama2", "datatrove", [], ["</s>"]),
        ("roberta", "datatrove", [], ["</s>"]),
    ],
)
def test_llmc_and_datatrove_give_a_document_one_marker_alone(tmp_path, family, layout, before, after):
    library = reference(family).library
    before, after = ([library.token_to_id(token) for token in tokens] for tokens in (before, after))
    bare = [library.encode(text, add_special_tokens=False).ids for text in TEXTS]
    shard = pack(load(family), Corpus.from_texts(TEXTS), tmp_path, layout=layout).shards[0]
    assert (tmp_path / shard.files[0].name).read_bytes()[shard.header :] == flat([before + ids + after for ids in bare])
    assert documents(tmp_path) == bare


def test_llmc_fills_every_shard(tmp_path):
    files, stream = packed(tmp_path, layout="llmc", name="story", shard_tokens=50), flat(marked(before=True))
    for number, start in enumerate(range(0, len(stream), 100)):
        ids = stream[start : start + 100]
        assert files[f"story_train_{number:06}.bin"] == flat([[20240520, 1, len(ids) // 2] + [0] * 253], "<i4") + ids


def test_megatron(tmp_path):
    files, lengths = packed(tmp_path, layout="megatron"), list(map(len, marked()))
    assert files["train.bin"] == flat(marked())
    assert files["train.idx"] == (
        b"MMIDIDX\0\0"
        + struct.pack("<QBQQ", 1, 8, len(TEXTS), len(TEXTS) + 1)
        + flat([lengths], "<i4")
        + flat([2 * np.cumsum([0, *lengths[:-1]]), range(len(TEXTS) + 1)], "<i8")
    )


def test_datatrove(tmp_path):
    files, ends = packed(tmp_path, layout="datatrove"), np.cumsum(list(map(len, marked())))
    assert files["train_000000.ds"] == flat(marked())
    assert files["train_000000.ds.index"] == flat([ends], "<u8")
    assert files["train_000000.ds.metadata"].decode() == f"{load('gpt2').name}|2\n{ends[-1]}\n{ends[-1]} T"


@pytest.mark.parametrize(
    ("layout", "size", "name", "expected"),
    [
        ("megatron", 65_499, "train.bin", struct.pack("<2H", 65_498, 0)),
        ("megatron", 65_500, "train.bin", struct.pack("<2i", 65_499, 0)),
        ("datatrove", 65_536, "train_000000.ds", struct.pack("<2H", 65_535, 0)),
        ("datatrove", 65_537, "train_000000.ds", struct.pack("<2I", 65_536, 0)),
        ("llmc", 65_537, "corpus_train_000000.bin", struct.pack("<3i1012x2I", 20240801, 7, 2, 0, 65_536)),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_the_type_follows_the_vocabulary(tmp_path, layout, size, name, expected):
    assert packed(tmp_path, ["a"], words(size), layout=layout, eot="</s>")[name] == expected
    assert documents(tmp_path) == [[size - 1]]


def test_a_vocabulary_too_large_for_nanogpt_is_refused_before_any_work(tmp_path):
    with pytest.raises(UsageError, match="uint16"):
        packed(tmp_path / "out", iter(pytest.fail, None), words(65_537), layout="nanogpt")
    assert not (tmp_path / "out").exists()


def test_an_end_token_from_the_template_is_not_doubled(tmp_path):
    assert packed(tmp_path, tokenizer=load("t5"), layout="megatron")["train.bin"] == flat(reference("t5").encode(TEXTS))


def test_the_validation_split_is_exact_and_seeded(tmp_path):
    def held_out(name, count, **options):
        packed(tmp_path / name, map(str, range(count)), **options)
        train, val = (
            [int(load("gpt2").decode(ids)) for ids in documents(tmp_path / name, split=s)] for s in ("train", "val")
        )
        assert sorted(train + val) == list(range(count))
        return val

    first = held_out("a", 1000, val=0.07)
    assert len(first) == 70
    assert first == held_out("b", 1000, val=0.07) != held_out("c", 1000, val=0.07, seed=1)
    assert sum(number < 500 for number in first) == 35
    assert len(held_out("d", 3, val=0.001)) == 1
    assert len(held_out("e", 3, val=0.999)) == 2


@settings(max_examples=40)
@given(
    texts=st.lists(st.integers(0, 30).map(lambda count: "the ring " * count), min_size=2, max_size=8),
    layout=st.sampled_from(LAYOUTS),
    limit=st.integers(8, 80),
    val=st.sampled_from([0, 0.3]),
    eot=st.booleans(),
    size=st.integers(8, 200),
)
def test_shards_do_not_depend_on_how_the_work_was_divided(tmp_path_factory, texts, layout, limit, val, eot, size):
    folder = tmp_path_factory.mktemp("pack")
    path, tokenizer = write_jsonl(folder / "a.jsonl", texts), load("gpt2")
    options = {"layout": layout, "val": val, "eot": eot, "shard_tokens": None if layout == "nanogpt" else limit}
    manifest = pack(tokenizer, path, folder / "whole", threads=1, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "RUN_SIZE", size // 4)
        patch.setattr(id_file, "BLOCK_IDS", size // 8)
        pack(tokenizer, Corpus(path, block_size=size), folder / "divided", threads=3, task_size=size * 3, **options)
        found = documents(folder / "divided")
    assert files_in(folder / "divided") == files_in(folder / "whole")
    assert verify_pack(folder / "divided") == manifest
    expected = reference("gpt2").encode(texts)
    assert sorted(found) == sorted(expected) if val else found == expected
    for shard in manifest.shards if layout != "nanogpt" else ():
        alone = documents(folder / "whole" / shard.files[0].name)
        if layout in ("megatron", "datatrove"):
            assert shard.tokens <= limit or sum(map(bool, alone)) == 1
            assert all(ids in expected for ids in alone)
        else:
            assert shard.tokens <= limit


def test_windows_run_across_shards(tmp_path):
    packed(tmp_path, layout="llmc", shard_tokens=7)
    stream = np.concatenate(marked(before=True))
    assert IdFile.open(tmp_path).windows([3, 20], 16).tolist() == [stream[3:19].tolist(), stream[20:36].tolist()]


def test_the_manifest_counts_what_was_skipped(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n{\n[]\n{"text": "b"}\n')
    pack(load("gpt2"), Corpus(tmp_path / "a.jsonl", on_error="skip"), tmp_path / "out", val=0.5)
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert (manifest["documents"], manifest["skipped"], manifest["tokens"]) == (2, 2, 4)
    assert "a.jsonl:2" in manifest["first_skipped"]
    assert manifest["vocabulary"]["fingerprint"] == load("gpt2").fingerprint
