import os
import random
import subprocess
import sys

import pytest

from support.texts import STORY
from support.vocabularies import reference, vocabulary_file
from textembed import Tokenizer
from textembed.engine import cache, compiler


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTEMBED_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "tables"


def assert_right(family="gpt2", path=None):
    assert Tokenizer.load(path or vocabulary_file(family)).encode(STORY) == reference(family).encode([STORY])[0]


def test_a_second_load_compiles_nothing(folder, monkeypatch):
    assert_right()
    monkeypatch.delattr(compiler, "compile_spec")
    assert_right()


def test_the_key_is_the_content(folder, tmp_path):
    path = tmp_path / "same-name.json"
    for family in "gpt2", "bert":
        path.write_bytes(vocabulary_file(family).read_bytes())
        os.utime(path, (0, 0))
        assert_right(family, path)


def test_damage_is_mended(folder):
    assert_right()
    [path] = folder.iterdir()
    good = path.read_bytes()
    chance = random.Random(0)
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (0, 17, 40, chance.randrange(len(good)))]
    for damaged in b"", good[:20], good[:-1], bytes(len(good)), *flipped:
        path.unlink()
        path.write_bytes(damaged)
        assert_right()
        assert path.stat().st_size == len(good)
        assert path.read_bytes() != damaged


def test_another_vocabularys_file_is_not_used(folder):
    assert_right("bert")
    [bert] = folder.iterdir()
    bert.rename(folder / Tokenizer.load(vocabulary_file("gpt2"))._digest)
    assert_right("gpt2")


def test_a_cache_that_cannot_be_written_only_costs_time(folder):
    folder.parent.write_text("a file is in the way")
    assert_right()


def test_old_files_make_way(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_FILES", 2)
    for family in "gpt2", "bert", "words":
        assert_right(family)
    assert len(list(folder.iterdir())) == 2


def test_many_processes_fill_one_cold_cache(folder):
    code = "import sys, textembed; print(textembed.Tokenizer.load(sys.argv[1]).encode(sys.argv[2]))"
    command = [sys.executable, "-c", code, vocabulary_file("gpt2"), "the ring fell"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    assert {process.communicate()[0] for process in processes} == {
        f"{reference('gpt2').encode(['the ring fell'])[0]}\n"
    }
    assert len(list(folder.iterdir())) == 1


def test_a_vocabularys_hash_table_has_a_few_slots_for_each_token():
    tokenizer = Tokenizer.load("built-in")
    assert memoryview(tokenizer._tables.tokens.slots).nbytes // 8 <= 4 * tokenizer.size


def test_only_our_own_files_make_way(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_FILES", 1)
    (folder / "subfolder").mkdir(parents=True)
    for name in "sales.csv", "0" * 32:
        (folder / name).write_text("mine")
        os.utime(folder / name, (0, 0))
    theirs = set(folder.iterdir())
    for family in "gpt2", "bert":
        assert_right(family)
    assert set(folder.iterdir()) == theirs | {folder / Tokenizer.load(vocabulary_file("bert"))._digest}


def test_the_code_stamp_covers_every_folder(tmp_path, monkeypatch):
    for name in "data", "engine", "formats/deep/deeper", "kernels":
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "engine/cache.py"))
    stamps = set()
    for code in "a = 1", "a = 10":
        (tmp_path / "formats/deep/deeper/reader.py").write_text(code)
        stamps.add(cache._code_stamp.__wrapped__())
    assert len(stamps) == 2
