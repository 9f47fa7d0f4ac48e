"""A tokenizer.json with wrong types, duplicate or huge IDs, or missing tokens: a clear error or a right result."""

import json
from functools import cache

from fuzz import oracles
from fuzz.choices import Choices
from support.vocabularies import JSON_FAMILIES, vocabulary_file
from textembed.errors import VocabularyError

TEXTS = ["", "The ring fell, didn't it?\n\n  1234 naïve 東京 🍵", " a b<s> [SEP]<mask> <|endoftext|>\t", "▁##a\0"]
STAGES = ["normalizer", "pre_tokenizer", "post_processor", "decoder"]


@cache
def components():
    files = [json.loads(vocabulary_file(family).read_bytes()) for family in JSON_FAMILIES]
    return [file[stage] for file in files for stage in STAGES if file[stage]]


def damaged_file(choices):
    root = json.loads(vocabulary_file(choices.pick(JSON_FAMILIES)).read_bytes())
    for _ in range(1 + choices.below(3)):
        part = root.get(choices.pick(["model", "model", "added_tokens", *STAGES]))
        choices.damage_json(part if part and isinstance(part, dict | list) else root, components())
    return json.dumps(root)


def check(data):
    file = damaged_file(Choices(data))
    try:
        tokenizer = oracles.load(file.encode())
    except VocabularyError as error:
        assert len(str(error)) < 500 and "\n" not in str(error), "the message is not one short line"
        return 0
    oracles.check_paths_agree(tokenizer, TEXTS, 8)
    return oracles.check_against_tokenizers(tokenizer, file, TEXTS)
