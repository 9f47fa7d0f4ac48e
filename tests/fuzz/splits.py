"""Any split pattern, and above all one that resembles a known one, gives the pieces of tokenizers on every path."""

import json

from fuzz import lookalikes, oracles, patterns, pipelines
from fuzz.choices import Choices
from support.pieces import random_texts
from textembed.errors import VocabularyError

TEXTS = random_texts(60, 16, pipelines.FRAGMENTS)


def check(data):
    choices = Choices(data)
    draw = choices.pick([lookalikes.lookalike, lookalikes.lookalike, lookalikes.member, patterns.pattern])
    step = pipelines.split({"Regex": draw(choices)}, choices.pick(["Isolated"] * 8 + pipelines.BEHAVIORS))
    file = json.dumps({"version": "1.0", "added_tokens": [], "pre_tokenizer": step, "model": pipelines.model("ends")})
    try:
        tokenizer = oracles.load(file.encode())
    except VocabularyError as error:
        assert "pattern" in str(error)
        return 0
    try:
        oracles.check_paths_agree(tokenizer, TEXTS, 8)
        return oracles.check_against_tokenizers(tokenizer, file, TEXTS)
    except AssertionError as error:
        error.add_note(str(step))
        raise
