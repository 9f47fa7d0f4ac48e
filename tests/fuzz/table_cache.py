"""A damaged file in the table cache costs time, and never changes an ID."""

import os
from functools import cache
from unittest import mock

from fuzz.choices import SCRATCH, Choices
from support.texts import STORY
from support.vocabularies import vocabulary_file
from textembed import Tokenizer

CACHE = SCRATCH / "cache"


def results(family):
    with mock.patch.dict(os.environ, TEXTEMBED_CACHE=str(CACHE)):
        tokenizer = Tokenizer.load(vocabulary_file(family))
    ids = tokenizer.encode(STORY)
    return CACHE / "tables" / tokenizer._digest, ids, tokenizer.decode(ids)


@cache
def sound(family):
    path, *_ = expected = results(family)
    return expected, path.read_bytes()


def check(data):
    choices = Choices(data)
    families = ["gpt2", "bert", "t5"]
    family = choices.pick(families)
    expected, _ = sound(family)
    # Sometimes another vocabulary's file, whole, lies in its place.
    _, content = sound(choices.pick([family, family, *families]))
    expected[0].unlink()
    expected[0].write_bytes(choices.damage(content) if choices.below(8) else content)
    assert results(family) == expected
