"""Embedding, pooling and word vectors

Text to X is the median over batches that are each seen once, in process, with GPT-2's vocabulary and learned
positions; the peers tokenize with tokenizers 1.0, and reuse their output's memory as we do.
The other rows time the whole process, unless they say otherwise.
The word vectors are random: 100,000 words, among them those of Google's analogies, of 200 dimensions.
"""

import json
import sys
import sysconfig
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from benchmarks.harness import Faster, Job, Process, Settings, Within, corpus, peer, python, textembed, vocabulary
from textembed import Model, Tokenizer, export_model, vocab_from_list

PACKAGES = {"PEER_PACKAGES": sysconfig.get_path("purelib")}
WORDS, DIM = 100_000, 200
# Runs a command with its imports done beforehand, and reports its time.
SELF_TIMED = """
import sys, time, textembed as t, textembed.embedding.sources, textembed.embedding.formats.word_vectors
import textembed.similarity.neighbors, textembed.similarity.evaluation
import textembed.embedding.export, textembed.embedding.input_embedding
{}
started = time.perf_counter()
{}
print(time.perf_counter() - started, file=sys.stderr)
"""


def jobs(settings: Settings) -> Iterator[Job]:
    yield from _text_to_x(settings.scratch)
    yield from _pooling(settings.scratch)
    yield Job(
        "neighbors with GPT-2, once downloaded",
        ours=textembed("neighbors", "king - man + woman", "-m", "gpt2"),
        target=Within(1),
    )
    yield from _word_vectors(settings.scratch)


def _printed(folder: Path) -> str:
    return (folder / "stdout").read_text()


def _library(code: str, setup: str = "") -> Process:
    return python("-c", SELF_TIMED.format(setup, code), self_timed=True)


def _text_to_x(scratch: Path) -> Iterator[Job]:
    gpt2 = vocabulary("gpt2.json")
    for (count, length, dim), batches in ((32, 128, 384), 300), ((64, 1024, 768), 12):
        texts = _texts_of(Tokenizer.load(gpt2), length)
        path = scratch / f"batches-{length}.json"
        path.write_text(json.dumps([length, [list(islice(texts, count)) for _ in range(batches)]]))
        for library, name in ("torch", "torch"), ("numpy", "NumPy"):
            yield Job(
                f"text to X, {(count, length, dim)}, beside {name}",
                ours=peer("embed", "textembed", gpt2, path, dim, interpreter=sys.executable, self_timed=True),
                peers={f"tokenizers + {name}": peer("embed", library, gpt2, path, dim, env=PACKAGES, self_timed=True)},
                target=Faster(2),
                digest=_printed,
            )
    windows = "-v", gpt2, "-i", corpus("prose.txt"), "--batch", 512, "--seq-len", 1024, "--dim", 512
    yield Job("embed -o, an X of 1.1 GB", ours=textembed("embed", *windows, "-o", "X.npy"), megabytes=500, repeats=1)


def _texts_of(tokenizer: Tokenizer, length: int) -> Iterator[str]:
    """Passages of prose with exactly `length` tokens."""
    for block in tokenizer.encode_corpus(corpus("prose.txt"), threads=1):
        for start in range(0, len(block.ids) - length, length):
            text = tokenizer.decode(block.ids[start : start + length])
            if len(tokenizer.encode(text)) == length:
                yield text


def _pooling(scratch: Path) -> Iterator[Job]:
    gpt2, table, prose = vocabulary("gpt2.json"), scratch / "table.npy", corpus("prose.jsonl")
    np.save(table, np.random.default_rng(0).standard_normal((50257, 256), np.float32))
    arguments = "pool", gpt2, table, prose, "means.npy"
    yield Job(
        "embed --pool mean, prose.jsonl, C = 256",
        ours=textembed("embed", "-v", gpt2, "--table", table, "-i", prose, "--pool", "mean", "-o", "means.npy"),
        peers={"tokenizers + torch": peer(*arguments, env=PACKAGES)},
        target=Faster(2),
    )
    setup = f"embedding = t.InputEmbedding(t.Tokenizer.load({str(gpt2)!r}), table={str(table)!r})"
    yield Job(
        "the same without imports, loading and saving",
        ours=_library(f"embedding.pool(t.Corpus({str(prose)!r}))", setup),
        peers={"tokenizers + torch": peer(*arguments, env=PACKAGES, self_timed=True)},
        target=Faster(2),
    )


def _word_vectors(scratch: Path) -> Iterator[Job]:
    from gensim.models import KeyedVectors
    from gensim.test.utils import datapath

    questions = datapath("questions-words.txt")
    asked = dict.fromkeys(word for word in Path(questions).read_text().split() if word.isalpha())
    words = list(islice(chain(asked, (f"w{number}" for number in range(WORDS))), WORDS))
    model = Model(vocab_from_list(words), np.random.default_rng(0).standard_normal((WORDS, DIM), np.float32))
    folder, text, binary, keyed = (str(scratch / name) for name in ("model", "v.txt", "v.bin", "v.kv"))
    model.save(folder)
    for path in text, binary:
        export_model(model, path, to="word2vec")
    KeyedVectors.load_word2vec_format(binary, binary=True).save(keyed)

    def job(name: str, code: str, *arguments: object) -> Job:
        theirs = peer("vectors", *arguments, interpreter=sys.executable, self_timed=True)
        return Job(f"{name}, without imports", _library(code), {"gensim": theirs}, Faster(2), repeats=2)

    yield Job(
        "neighbors from a model folder (gensim: its own mapped files)",
        ours=textembed("neighbors", "king", "-m", folder),
        peers={"gensim": peer("vectors", keyed, "neighbors", "king", interpreter=sys.executable)},
        target=Faster(2),
    )
    for form, path in ("text", text), ("binary", binary):
        code = f"t.neighbors(t.Model.load({path!r}), 'king')"
        yield job(f"neighbors from a word2vec {form} file", code, path, "neighbors", "king")
    for form, name in ("text", "out.txt"), ("binary", "out.bin"):
        code = f"t.export_model(t.Model.load({folder!r}), {name!r}, to='word2vec')"
        yield job(f"export to word2vec {form}", code, keyed, "convert", name)
    code = f"t.evaluate(t.Model.load({folder!r}), {questions!r}, top=30_000)"
    yield job("19,544 analogies over 30,000 words", code, keyed, "evaluate", questions, 30_000)
