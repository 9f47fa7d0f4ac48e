"""A static model with one damaged file gives a clear error, or a vector for each text."""

from contextlib import suppress
from functools import cache

from fuzz.choices import SCRATCH
from support.static_models import write_model2vec
from textembed import InputEmbedding, TextembedError

FOLDER = SCRATCH / "static"
FILES = "modules.json", "config.json", "model.safetensors"


@cache
def originals():
    write_model2vec(FOLDER, normalize=True, max_length=3)
    return [(FOLDER / name).read_bytes() for name in FILES]


def seeds():
    return (bytes([number]) + content for number, content in enumerate(originals()))


def check(data):
    for number, (name, content) in enumerate(zip(FILES, originals(), strict=True)):
        (FOLDER / name).unlink()
        (FOLDER / name).write_bytes(data[1:] if data and data[0] % len(FILES) == number else content)
    with suppress(TextembedError):
        embedding = InputEmbedding.load(FOLDER)
        for texts in ["the ring fell", ""], iter(["the ring fell", ""]):
            assert embedding.pool(texts).shape == (2, embedding.model.dim)
