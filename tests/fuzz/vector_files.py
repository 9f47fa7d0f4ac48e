"""A word2vec, GloVe or safetensors file gives a clear error, or a model that works and holds the file's numbers."""

from contextlib import suppress

import numpy as np

from fuzz.choices import SCRATCH, scratch_file
from textembed import InputEmbedding, Model, TextembedError, export_model, neighbors

GLOVE = b"ring 0.5 -1.25e-3 3\nfell 1E2 .5 -0\ncaf\xc3\xa9 123456789.123456789 1e-45 +7.\n"


def seeds():
    model = Model.load(scratch_file("vectors", GLOVE))
    yield GLOVE
    for to, binary in ("word2vec", False), ("word2vec", True), ("safetensors", None):
        export_model(model, SCRATCH / f"seed.{to}", to=to, binary=binary, force=True)
        yield (SCRATCH / f"seed.{to}").read_bytes()


def check(data):
    try:
        model = Model.load(scratch_file("a.safetensors" if data[2:9] == b"\0\0\0\0\0\0{" else "a.vec", data), threads=1)
    except TextembedError:
        return
    assert model.table.shape == (model.tokenizer.size, model.dim)
    with suppress(TextembedError):
        InputEmbedding(model)(["ring fell"])
        neighbors(model, "ring")
    rows = [line.split() for line in data.splitlines()]
    if data.startswith(b"ring 0") and all(len(row) == 1 + model.dim for row in rows) and len(rows) == model.size:
        assert model.table.tolist() == np.float32([[*map(float, row[1:])] for row in rows]).tolist()
