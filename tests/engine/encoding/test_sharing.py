"""One tokenizer, used from many threads and processes."""

import multiprocessing
import os
import random
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from support.texts import STORY
from support.vocabularies import FAMILIES, pattern_for, reference, vocabulary_file
from textembed import Tokenizer
from textembed.engine import compiler

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def documents(count, seed=0):
    """Of words that are mostly new, so that threads keep writing to the memo."""
    chance = random.Random(seed)
    words = ("".join(chance.choices("aeinrstя", k=chance.randint(1, 20))) for _ in range(count * 100))
    return [" ".join(next(words) for _ in range(100)) for _ in range(count)]


def expected(family, texts):
    return reference(family).encode(texts, template=False)


def passes_in_a_fork(check):
    process = multiprocessing.get_context("fork").Process(target=check)
    process.start()
    process.join(30)
    process.kill()
    return process.exitcode == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_threads_make_first_use_of_everything_at_once(family):
    tokenizer = Tokenizer.load(vocabulary_file(family), pattern=pattern_for(family))
    texts, start = documents(20), threading.Barrier(4)

    def use(_):
        start.wait()
        ids = [tokenizer.encode(text, template=False) for text in texts]
        assert ids == [tokenizer.encode_with_offsets(text, template=False)[0] for text in texts]
        assert ids == tokenizer.encode_batch(texts, template=False).tolist()
        return ids, [tokenizer.decode(each, skip_special=True) for each in ids]

    ids = expected(family, texts)
    decoded = [reference(family).decode(each, skip_special=True) for each in ids]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(4))) == [(ids, decoded)] * 4


def test_a_used_tokenizer_is_pickled_to_a_new_process_after_its_file_is_gone(tmp_path, monkeypatch):
    path = tmp_path / "vocabulary"
    path.write_bytes(vocabulary_file("llama2").read_bytes())
    tokenizer = Tokenizer.load(path)
    tokenizer.decode(tokenizer.encode(STORY))
    path.unlink()
    monkeypatch.setenv("TEXTEMBED_CACHE", str(tmp_path / "cold"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(tokenizer.encode, STORY).result() == reference("llama2").encode([STORY])[0]


@needs_fork
def test_forks_while_other_threads_encode():
    tokenizer, texts, stop = Tokenizer.load(vocabulary_file("gpt2")), documents(300), threading.Event()
    ids = expected("gpt2", texts)

    def check():
        assert tokenizer.encode_batch(texts, threads=2).tolist() == ids
        assert tokenizer.decode(tokenizer.encode(texts[0])) == texts[0]

    def keep_checking():
        while not stop.is_set():
            check()

    check()
    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_checking) for _ in range(2)]
        passed = all(passes_in_a_fork(check) for _ in range(5))
        stop.set()
    assert passed and not any(future.exception() for future in busy)


@needs_fork
def test_a_fork_while_another_thread_loads_a_vocabulary(tmp_path, monkeypatch):
    compile_spec, entered, forked = compiler.compile_spec, threading.Event(), threading.Event()
    path, ids = vocabulary_file("gpt2"), expected("gpt2", [STORY])[0]

    def held_up_once(spec):
        if not entered.is_set():
            entered.set()
            forked.wait()
        return compile_spec(spec)

    def check():
        assert Tokenizer.load(path).encode(STORY) == ids

    monkeypatch.setenv("TEXTEMBED_CACHE", str(tmp_path))
    monkeypatch.setattr(compiler, "compile_spec", held_up_once)
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(check)
        entered.wait()
        passed = passes_in_a_fork(check)
        forked.set()
    assert passed and not loading.exception()
